//! `schedule`: the jobs that this machine runs by itself.

use anyhow::anyhow;
use brine_proto::{Map, Value, map};

use super::duty::{Edit, Editing, Planned, Planner};
use crate::duties::{Duty, Listing};
use crate::functions::schedule::steering::switched;
use crate::functions::schedule::{built, own_job, shown};
use crate::{Arguments, Context, Plan, Result, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Editing<Present>>("present"),
    state::<Editing<Absent>>("absent"),
    state::<Editing<Enabled>>("enabled"),
    state::<Editing<Disabled>>("disabled"),
];

#[derive(Arguments)]
struct Job {
    name: String,
    /// With `False`, the change lasts until the agent stops.
    #[arg(default = true)]
    persist: bool,
    /// Has no effect: when no agent is running, its saved schedule is changed.
    _offline: Option<bool>,
}

impl Job {
    /// `None` if there is none of this name. One in pillar cannot be changed.
    fn changeable(&self, listing: &Listing) -> Result<Option<Map>> {
        let exists = listing.merged().contains_key(self.name.as_str());
        exists.then(|| own_job(listing, &self.name).map_err(|reason| anyhow!(reason))).transpose()
    }

    fn not_present(&self) -> Planned {
        Plan::done(format!("Job {} not present in schedule", self.name))
    }

    fn switch(&self, listing: &Listing, on: bool) -> Result<Planned> {
        let (name, (done, verb)) = (&self.name, switched(on));
        let job = listing.merged().remove(name.as_str());
        if job.is_some_and(|job| job.get("enabled").is_none_or(Value::is_truthy) == on) {
            return Ok(Plan::done(format!("Job {name} is already {verb}")));
        }
        let Some(mut job) = self.changeable(listing)? else { return Ok(self.not_present()) };
        job.insert("enabled", on);
        let preview = format!("Job: {name} would be {verb} in schedule.");
        Ok(self.edit(job).planned(preview, format!("{done} job {name} from schedule"), Map::new()))
    }

    fn edit(&self, entry: impl Into<Value>) -> Edit {
        Edit { duty: Duty::Schedule, changes: map! { &self.name => entry.into() }, save: self.persist }
    }
}

/// Keeps a job in the schedule. It takes the options of an entry of the setting `schedule`.
#[derive(Arguments)]
struct Present {
    #[arg(flatten)]
    job: Job,
    #[arg(extra)]
    options: Map,
}

impl Planner for Present {
    fn plan(&self, context: &Context) -> Result<Planned> {
        let (Self { job, options }, listing) = (self, Duty::Schedule.list(context)?);
        let (name, new) = (&job.name, built(context, &job.name, options.clone())?);
        if listing.merged().get(name.as_str()).is_some_and(|old| shown(name, old) == new) {
            return Ok(Plan::done(format!("Job {name} in correct state")));
        }
        Ok(match job.changeable(&listing)? {
            Some(old) => job.edit(new.clone()).planned(
                format!("Job: {name} would be modified in schedule."),
                format!("Modifying job {name} in schedule"),
                map! { name => map! { "old" => old, "new" => new } },
            ),
            None => job.edit(new).planned(
                format!("Job: {name} would be added to schedule."),
                format!("Adding new job {name} to schedule"),
                map! { name => "added" },
            ),
        })
    }
}

/// Keeps a job out of the schedule.
#[derive(Arguments)]
#[arguments(lenient)]
struct Absent {
    #[arg(flatten)]
    job: Job,
}

impl Planner for Absent {
    fn plan(&self, context: &Context) -> Result<Planned> {
        let (job, name) = (&self.job, &self.job.name);
        if job.changeable(&Duty::Schedule.list(context)?)?.is_none() {
            return Ok(job.not_present());
        }
        let preview = format!("Job: {name} would be deleted from schedule.");
        Ok(job.edit(()).planned(
            preview,
            format!("Removed job {name} from schedule"),
            map! { name => "removed" },
        ))
    }
}

/// Keeps a job enabled, if it is in the schedule.
#[derive(Arguments)]
#[arguments(lenient)]
struct Enabled {
    #[arg(flatten)]
    job: Job,
}

impl Planner for Enabled {
    fn plan(&self, context: &Context) -> Result<Planned> {
        self.job.switch(&Duty::Schedule.list(context)?, true)
    }
}

/// Keeps a job disabled, if it is in the schedule.
#[derive(Arguments)]
#[arguments(lenient)]
struct Disabled {
    #[arg(flatten)]
    job: Job,
}

impl Planner for Disabled {
    fn plan(&self, context: &Context) -> Result<Planned> {
        self.job.switch(&Duty::Schedule.list(context)?, false)
    }
}

//! `beacon`: what this machine watches.

use anyhow::anyhow;
use brine_proto::{Map, Value, map};

use super::duty::{Edit, Editing, Planned, Planner};
use crate::beacons;
use crate::duties::Duty;
use crate::functions::beacons::{as_listed, check_options, check_own, differences, with_switch};
use crate::functions::schedule::steering::switched;
use crate::{Arguments, Context, Plan, Result, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Editing<Present>>("present"),
    state::<Editing<Absent>>("absent"),
    state::<Editing<Enabled>>("enabled"),
    state::<Editing<Disabled>>("disabled"),
];

#[derive(Arguments)]
struct Beacon {
    name: String,
    /// Keep the change when the agent stops.
    #[arg(default)]
    save: bool,
}

impl Beacon {
    fn current(&self, context: &Context) -> Result<Option<Value>> {
        Ok(Duty::Beacons.list(context)?.merged().remove(self.name.as_str()))
    }

    /// Fails for a beacon that is in pillar.
    fn edit(&self, context: &Context, config: Value) -> Result<Edit> {
        check_own(&Duty::Beacons.list(context)?, &self.name, "change").map_err(|reason| anyhow!(reason))?;
        Ok(Edit { duty: Duty::Beacons, changes: map! { &self.name => config }, save: self.save })
    }

    /// The running agent is as it should be, and its file may not be.
    fn settled(&self, context: &Context, comment: String) -> Result<Planned> {
        let (duty, name) = (Duty::Beacons, self.name.as_str());
        let saved = duty.read_file(&duty.file(context.settings()))?.unwrap_or_default();
        if !self.save || saved.get(name) == duty.list(context)?.own.get(name) {
            return Ok(Plan::done(comment));
        }
        let (preview, done) = (format!("Beacon {name} would be saved"), format!("Beacon {name} saved"));
        Ok(Edit { duty, changes: Map::new(), save: true }.planned(preview, done, Map::new()))
    }

    fn switch(&self, context: &Context, on: bool) -> Result<Planned> {
        let (name, (done, verb)) = (&self.name, switched(on));
        let Some(config) = self.current(context)? else {
            return Ok(Plan::done(format!("{name} not a configured beacon")));
        };
        if beacons::options(&config)?.get("enabled").is_none_or(Value::is_truthy) == on {
            return self.settled(context, format!("Beacon {name} is already {verb}"));
        }
        let (preview, done) = (format!("Beacon {name} would be {verb}."), format!("{done} beacon {name}."));
        Ok(self.edit(context, with_switch(&config, on))?.planned(preview, done, Map::new()))
    }
}

/// Keeps a beacon. It takes the options of an entry of the setting `beacons`.
#[derive(Arguments)]
struct Present {
    #[arg(flatten)]
    beacon: Beacon,
    #[arg(extra)]
    options: Map,
}

impl Planner for Present {
    fn plan(&self, context: &Context) -> Result<Planned> {
        let (beacon, name, new) = (&self.beacon, &self.beacon.name, as_listed(self.options.clone()));
        check_options(name, &new, "adding").map_err(|reason| anyhow!(reason))?;
        let (verb, done, changes) = match beacon.current(context)? {
            Some(old) if beacons::options(&old).is_ok_and(|old| old == self.options) => {
                return beacon.settled(context, format!("Job {name} in correct state"));
            }
            Some(old) => ("modified", format!("Modifying {name} in beacons"), differences(&old, &new)),
            None => ("added", format!("Adding {name} to beacons"), Map::new()),
        };
        Ok(beacon.edit(context, new)?.planned(format!("Beacon: {name} would be {verb}."), done, changes))
    }
}

/// Keeps a beacon away.
#[derive(Arguments)]
#[arguments(lenient)]
struct Absent {
    #[arg(flatten)]
    beacon: Beacon,
}

impl Planner for Absent {
    fn plan(&self, context: &Context) -> Result<Planned> {
        let (beacon, name) = (&self.beacon, &self.beacon.name);
        if beacon.current(context)?.is_none() {
            return beacon.settled(context, format!("{name} not configured in beacons"));
        }
        let (preview, done) =
            (format!("Beacon: {name} would be deleted."), format!("Removed {name} from beacons"));
        Ok(beacon.edit(context, Value::Null)?.planned(preview, done, Map::new()))
    }
}

/// Keeps a beacon enabled, if there is one.
#[derive(Arguments)]
#[arguments(lenient)]
struct Enabled {
    #[arg(flatten)]
    beacon: Beacon,
}

impl Planner for Enabled {
    fn plan(&self, context: &Context) -> Result<Planned> {
        self.beacon.switch(context, true)
    }
}

/// Keeps a beacon disabled, if there is one.
#[derive(Arguments)]
#[arguments(lenient)]
struct Disabled {
    #[arg(flatten)]
    beacon: Beacon,
}

impl Planner for Disabled {
    fn plan(&self, context: &Context) -> Result<Planned> {
        self.beacon.switch(context, false)
    }
}

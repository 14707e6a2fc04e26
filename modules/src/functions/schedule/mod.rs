//! `schedule`: listing and editing the jobs that this machine runs by itself.

pub mod steering;

use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::duties::{Duty, Listing, verdict};
use crate::schedule::{self, SHARED_KEYS};
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[LIST, IS_ENABLED, BUILD_SCHEDULE_ITEM, ADD, MODIFY, DELETE, PURGE, SAVE, RELOAD];

/// How a change is made.
#[derive(Arguments, Clone, Copy)]
pub struct Manner {
    /// Only say what would be done.
    #[arg(default)]
    pub test: bool,
    /// With `False`, it lasts until the agent stops.
    #[arg(default = true)]
    pub persist: bool,
    /// Has no effect: when no agent is running, its saved schedule is changed.
    _offline: Option<bool>,
}

impl Manner {
    /// Sets the job, or removes it for a `job` of nothing, and says so with a verb such as `added`.
    pub fn change(self, context: &Context, name: &str, job: Value, done: String, verb: &str) -> Result<Map> {
        Duty::Schedule.change(context, map! { name => job }, self.persist)?;
        Ok(with_changes(verdict(true, done), map! { name => verb }))
    }
}

fn with_changes(mut verdict: Map, changes: Map) -> Map {
    verdict.insert("changes", changes);
    verdict
}

fn unchanged(result: bool, comment: impl Into<Value>) -> Map {
    with_changes(verdict(result, comment), Map::new())
}

fn is_job(name: &Value) -> bool {
    !SHARED_KEYS.contains(&python::str(name).as_str())
}

fn is_internal(name: &Value) -> bool {
    python::str(name).starts_with("__")
}

/// A job as functions show and compare it.
pub fn shown(name: &str, job: &Value) -> Map {
    let mut job = schedule::normalized(job.as_map().cloned().unwrap_or_default());
    job.retain(|key, _| !python::str(key).starts_with('_') && key.as_str() != Some("run"));
    for (key, default) in map! { "name" => name, "enabled" => true, "jid_include" => true, "maxrunning" => 1 }
    {
        job.entry(key).or_insert(default);
    }
    job
}

/// A job of the machine's own, or why there is none that can be changed.
pub fn own_job(listing: &Listing, name: &str) -> Result<Map, String> {
    match listing.own.get(name) {
        Some(job) => Ok(shown(name, job)),
        None if listing.pillar.contains_key(name) => {
            Err(format!("Job {name} is in pillar; change it there."))
        }
        None => Err(format!("Job {name} does not exist.")),
    }
}

/// The job that these options describe, or what is wrong with them.
pub fn built(context: &Context, name: &str, options: Map) -> Result<Map> {
    let job = shown(name, &options.into());
    anyhow::ensure!(
        is_job(&name.into()) && !is_internal(&name.into()),
        "a job cannot have the name `{name}`"
    );
    let names_times = job.contains_key("when");
    let pillar = if names_times { context.pillar()? } else { Default::default() };
    schedule::check(name, &job, &schedule::whens(&context.grains(), &pillar))?;
    Ok(job)
}

/// The scheduled jobs.
#[function(read_only)]
fn list(
    context: &Context,
    /// Include the agent's internal ones.
    #[arg(default)]
    show_all: bool,
    #[arg(default = true)] show_disabled: bool,
    /// `opts` or `pillar`, for only the jobs from there.
    #[arg(name = "where")]
    source: Option<String>,
    /// With `False` it is a dictionary instead of YAML text.
    #[arg(default = true)]
    return_yaml: bool,
    /// Has no effect: when no agent is running, its saved schedule is listed.
    _offline: Option<bool>,
) -> Result<Value> {
    let listing = Duty::Schedule.list(context)?;
    let mut jobs = match source.as_deref() {
        Some("opts") => listing.own,
        Some("pillar") => listing.pillar,
        _ => listing.merged(),
    };
    let saved = Duty::Schedule.read_file(&Duty::Schedule.file(context.settings()))?.unwrap_or_default();
    for (name, job) in jobs.iter_mut().filter(|(name, _)| is_job(name)) {
        let mut described = shown(&python::str(name), job);
        described.extend(return_yaml.then(|| ("saved".into(), saved.contains_key(name).into())));
        *job = described.into();
    }
    jobs.retain(|name, job| {
        (show_all || !is_internal(name)) && (show_disabled || job.get("enabled").is_none_or(Value::is_truthy))
    });
    Ok(if return_yaml { Duty::Schedule.as_yaml(jobs).into() } else { jobs.into() })
}

/// A job's entry, or with no name, whether the schedule as a whole is enabled.
#[function(read_only)]
fn is_enabled(context: &Context, name: Option<String>) -> Result<Value> {
    let jobs = Duty::Schedule.list(context)?.merged();
    Ok(match name {
        Some(name) => jobs.get(name.as_str()).map(|job| shown(&name, job)).unwrap_or_default().into(),
        None => jobs.get("enabled").is_none_or(Value::is_truthy).into(),
    })
}

/// The entry that `schedule.add` would make.
#[function(read_only)]
fn build_schedule_item(context: &Context, name: String, #[arg(extra)] options: Map) -> Map {
    built(context, &name, options).unwrap_or_else(|error| verdict(false, format!("{error:#}")))
}

/// Adds a job. It takes the options of an entry of the setting `schedule`.
#[function]
fn add(
    context: &Context,
    name: String,
    #[arg(flatten)] manner: Manner,
    #[arg(extra)] options: Map,
) -> Result<Map> {
    if Duty::Schedule.list(context)?.merged().contains_key(name.as_str()) {
        return Ok(unchanged(false, format!("Job {name} already exists in schedule.")));
    }
    match built(context, &name, options) {
        Err(error) => Ok(unchanged(false, format!("Failed to add job {name} to schedule: {error:#}"))),
        Ok(_) if manner.test => Ok(unchanged(true, format!("Job: {name} would be added to schedule."))),
        Ok(job) => {
            manner.change(context, &name, job.into(), format!("Added job: {name} to schedule."), "added")
        }
    }
}

/// Replaces a job's options. Only its `function` is kept if it is not given.
#[function]
fn modify(
    context: &Context,
    name: String,
    #[arg(flatten)] manner: Manner,
    #[arg(extra)] mut options: Map,
) -> Result<Map> {
    let old = match own_job(&Duty::Schedule.list(context)?, &name) {
        Ok(old) => old,
        Err(reason) => return Ok(unchanged(false, reason)),
    };
    options.entry("function".into()).or_insert_with(|| old.get("function").cloned().into());
    let new = match built(context, &name, options) {
        Ok(new) if new == old => return Ok(unchanged(true, format!("Job {name} in correct state"))),
        Ok(new) => new,
        Err(error) => return Ok(unchanged(false, format!("Failed to modify job {name}: {error:#}"))),
    };
    let comment = if manner.test {
        format!("Job: {name} would be modified in schedule.")
    } else {
        Duty::Schedule.change(context, map! { &name => new.clone() }, manner.persist)?;
        format!("Modified job: {name} in schedule.")
    };
    Ok(with_changes(verdict(true, comment), map! { name => map! { "old" => old, "new" => new } }))
}

/// Removes a job.
#[function]
fn delete(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<Map> {
    match own_job(&Duty::Schedule.list(context)?, &name) {
        Err(reason) => Ok(unchanged(false, reason)),
        Ok(_) if manner.test => Ok(unchanged(true, format!("Job: {name} would be deleted from schedule."))),
        Ok(_) => manner.change(
            context,
            &name,
            Value::Null,
            format!("Deleted Job {name} from schedule."),
            "removed",
        ),
    }
}

/// Removes every job but those in pillar.
#[function]
fn purge(context: &Context, #[arg(flatten)] manner: Manner) -> Result<Map> {
    let own = Duty::Schedule.list(context)?.own;
    let names = Vec::from_iter(own.keys().filter(|name| is_job(name) && !is_internal(name)).map(python::str));
    if manner.test {
        let comments = names.iter().map(|name| format!("Job: {name} would be deleted from schedule."));
        return Ok(unchanged(true, Value::from_iter(comments)));
    }
    Duty::Schedule.change(context, names.iter().map(|name| (name, Value::Null)).collect(), manner.persist)?;
    let comments = Value::from_iter(names.iter().map(|name| format!("Deleted job: {name} from schedule.")));
    Ok(with_changes(verdict(true, comments), names.into_iter().map(|name| (name, "removed")).collect()))
}

/// Saves the jobs that are not in pillar to `minion.d/_schedule.conf`.
#[function]
fn save(context: &Context, #[arg(default)] test: bool) -> Result<Map> {
    if test {
        return Ok(verdict(true, "Schedule would be saved."));
    }
    Duty::Schedule.change(context, Map::new(), true)?;
    Ok(verdict(true, "Schedule (non-pillar items) saved."))
}

/// Takes up the jobs in pillar anew, and those in `minion.d/schedule.conf`.
#[function(reads_content)]
fn reload(context: &Context) -> Result<Map> {
    context.upstream().refresh_pillar()?;
    let mut comments = Vec::new();
    if context.pillar()?.contains_key("schedule") {
        comments.push("Reloaded schedule from pillar on minion.");
    }
    let file = Duty::Schedule.file(context.settings()).with_file_name("schedule.conf");
    if let Some(jobs) = Duty::Schedule.read_file(&file)? {
        Duty::Schedule.change(context, jobs, false)?;
        comments.push("Reloaded schedule on minion from schedule.conf.");
    }
    Ok(verdict(true, comments))
}

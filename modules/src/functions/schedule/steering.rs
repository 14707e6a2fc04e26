//! `schedule`: switching jobs on and off, moving their runs, and handing them to other machines.

use brine_proto::{Args, Map, Value, map};
use brine_sls::python;
use chrono::{DateTime, Local};

use super::{Manner, own_job, shown, unchanged, with_changes};
use crate::duties::{Duty, Request, verdict};
use crate::fleet::PeerJob;
use crate::schedule::{TIME_FORMAT, parse_exactly};
use crate::{Arguments, Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ENABLE, DISABLE, ENABLE_JOB, DISABLE_JOB, RUN_JOB, SKIP_JOB, POSTPONE_JOB, SHOW_NEXT_FIRE_TIME, JOB_STATUS,
    COPY, MOVE_JOB,
];

/// Seconds to wait for the machines that a job is copied to.
const COPY_TIMEOUT: f64 = 30.0;

/// The word for a switch, to start a sentence and within one.
pub fn switched(on: bool) -> (&'static str, &'static str) {
    if on { ("Enabled", "enabled") } else { ("Disabled", "disabled") }
}

fn switch_all(context: &Context, on: bool, manner: Manner) -> Result<Map> {
    let (done, verb) = switched(on);
    if manner.test {
        return Ok(unchanged(true, format!("Schedule would be {verb}.")));
    }
    Duty::Schedule.change(context, map! { "enabled" => on }, manner.persist)?;
    Ok(with_changes(verdict(true, format!("{done} schedule on minion.")), map! { "schedule" => verb }))
}

/// Lets the schedule run again.
#[function]
fn enable(context: &Context, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_all(context, true, manner)
}

/// Stops every job from being started.
#[function]
fn disable(context: &Context, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_all(context, false, manner)
}

fn switch_job(context: &Context, name: &str, on: bool, manner: Manner) -> Result<Map> {
    let (done, verb) = switched(on);
    match own_job(&Duty::Schedule.list(context)?, name) {
        Err(reason) => Ok(unchanged(false, reason)),
        Ok(_) if manner.test => Ok(unchanged(true, format!("Job: {name} would be {verb} in schedule."))),
        Ok(mut job) => {
            job.insert("enabled", on);
            manner.change(context, name, job.into(), format!("{done} Job {name} in schedule."), verb)
        }
    }
}

/// Lets a job run again.
#[function]
fn enable_job(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_job(context, &name, true, manner)
}

/// Stops a job from being started.
#[function]
fn disable_job(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_job(context, &name, false, manner)
}

/// Starts a job now.
#[function]
fn run_job(
    context: &Context,
    name: String,
    /// Even if it is disabled.
    #[arg(default)]
    force: bool,
) -> Result<Map> {
    let Some(job) = Duty::Schedule.list(context)?.merged().remove(name.as_str()) else {
        return Ok(verdict(false, format!("Job {name} does not exist.")));
    };
    if !force && !job.get("enabled").is_none_or(Value::is_truthy) {
        return Ok(verdict(true, format!("Job {name} is disabled.")));
    }
    Duty::Schedule.ask(context, Request { run: Some(name.clone()), ..Request::default() })?;
    Ok(verdict(true, format!("Scheduling Job {name} on minion.")))
}

/// One run of a job.
#[derive(Arguments)]
struct Run {
    name: String,
    /// When it is due, as `schedule.show_next_fire_time` gives it.
    current_time: String,
}

#[derive(Arguments)]
struct Rescheduling {
    /// The format of the times.
    #[arg(default = "%Y-%m-%dT%H:%M:%S")]
    time_fmt: String,
    #[arg(default)]
    test: bool,
}

/// Takes a run out and, if there is a `new_time`, puts one in.
fn reschedule(context: &Context, run: Run, new_time: Option<String>, how: Rescheduling) -> Result<Map> {
    let Run { name, current_time } = run;
    let mut job = match own_job(&Duty::Schedule.list(context)?, &name) {
        Ok(job) => job,
        Err(reason) => return Ok(verdict(false, reason)),
    };
    let (done, verb) =
        if new_time.is_some() { ("Postponed", "postponed") } else { ("Added Skip", "skipped") };
    for (key, time) in [("skip_explicit", Some(current_time)), ("run_explicit", new_time)] {
        let Some(time) = time else { continue };
        if parse_exactly(&time, Some(&how.time_fmt)).is_err() {
            return Ok(verdict(false, "Date string could not be parsed."));
        }
        let earlier = job.get(key).and_then(Value::as_list).unwrap_or_default().to_vec();
        let added = map! { "time" => time, "time_fmt" => &how.time_fmt }.into();
        job.insert(key, Value::from_iter(earlier.into_iter().chain([added])));
    }
    if how.test {
        return Ok(verdict(true, format!("Job: {name} would be {verb} in schedule.")));
    }
    Duty::Schedule.change(context, map! { &name => job }, false)?;
    Ok(verdict(true, format!("{done} Job {name} in schedule.")))
}

/// Leaves out one run of a job.
#[function]
fn skip_job(context: &Context, #[arg(flatten)] run: Run, #[arg(flatten)] how: Rescheduling) -> Result<Map> {
    reschedule(context, run, None, how)
}

/// Moves one run of a job to another time.
#[function]
fn postpone_job(
    context: &Context,
    #[arg(flatten)] run: Run,
    new_time: String,
    #[arg(flatten)] how: Rescheduling,
) -> Result<Map> {
    reschedule(context, run, Some(new_time), how)
}

/// When a job is next due.
#[function(read_only)]
fn show_next_fire_time(context: &Context, name: String) -> Result<Map> {
    let due = job_status(context, name, TIME_FORMAT.to_owned())?.remove("_next_fire_time");
    Ok(map! { "next_fire_time" => due, "result" => true })
}

/// A job's entry, with when it last ran and is next due.
#[function(read_only)]
fn job_status(
    context: &Context,
    name: String,
    #[arg(default = "%Y-%m-%dT%H:%M:%S")] time_fmt: String,
) -> Result<Map> {
    let mut listing = Duty::Schedule.list(context)?;
    let mut status = listing.merged().get(name.as_str()).map(|job| shown(&name, job)).unwrap_or_default();
    for (key, seconds) in listing.progress.remove(name.as_str()).and_then(Value::into_map).unwrap_or_default()
    {
        let time = seconds.as_i64().and_then(|seconds| DateTime::from_timestamp(seconds, 0));
        let written = time.map(|time| python::strftime(time.with_timezone(&Local).naive_local(), &time_fmt));
        status.insert(key, written.transpose()?);
    }
    Ok(status)
}

/// Adds the job on other machines, and gives those that took it.
fn hand_over(context: &Context, name: &str, target: Value) -> Result<Result<Value, Map>> {
    let Some(job) = Duty::Schedule.list(context)?.merged().remove(name) else {
        return Ok(Err(verdict(false, format!("Job {name} does not exist."))));
    };
    let (function, args) =
        ("schedule.add".to_owned(), Args { positional: Vec::new(), named: shown(name, &job) });
    let job = PeerJob { target, target_type: "glob".to_owned(), function, args, timeout: COPY_TIMEOUT };
    let returns = context.upstream().fleet()?.publish(&job)?;
    let took_it =
        |returned: &Value| returned.get("ret").and_then(|ret| ret.get("result")) == Some(&true.into());
    let refusers =
        Vec::from_iter(returns.iter().filter(|(_, returned)| !took_it(returned)).map(|(id, _)| id.clone()));
    Ok(match () {
        () if returns.is_empty() => {
            Err(verdict(false, "no servers answered the published schedule.add command"))
        }
        () if refusers.is_empty() => Ok(returns.keys().cloned().collect()),
        () => Err(with_minions(verdict(false, "the following minions return False"), refusers.into())),
    })
}

fn with_minions(mut verdict: Map, minions: Value) -> Map {
    verdict.insert("minions", minions);
    verdict
}

/// Adds a job on the machines that a glob names, as far as `peer` allows `schedule.add` there.
#[function]
fn copy(context: &Context, name: String, target: Value, #[arg(default)] test: bool) -> Result<Map> {
    if test {
        return Ok(verdict(true, format!("Job: {name} would be copied from schedule.")));
    }
    let done = verdict(true, format!("Copied Job {name} from schedule to minion(s)."));
    Ok(hand_over(context, &name, target)?.map_or_else(|failure| failure, |takers| with_minions(done, takers)))
}

/// As `schedule.copy`, and then removes the job here.
#[function(name = "move")]
fn move_job(context: &Context, name: String, target: Value, #[arg(default)] test: bool) -> Result<Map> {
    match own_job(&Duty::Schedule.list(context)?, &name) {
        Err(reason) => return Ok(verdict(false, reason)),
        Ok(_) if test => return Ok(verdict(true, format!("Job: {name} would be moved from schedule."))),
        Ok(_) => {}
    }
    hand_over(context, &name, target)?.map_or_else(Ok, |takers| {
        Duty::Schedule.change(context, map! { &name => () }, true)?;
        Ok(with_minions(verdict(true, format!("Moved Job {name} from schedule.")), takers))
    })
}

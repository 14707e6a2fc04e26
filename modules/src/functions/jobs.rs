//! `saltutil`: seeing and stopping the jobs that run on this machine.

use std::collections::HashMap;

use anyhow::Context as _;
use brine_proto::{Map, Value};
use brine_sls::python;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::kernel::processes::{self, Field};
use crate::{Context, Function, Result, function, registry};

pub const FUNCTIONS: &[Function] =
    &[RUNNING, IS_RUNNING, FIND_JOB, SIGNAL_JOB, TERM_JOB, KILL_JOB, TERM_ALL_JOBS, KILL_ALL_JOBS];

/// How often a job's processes are stopped and counted again before they are killed.
const FREEZE_ROUNDS_MAX: usize = 10;

fn text<'a>(job: &'a Map, field: &str) -> &'a str {
    job.get(field).and_then(Value::as_str).unwrap_or_default()
}

/// The jobs that are running.
#[function(quick)]
fn running(context: &Context) -> Result<Vec<Map>> {
    registry::running(context)
}

/// The running jobs whose function matches a glob.
#[function(quick)]
fn is_running(context: &Context, fun: String) -> Result<Vec<Map>> {
    Ok(running(context)?.into_iter().filter(|job| python::fnmatch(&fun, text(job, "fun"))).collect())
}

/// The running job with this id, or an empty dictionary.
#[function(quick)]
fn find_job(context: &Context, jid: String) -> Result<Map> {
    Ok(running(context)?.into_iter().find(|job| text(job, "jid") == jid).unwrap_or_default())
}

/// Sends a signal, by number, to a job and to the programs that it is running.
#[function(control)]
fn signal_job(context: &Context, jid: String, sig: i32) -> Result<String> {
    let signal = Signal::try_from(sig).ok().with_context(|| format!("{sig} is not a signal"))?;
    let job = find_job(context, jid)?;
    if job.is_empty() { Ok(String::new()) } else { send(&job, signal) }
}

/// Sends SIGTERM to a job and to the programs that it is running.
#[function(control)]
fn term_job(context: &Context, jid: String) -> Result<String> {
    signal_job(context, jid, libc::SIGTERM)
}

/// Kills a job and the programs that it is running.
#[function(control)]
fn kill_job(context: &Context, jid: String) -> Result<String> {
    signal_job(context, jid, libc::SIGKILL)
}

/// Sends SIGTERM to every running job.
#[function(control)]
fn term_all_jobs(context: &Context) -> Result<Vec<String>> {
    running(context)?.iter().map(|job| send(job, Signal::SIGTERM)).collect()
}

/// Kills every running job.
#[function(control)]
fn kill_all_jobs(context: &Context) -> Result<Vec<String>> {
    running(context)?.iter().map(|job| send(job, Signal::SIGKILL)).collect()
}

fn send(job: &Map, signal: Signal) -> Result<String> {
    let jid = text(job, "jid");
    let pid = job.get("pid").and_then(|pid| i32::try_from(pid.as_i64()?).ok()).filter(|pid| *pid > 0);
    let pid = Pid::from_raw(pid.with_context(|| format!("job {jid} has no process id"))?);
    let family = if signal == Signal::SIGKILL { frozen_family(pid) } else { family(pid) };
    // The job goes first, so that it does not see its command die and move on to the next.
    let reached_job = kill(pid, signal);
    family.iter().skip(1).for_each(|&member| _ = kill(member, signal));
    match reached_job {
        Ok(()) => Ok(format!("Signal {} sent to job {jid} at pid {pid}", signal as i32)),
        Err(Errno::ESRCH) => Ok(format!("Job {jid} was not running and job data has been cleaned up")),
        Err(error) => Err(error).with_context(|| format!("cannot signal job {jid} at pid {pid}")),
    }
}

/// Stops the family, so that none of it can start a process that the kill would miss.
fn frozen_family(root: Pid) -> Vec<Pid> {
    let mut frozen = Vec::new();
    for _ in 0..FREEZE_ROUNDS_MAX {
        let members = family(root);
        if members == frozen {
            break;
        }
        members.iter().for_each(|&member| _ = kill(member, Signal::SIGSTOP));
        frozen = members;
    }
    frozen
}

/// A process, then its descendants. Daemons that a finished command left behind are no longer among them,
/// and the process that asks is spared.
fn family(root: Pid) -> Vec<Pid> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for process in processes::others().into_iter().flatten() {
        let parent = Pid::from_raw(process.field(Field::Parent) as i32);
        children.entry(parent).or_default().push(Pid::from_raw(process.pid));
    }
    let mut members = vec![root];
    let mut visited = 0;
    while let Some(member) = members.get(visited) {
        members.extend(children.remove(member).unwrap_or_default());
        visited += 1;
    }
    members
}

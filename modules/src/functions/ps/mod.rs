//! `ps`: finding, describing and signalling processes.

pub mod resources;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value, map};
use brine_sls::python::Regex;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::disk::path;
use crate::kernel::processes::{self, Field, Process};
use crate::kernel::{self, labelled};
use crate::process::Command;
use crate::{Arguments, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[GET_PID_LIST, PGREP, PKILL, KILL_PID, PROC_INFO, STATUS, TOP, PSAUX];

#[rustfmt::skip]
const ATTRIBUTES: [&str; 16] = [
    "pid", "ppid", "name", "cmdline", "exe", "cwd", "username", "uids", "gids", "status", "nice", "num_threads",
    "num_fds", "create_time", "cpu_times", "memory_info",
];

/// The other processes for which `text` matches a regular expression.
pub(super) fn matching(pattern: &str, text: impl Fn(&Process) -> String) -> Result<Vec<Process>> {
    let (regex, mut found) = (Regex::new(pattern)?, Vec::new());
    for process in processes::others()? {
        if regex.search(&text(&process))?.is_some() {
            found.push(process);
        }
    }
    Ok(found)
}

/// The ids of all processes.
#[function(read_only)]
fn get_pid_list() -> Result<Value> {
    Ok(processes::all()?.iter().map(|process| process.pid).collect())
}

#[derive(Arguments)]
struct Search {
    /// Part of a process's name.
    pattern: String,
    /// Only this user's processes.
    user: Option<String>,
}

impl Search {
    fn ids(&self, full: bool, is_regex: bool) -> Result<Vec<i32>> {
        let pattern = if is_regex { self.pattern.clone() } else { regex::escape(&self.pattern) };
        let found =
            matching(&pattern, |process| if full { process.arguments().join(" ") } else { process.name() })?;
        let owned = found.into_iter().filter(|process| self.user.is_none() || process.user() == self.user);
        Ok(owned.map(|process| process.pid).collect())
    }
}

/// The ids of the processes that match, or `None`.
#[function(read_only)]
fn pgrep(
    #[arg(flatten)] search: Search,
    /// Search the whole command line.
    #[arg(default)]
    full: bool,
    #[arg(default)] pattern_is_regex: bool,
) -> Result<Option<Vec<i32>>> {
    Ok(Some(search.ids(full, pattern_is_regex)?).filter(|ids| !ids.is_empty()))
}

/// Signals the processes that match, and lists them under `killed`, or gives `None`.
#[function]
fn pkill(
    #[arg(flatten)] search: Search,
    #[arg(default = 15)] signal: i32,
    /// Search the whole command line.
    #[arg(default)]
    full: bool,
) -> Result<Option<Map>> {
    anyhow::ensure!(!search.pattern.is_empty(), "an empty `pattern` would match every process");
    let mut killed = Vec::new();
    for pid in search.ids(full, false)? {
        killed.extend(kill_pid(pid, signal)?.then_some(pid));
    }
    Ok((!killed.is_empty()).then(|| map! { "killed" => killed }))
}

/// Signals one process, and says whether there was one.
#[function(control)]
fn kill_pid(pid: i32, #[arg(default = 15)] signal: i32) -> Result<bool> {
    anyhow::ensure!(pid > 0, "`pid` must be above 0; others stand for whole groups of processes");
    let signal =
        (signal != 0).then(|| Signal::try_from(signal)).transpose().context("there is no such signal")?;
    match kill(Pid::from_raw(pid), signal) {
        Ok(()) => Ok(true),
        Err(Errno::ESRCH) => Ok(false),
        Err(error) => bail!("cannot signal process {pid}: {error}"),
    }
}

fn cpu_times(process: &Process) -> Map {
    use Field::{ChildrenSystemTicks, ChildrenUserTicks, SystemTicks, UserTicks, WaitTicks};
    let fields = [UserTicks, SystemTicks, ChildrenUserTicks, ChildrenSystemTicks, WaitTicks];
    labelled(
        &["user", "system", "children_user", "children_system", "iowait"],
        fields.map(|field| process.seconds(field)),
    )
}

fn memory(process: &Process) -> Map {
    let pages = process.text("statm");
    let mut bytes: Vec<u64> = pages
        .split_whitespace()
        .flat_map(str::parse)
        .map(|pages: u64| pages * kernel::page_bytes())
        .collect();
    if bytes.len() > 1 {
        bytes.swap(0, 1);
    }
    labelled(&["rss", "vms", "shared", "text", "lib", "data", "dirty"], bytes)
}

fn attribute(process: &Process, name: &str) -> Result<Value> {
    let link = |name| std::fs::read_link(process.path(name)).ok().map(|target| path::text(&target));
    let values = |map: Map| map.into_iter().map(|(_, value)| value).collect();
    Ok(match name {
        "pid" => process.pid.into(),
        "ppid" => process.field(Field::Parent).into(),
        "name" => process.name().into(),
        "cmdline" => process.arguments().into(),
        "exe" | "cwd" => link(name).into(),
        "username" => process.user().into(),
        "uids" => process.ids("Uid:").into(),
        "gids" => process.ids("Gid:").into(),
        "status" => process.status().into(),
        "nice" => process.field(Field::Nice).into(),
        "num_threads" => process.field(Field::Threads).into(),
        "num_fds" => std::fs::read_dir(process.path("fd")).ok().map(Iterator::count).into(),
        "create_time" => (kernel::boot_time()? as f64 + process.seconds(Field::StartTicks)).into(),
        "cpu_times" => values(cpu_times(process)),
        "memory_info" => values(memory(process)),
        _ => bail!("`{name}` is not among the attributes: {}", ATTRIBUTES.join(", ")),
    })
}

/// These attributes of a process, or all: its names, owner, parent, state, times and memory.
#[function(read_only)]
fn proc_info(pid: i32, #[arg(default)] attrs: Vec<String>) -> Result<Map> {
    let process = Process::of(pid).with_context(|| format!("process PID not found (pid={pid})"))?;
    let names =
        if attrs.is_empty() { ATTRIBUTES.to_vec() } else { attrs.iter().map(String::as_str).collect() };
    names.into_iter().map(|name| Ok((name, attribute(&process, name)?))).collect()
}

/// The `pid` and `name` of the processes in a state, such as `running` or `zombie`.
#[function(read_only)]
fn status(status: String) -> Result<Value> {
    let found = processes::all()?.into_iter().filter(|process| process.status() == status);
    Ok(found.map(|process| map! { "pid" => process.pid, "name" => process.name() }).collect())
}

/// The processes that use the most processor time during `interval` seconds.
#[function(read_only)]
fn top(
    #[arg(default = 5)] num_processes: usize,
    #[arg(default = "3")] interval: Duration,
) -> Result<Vec<Map>> {
    let ticks = |process: &Process| process.field(Field::UserTicks) + process.field(Field::SystemTicks);
    let before: HashMap<_, _> =
        processes::all()?.iter().map(|process| (process.pid, ticks(process))).collect();
    std::thread::sleep(interval);
    let mut after = processes::all()?;
    after.sort_by_key(|process| before.get(&process.pid).unwrap_or(&0) - ticks(process));
    let describe = |process: &Process| {
        Ok(map! {
            "cmd" => Some(process.arguments()).filter(|words| !words.is_empty()).map_or(process.name().into(), Value::from),
            "user" => process.user(),
            "status" => process.status(),
            "pid" => process.pid,
            "create_time" => attribute(process, "create_time")?,
            "cpu" => cpu_times(process),
            "mem" => memory(process),
        })
    };
    after.iter().take(num_processes).map(describe).collect()
}

/// The pattern, the lines of `ps aux` that match it, and their count.
#[function(read_only)]
fn psaux(name: String) -> Result<Vec<Value>> {
    let (regex, own_id, mut lines) = (Regex::new(&name)?, std::process::id().to_string(), Vec::new());
    for line in Command::new("ps").arg("auxww").checked()?.lines() {
        if regex.search(line)?.is_some() && line.split_whitespace().nth(1) != Some(&own_id) {
            lines.push(line.to_owned());
        }
    }
    let count = format!("{} occurrence(s).", lines.len());
    Ok(vec![name.into(), lines.into(), count.into()])
}

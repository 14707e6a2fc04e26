//! `status`: this machine's load, memory, processes and counters.

use std::collections::BTreeSet;

use anyhow::Context as _;
use brine_proto::{Map, Value, map};
use brine_sls::python;
use chrono::{DateTime, Utc};
use nix::sys::statvfs::statvfs;

use crate::kernel::{self, INTERFACE_COUNTERS, labelled, number, processes};
use crate::process::{Command, which};
use crate::{Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ALL_STATUS, CPUINFO, CPUSTATS, DISKSTATS, DISKUSAGE, LOADAVG, MEMINFO, NETDEV, NETSTATS, NPROC, PID, PROCS, TIME,
    UPTIME, VERSION, VMSTATS, W,
];

/// The local time.
#[function(quick)]
fn time(#[arg(default = "%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Ok(python::strftime(chrono::Local::now().naive_local(), &format)?)
}

/// How long the machine has been up, since when, and how many users are logged in.
#[function(read_only)]
fn uptime() -> Result<Map> {
    let seconds = kernel::text("uptime")?.split('.').next().unwrap_or_default().parse::<i64>()?;
    let since = Utc::now() - chrono::Duration::seconds(seconds);
    let mut uptime = map! {
        "seconds" => seconds,
        "since_iso" => since.format("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
        "since_t" => DateTime::timestamp(&since),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    if let Some(who) = which("who") {
        uptime.insert("users", Command::new(who).arg("-s").checked()?.lines().count());
    }
    Ok(uptime)
}

/// The load averages.
#[function(quick)]
fn loadavg() -> Result<Map> {
    Ok(labelled(&["1-min", "5-min", "15-min"], kernel::text("loadavg")?.split_whitespace().map(number)))
}

/// The counters of `/proc/stat`.
#[function(quick)]
fn cpustats() -> Result<Map> {
    let describe = |(name, counters): (String, Vec<u64>)| {
        let (first, rest) = counters.split_first().map(|(first, rest)| (*first, rest.to_vec()))?;
        let value = match name.as_str() {
            "cpu" => {
                labelled(&["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"], counters)
                    .into()
            }
            "intr" => map! { "total" => first, "irqs" => rest }.into(),
            "softirq" => map! { "total" => first, "softirqs" => rest }.into(),
            _ => Value::from(first),
        };
        Some((name, value))
    };
    Ok(kernel::counters("stat")?.into_iter().filter_map(describe).collect())
}

/// Each line of `/proc/meminfo`, with its `value` and `unit`.
#[function(quick)]
fn meminfo() -> Result<Map> {
    let describe = |row: Vec<String>| (row[0].replace(':', ""), labelled(&["value", "unit"], &row[1..]));
    Ok(kernel::table("meminfo")?.into_iter().map(describe).collect())
}

/// What `/proc/cpuinfo` says of the last processor.
#[function(quick)]
fn cpuinfo() -> Result<Map> {
    let text = kernel::text("cpuinfo")?;
    let fields =
        text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| match name.trim() {
            "flags" => ("flags", value.split_whitespace().collect()),
            name => (name, Value::from(value.trim())),
        });
    Ok(fields.collect())
}

/// The counters of each block device.
#[function(quick)]
fn diskstats() -> Result<Map> {
    #[rustfmt::skip]
    const COLUMNS: [&str; 14] = [
        "major", "minor", "device", "reads_issued", "reads_merged", "sectors_read", "ms_spent_reading",
        "writes_completed", "writes_merged", "sectors_written", "ms_spent_writing", "io_in_progress",
        "ms_spent_in_io", "weighted_ms_spent_in_io",
    ];
    let describe = |row: Vec<String>| {
        Some((row.get(2)?.clone(), labelled(&COLUMNS, row.iter().map(|word| number(word)))))
    };
    Ok(kernel::table("diskstats")?.into_iter().filter_map(describe).collect())
}

/// The `available` and `total` bytes at these paths, and of the file systems whose types match these globs.
#[function(read_only)]
fn diskusage(#[arg(rest)] args: Vec<String>) -> Result<Map> {
    let is_everything = args.is_empty();
    let (mut paths, kinds): (BTreeSet<_>, BTreeSet<_>) =
        args.into_iter().partition(|arg| arg.starts_with('/'));
    let is_wanted = |kind: &str| is_everything || kinds.iter().any(|glob| python::fnmatch(glob, kind));
    paths.extend(
        kernel::mounts()?.into_iter().filter(|mount| is_wanted(&mount.kind)).map(|mount| mount.point),
    );
    let describe = |path: String| {
        let space = statvfs(path.as_str()).ok()?;
        let bytes = |blocks| blocks * space.fragment_size();
        Some((
            path,
            map! { "available" => bytes(space.blocks_available()), "total" => bytes(space.blocks()) },
        ))
    };
    Ok(paths.into_iter().filter_map(describe).collect())
}

/// The counters of `/proc/vmstat`.
#[function(quick)]
fn vmstats() -> Result<Map> {
    Ok(kernel::counters("vmstat")?
        .into_iter()
        .map(|(name, counters)| (name, counters.first().copied()))
        .collect())
}

/// How many processors this job may use.
#[function(quick)]
fn nproc() -> Result<usize> {
    let allowed = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0))?;
    Ok((0..nix::sched::CpuSet::count()).filter(|cpu| allowed.is_set(*cpu) == Ok(true)).count())
}

/// The counters of `/proc/net/netstat`, by protocol.
#[function(quick)]
fn netstats() -> Result<Map> {
    let describe = |[names, values]: &[Vec<String>; 2]| {
        let counters: Map =
            names.iter().zip(values).skip(1).map(|(name, value)| (name, number(value))).collect();
        (names[0].replace(':', ""), counters)
    };
    Ok(kernel::table("net/netstat")?.as_chunks().0.iter().map(describe).collect())
}

/// The counters of each interface.
#[function(quick)]
fn netdev() -> Result<Map> {
    let describe = |(name, counters): (String, Vec<u64>)| {
        let mut interface = map! { "iface" => &name };
        interface.extend(labelled(&INTERFACE_COUNTERS, counters));
        (name, interface)
    };
    Ok(kernel::interface_counters()?.into_iter().map(describe).collect())
}

/// Who is logged in, as the `w` program says.
#[function(read_only)]
fn w() -> Result<Vec<Map>> {
    let program = which("w").context("the `w` program is not installed; it comes with procps")?;
    let describe = |row: Vec<String>| {
        let mut session = labelled(&["user", "tty", "login", "idle", "jcpu", "pcpu"], &row);
        session.insert("what", row.get(6..).unwrap_or_default().join(" "));
        session
    };
    Ok(kernel::words(&Command::new(program).arg("-fh").checked()?).into_iter().map(describe).collect())
}

/// The `user` and `cmd` of each process, by id.
#[function(read_only)]
fn procs() -> Result<Map> {
    let all = processes::all()?.into_iter();
    Ok(all
        .map(|process| {
            (process.pid.to_string(), map! { "user" => process.user(), "cmd" => process.command() })
        })
        .collect())
}

/// The ids of the processes whose command lines match a regular expression, one on each line.
#[function(read_only)]
fn pid(sig: String) -> Result<String> {
    let ids = super::ps::matching(&sig, processes::Process::command)?
        .into_iter()
        .map(|process| process.pid.to_string());
    Ok(ids.collect::<Vec<_>>().join("\n"))
}

/// The kernel's own description of its version.
#[function(quick)]
fn version() -> Result<String> {
    Ok(kernel::text("version")?.trim().to_owned())
}

/// The results of the other `status` functions that take no argument.
#[function(read_only)]
fn all_status() -> Result<Map> {
    Ok(map! {
        "cpuinfo" => cpuinfo()?,
        "cpustats" => cpustats()?,
        "diskstats" => diskstats()?,
        "diskusage" => diskusage(Vec::new())?,
        "loadavg" => loadavg()?,
        "meminfo" => meminfo()?,
        "netdev" => netdev()?,
        "netstats" => netstats()?,
        "uptime" => uptime()?,
        "vmstats" => vmstats()?,
        "w" => which("w").map(|_| w()).transpose()?.unwrap_or_default(),
    })
}

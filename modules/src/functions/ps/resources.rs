//! `ps`: the use of processors, memory, disks and interfaces.

use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use brine_proto::{Map, Value, map};
use brine_sls::python;
use chrono::{Local, TimeZone};
use nix::sys::statvfs::statvfs;

use crate::kernel::{self, Mount, labelled};
use crate::{Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    CPU_PERCENT, CPU_TIMES, NUM_CPUS, VIRTUAL_MEMORY, SWAP_MEMORY, TOTAL_PHYSICAL_MEMORY, BOOT_TIME, DISK_PARTITIONS,
    DISK_USAGE, DISK_PARTITION_USAGE, DISK_IO_COUNTERS, NETWORK_IO_COUNTERS,
];

const CPU_COLUMNS: [&str; 10] =
    ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"];
const SECTOR_BYTES: u64 = 512;

/// To one decimal place.
fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 * 1000.0 / whole as f64).round() / 10.0 }
}

/// The ticks of each processor, or their sum as the only row.
fn cpu_rows(per_cpu: bool) -> Result<Vec<Vec<u64>>> {
    let rows = kernel::counters("stat")?.into_iter();
    Ok(rows
        .filter(|(name, _)| name.starts_with("cpu") && (name != "cpu") == per_cpu)
        .map(|(_, ticks)| ticks)
        .collect())
}

fn all_or_only(mut values: Vec<Value>, all: bool) -> Value {
    if all { values.into() } else { values.pop().unwrap_or_default() }
}

/// How busy the processors are during `interval` seconds.
#[function(read_only)]
fn cpu_percent(#[arg(default = "0.1")] interval: Duration, #[arg(default)] per_cpu: bool) -> Result<Value> {
    let before = cpu_rows(per_cpu)?;
    std::thread::sleep(interval);
    let busy = |(before, after): (&Vec<u64>, Vec<u64>)| {
        // Guests' time is counted under `user` too.
        let spent: Vec<_> =
            after.iter().zip(before).take(8).map(|(now, then)| now.saturating_sub(*then)).collect();
        let (all, idle): (u64, u64) = (spent.iter().sum(), spent.iter().skip(3).take(2).sum());
        percent(all - idle, all).into()
    };
    Ok(all_or_only(before.iter().zip(cpu_rows(per_cpu)?).map(busy).collect(), per_cpu))
}

/// The seconds that the processors have spent in each mode.
#[function(quick)]
fn cpu_times(#[arg(default)] per_cpu: bool) -> Result<Value> {
    let describe = |ticks: Vec<u64>| labelled(&CPU_COLUMNS, ticks.into_iter().map(kernel::seconds)).into();
    Ok(all_or_only(cpu_rows(per_cpu)?.into_iter().map(describe).collect(), per_cpu))
}

/// How many processors are online.
#[function(quick)]
fn num_cpus() -> Result<usize> {
    Ok(cpu_rows(true)?.len())
}

/// Looks up a line of `/proc/meminfo`, in bytes.
fn memory() -> Result<impl Fn(&str) -> u64> {
    let rows = kernel::counters("meminfo")?;
    Ok(move |name: &str| kernel::counter(&rows, name).unwrap_or_default() * 1024)
}

/// The use of memory, in bytes.
#[function(quick)]
fn virtual_memory() -> Result<Map> {
    let bytes = memory()?;
    let (total, available) = (bytes("MemTotal"), bytes("MemAvailable"));
    let used = total.saturating_sub(available);
    Ok(map! {
        "total" => total,
        "available" => available,
        "percent" => percent(used, total),
        "used" => used,
        "free" => bytes("MemFree"),
        "active" => bytes("Active"),
        "inactive" => bytes("Inactive"),
        "buffers" => bytes("Buffers"),
        "cached" => bytes("Cached") + bytes("SReclaimable"),
        "shared" => bytes("Shmem"),
        "slab" => bytes("Slab"),
    })
}

/// The use of swap space, in bytes.
#[function(quick)]
fn swap_memory() -> Result<Map> {
    let (bytes, events) = (memory()?, kernel::counters("vmstat")?);
    let (total, free) = (bytes("SwapTotal"), bytes("SwapFree"));
    let (used, moved) = (total.saturating_sub(free), |name| {
        kernel::counter(&events, name).unwrap_or_default() * kernel::page_bytes()
    });
    Ok(map! {
        "total" => total, "used" => used, "free" => free, "percent" => percent(used, total),
        "sin" => moved("pswpin"), "sout" => moved("pswpout"),
    })
}

/// In bytes.
#[function(quick)]
fn total_physical_memory() -> Result<u64> {
    Ok(memory()?("MemTotal"))
}

/// When the machine started: in seconds since 1970, or as local time in a `strftime` format.
#[function(quick)]
fn boot_time(time_format: Option<String>) -> Result<Value> {
    let seconds = kernel::boot_time()?;
    let Some(format) = time_format else { return Ok(seconds.into()) };
    let time = Local
        .timestamp_opt(seconds.cast_signed(), 0)
        .single()
        .context("the time of the boot is not valid")?;
    Ok(python::strftime(time.naive_local(), &format)?.into())
}

/// The mounted file systems that are on a device, or `all`.
#[function(quick)]
fn disk_partitions(#[arg(default)] all: bool) -> Result<Vec<Map>> {
    let kinds = kernel::table("filesystems")?;
    // Those without a device are listed after the word `nodev`.
    let is_physical = |mount: &Mount| mount.kind == "zfs" || kinds.iter().any(|row| row[0] == mount.kind);
    let describe = |Mount { device, point, kind, options }| {
        labelled(&["device", "mountpoint", "fstype", "opts"], [device, point, kind, options])
    };
    Ok(kernel::mounts()?.into_iter().filter(|mount| all || is_physical(mount)).map(describe).collect())
}

/// The use of the file system that holds a path, in bytes.
#[function(read_only)]
fn disk_usage(path: String) -> Result<Map> {
    let space = statvfs(path.as_str()).with_context(|| format!("cannot examine {path}"))?;
    let [total, used, free] =
        [space.blocks(), space.blocks() - space.blocks_free(), space.blocks_available()]
            .map(|blocks| blocks * space.fragment_size());
    Ok(map! { "total" => total, "used" => used, "free" => free, "percent" => percent(used, used + free) })
}

/// `ps.disk_partitions`, each with its `ps.disk_usage`.
#[function(read_only)]
fn disk_partition_usage(#[arg(default)] all: bool) -> Result<Vec<Map>> {
    let mut partitions = disk_partitions(all)?;
    for partition in &mut partitions {
        let point = partition.get("mountpoint").map(python::str).unwrap_or_default();
        partition.extend(disk_usage(point)?);
    }
    Ok(partitions)
}

/// The sums of the chosen rows' columns, each with its label and factor, or `False` if no row is chosen.
fn summed(rows: Vec<Vec<u64>>, columns: &[(&str, usize, u64)]) -> Value {
    let sum = |column: usize| rows.iter().filter_map(|row| row.get(column)).sum::<u64>();
    let sums: Map = columns.iter().map(|&(label, column, factor)| (label, sum(column) * factor)).collect();
    if rows.is_empty() { false.into() } else { sums.into() }
}

/// The traffic of one interface, or of all.
#[function(quick)]
fn network_io_counters(interface: Option<String>) -> Result<Value> {
    #[rustfmt::skip]
    const COLUMNS: [(&str, usize, u64); 8] = [
        ("bytes_sent", 8, 1), ("bytes_recv", 0, 1), ("packets_sent", 9, 1), ("packets_recv", 1, 1),
        ("errin", 2, 1), ("errout", 10, 1), ("dropin", 3, 1), ("dropout", 11, 1),
    ];
    let chosen = kernel::interface_counters()?
        .into_iter()
        .filter(|(name, _)| interface.as_ref().is_none_or(|only| only == name));
    Ok(summed(chosen.map(|(_, counters)| counters).collect(), &COLUMNS))
}

/// The reads and writes of one block device, or of all whole disks.
#[function(quick)]
fn disk_io_counters(device: Option<String>) -> Result<Value> {
    #[rustfmt::skip]
    const COLUMNS: [(&str, usize, u64); 9] = [
        ("read_count", 3, 1), ("write_count", 7, 1), ("read_bytes", 5, SECTOR_BYTES), ("write_bytes", 9, SECTOR_BYTES),
        ("read_time", 6, 1), ("write_time", 10, 1), ("read_merged_count", 4, 1), ("write_merged_count", 8, 1),
        ("busy_time", 12, 1),
    ];
    let is_chosen = |name: &String| {
        device.as_ref().map_or_else(
            || Path::new("/sys/block").join(name.replace('/', "!")).exists(),
            |only| only == name,
        )
    };
    let chosen = kernel::table("diskstats")?.into_iter().filter(|row| row.get(2).is_some_and(is_chosen));
    let numbers = |row: Vec<String>| row.iter().map(|word| word.parse().unwrap_or_default()).collect();
    Ok(summed(chosen.map(numbers).collect(), &COLUMNS))
}

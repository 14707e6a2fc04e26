//! What a daemon uses, as the kernel counts it.

use std::fs;

use anyhow::{Context, Result};
use nix::unistd::{SysconfVar, sysconf};
use walkdir::WalkDir;

use crate::lab::Host;

const MIB: f64 = (1 << 20) as f64;

fn place(host: &Host, name: &str) -> Result<String> {
    Ok(format!("/proc/{}/{name}", host.pid().with_context(|| format!("{} is not running", host.name))?))
}

/// In user and kernel mode, since it started.
pub fn cpu_seconds(host: &Host) -> Result<f64> {
    let stat = fs::read_to_string(place(host, "stat")?)?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / sysconf(SysconfVar::CLK_TCK)?.context("the clock has no tick")? as f64)
}

fn status_mib(host: &Host, field: &str) -> Result<f64> {
    let status = fs::read_to_string(place(host, "status")?)?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB"));
    Ok(kib.with_context(|| format!("{} has ended; see its log", host.name))?.parse::<f64>()? / 1024.0)
}

pub fn memory_mib(host: &Host) -> Result<f64> {
    status_mib(host, "VmRSS:")
}

pub fn peak_memory_mib(host: &Host) -> Result<f64> {
    status_mib(host, "VmHWM:")
}

pub fn compiles_pillar(host: &Host) -> bool {
    let threads = place(host, "task").ok().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    threads.flatten().any(|thread| fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"pillar\n"))
}

pub fn descriptors(host: &Host) -> Result<f64> {
    Ok(fs::read_dir(place(host, "fd")?)?.count() as f64)
}

pub fn disk_mib(host: &Host) -> Result<f64> {
    let files = WalkDir::new(&host.disk.place).into_iter().flatten().filter_map(|file| file.metadata().ok());
    Ok(files.map(|file| file.len()).sum::<u64>() as f64 / MIB)
}

//! What the kernel tells of this machine under `/proc`.

pub mod processes;
pub mod sockets;

use std::path::Path;

use anyhow::Context as _;
use brine_proto::{Map, Value};
use nix::unistd::{SysconfVar, sysconf};

use crate::Result;
use crate::disk::Doing;

/// The columns of `/proc/net/dev`, after the interface.
#[rustfmt::skip]
pub const INTERFACE_COUNTERS: [&str; 16] = [
    "rx_bytes", "rx_packets", "rx_errs", "rx_drop", "rx_fifo", "rx_frame", "rx_compressed", "rx_multicast",
    "tx_bytes", "tx_packets", "tx_errs", "tx_drop", "tx_fifo", "tx_colls", "tx_carrier", "tx_compressed",
];

/// The text of a file under `/proc`.
pub fn text(name: &str) -> Result<String> {
    let path = Path::new("/proc").join(name);
    Ok(String::from_utf8_lossy(&std::fs::read(&path).doing("read", &path)?).into_owned())
}

/// The words of each line that has any.
pub fn words(text: &str) -> Vec<Vec<String>> {
    let lines = text.lines().map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
    lines.filter(|words| !words.is_empty()).collect()
}

pub fn table(name: &str) -> Result<Vec<Vec<String>>> {
    Ok(words(&text(name)?))
}

/// A table whose rows are a name, perhaps with a colon, and then counters.
pub fn counters(name: &str) -> Result<Vec<(String, Vec<u64>)>> {
    let row = |words: Vec<String>| {
        (words[0].clone(), words[1..].iter().map_while(|word| word.parse().ok()).collect())
    };
    Ok(words(&text(name)?.replace(':', " ")).into_iter().map(row).collect())
}

/// The first counter of the row with this name.
pub fn counter(rows: &[(String, Vec<u64>)], name: &str) -> Option<u64> {
    rows.iter().find(|(row, _)| row == name)?.1.first().copied()
}

/// The rows of `/proc/net/dev`, without its headings.
pub fn interface_counters() -> Result<Vec<(String, Vec<u64>)>> {
    Ok(counters("net/dev")?.into_iter().filter(|(_, counters)| !counters.is_empty()).collect())
}

/// A word as a number, if it is one.
pub fn number(word: &str) -> Value {
    let fraction = || word.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
    word.parse::<i128>().ok().map(Value::from).or_else(fraction).unwrap_or_else(|| word.into())
}

pub fn labelled<T: Into<Value>>(labels: &[&str], values: impl IntoIterator<Item = T>) -> Map {
    labels.iter().copied().zip(values).collect()
}

/// In seconds since 1970.
pub fn boot_time() -> Result<u64> {
    counter(&counters("stat")?, "btime").context("/proc/stat does not give the time of the boot")
}

/// Processor time is counted in ticks.
pub fn seconds(ticks: u64) -> f64 {
    ticks as f64 / sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100) as f64
}

pub fn page_bytes() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64
}

/// The characters that the kernel's tables and fstab write as octal numbers.
pub const ESCAPES: [(&str, &str); 4] = [("\\", "\\134"), (" ", "\\040"), ("\t", "\\011"), ("\n", "\\012")];

pub fn unescaped(field: &str) -> String {
    ESCAPES.iter().rev().fold(field.into(), |text, (plain, escape)| text.replace(escape, plain))
}

pub struct Mount {
    pub device: String,
    pub point: String,
    pub kind: String,
    pub options: String,
}

pub fn mounts() -> Result<Vec<Mount>> {
    let mount = |words: Vec<String>| {
        let [device, point, kind, options] = words.first_chunk()?.each_ref().map(|word| unescaped(word));
        Some(Mount { device, point, kind, options })
    };
    Ok(table("mounts")?.into_iter().filter_map(mount).collect())
}

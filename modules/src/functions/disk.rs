//! `disk`: the space and the file systems of this machine, as `df`, `blkid` and `lsblk` report them.

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value};

use crate::kernel::{self, labelled};
use crate::system::tool;
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] = &[USAGE, INODEUSAGE, PERCENT, BLKID, FSTYPE, GET_FSTYPE_FROM_PATH];

/// Those of `df` that take no value and leave its columns as they are.
const DF_FLAGS: &str = "ahHiklPv";

/// Each mount point's columns under these labels. One file system that cannot be reached hides no other.
fn df(flags: &str, labels: [&str; 5]) -> Result<Map> {
    ensure!(
        flags.chars().all(|flag| DF_FLAGS.contains(flag)),
        "Invalid flag: `args` may hold any of {DF_FLAGS}"
    );
    let listing = tool("df")?.arg(format!("-P{flags}")).run()?.stdout_text();
    // Both the device and the mount point may have spaces in them.
    let row = regex::Regex::new(r"^(.+?) +([\d-]\S*) +([\d-]\S*) +([\d-]\S*) +(\d+%|-) +(/.*)$")?;
    let describe = |line| {
        let (_, [device, size, used, free, share, point]) = row.captures(line)?.extract();
        Some((point, labelled(&labels, [device, size, used, free, share])))
    };
    Ok(listing.lines().filter_map(describe).collect())
}

/// The size and use of each mounted file system.
#[function(read_only)]
fn usage(
    /// Letters of `df`'s flags, such as `l` for local file systems.
    #[arg(default)]
    args: String,
) -> Result<Map> {
    df(&args, ["filesystem", "1K-blocks", "used", "available", "capacity"])
}

/// The inodes of each mounted file system.
#[function(read_only)]
fn inodeusage(#[arg(default)] args: String) -> Result<Map> {
    df(&format!("i{args}"), ["filesystem", "inodes", "used", "free", "use"])
}

/// How full each file system is, or the one at this mount point.
#[function(read_only)]
fn percent(args: Option<String>) -> Result<Value> {
    let share = |(point, usage): (Value, Value)| (point, usage.get("capacity").cloned());
    let mut shares: Map = usage(String::new())?.into_iter().map(share).collect();
    let Some(point) = args else { return Ok(shares.into()) };
    Ok(shares.remove(point.as_str()).unwrap_or_else(|| {
        tracing::error!("disk.percent: nothing is mounted at {point}");
        Map::new().into()
    }))
}

/// The labels, ids and types of all block devices, of one, or of those with a tag such as `TYPE=ext4`.
#[function(read_only)]
fn blkid(device: Option<String>, token: Option<String>) -> Result<Map> {
    let choice =
        device.map(|device| ["--".to_owned(), device]).or(token.map(|token| ["-t".to_owned(), token]));
    let listing = tool("blkid")?.args(choice.into_iter().flatten()).run()?.stdout_text();
    let describe = |line: &str| {
        let (device, tags) = line.split_once(": ")?;
        let tags = shlex::split(tags)?;
        Some((device.to_owned(), tags.iter().filter_map(|tag| tag.split_once('=')).collect::<Map>()))
    };
    Ok(listing.lines().filter_map(describe).collect())
}

/// The type of the file system on a device, or empty text.
#[function(read_only)]
fn fstype(device: String) -> Result<String> {
    let found = blkid(Some(device.clone()), None)?
        .into_iter()
        .find_map(|(_, tags)| Some(tags.get("TYPE")?.as_str()?.to_owned()));
    let mounted = kernel::mounts()?.into_iter().find(|mount| mount.device == device).map(|mount| mount.kind);
    Ok(found.or(mounted).unwrap_or_default())
}

/// The type of the file system that holds a path.
#[function(read_only)]
fn get_fstype_from_path(path: std::path::PathBuf) -> Result<Option<String>> {
    let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
    let holding = kernel::mounts()?.into_iter().filter(|mount| path.starts_with(&mount.point));
    Ok(holding.max_by_key(|mount| mount.point.len()).map(|mount| mount.kind))
}

//! `timezone`: the machine's time zone, and what its hardware clock shows.

use std::path::Path;

use anyhow::{Context as _, ensure};

use crate::disk::{self, Access, path};
use crate::system::{grain, read_table, services, tool, with_line, write_table};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[GET_ZONE, GET_ZONECODE, GET_OFFSET, ZONE_COMPARE, SET_ZONE, GET_HWCLOCK, SET_HWCLOCK];

const ZONES: &str = "/usr/share/zoneinfo";
const LOCALTIME: &str = "/etc/localtime";

/// Debian's record of the zone's name.
const NAME_FILE: &str = "/etc/timezone";

/// Its third line says whether the hardware clock shows UTC.
const ADJTIME: &str = "/etc/adjtime";

/// The name of the time zone.
#[function(quick)]
fn get_zone() -> Result<String> {
    let link = std::fs::read_link(LOCALTIME).map(path::text).unwrap_or_default();
    let named =
        link.split_once("zoneinfo/").map_or_else(|| read_table(NAME_FILE), |(_, zone)| Ok(zone.into()))?;
    let unset = (!Path::new(LOCALTIME).exists()).then_some("UTC");
    let zone = named.split_whitespace().next().or(unset);
    zone.map(Into::into).context("/etc/localtime is not a link, so the name of the time zone is unknown")
}

/// The time zone's abbreviation at this moment.
#[function(read_only)]
fn get_zonecode() -> Result<String> {
    Ok(tool("date")?.arg("+%Z").checked()?)
}

/// How far the time zone is from UTC at this moment, as in `+0100`.
#[function(read_only)]
fn get_offset() -> Result<String> {
    Ok(tool("date")?.arg("+%z").checked()?)
}

/// Whether this is the time zone.
#[function(quick)]
pub fn zone_compare(timezone: String) -> bool {
    get_zone().is_ok_and(|zone| zone == timezone)
}

/// Sets the time zone.
#[function]
pub fn set_zone(context: &Context, timezone: String) -> Result<bool> {
    let zone = path::confined(Path::new(ZONES), &timezone);
    ensure!(zone.is_file(), "Zone does not exist: {}", zone.display());
    disk::place_symlink(&zone, Path::new(LOCALTIME), &Access::default())?;
    if Path::new(NAME_FILE).exists() || grain(context, "os_family") == "Gentoo" {
        write_table(NAME_FILE, &format!("{timezone}\n"))?;
    }
    let (clock_file, key) =
        ("/etc/sysconfig/clock", if grain(context, "os_family") == "Suse" { "TIMEZONE=" } else { "ZONE=" });
    let clock = read_table(clock_file)?;
    if clock.lines().any(|line| line.starts_with(key)) {
        write_table(
            clock_file,
            &with_line(&clock, |line| line.starts_with(key), Some(&format!("{key}\"{timezone}\""))),
        )?;
    }
    Ok(true)
}

/// What the hardware clock shows: `UTC` or `localtime`.
#[function(quick)]
pub fn get_hwclock() -> Result<&'static str> {
    Ok(if read_table(ADJTIME)?.lines().nth(2) == Some("LOCAL") { "localtime" } else { "UTC" })
}

/// Says what the hardware clock shows: `UTC` or `localtime`. Not tried under systemd, where `timedatectl` does it.
#[function]
pub fn set_hwclock(clock: String) -> Result<bool> {
    let is_local = clock == "localtime";
    ensure!(is_local || clock.eq_ignore_ascii_case("utc"), "the clock is either `UTC` or `localtime`");
    if services::systemd_runs() {
        tool("timedatectl")?.args(["set-local-rtc", &is_local.to_string()]).checked()?;
        return Ok(true);
    }
    let old = read_table(ADJTIME)?;
    let [drift, calibrated] =
        [(0, "0.0 0 0.0"), (1, "0")].map(|(at, none)| old.lines().nth(at).unwrap_or(none));
    write_table(ADJTIME, &format!("{drift}\n{calibrated}\n{}\n", if is_local { "LOCAL" } else { "UTC" }))
        .map(|()| true)
}

//! `system`: restarting and stopping this machine, and its clock.

use anyhow::Context as _;
use brine_sls::python;
use chrono::{FixedOffset, Local, Utc};

use crate::process::which;
use crate::system::program;
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    REBOOT,
    SHUTDOWN,
    HALT,
    POWEROFF,
    GET_SYSTEM_TIME,
    GET_SYSTEM_DATE,
    GET_SYSTEM_DATE_TIME,
    GET_COMPUTER_NAME,
];

fn run(name: &str, arguments: &[&str]) -> Result<String> {
    Ok(program(name)?.args(arguments).merge_stderr(true).checked()?)
}

/// BusyBox has no `shutdown`, but it has the programs that act at once.
fn schedule(flag: &str, at_time: Option<String>, at_once: &str) -> Result<String> {
    let time = at_time.filter(|time| time != "0");
    anyhow::ensure!(
        time.as_ref().is_none_or(|time| !time.starts_with('-')),
        "`at_time` is minutes, or `HH:MM`"
    );
    match time {
        None if which("shutdown").is_none() => run(at_once, &[]),
        time => run("shutdown", &[flag, time.as_deref().unwrap_or("now")]),
    }
}

/// Restarts the machine. If that ends the job before it has returned, the job is reported as `interrupted`.
#[function]
fn reboot(
    /// Minutes from now, or `HH:MM`.
    at_time: Option<String>,
) -> Result<String> {
    schedule("-r", at_time, "reboot")
}

/// Stops the machine.
#[function]
fn shutdown(
    /// Minutes from now, or `HH:MM`.
    at_time: Option<String>,
) -> Result<String> {
    schedule("-h", at_time, "poweroff")
}

/// Runs `halt`.
#[function]
fn halt() -> Result<String> {
    run("halt", &[])
}

/// Runs `poweroff`.
#[function]
fn poweroff() -> Result<String> {
    run("poweroff", &[])
}

/// `offset` is written like `+0600`, which YAML may have read as the number 600.
fn now(offset: Option<String>, format: &str) -> Result<String> {
    let Some(offset) = offset else { return Ok(python::strftime(Local::now().naive_local(), format)?) };
    let zone = offset
        .parse::<i32>()
        .ok()
        .and_then(|hhmm| FixedOffset::east_opt(hhmm / 100 * 3600 + hhmm % 100 * 60));
    let zone = zone.context("`utc_offset` is written like `+0600`")?;
    Ok(python::strftime(Utc::now().with_timezone(&zone).naive_local(), format)?)
}

/// The time, here or at an offset from UTC such as `+0600`.
#[function(quick)]
fn get_system_time(utc_offset: Option<String>) -> Result<String> {
    now(utc_offset, "%I:%M:%S %p")
}

/// The date, here or at an offset from UTC.
#[function(quick)]
fn get_system_date(utc_offset: Option<String>) -> Result<String> {
    now(utc_offset, "%a %m/%d/%Y")
}

/// The date and time, here or at an offset from UTC.
#[function(quick)]
fn get_system_date_time(utc_offset: Option<String>) -> Result<String> {
    now(utc_offset, "%Y-%m-%d %H:%M:%S")
}

/// The host name.
#[function(quick)]
fn get_computer_name() -> String {
    crate::grains::host_name()
}

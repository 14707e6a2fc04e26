//! `service`: what systemd, or else the scripts in `/etc/init.d`, say of a service.

use std::path::Path;

use anyhow::ensure;

use crate::process::{Command, Output};
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] = &[AVAILABLE, MISSING, ENABLED, DISABLED, STATUS];

/// What `systemctl status` exits with when there is no such unit.
const NO_SUCH_UNIT: i32 = 4;

fn systemd_runs() -> bool {
    Path::new("/run/systemd/system").exists()
}

fn systemctl(question: &str, name: &str) -> Result<Output> {
    Ok(Command::new("systemctl").args([question, "--", name]).run()?)
}

fn script(name: &str) -> Result<String> {
    ensure!(
        !name.is_empty() && !name.contains(['/', '*', '?', '[']),
        "`{name}` is not the name of one service"
    );
    Ok(format!("/etc/init.d/{name}"))
}

/// Whether there is such a service.
#[function(read_only)]
fn available(name: String) -> Result<bool> {
    let script = script(&name)?;
    if systemd_runs() {
        return Ok((0..NO_SUCH_UNIT).contains(&systemctl("status", &name)?.retcode));
    }
    Ok(Path::new(&script).is_file())
}

/// Whether there is no such service.
#[function(read_only)]
fn missing(name: String) -> Result<bool> {
    Ok(!available(name)?)
}

/// Whether a service starts at boot.
#[function(read_only, lacks = "root")]
fn enabled(name: String) -> Result<bool> {
    script(&name)?;
    if systemd_runs() {
        return Ok(systemctl("is-enabled", &name)?.succeeded());
    }
    Ok(glob::glob(&format!("/etc/rc[S2-5].d/S[0-9][0-9]{}", glob::Pattern::escape(&name)))?.next().is_some())
}

/// Whether a service does not start at boot.
#[function(read_only, lacks = "root")]
fn disabled(name: String) -> Result<bool> {
    Ok(!enabled(name.clone())? && (systemd_runs() || available(name)?))
}

/// Whether a service is running.
#[function(read_only, lacks = "sig")]
fn status(name: String) -> Result<bool> {
    let script = script(&name)?;
    if systemd_runs() {
        return Ok(systemctl("is-active", &name)?.succeeded());
    }
    Ok(Path::new(&script).is_file() && Command::new(script).arg("status").run()?.succeeded())
}

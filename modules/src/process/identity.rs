//! Becoming another user for one command.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use nix::unistd::{Gid, User, geteuid, getgrouplist, setgid, setgroups, setuid};

use super::Command;
use crate::accounts;

/// How long a user's profile may take to load.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Prints the environment after a NUL, which sets it apart from whatever the profile printed.
const PRINT_ENVIRONMENT: &str = r"printf '\0'; env -0";

/// Looked up before the fork, since a look-up after it could deadlock.
pub struct Identity {
    user: User,
    gid: Gid,
    groups: Vec<Gid>,
}

impl Identity {
    /// `None` when neither a user nor a group is asked for.
    pub fn resolve(user: Option<&str>, group: Option<&str>) -> io::Result<Option<Self>> {
        if user.is_none() && group.is_none() {
            return Ok(None);
        }
        let missing = |kind, name: &str| io::Error::other(format!("{kind} '{name}' is not available"));
        let name = user.map_or_else(|| geteuid().to_string(), Into::into);
        let user = accounts::user(&name)?.ok_or_else(|| missing("User", &name))?;
        let gid = match group {
            Some(name) => accounts::group(name)?.ok_or_else(|| missing("Group", name))?.gid,
            None => user.gid,
        };
        let groups = getgrouplist(&CString::new(user.name.as_str())?, user.gid)?;
        Ok(Some(Self { user, gid, groups }))
    }

    /// Takes on the ids. Runs between fork and exec.
    pub fn assume(&self) -> io::Result<()> {
        if geteuid().is_root() {
            setgroups(&self.groups)?;
        }
        setgid(self.gid)?;
        Ok(setuid(self.user.uid)?)
    }

    /// The variables that a login gives the user, so that a `PATH` set in a profile counts.
    pub fn login_environment(&self) -> Vec<(OsString, OsString)> {
        let User { name, dir, shell, .. } = &self.user;
        // Anyone but root would be asked for a password.
        let mut variables = if geteuid().is_root() { read_profile(name) } else { Vec::new() };
        let fixed = [("USER", name.as_ref()), ("LOGNAME", name.as_ref()), ("HOME", dir.as_os_str())];
        variables.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        variables.push(("SHELL".into(), shell.into()));
        variables
    }
}

fn read_profile(user: &str) -> Vec<(OsString, OsString)> {
    // Bash also reads `.bash_profile`, where version managers add themselves.
    let shell = super::which("bash").unwrap_or_else(|| "/bin/sh".into());
    let login = Command::new("su").arg("-s").arg(shell).args(["-", user, "-c", PRINT_ENVIRONMENT]);
    let printed = match login.timeout(Some(LOGIN_TIMEOUT)).run() {
        Ok(output) if output.succeeded() => output.stdout,
        failed => {
            let reason = failed.map_or_else(|error| error.to_string(), |output| output.stderr_text());
            tracing::warn!("running as {user} without that user's login environment: {reason}");
            return Vec::new();
        }
    };
    let variables = printed.split(|byte| *byte == 0).skip(1).filter_map(|entry| {
        let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
        Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    });
    variables.collect()
}

//! The `user` setting: giving that user its folders, and becoming it.

use std::ffi::CString;
use std::os::unix::fs::{MetadataExt, chown, fchown};
use std::path::PathBuf;

use anyhow::{Context, bail};
use brine_modules::accounts;
use brine_proto::{Settings, disk};
use nix::unistd::{self, Uid, User};

use crate::exit::{Exit, Stop};
use crate::{logging, settings};

pub fn current_name() -> String {
    let uid = Uid::effective().as_raw();
    accounts::user_name(uid).unwrap_or_else(|| uid.to_string())
}

/// The user that the settings name, unless this process is that user already.
fn other_user(settings: &Settings) -> anyhow::Result<Option<User>> {
    let name = settings::text(settings, "user");
    if name == current_name() {
        return Ok(None);
    }
    let problem = match accounts::user(name)? {
        Some(user) if user.uid == Uid::effective() => return Ok(None),
        Some(user) if Uid::effective().is_root() => return Ok(Some(user)),
        Some(_) => "only root can switch to it; start the command as root or as that user",
        None => "there is no such user; create it, or change the `user` setting",
    };
    bail!(Stop::new(Exit::NO_USER, format!("error: cannot run as `{name}`: {problem}")))
}

/// The folders that the user has yet to be given. Those that exist are never handed over: they may be shared.
pub fn check_folders(settings: &Settings) -> anyhow::Result<Vec<PathBuf>> {
    let (Some(user), mut missing) = (other_user(settings)?, Vec::new()) else { return Ok(Vec::new()) };
    for name in ["pki_dir", "cachedir", "sock_dir", "data_dir"]
        .into_iter()
        .filter(|name| settings::is_on(settings, name))
    {
        let folder = settings::path(settings, name);
        match folder.metadata() {
            Ok(found) if found.uid() == user.uid.as_raw() => {}
            Ok(_) => bail!(
                "`{name}` does not belong to `{0}`\nhint: run `chown -R {0}: {1}`",
                user.name,
                folder.display()
            ),
            Err(_) => missing.push(folder),
        }
    }
    Ok(missing)
}

/// Makes what the user could not make later.
pub fn prepare_folders(settings: &Settings) -> anyhow::Result<()> {
    let Some(user) = other_user(settings)? else { return Ok(()) };
    let (uid, gid) = (Some(user.uid.as_raw()), Some(user.gid.as_raw()));
    for folder in check_folders(settings)? {
        disk::create_private_dir(&folder)
            .and_then(|()| chown(&folder, uid, gid))
            .with_context(|| format!("cannot make {} for `{}`", folder.display(), user.name))?;
    }
    let log = settings::path(settings, "log_file");
    if log.is_absolute() && log.symlink_metadata().is_err() {
        logging::open(&log)
            .and_then(|log| fchown(log, uid, gid))
            .with_context(|| format!("cannot make {}", log.display()))?;
    }
    Ok(())
}

/// Gives up root for good, if the settings name another user. Call it before any thread is started.
pub fn become_user(settings: &Settings) -> anyhow::Result<()> {
    let Some(user) = other_user(settings)? else { return Ok(()) };
    unistd::initgroups(&CString::new(user.name.as_str())?, user.gid)
        .and_then(|()| unistd::setgid(user.gid))
        .and_then(|()| unistd::setuid(user.uid))
        .with_context(|| format!("cannot become `{}`", user.name))?;
    #[expect(unsafe_code, reason = "programs that jobs start must find the user's home, not root's")]
    // SAFETY: the process has one thread, so nothing reads the environment meanwhile.
    unsafe {
        std::env::set_var("HOME", &user.dir);
        std::env::set_var("USER", &user.name);
        std::env::set_var("LOGNAME", &user.name);
    }
    Ok(())
}

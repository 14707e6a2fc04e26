//! The scripts in `/etc/init.d`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Boot, Init, Status};
use crate::disk::path;
use crate::process::{Command, which};
use crate::system::tool;
use crate::{Context, Result};

const FOLDER: &str = "/etc/init.d";

pub fn script(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

pub fn scripts() -> BTreeSet<String> {
    let scripts =
        path::glob(&script("[!.]*")).into_iter().filter(|script| which(&path::text(script)).is_some());
    scripts.filter_map(|script| script.file_name().map(path::text)).collect()
}

/// `Enabled` if a link that fits `links`, which ends before the name, is there.
pub fn linked(links: &str, name: &str) -> Result<Boot> {
    let is_linked = glob::glob(&format!("{links}{}", glob::Pattern::escape(name)))?.next().is_some();
    Ok(if is_linked { Boot::Enabled } else { Boot::Disabled })
}

pub fn boot(name: &str) -> Result<Boot> {
    linked("/etc/rc[S2-5].d/S[0-9][0-9]", name)
}

/// `service` gives a script the environment that it has at boot.
fn invocation(name: &str, verb: &str) -> Command {
    which("service")
        .map_or_else(|| Command::new(script(name)), |service| Command::new(service).arg(name))
        .arg(verb)
}

pub struct SysV;

impl Init for SysV {
    fn names(&self) -> Result<BTreeSet<String>> {
        Ok(scripts())
    }

    fn status(&self, name: &str, _: &Context) -> Result<Status> {
        let available = script(name).is_file();
        let running = available && invocation(name, "status").run()?.succeeded();
        Ok(Status { available, running, boot: boot(name)?, ..Status::default() })
    }

    fn control(&self, name: &str, verb: &str, _: bool) -> Result<()> {
        invocation(name, verb).checked()?;
        Ok(())
    }

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        // A script that has no links yet must get them before they can be switched.
        if which("update-rc.d").is_none() {
            tool("chkconfig")?.args(["--add", name]).checked()?;
            tool("chkconfig")?.args([name, if enabled { "on" } else { "off" }]).checked()?;
            return Ok(());
        }
        for verb in ["defaults", if enabled { "enable" } else { "disable" }] {
            tool("update-rc.d")?.args([name, verb]).checked()?;
        }
        Ok(())
    }
}

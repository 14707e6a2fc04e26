//! Services, the same way under systemd, OpenRC and SysV's scripts.

mod openrc;
mod systemd;
mod sysv;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::ensure;
pub use systemd::{daemon_reload, is_masked, properties, set_masked};

use super::survey::Progress;
use super::{one_word, tool};
use crate::process::which;
use crate::{Context, Result};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Boot {
    Enabled,
    #[default]
    Disabled,
    /// Other units decide, so there is nothing to enable or disable.
    Fixed,
}

#[derive(Clone, Default)]
pub struct Status {
    pub available: bool,
    pub running: bool,
    pub boot: Boot,
    /// Differs each time that the service starts, where the init system can tell.
    pub instance: String,
}

impl Status {
    pub fn boots_as(&self, enabled: bool) -> bool {
        self.boot == Boot::Fixed || (self.boot == Boot::Enabled) == enabled
    }
}

trait Init {
    fn names(&self) -> Result<BTreeSet<String>>;

    fn status(&self, name: &str, context: &Context) -> Result<Status>;

    /// `verb` is `start`, `stop`, `restart`, `reload` or `force-reload`.
    fn control(&self, name: &str, verb: &str, no_block: bool) -> Result<()>;

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()>;

    /// The last that the service logged.
    fn last_words(&self, _name: &str) -> Option<String> {
        None
    }
}

pub fn systemd_runs() -> bool {
    Path::new("/run/systemd/system").exists()
}

fn openrc_runs() -> bool {
    Path::new("/run/openrc/softlevel").exists()
}

/// Whether this is a system for systemd that has not been booted, such as an image that is being built.
pub fn is_offline() -> bool {
    !systemd_runs() && !openrc_runs() && which("systemctl").is_some()
}

fn init() -> &'static dyn Init {
    match () {
        () if systemd_runs() => &systemd::Systemd,
        () if openrc_runs() || (which("rc-update").is_some() && !is_offline()) => &openrc::OpenRc,
        () => &sysv::SysV,
    }
}

pub fn names() -> Result<BTreeSet<String>> {
    init().names()
}

pub struct Service<'a> {
    name: &'a str,
    context: &'a Context,
    init: &'static dyn Init,
}

impl<'a> Service<'a> {
    pub fn new(name: &'a str, context: &'a Context) -> Result<Self> {
        ensure!(!name.contains(['/', '*', '?', '[']), "`{name}` is not the name of one service");
        one_word("service name", name)?;
        let init = if is_offline() && !sysv::script(name).is_file() { &systemd::Dormant } else { init() };
        Ok(Self { name, context, init })
    }

    /// `sig` is a pattern for the service's command line, which decides whether it runs unless systemd does.
    pub fn status(&self, sig: Option<&str>) -> Result<Status> {
        let mut status = self.init.status(self.name, self.context)?;
        if let Some(pattern) = sig.filter(|pattern| !pattern.is_empty() && !systemd_runs()) {
            status.running = tool("pgrep")?.args(["-f", "--", pattern]).run()?.succeeded();
        }
        Ok(status)
    }

    /// The status at this moment, whatever was read before.
    pub fn fresh_status(&self, sig: Option<&str>) -> Result<Status> {
        self.context.memo::<Progress>().disturb();
        self.status(sig)
    }

    pub fn control(&self, verb: &str, no_block: bool) -> Result<()> {
        let ending = self.init.control(self.name, verb, no_block);
        self.context.memo::<Progress>().disturb();
        ending
    }

    pub fn set_enabled(&self, enabled: bool) -> Result<()> {
        self.init.set_enabled(self.name, enabled)?;
        let is_done = self.fresh_status(None)?.boots_as(enabled);
        ensure!(is_done, "{} is still {}", self.name, if enabled { "disabled" } else { "enabled" });
        Ok(())
    }

    pub fn last_words(&self) -> Option<String> {
        self.init.last_words(self.name).filter(|words| !words.is_empty())
    }
}

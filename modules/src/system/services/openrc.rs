//! OpenRC.

use std::collections::BTreeSet;

use super::{Init, Status, sysv};
use crate::system::tool;
use crate::{Context, Result};

pub struct OpenRc;

impl Init for OpenRc {
    fn names(&self) -> Result<BTreeSet<String>> {
        Ok(sysv::scripts())
    }

    fn status(&self, name: &str, _: &Context) -> Result<Status> {
        let available = sysv::script(name).is_file();
        let running = available && tool("rc-service")?.args([name, "status"]).run()?.succeeded();
        Ok(Status { available, running, boot: sysv::linked("/etc/runlevels/*/", name)?, ..Status::default() })
    }

    fn control(&self, name: &str, verb: &str, _: bool) -> Result<()> {
        // OpenRC will not start a service that crashed until it is told to forget it.
        if verb == "start" && !tool("rc-service")?.args([name, "status"]).run()?.succeeded() {
            tool("rc-service")?.args([name, "zap"]).checked()?;
        }
        tool("rc-service")?.args([name, if verb == "force-reload" { "restart" } else { verb }]).checked()?;
        Ok(())
    }

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        tool("rc-update")?
            .args(if enabled { ["add", name, "default"] } else { ["--all", "delete", name] })
            .checked()?;
        Ok(())
    }
}

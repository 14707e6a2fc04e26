//! OpenRC.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Init, Status, sysv};
use crate::disk::{self, path};
use crate::system::tool;
use crate::{Context, Result};

/// Each folder holds a link to each of its services.
const RUNLEVELS: &str = "/etc/runlevels/*/";

pub struct OpenRc;

impl Init for OpenRc {
    fn names(&self) -> Result<BTreeSet<String>> {
        Ok(sysv::scripts())
    }

    fn status(&self, name: &str, _: &Context) -> Result<Status> {
        let available = sysv::script(name).is_file();
        let running = available && tool("rc-service")?.args([name, "status"]).run()?.succeeded();
        Ok(Status { available, running, boot: sysv::linked(RUNLEVELS, name)?, ..Status::default() })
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
        if enabled {
            tool("rc-update")?.args(["add", name, "default"]).checked()?;
            return Ok(());
        }
        for link in path::glob(&Path::new(RUNLEVELS).join(glob::Pattern::escape(name))) {
            tool("rc-update")?.args(["delete", name]).args(disk::parent(&link).file_name()).checked()?;
        }
        Ok(())
    }
}

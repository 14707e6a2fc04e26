//! systemd.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Context as _;
use brine_proto::{Map, Value};

use super::{Boot, Init, Status, sysv};
use crate::process::Command;
use crate::system::survey::{Progress, Survey};
use crate::system::{flags, one_word, tool};
use crate::{Context, Result};

const PROPERTIES: &str = "--property=Id,LoadState,ActiveState,UnitFileState,NeedDaemonReload,InvocationID";

const UNIT_KINDS: [&str; 11] = [
    "service",
    "socket",
    "device",
    "mount",
    "automount",
    "swap",
    "target",
    "path",
    "timer",
    "slice",
    "scope",
];

/// How many lines of a service's log go with the news that it failed.
const LOG_LINES: &str = "--lines=10";

fn systemctl() -> Result<Command> {
    Ok(tool("systemctl")?.args(["--no-pager", "--no-ask-password"]))
}

fn unit_name(name: &str) -> String {
    let has_kind = name.rsplit_once('.').is_some_and(|(_, kind)| UNIT_KINDS.contains(&kind));
    if has_kind { name.into() } else { format!("{name}.service") }
}

fn parse(block: &str) -> Map {
    block.lines().filter_map(|line| line.split_once('=')).collect()
}

/// All that systemd knows of a unit.
pub fn properties(name: &str) -> Result<Map> {
    Ok(parse(&systemctl()?.args(["show", "--", &unit_name(name)]).checked()?))
}

struct Unit(Map);

impl Unit {
    /// One request for them all.
    fn show(names: &[&String]) -> Result<Vec<Self>> {
        let shown =
            systemctl()?.args(["show", PROPERTIES, "--"]).args(names.iter().map(|name| unit_name(name)));
        Ok(shown.checked()?.split("\n\n").map(parse).map(Self).collect())
    }

    fn read(name: &str) -> Result<Self> {
        Self::show(&[&name.to_owned()])?.pop().context("systemctl said nothing")
    }

    /// The unit, once systemd has read its files as they are now.
    fn current(name: &str) -> Result<Self> {
        let unit = Self::read(name)?;
        if unit.get("NeedDaemonReload") == "yes" || unit.get("LoadState") == "not-found" {
            daemon_reload()?;
        }
        Ok(unit)
    }

    fn get(&self, property: &str) -> &str {
        self.0.get(property).and_then(Value::as_str).unwrap_or_default()
    }

    fn status(&self, name: &str) -> Result<Status> {
        let file_state = self.get("UnitFileState");
        Ok(Status {
            available: self.get("LoadState") != "not-found" || !file_state.is_empty(),
            running: ["active", "reloading"].contains(&self.get("ActiveState")),
            // A unit that was generated from an init script boots as the script does.
            boot: if file_state == "generated" && sysv::script(name).is_file() {
                sysv::boot(name)?
            } else {
                boot(file_state)
            },
            instance: self.get("InvocationID").into(),
        })
    }
}

fn boot(file_state: &str) -> Boot {
    match file_state {
        "enabled" | "enabled-runtime" => Boot::Enabled,
        "static" | "indirect" | "generated" | "transient" | "alias" => Boot::Fixed,
        _ => Boot::Disabled,
    }
}

/// The units of all the run's `service` states, as of the last change that any state made.
type Units = Survey<u64, HashMap<String, Unit>>;

fn survey(names: &[String]) -> HashMap<String, Unit> {
    let names = Vec::from_iter(names.iter().collect::<BTreeSet<_>>());
    // One bad name spoils the answer. Each state then asks for itself, and that one learns what is wrong.
    let units = Unit::show(&names).ok().filter(|units| units.len() == names.len());
    names.into_iter().cloned().zip(units.unwrap_or_default()).collect()
}

pub fn daemon_reload() -> Result<()> {
    systemctl()?.arg("daemon-reload").checked()?;
    Ok(())
}

pub fn is_masked(name: &str, runtime: bool) -> bool {
    let link = format!("/{}/systemd/system/{}", if runtime { "run" } else { "etc" }, unit_name(name));
    std::fs::read_link(link).is_ok_and(|target| target == Path::new("/dev/null"))
}

pub fn set_masked(name: &str, masked: bool, runtime: bool) -> Result<()> {
    one_word("service name", name)?;
    let verb = if masked { "mask" } else { "unmask" };
    systemctl()?.arg(verb).args(flags([(runtime, "--runtime")])).args(["--", &unit_name(name)]).checked()?;
    Ok(())
}

fn enable(unit: &str, enabled: bool) -> Result<()> {
    systemctl()?.args([if enabled { "enable" } else { "disable" }, "--", unit]).checked()?;
    Ok(())
}

pub struct Systemd;

impl Init for Systemd {
    fn names(&self) -> Result<BTreeSet<String>> {
        let files = systemctl()?.args(["list-unit-files", "--no-legend", "--full"]).checked()?;
        let units = files.lines().filter_map(|line| line.split_whitespace().next());
        Ok(units.map(|unit| unit.strip_suffix(".service").unwrap_or(unit).into()).collect())
    }

    fn status(&self, name: &str, context: &Context) -> Result<Status> {
        let progress = context.memo::<Progress>();
        if progress.services().iter().any(|known| known == name) {
            let units =
                context.memo::<Units>().get(progress.disturbances(), || Ok(survey(progress.services())))?;
            if let Some(unit) = units.get(name) {
                return unit.status(name);
            }
        }
        Unit::read(name)?.status(name)
    }

    fn control(&self, name: &str, verb: &str, no_block: bool) -> Result<()> {
        Unit::current(name)?;
        systemctl()?
            .args(flags([(no_block, "--no-block")]))
            .args([verb, "--", &unit_name(name)])
            .checked()?;
        Ok(())
    }

    /// By the unit's own name, since systemd refuses to enable an alias.
    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        enable(Unit::current(name)?.get("Id"), enabled)
    }

    fn last_words(&self, name: &str) -> Option<String> {
        Some(systemctl().ok()?.args(["status", LOG_LINES, "--", &unit_name(name)]).run().ok()?.stdout_text())
    }
}

/// systemd's unit files, on a system that it has not booted.
pub struct Dormant;

impl Init for Dormant {
    fn names(&self) -> Result<BTreeSet<String>> {
        Systemd.names()
    }

    fn status(&self, name: &str, _: &Context) -> Result<Status> {
        let file_state = systemctl()?.args(["is-enabled", "--", &unit_name(name)]).run()?.stdout_text();
        let available = !["", "not-found"].contains(&file_state.as_str());
        Ok(Status { available, boot: boot(&file_state), ..Status::default() })
    }

    fn control(&self, name: &str, verb: &str, _: bool) -> Result<()> {
        anyhow::bail!(
            "cannot {verb} {name}: systemd is not running, and there is no such script in /etc/init.d"
        )
    }

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        enable(&unit_name(name), enabled)
    }
}

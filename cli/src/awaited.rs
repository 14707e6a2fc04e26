//! Stand-ins for the agent's entry points, until that crate has them.

use anyhow::{Result, bail};
use brine_modules::Job;
use brine_proto::{Return, Settings};

pub fn run(_: Settings) -> Result<()> {
    bail!("this build has no daemons")
}

pub fn run_job() -> Result<()> {
    bail!("this build has no agent")
}

pub fn call(_: Settings, _: Job) -> Result<Return> {
    bail!("this build has no agent; use --local")
}

pub fn fqdn() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn gather(settings: &Settings) -> Result<brine_proto::Map> {
    Ok(settings.get("grains").and_then(|grains| grains.as_map().cloned()).unwrap_or_default())
}

pub fn local_upstream(_: std::sync::Arc<Settings>) -> Result<std::sync::Arc<dyn brine_modules::Upstream>> {
    bail!("this build has no local roots")
}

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

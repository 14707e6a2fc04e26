//! `brine cluster roll`: restarting the masters in turn, with the cluster at work throughout.
//!
//! It runs here and not in a master, and needs nothing of them but their status. So it also rolls masters of
//! an earlier release, forwards and back, and outlives the restart of this machine's own.

mod progress;
mod turn;

use std::time::Duration;

use anyhow::{Result, anyhow};
use brine_proto::wire::{ClusterReport, MasterReport};

use super::{status, upgrade};
use crate::exit::Exit;
use crate::fleet::Session;
use crate::fleet::words::{counted, parse_span};
use crate::output::say;
use progress::Progress;
use turn::Turn;

#[derive(clap::Args)]
pub struct Flags {
    /// How long each master has to restart and catch up
    #[arg(short, long, value_name = "SPAN", default_value = "10m", value_parser = parse_span)]
    timeout: Duration,
    /// Leave this master out
    #[arg(long, value_name = "MASTER", value_delimiter = ',', action = clap::ArgAction::Append)]
    skip: Vec<String>,
    /// Carry on with an unfinished roll that is over a day old, or had another command
    #[arg(long, conflicts_with = "start_over")]
    resume: bool,
    /// Forget an unfinished roll, and take every master
    #[arg(long)]
    start_over: bool,
    /// Go on even where the cluster has no quorum without the master, as with one or two voters
    #[arg(long)]
    allow_outage: bool,
    /// What restarts one master, with {name} and {host} filled in; without it, the roll waits for you to do so
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let operator = &session.operator;
    let mut report = upgrade::informed_report(operator).await?;
    for name in &flags.skip {
        status::named(&report, name)?;
    }
    let mut progress = Progress::open(&session.settings, &flags)?;
    if !progress.done().is_empty() {
        say(&format!("Resuming the roll. Done already: {}.", progress.done().join(", ")))?;
    }
    loop {
        let left = remaining(&report, &[progress.done(), &flags.skip].concat());
        let Some(master) = left.first() else { break };
        let (number, total) = (progress.done().len() + 1, progress.done().len() + left.len());
        let turn =
            Turn { operator, flags: &flags, master, label: format!("[{number}/{total}] {}", master.name) };
        turn.take().await.map_err(|error| {
            anyhow!(
                "the roll stopped at {}: {error:#}\nhint: put that right, and run the same command again to resume",
                master.name
            )
        })?;
        progress.add(&master.name)?;
        operator.hang_up().await;
        report = upgrade::informed_report(operator).await?;
    }
    let rolled = counted(progress.done().len() as u64, "master");
    progress.forget()?;
    say(&format!("Rolled {rolled}. {}", upgrade::advice(&report))).map(|()| Exit::OK)
}

/// Those that are down or drained come first, as no other can go before they are back. The leader comes last.
fn remaining(report: &ClusterReport, passed: &[String]) -> Vec<MasterReport> {
    let mut left = report.masters.clone();
    left.retain(|master| !passed.contains(&master.name));
    left.sort_by_key(|master| (super::health::ailment(master).is_none(), master.name == report.leader));
    left
}

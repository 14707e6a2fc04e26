//! `brine cluster`: looking at the masters, and changing them while they run.

mod health;
mod members;
mod roll;
mod status;
mod upgrade;

use anyhow::Result;

use super::{SessionFlags, block_on};
use crate::exit::Exit;
use crate::flags::Invocation;

/// Look at the cluster of masters, and change it.
#[derive(clap::Parser)]
struct Flags {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    session: SessionFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the masters, and exit with 1 if the cluster cannot take commands
    Status,
    /// Wait until the cluster is healthy
    Wait(health::WaitFlags),
    /// Restart the masters in turn, the leader last, while commands and jobs go on
    Roll(roll::Flags),
    /// Show or raise the cluster's feature level
    #[command(subcommand)]
    Upgrade(upgrade::Action),
    /// Have a master pass the lead and its agents on to the others
    Drain(members::DrainFlags),
    /// Pass the lead to another master
    TransferLeader {
        /// Its name [default: the one that is furthest along]
        master: Option<String>,
    },
    /// Take a master out of the cluster for good, whether it is running or dead
    Remove {
        /// Its name or address, as `brine cluster status` shows them
        master: String,
    },
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let Flags { action, session: flags } = invocation.parse(&[])?;
    let session = flags.open(invocation)?;
    block_on(async {
        match action {
            Action::Status => status::show(&session, &flags).await,
            Action::Wait(wait) => health::wait(&session, wait).await,
            Action::Roll(roll) => roll::run(&session, roll).await,
            Action::Upgrade(action) => upgrade::run(&session, &flags, action).await,
            Action::Drain(drain) => members::drain(&session, drain).await,
            Action::TransferLeader { master } => members::transfer_leader(&session, master).await,
            Action::Remove { master } => members::remove(&session, master).await,
        }
    })
}

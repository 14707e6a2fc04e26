//! `brine cluster`: looking at the masters, and changing them while they run.

mod health;
mod members;
mod roll;
mod status;
mod upgrade;

use anyhow::Result;

use super::{SessionFlags, block_on, repair};
use crate::Master;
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
    #[command(flatten)]
    Repair(repair::ClusterAction),
}

pub fn run(invocation: &Invocation, master: &Master) -> Result<Exit> {
    let Flags { action, session: flags } = invocation.parse(&[])?;
    let session = flags.open(invocation)?;
    match action {
        Action::Status => block_on(status::show(&session, &flags)),
        Action::Wait(wait) => block_on(health::wait(&session, wait)),
        Action::Roll(roll) => block_on(roll::run(&session, roll)),
        Action::Upgrade(action) => block_on(upgrade::run(&session, &flags, action)),
        Action::Drain(drain) => block_on(members::drain(&session, drain)),
        Action::TransferLeader { master } => block_on(members::transfer_leader(&session, master)),
        Action::Remove { master } => block_on(members::remove(&session, master)),
        Action::Repair(action) => action.run(&session, &flags, master),
    }
}

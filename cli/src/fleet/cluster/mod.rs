//! `brine cluster`: looking at the masters, and changing them while they run.

mod status;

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
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let Flags { action, session: flags } = invocation.parse(&[])?;
    let session = flags.open(invocation)?;
    block_on(async {
        match action {
            Action::Status => status::show(&session, &flags).await,
        }
    })
}

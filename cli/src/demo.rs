//! `brine demo`: a throwaway fleet on loopback, with the example tree built in.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Context;
use include_dir::{Dir, include_dir};

use crate::exit::Exit;
use crate::flags::Invocation;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../examples");

/// Start three masters and five agents on loopback, apply an example tree, kill the leader, and add two sites.
#[derive(clap::Parser)]
struct Flags {
    /// Leave the fleet up until Ctrl-C, for your own commands
    #[arg(long)]
    keep: bool,
}

pub fn run(invocation: &Invocation) -> anyhow::Result<Exit> {
    let Flags { keep } = invocation.parse(&[])?;
    let folder = tempfile::TempDir::with_prefix("brine-demo.").context("cannot make a temporary folder")?;
    EXAMPLES.extract(&folder).context("cannot unpack the examples")?;
    // The script takes this process's place, so that signals reach it, and removes the folder.
    let error = Command::new("bash")
        .args(["-c", include_str!("demo.sh"), "demo"])
        .args([&std::env::current_exe()?, folder.path()])
        .env("KEEP", if keep { "1" } else { "" })
        .exec();
    Err(error).context("cannot run bash")
}

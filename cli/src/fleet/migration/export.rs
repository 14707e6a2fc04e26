//! `brine export salt`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use brine_compat::import::key_folder;
use brine_proto::map;
use brine_proto::wire::SaltExport;

use super::{System, read_cluster};
use crate::exit::Exit;
use crate::flags::Invocation;
use crate::fleet::{SessionFlags, block_on};
use crate::output::Outputter;

/// Write a key folder with which a Salt master serves the cluster's stock minions.
#[derive(clap::Parser)]
struct Flags {
    to: System,
    /// A new folder, to be the Salt master's `pki_dir`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let flags: Flags = invocation.parse(&[])?;
    let session = flags.session.open(invocation)?;
    block_on(async {
        let SaltExport { identity, keys } = read_cluster(&session.operator, true).await?;
        let identity =
            identity.context("this cluster has never served stock minions, so it has nothing for Salt")?;
        key_folder::write(&std::path::absolute(&flags.folder)?, &identity, &keys)
            .context("cannot export the keys")?;
        let (written, lacking): (Vec<_>, Vec<_>) = keys.iter().partition(|key| key.rsa().is_some());
        let lacking = Vec::from_iter(lacking.iter().map(|key| &key.id));
        let report = map! { "keys" => written.len(), "left out, having no Salt key" => lacking };
        session.printer.print(&report.into(), Outputter::Nested, false).map(|()| Exit::OK)
    })
}

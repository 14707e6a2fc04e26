//! The commands that keep a cluster sound: rotations, tokens, the audit trail, backups and recovery.

pub mod audit;
mod backup;
pub mod keys;
mod recovery;
mod tokens;
mod verify;

use anyhow::Result;

use super::{Session, SessionFlags, block_on};
use crate::Master;
use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub(super) enum ClusterAction {
    /// Write the cluster's state, content and root key to one file, while it runs
    Backup(backup::Flags),
    /// Make this stopped master a new cluster of one, from a backup
    Restore(recovery::RestoreFlags),
    /// Make this stopped master a new cluster of one, after a majority is lost for good
    Recover(recovery::RecoverFlags),
    /// Set this stopped master's log and state aside, so that it copies them from its peers
    Rebuild,
    /// Have every master read all its data, and compare their states at one log entry
    Verify,
}

impl ClusterAction {
    pub(super) fn run(self, session: &Session, flags: &SessionFlags, master: &Master) -> Result<Exit> {
        match self {
            Self::Backup(backup) => backup.run(session, flags, master),
            Self::Restore(restore) => restore.run(session, flags, master),
            Self::Recover(recover) => recover.run(session, flags, master),
            Self::Rebuild => recovery::rebuild(session, flags, master),
            Self::Verify => block_on(verify::run(session, flags)),
        }
    }
}

//! `brine cluster restore`, `recover` and `rebuild`.

use anyhow::Result;
use brine_proto::map;

use super::backup::{BackupFile, show};
use crate::exit::Exit;
use crate::fleet::key::confirm;
use crate::fleet::{Session, SessionFlags};
use crate::operator::user_name;
use crate::output::say;
use crate::{Master, account, settings};

const NEXT: &str = "Start this master, and then the others with no data or after `brine cluster rebuild`.";

#[derive(clap::Args)]
pub(in crate::fleet) struct RestoreFlags {
    #[command(flatten)]
    file: BackupFile,
    /// Set aside the data or another cluster's root key that this master has
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(in crate::fleet) struct RecoverFlags {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

/// The master has to own what is written. Returns who asked.
fn act_as_master(session: &Session) -> Result<String> {
    let user = user_name();
    account::prepare_folders(&session.settings)?;
    account::become_user(&session.settings)?;
    Ok(user)
}

impl RestoreFlags {
    pub(super) fn run(self, session: &Session, flags: &SessionFlags, master: &Master) -> Result<Exit> {
        let (file, passphrase) = (self.file.open()?, self.file.passphrase()?);
        let inventory =
            (master.restore)(&session.settings, &act_as_master(session)?, file, passphrase, self.force)?;
        show(session, flags, &inventory, &format!("Restored {}. {NEXT}", self.file.path.display()))
    }
}

impl RecoverFlags {
    pub(super) fn run(self, session: &Session, flags: &SessionFlags, master: &Master) -> Result<Exit> {
        if !self.yes {
            say(
                "This master is going to be the only member of its cluster. What only the others had is lost.",
            )?;
            if !confirm(false)? {
                return Ok(Exit::FAILED);
            }
        }
        let inventory = (master.recover)(&session.settings, &act_as_master(session)?)?;
        show(session, flags, &inventory, &format!("Recovered. {NEXT}"))
    }
}

pub(super) fn rebuild(session: &Session, flags: &SessionFlags, master: &Master) -> Result<Exit> {
    act_as_master(session)?;
    let aside = (master.rebuild)(&session.settings)?;
    let kept = aside
        .as_ref()
        .map(|aside| format!("\nIts old data is in {}; delete that once all is well.", aside.display()));
    let readable = || {
        format!(
            "Start this master, and it copies the cluster's data from its peers.{}",
            kept.unwrap_or_default()
        )
    };
    session.report(flags, map! { "old_data" => aside.as_deref().map(settings::path_value) }, readable)?;
    Ok(Exit::OK)
}

//! What `brine key` does beside accepting and deleting: rotations, and keys made in advance.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use brine_proto::net::PrivateKey;
use brine_proto::wire::{RotateRootRequest, RotateSecretRequest, request_id};
use brine_proto::{AgentId, map};

use super::tokens;
use crate::exit::Exit;
use crate::fleet::{Session, SessionFlags};
use crate::output::say;
use crate::settings;

#[derive(clap::Subcommand)]
pub(in crate::fleet) enum Task {
    /// Give the cluster a new root key; agents follow by themselves
    RotateRoot {
        /// Go ahead although agents of an older release will be locked out
        #[arg(long)]
        force: bool,
    },
    /// Make the `cluster_secret` in this master's settings the only one that any master takes
    RotateSecret,
    /// Create, list and revoke join tokens, which get agents accepted unattended
    #[command(subcommand)]
    Token(tokens::Action),
}

impl Task {
    pub(in crate::fleet) async fn run(self, session: &Session, flags: &SessionFlags) -> Result<Exit> {
        match self {
            Self::RotateRoot { force } => rotate_root(session, flags, force).await,
            Self::RotateSecret => rotate_secret(session, flags).await,
            Self::Token(action) => action.run(session, flags).await,
        }
        .map(|()| Exit::OK)
    }
}

async fn rotate_root(session: &Session, flags: &SessionFlags, force: bool) -> Result<()> {
    let request = &RotateRootRequest { request_id: request_id(), force };
    let rotated = session
        .operator
        .repair(|mut client| async move { client.rotate_root(request.clone()).await })
        .await?;
    let (new, old) = (&rotated.fingerprint, &rotated.retired_fingerprint);
    session.report(flags, map! { "root_fingerprint" => new, "retired_fingerprint" => old }, || {
        format!("Root key:  {new}\nRetired:   {old}\n\nTake a new backup now: agents no longer trust the key in older ones.")
    })
}

async fn rotate_secret(session: &Session, flags: &SessionFlags) -> Result<()> {
    let secret = settings::text(&session.settings, "cluster_secret").to_owned();
    let request = &RotateSecretRequest { request_id: request_id(), secret };
    session.operator.repair(|mut client| async move { client.rotate_secret(request.clone()).await }).await?;
    let readable =
        || "The masters now take this `cluster_secret` only. Put it in the settings of each.".to_owned();
    session.report(flags, map! { "rotated" => true }, readable)
}

/// `salt-key --gen-keys`. As in Salt, a key that is there already is kept.
pub fn generate(name: &AgentId, folder: &Path) -> Result<Exit> {
    let [private, public] = ["pem", "pub"].map(|ending| folder.join(format!("{name}.{ending}")));
    ensure!(!PrivateKey::is_foreign(&private), "{} is not an Ed25519 key; move it away", private.display());
    let key = match PrivateKey::load(&private)? {
        Some(key) => key,
        None => {
            let key = PrivateKey::generate();
            key.save(&private)?;
            key
        }
    };
    key.public().save(&public)?;
    fs::set_permissions(&public, Permissions::from_mode(0o644))
        .with_context(|| format!("cannot write {}", public.display()))?;
    say(&key.public().fingerprint()).map(|()| Exit::OK)
}

//! The agent's own key, and the cluster root that it has pinned.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use brine_proto::disk;
use brine_proto::net::{PrivateKey, PublicKey};
use parking_lot::Mutex;

use crate::Options;

/// Loads the agent's key, or makes it on first use.
pub fn own_key(options: &Options) -> Result<PrivateKey> {
    let folder = &options.pki_dir;
    // The daemon and `salt-call` may both be the first.
    let lock = disk::create_private_dir(folder).and_then(|()| File::open(folder));
    let _lock = lock
        .and_then(|lock| lock.lock().map(|()| lock))
        .with_context(|| format!("cannot use the key folder {}", folder.display()))?;
    let key = match PrivateKey::load(&folder.join("agent.key"))? {
        Some(key) => key,
        None => {
            let key = PrivateKey::generate();
            key.save(&folder.join("agent.key"))?;
            key
        }
    };
    // The public half is there for people and for `key.finger`.
    if !PublicKey::load(&folder.join("agent.pub")).is_ok_and(|saved| saved == Some(key.public())) {
        key.public().save(&folder.join("agent.pub"))?;
    }
    Ok(key)
}

pub struct Trust {
    file: PathBuf,
    finger: Option<String>,
    pinned: Mutex<Option<PublicKey>>,
}

impl Trust {
    pub fn load(options: &Options) -> Result<Self> {
        let file = options.pki_dir.join("cluster.pub");
        let pinned = Mutex::new(PublicKey::load(&file)?);
        Ok(Self { file, finger: options.master_finger.clone().filter(|finger| !finger.is_empty()), pinned })
    }

    /// Says why a cluster is not this agent's, if it is not. The first one met is pinned.
    pub fn objection(&self, root: &PublicKey) -> Result<Option<String>> {
        let (theirs, mut pinned) = (root.fingerprint(), self.pinned.lock());
        let file = self.file.display();
        match (&self.finger, pinned.as_ref()) {
            (Some(finger), _) if !finger.trim().eq_ignore_ascii_case(&theirs) => {
                return Ok(Some(format!(
                    "wrong cluster: its root key is {theirs}, and `master_finger` is {finger}; if it is the right \
                     one, set `master_finger` to what `salt-key -F` shows there"
                )));
            }
            (_, Some(known)) if known == root => return Ok(None),
            (None, Some(known)) => {
                return Ok(Some(format!(
                    "wrong cluster: its root key is {theirs}, and this agent trusts {}; if it is the right one, \
                     delete {file} and restart the agent",
                    known.fingerprint()
                )));
            }
            _ => {}
        }
        root.save(&self.file).context("cannot pin the cluster's root")?;
        *pinned = Some(root.clone());
        Ok(None)
    }
}

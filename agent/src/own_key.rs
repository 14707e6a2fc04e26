//! The agent's own key. Any of its processes may rotate it, so the file has the last word.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use brine_proto::disk;
use brine_proto::net::{Credential, EndorsedKey, KeyError, PrivateKey, PublicKey, SaltKey};
use brine_proto::wire::EnrolRequest;
use parking_lot::Mutex;

pub const KEY_FILE: &str = "agent.key";
/// Where Salt's users put a key from `salt-key --gen-keys`.
const SEED_FILE: &str = "minion.pem";
/// A cluster that is restored from a backup knows an earlier key, and can follow this many rotations.
const GENERATIONS_KEPT: usize = 64;

pub struct Held {
    key: EndorsedKey,
    pub credential: Credential,
}

impl Held {
    pub fn new(key: EndorsedKey) -> Self {
        Self { credential: Credential::self_signed(&key.key), key }
    }

    pub fn public(&self) -> PublicKey {
        self.key.public()
    }

    /// A request for acceptance that names the key's predecessors, if it has any.
    pub fn request(&self) -> EnrolRequest {
        let lineage = self.key.lineage.predecessor().map(|_| self.key.lineage.clone());
        EnrolRequest { lineage, ..EnrolRequest::default() }
    }
}

pub struct OwnKey {
    folder: PathBuf,
    held: Mutex<Arc<Held>>,
}

/// The agent's key, or else the pre-seeded one that will become it. Salt's own RSA key is left alone.
pub fn find(folder: &Path) -> Result<Option<EndorsedKey>, KeyError> {
    match EndorsedKey::load(&folder.join(KEY_FILE))? {
        None if !PrivateKey::is_foreign(&folder.join(SEED_FILE)) => {
            EndorsedKey::load(&folder.join(SEED_FILE))
        }
        key => Ok(key),
    }
}

/// A new key. If a salt-minion has lived here, its key endorses the new one, which then has its place.
fn generate(folder: &Path) -> EndorsedKey {
    let (key, salt) =
        (EndorsedKey::generate(), std::fs::read_to_string(folder.join(SEED_FILE)).unwrap_or_default());
    match SaltKey::from_pem(&salt) {
        Some(salt) => EndorsedKey { lineage: salt.endorse(key.public()), ..key },
        None => key,
    }
}

/// The daemon, its jobs and `salt-call` may all write to the key folder.
pub fn lock(folder: &Path) -> Result<File> {
    let lock = disk::create_private_dir(folder).and_then(|()| File::open(folder));
    lock.and_then(|lock| lock.lock().map(|()| lock))
        .with_context(|| format!("cannot use the key folder {}", folder.display()))
}

/// The public half is there for people and for `key.finger`.
fn show_public(folder: &Path, key: &PublicKey) -> Result<(), KeyError> {
    let file = folder.join("agent.pub");
    match PublicKey::load(&file) {
        Ok(Some(saved)) if saved == *key => return Ok(()),
        Ok(_) => {}
        Err(_) => tracing::warn!("{} is damaged, and is written anew from {KEY_FILE}", file.display()),
    }
    key.save(&file)
}

impl OwnKey {
    pub fn load_or_make(folder: &Path) -> Result<Self> {
        let (_lock, file) = (lock(folder)?, folder.join(KEY_FILE));
        let key = find(folder)?.unwrap_or_else(|| generate(folder));
        if !file.exists() {
            key.save(&file)?;
        }
        show_public(folder, &key.public())?;
        Ok(Self { folder: folder.to_owned(), held: Mutex::new(Arc::new(Held::new(key))) })
    }

    /// The key to connect with. A file that is anything but its successor counts from the next start.
    pub fn current(&self) -> Arc<Held> {
        let mut held = self.held.lock();
        if let Ok(Some(saved)) = EndorsedKey::load(&self.folder.join(KEY_FILE))
            && saved.succeeds(&held.key)
        {
            *held = Arc::new(Held::new(saved));
        }
        held.clone()
    }

    pub fn has_replaced(&self, earlier: &Held) -> bool {
        self.current().public() != earlier.public()
    }

    /// The successor is on disk before any master hears of it, so a crash at no point locks the agent out.
    pub fn rotate(&self) -> Result<()> {
        let (_lock, file) = (lock(&self.folder)?, self.folder.join(KEY_FILE));
        // A damaged file is named, and not written over.
        EndorsedKey::load(&file)?;
        let mut next = self.current().key.successor();
        let generations = &mut next.lineage.generations;
        generations.drain(..generations.len().saturating_sub(GENERATIONS_KEPT));
        next.save(&file)?;
        Ok(show_public(&self.folder, &next.public())?)
    }
}

//! The cluster root that the agent has pinned, and how the pin follows the root's successors.

use std::path::PathBuf;

use anyhow::{Context, Result};
use brine_proto::net::{KeyError, Lineage, PublicKey};
use parking_lot::Mutex;

use crate::{Options, own_key};

const PIN_FILE: &str = "cluster.pub";
/// The roots up to the pinned one. It shows that an old `master_finger` names this same cluster.
const LINEAGE_FILE: &str = "cluster.lineage";

pub struct Trust {
    folder: PathBuf,
    finger: Option<String>,
    pinned: Mutex<Option<Lineage>>,
}

/// Why a master is not to be obeyed, and what to do if it should be.
pub struct Objection {
    pub reason: String,
    pub fix: String,
    pub is_other_cluster: bool,
}

impl Trust {
    pub fn load(options: &Options) -> Result<Self> {
        let finger = options.master_finger.clone().filter(|finger| !finger.is_empty());
        let trust = Self { folder: options.pki_dir.clone(), finger, pinned: Mutex::default() };
        *trust.pinned.lock() = trust.saved()?;
        Ok(trust)
    }

    fn saved(&self) -> Result<Option<Lineage>, KeyError> {
        let Some(pin) = PublicKey::load(&self.folder.join(PIN_FILE))? else { return Ok(None) };
        let lineage = Lineage::load(&self.folder.join(LINEAGE_FILE))?;
        Ok(lineage.filter(|lineage| lineage.descends_from(&pin)).or(Some(Lineage::of(pin))))
    }

    pub fn pinned(&self) -> Option<PublicKey> {
        self.pinned.lock().as_ref().map(Lineage::current)
    }

    fn is_meant(&self, lineage: &Lineage) -> bool {
        self.finger.as_ref().is_none_or(|finger| lineage.has_fingerprint(finger))
    }

    /// Whether only a Salt master's key, which no handshake shows, can satisfy `master_finger`.
    pub fn needs_voucher(&self, theirs: &Lineage) -> bool {
        !self.is_meant(theirs) && !self.pinned.lock().as_ref().is_some_and(|pinned| self.is_meant(pinned))
    }

    /// Says why a cluster is not this agent's, if it is not.
    pub fn objection(&self, theirs: &Lineage) -> Option<Objection> {
        let unpin = || format!("delete {} and restart the agent", self.folder.join(PIN_FILE).display());
        let wrong = |wanted: String, fix: String| Objection {
            reason: format!(
                "wrong cluster: its root key is {}, and {wanted}",
                theirs.current().fingerprint()
            ),
            fix: format!("if it is the right one, {fix}"),
            is_other_cluster: true,
        };
        // A `master_finger` that names another cluster overrides the pin. One that names an earlier root does not.
        let is_meant = |pinned: &&Lineage| self.is_meant(pinned);
        Some(match (self.pinned.lock().as_ref().filter(is_meant), &self.finger) {
            (Some(pinned), _) if theirs.descends_from(&pinned.current()) => return None,
            (Some(pinned), _) if pinned.descends_from(&theirs.current()) => Objection {
                reason: "it shows a root key that the cluster has retired".to_owned(),
                fix: format!("if the cluster was restored from before a rotation, {}", unpin()),
                is_other_cluster: false,
            },
            (_, Some(finger)) if !theirs.has_fingerprint(finger) => wrong(
                format!("`master_finger` is {finger}"),
                "set `master_finger` to what `salt-key -F` shows there".to_owned(),
            ),
            (Some(pinned), _) => {
                wrong(format!("this agent trusts {}", pinned.current().fingerprint()), unpin())
            }
            (None, _) => return None,
        })
    }

    /// The same, but the first cluster met is pinned, and so is each successor of its root.
    pub fn follow(&self, theirs: &Lineage) -> Result<Option<Objection>> {
        if let Some(objection) = self.objection(theirs) {
            return Ok(Some(objection));
        }
        let mut pinned = self.pinned.lock();
        // A Salt key that `master_finger` names stays in front, through every rotation.
        let theirs = &pinned.as_ref().map_or_else(|| theirs.clone(), |known| theirs.vouched_for_by(known));
        match pinned.as_ref() {
            Some(known) if known.current() == theirs.current() && self.is_meant(known) => return Ok(None),
            // The old pin still leads here, so a full disk need not keep the agent out.
            Some(_) => _ = self.save(theirs).inspect_err(|error| tracing::warn!("{error:#}")),
            None => self.save(theirs)?,
        }
        *pinned = Some(theirs.clone());
        Ok(None)
    }

    fn save(&self, lineage: &Lineage) -> Result<()> {
        let _lock = own_key::lock(&self.folder)?;
        let save = || {
            // Another of the agent's processes may be further along.
            if self
                .saved()?
                .is_some_and(|saved| saved.descends_from(&lineage.current()) && self.is_meant(&saved))
            {
                return Ok(());
            }
            if lineage.predecessor().is_some() {
                lineage.save(&self.folder.join(LINEAGE_FILE))?;
            }
            lineage.current().save(&self.folder.join(PIN_FILE))
        };
        save().context("cannot pin the cluster's root")
    }
}

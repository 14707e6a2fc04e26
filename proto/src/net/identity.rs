//! A master's hold on its cluster's root, which can change while it runs, and whom that makes it trust.

use std::sync::Arc;

use rustls::ServerConfig;
use tokio::sync::{Notify, watch};

use super::{Credential, EndorsedKey, Peer, PublicKey, Rank};
use crate::Jid;

/// Why a peer is not one of this cluster's masters or operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("it has not joined the cluster yet")]
    Uncertified,
    #[error("it belongs to another cluster")]
    Foreign,
    #[error("its root key has been retired; a master gets the new one by proving `cluster_secret`")]
    Retired,
    #[error("its data is from before a restore or recovery; stop it and run `brine cluster rebuild` there")]
    EarlierEpoch,
    #[error("it was restored or recovered at {}, and this master's data is from before", Jid(*.0).time().format("%F %T UTC"))]
    LaterEpoch(u64),
}

struct Standing {
    root: Arc<EndorsedKey>,
    credential: Credential,
    /// The root before this one, for as long as it still counts.
    retiring: Option<PublicKey>,
}

#[derive(Clone)]
pub struct Identity {
    epoch: u64,
    standing: watch::Sender<Standing>,
    changes: watch::Sender<()>,
    successor_seen: Arc<Notify>,
}

impl Identity {
    pub fn new(root: EndorsedKey, epoch: u64) -> Self {
        let credential = Credential::descended(&root, Rank::Master, epoch);
        Self {
            epoch,
            standing: watch::Sender::new(Standing { root: Arc::new(root), credential, retiring: None }),
            changes: watch::Sender::default(),
            successor_seen: Arc::default(),
        }
    }

    pub fn root(&self) -> Arc<EndorsedKey> {
        self.standing.borrow().root.clone()
    }

    /// This master's certificate.
    pub fn credential(&self) -> Credential {
        self.standing.borrow().credential.clone()
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether the root before this one still counts.
    pub fn is_changing_over(&self) -> bool {
        self.standing.borrow().retiring.is_some()
    }

    /// Tells of each new root, and of the end of an old one.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Goes over to `root`. While `retiring`, peers that have not done so yet are still trusted.
    pub fn adopt(&self, root: Arc<EndorsedKey>, retiring: bool) {
        let retiring = root.lineage.predecessor().filter(|_| retiring);
        let credential = Credential::descended(&root, Rank::Master, self.epoch);
        let changed = self.standing.send_if_modified(|standing| {
            let differs = standing.root.lineage != root.lineage || standing.retiring != retiring;
            if differs {
                *standing = Standing { root, credential, retiring };
            }
            differs
        });
        if changed {
            self.changes.send_replace(());
        }
    }

    /// Trusts a peer that has `rank` from this root or from a successor, which this master may not have yet.
    pub fn judge(&self, peer: &Peer, rank: Rank) -> Result<(), Distrust> {
        let (theirs, standing) =
            (peer.lineage_as(rank).ok_or(Distrust::Uncertified)?, self.standing.borrow());
        let (mine, their_root) = (standing.root.public(), theirs.current());
        let is_current = theirs.descends_from(&mine) || standing.retiring.as_ref() == Some(&their_root);
        if !is_current && !standing.root.lineage.descends_from(&their_root) {
            return Err(Distrust::Foreign);
        }
        match peer.epoch() {
            epoch if rank == Rank::Master && epoch < self.epoch => Err(Distrust::EarlierEpoch),
            _ if !is_current => Err(Distrust::Retired),
            epoch if rank == Rank::Master && epoch > self.epoch => Err(Distrust::LaterEpoch(epoch)),
            _ => {
                if their_root != mine && standing.retiring != Some(their_root) {
                    self.successor_seen.notify_one();
                }
                Ok(())
            }
        }
    }

    /// Completes once a peer has shown a newer root than this master's.
    pub async fn outdated(&self) {
        self.successor_seen.notified().await;
    }

    /// Completes once a change of root has ended the trust in this peer.
    pub async fn loses_trust(self, peer: Peer, rank: Rank) {
        let mut changes = self.changes();
        while self.judge(&peer, rank).is_ok() && changes.changed().await.is_ok() {}
    }

    /// Keeps a port's TLS settings on the present certificate. It never completes.
    pub async fn certify_forever(&self, port: &watch::Sender<Arc<ServerConfig>>, protocols: &[&[u8]]) {
        let mut changes = self.changes();
        loop {
            port.send_replace(self.credential().server_config(protocols));
            _ = changes.changed().await;
        }
    }
}

//! Keeping up with the cluster's root key, secret and epoch while this master runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use brine_proto::net::{self, Address, Distrust, EndorsedKey, GRPC, Rank};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::Cluster;

/// The log usually brings a new root before this has passed.
const RENEWAL_PAUSE: Duration = Duration::from_millis(500);
const EPOCH_CHECK_INTERVAL: Duration = Duration::from_secs(2);

impl Cluster {
    /// Goes over to `root`, unless this master has a later one. The key is on disk before it is used.
    pub async fn adopt_root(&self, root: EndorsedKey, retiring: bool) -> Result<()> {
        static TURN: Mutex<()> = Mutex::new(());
        let (cluster, root) = (self.clone(), Arc::new(root));
        let adopt = move || {
            let (_turn, identity) = (TURN.lock(), cluster.identity());
            if root.succeeds(&identity.root()) {
                root.save(&cluster.config().root_key_file)?;
                tracing::info!("the cluster's root key is now {}", root.public().fingerprint());
                identity.adopt(root, retiring);
                cluster.0.door.certify(identity);
                cluster.peers().redial();
            } else {
                identity.adopt(identity.root(), retiring && root.public() == cluster.root());
            }
            Ok(())
        };
        spawn_blocking(adopt).await?
    }

    /// Has masters prove this secret from now on, whatever the settings say.
    pub fn adopt_secret(&self, secret: &str) {
        secret.clone_into(&mut self.0.door.secret.lock());
    }

    /// A master that missed a rotation is let into no Raft call, so it proves the secret as a new one does.
    pub(crate) async fn keep_root_current(&self) {
        let mut said = String::new();
        loop {
            self.identity().outdated().await;
            sleep(RENEWAL_PAUSE).await;
            if self.has_quorum() {
                continue;
            }
            let tries =
                join_all(self.known_addresses().into_iter().map(|address| self.renew_at(address))).await;
            let troubles: Result<Vec<_>, ()> = tries
                .into_iter()
                .map(|tried| tried.err().map(|error| format!("{error:#}")).ok_or(()))
                .collect();
            if let Ok(troubles) = troubles.map(|troubles| troubles.join("; "))
                && troubles != said
            {
                tracing::warn!("the cluster has a newer root key, and this master cannot get it: {troubles}");
                said = troubles;
            }
        }
    }

    async fn renew_at(&self, address: Address) -> Result<()> {
        let (door, credential) = (&self.0.door, self.credential());
        let (configured, adopted) =
            (self.config().secret.clone().unwrap_or_default(), door.secret.lock().clone());
        let greeting = match door.greet(&address, &credential, &configured).await {
            Err(_) if adopted != configured => door.greet(&address, &credential, &adopted).await,
            greeting => greeting,
        };
        let root = EndorsedKey::from_pem(&greeting.with_context(|| address.to_string())?.root_key);
        match root.with_context(|| format!("{address} has no root key"))? {
            root if root.succeeds(&self.identity().root()) => self.adopt_root(root, false).await,
            _ => Ok(()),
        }
    }

    fn known_addresses(&self) -> Vec<Address> {
        let (mut addresses, members) = (self.config().peers.clone(), self.roster().members);
        for member in members.values().filter(|member| member.id != self.me().id) {
            addresses
                .extend(Address::parse(&member.peer_address, 0).ok().filter(|new| !addresses.contains(new)));
        }
        addresses
    }

    /// Completes if a peer has begun a later epoch. Carrying on would make two clusters that agents both trust.
    pub(crate) async fn await_supersession(&self) -> anyhow::Error {
        let later_at = async |address: Address| {
            let (_, peer) = net::dial(&address, &self.credential(), GRPC).await.ok()?;
            let verdict = self.identity().judge(&peer, Rank::Master).err();
            verdict.filter(|why| matches!(why, Distrust::LaterEpoch(_))).map(|why| (address, why))
        };
        loop {
            let silent = self.known_addresses().into_iter().map(async |address| {
                if self.peers().identify(address.clone()).await.is_ok() {
                    None
                } else {
                    later_at(address).await
                }
            });
            if let Some((address, why)) = join_all(silent).await.into_iter().flatten().next() {
                return anyhow!(
                    "the master at {address}: {why}; run `brine cluster rebuild` here, and start it again"
                );
            }
            sleep(EPOCH_CHECK_INTERVAL).await;
        }
    }
}

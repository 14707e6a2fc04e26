//! A master's log while no Raft runs on it: checking it, replaying it, and starting one for a new epoch.

use std::io;
use std::path::Path;
use std::sync::Arc;

use brine_proto::net::{self, Address, Credential, GRPC, PrivateKey, PublicKey, Rank};
use brine_proto::wire::{LogId, Membership, Position, Voters};
use brine_store::database::Access;
use brine_store::{Read, Store};
use futures_util::future::join_all;
use futures_util::stream;
use openraft::RaftLogReader;
use openraft::storage::RaftStateMachine;

use crate::storage::{Log, Machine};
use crate::{Config, founding};

/// A log that is open for reading only. A master may be writing to it meanwhile.
pub struct StoredLog(Log);

impl StoredLog {
    /// `None` if there is none. With `salvage`, it ends where it is damaged instead of being refused.
    pub fn open(folder: &Path, salvage: bool) -> io::Result<Option<Self>> {
        let access = if salvage { Access::LenientReader } else { Access::StrictReader };
        folder.exists().then(|| Log::open_with(folder, access).map(Self)).transpose()
    }

    /// A root key of the cluster that it belongs to. `None` if it has joined none.
    pub fn root(&self) -> io::Result<Option<PublicKey>> {
        Ok(self.0.root()?.map(PublicKey))
    }

    pub fn epoch(&self) -> io::Result<u64> {
        self.0.epoch()
    }

    /// Reads every entry, and returns the last.
    pub fn read_through(&self) -> io::Result<Option<LogId>> {
        self.0.read_through()
    }

    /// Fails if entries that a state at `position` needs have been compacted away.
    pub fn check_reaches(&self, position: &Position) -> io::Result<()> {
        self.0.check_reaches(position)
    }

    /// Applies every entry that `store` lacks. Those not known to be committed may have been acknowledged too.
    pub async fn replay(&mut self, store: &Arc<Store>) -> io::Result<()> {
        self.check_reaches(&store.view().position()?)?;
        let mut machine = Machine::new(store.clone())?;
        loop {
            let next = store.view().position()?.applied.map_or(0, |id| id.index + 1);
            let entries = self.0.limited_get_log_entries(next, u64::MAX).await?;
            if entries.is_empty() {
                return Ok(());
            }
            machine.apply(stream::iter(entries.into_iter().map(|entry| Ok((entry, None))))).await?;
        }
    }
}

/// Makes the log of a new cluster of one in `folder`, and returns the position that its state must take.
pub async fn found_epoch(
    config: &Config,
    folder: &Path,
    (root, epoch): (PublicKey, u64),
    after: &Position,
) -> io::Result<Position> {
    let log = Log::open(folder)?;
    let me = founding::describe_self(config, log.node_id().await?, &config.peers).await;
    let last = after.applied.unwrap_or_default();
    let start = LogId { term: last.term + 1, node: me.id, index: last.index + 1 };
    log.start_after(start).await?;
    log.bind_to_cluster(&root.0, epoch, None).await?;
    let membership = Membership { configs: vec![Voters { ids: vec![me.id] }], members: [(me.id, me)].into() };
    Ok(Position { applied: Some(start), membership_id: Some(start), membership: Some(membership) })
}

/// Those of `cluster_peers` at which a master of some cluster answers.
pub async fn running_peers(config: &Config) -> Vec<Address> {
    let stranger = &Credential::self_signed(&PrivateKey::generate());
    let answers = config.peers.iter().map(async |address| {
        let (_, peer) = net::dial(address, stranger, GRPC).await.ok()?;
        peer.lineage_as(Rank::Master).map(|_| address.clone())
    });
    join_all(answers).await.into_iter().flatten().collect()
}

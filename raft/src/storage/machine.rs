//! The store, as openraft's state machine.
//!
//! The state is on disk already, so a snapshot is no copy: building one syncs the state, and sending one
//! streams it as it is at that moment.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_proto::wire::Position;
use brine_store::survey::Moment;
use brine_store::{Read, Staged, Store};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot};
use prost::Message;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_blocking;

use crate::types::{LogId, Types, log_id_out, membership_out, position_in};

/// About the most that is applied in one write. With much more, a busy master's state would seem to stand still.
const APPLY_BYTES: usize = 256 << 10;
const CHECKPOINTS_KEPT: usize = 8;

pub enum SnapshotData {
    Outgoing(mpsc::Receiver<io::Result<Bytes>>),
    Received(Staged),
}

#[derive(Clone)]
pub struct Machine {
    pub store: Arc<Store>,
    /// The index of the last entry whose changes can be read.
    pub applied: watch::Sender<u64>,
    /// The state as of the latest checkpoints, by index.
    pub checkpoints: watch::Sender<BTreeMap<u64, Moment>>,
    has_snapshot: Arc<AtomicBool>,
}

impl Machine {
    pub fn new(store: Arc<Store>) -> io::Result<Self> {
        let applied = watch::Sender::new(index_of(&store.view().position()?));
        Ok(Self { store, applied, checkpoints: watch::Sender::default(), has_snapshot: Arc::default() })
    }

    pub async fn reaches(&self, index: u64) {
        _ = self.applied.subscribe().wait_for(|applied| *applied >= index).await;
    }

    /// Writes what arrives to a database beside the one in use.
    pub async fn stage(&self, mut chunks: mpsc::Receiver<io::Result<Bytes>>) -> io::Result<Staged> {
        let store = self.store.clone();
        spawn_blocking(move || store.stage(std::iter::from_fn(|| chunks.blocking_recv()))).await?
    }

    /// Nothing may be applied meanwhile.
    async fn keep_checkpoint(&self, index: u64) -> io::Result<()> {
        let view = self.store.view();
        let moment = spawn_blocking(move || view.moment()).await??;
        self.checkpoints.send_modify(|kept| {
            kept.insert(index, moment);
            if kept.len() > CHECKPOINTS_KEPT {
                kept.pop_first();
            }
        });
        Ok(())
    }

    async fn export(&self) -> io::Result<SnapshotOf<Types, SnapshotData>> {
        let (view, (sender, mut chunks), (started, position)) =
            (self.store.view(), mpsc::channel(1), oneshot::channel());
        std::thread::Builder::new().name("snapshot".into()).spawn(move || {
            let sink = |chunk| sender.blocking_send(Ok(chunk)).map_err(io::Error::other);
            if let Err(error) = view.export(|position| _ = started.send(position), sink) {
                _ = sender.blocking_send(Err(error));
            }
        })?;
        match position.await {
            Ok(position) => {
                Ok(Snapshot { meta: position_in(position)?, snapshot: SnapshotData::Outgoing(chunks) })
            }
            Err(ended) => {
                Err(chunks.recv().await.and_then(Result::err).unwrap_or_else(|| io::Error::other(ended)))
            }
        }
    }

    async fn apply_batch(&self, entries: Vec<EntryResponder<Types>>) -> io::Result<()> {
        let mut position = self.store.view().position()?;
        let (mut proposals, mut responders) = (Vec::new(), Vec::new());
        for (entry, responder) in entries {
            position.applied = Some(log_id_out(entry.log_id));
            let proposed_before = proposals.len();
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(commands) => proposals.push(commands.0),
                EntryPayload::Membership(membership) => {
                    (position.membership_id, position.membership) =
                        (position.applied, Some(membership_out(&membership)));
                    if entry.log_id.index == 0 {
                        let levels = membership.nodes().map(|(_, founder)| founder.founding_level);
                        proposals.extend(levels.min().map(brine_store::founding));
                    }
                }
            }
            responders.push((responder, proposals.len() > proposed_before));
        }
        let (store, index) = (self.store.clone(), index_of(&position));
        let mut outcomes = spawn_blocking(move || store.apply(&proposals, &position)).await??.into_iter();
        self.applied.send_replace(index);
        for (responder, has_outcomes) in responders {
            let outcomes = if has_outcomes { outcomes.next() } else { None };
            if let Some(responder) = responder {
                responder.send(outcomes.unwrap_or_default());
            }
        }
        Ok(())
    }
}

fn index_of(position: &Position) -> u64 {
    position.applied.map_or(0, |id| id.index)
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotData>> {
        self.has_snapshot.store(true, Ordering::Relaxed);
        self.export().await
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let meta = position_in(self.store.view().position()?)?;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(next) = entries.try_next().await? {
            let mut checkpoint = None;
            if let EntryPayload::Normal(commands) = &next.0.payload {
                bytes += commands.0.encoded_len();
                checkpoint = commands.0.commands.is_empty().then_some(next.0.log_id.index);
            }
            batch.push(next);
            if bytes >= APPLY_BYTES || checkpoint.is_some() {
                self.apply_batch(std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
            if let Some(index) = checkpoint {
                self.keep_checkpoint(index).await?;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.apply_batch(batch).await }
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, data: SnapshotData) -> io::Result<()> {
        let staged = match data {
            SnapshotData::Received(staged) => staged,
            SnapshotData::Outgoing(chunks) => self.stage(chunks).await?,
        };
        let (store, index) = (self.store.clone(), index_of(&staged.position));
        spawn_blocking(move || store.install(staged)).await??;
        tracing::info!("installed a snapshot of the cluster's state as of entry {index}");
        self.has_snapshot.store(true, Ordering::Relaxed);
        self.applied.send_replace(index);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, SnapshotData>>> {
        if self.has_snapshot.load(Ordering::Relaxed) { self.export().await.map(Some) } else { Ok(None) }
    }
}

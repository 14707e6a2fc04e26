//! The Raft log, the vote and this master's identity, in a database of their own.

use std::fmt::Debug;
use std::fs::{self, Permissions};
use std::io;
use std::ops::{Bound, RangeBounds};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use brine_proto::{disk, wire};
use brine_store::database::{self, Access};
use brine_store::survey;
use bytes::Bytes;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use prost::Message;
use rocksdb::{DB, WriteBatch};

use super::syncer::Syncer;
use crate::types::{
    Entry, LogId, Types, Vote, entry_in, entry_out, log_id_in, log_id_out, vote_in, vote_out,
};

/// Entries are under `e` and their big-endian index. Each value starts with the count of all the entry bytes
/// written up to and with it, from which compaction knows the size of any stretch.
const ENTRIES: &[u8] = b"e";
const VOTE: &[u8] = b"mvote";
const COMMITTED: &[u8] = b"mcommitted";
const PURGED: &[u8] = b"mpurged";
const NODE_ID: &[u8] = b"mnode";
const ROOT: &[u8] = b"mroot";
const FOUNDERS: &[u8] = b"mfounders";
const EPOCH: &[u8] = b"mepoch";

/// About the most that one append carries.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Log {
    db: Arc<DB>,
    syncer: Syncer,
    bytes_written: Arc<AtomicU64>,
}

fn entry_key(index: u64) -> Vec<u8> {
    [ENTRIES, &index.to_be_bytes()].concat()
}

fn split_record(record: &[u8]) -> io::Result<(u64, &[u8])> {
    let (count, entry) =
        record.split_first_chunk().ok_or_else(|| io::Error::other("a log entry is damaged"))?;
    Ok((u64::from_be_bytes(*count), entry))
}

fn decode_entry(record: &[u8]) -> io::Result<Entry> {
    entry_in(wire::Entry::decode(split_record(record)?.1)?)
}

fn batch_of(key: &[u8], record: &impl Message) -> WriteBatch {
    let mut batch = WriteBatch::default();
    batch.put(key, record.encode_to_vec());
    batch
}

impl Log {
    /// A log with a hole in it is refused. Cut short in silence, it would forget votes and acknowledged entries.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let log = Self::open_with(folder, Access::Strict)?;
        // It holds pillar, and `data_dir` may be a mount point that anyone can enter.
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        Ok(log)
    }

    pub fn open_with(folder: &Path, access: Access) -> io::Result<Self> {
        let db = Arc::new(database::open_with(folder, access)?);
        folder.parent().map_or(Ok(()), disk::sync_dir)?;
        // Weak, so that dropping the log frees its lock at once.
        let weak = Arc::downgrade(&db);
        let sync = move || {
            let db = weak.upgrade().ok_or_else(|| io::Error::other("the log is closed"))?;
            db.flush_wal(true).map_err(io::Error::other)
        };
        let log = Self { db, syncer: Syncer::spawn(sync)?, bytes_written: Arc::default() };
        let written = log.last_record(|record| Ok(split_record(record)?.0))?;
        log.bytes_written.store(written.unwrap_or(0), Ordering::Relaxed);
        Ok(log)
    }

    /// This master's Raft id. It is made with the log, so a master that lost its log is a new member.
    pub async fn node_id(&self) -> io::Result<u64> {
        if let Some(id) = self.get(NODE_ID)? {
            return Ok(id);
        }
        let id = wire::random_id();
        self.write_synced(batch_of(NODE_ID, &id)).await?;
        Ok(id)
    }

    /// The epoch that this log belongs to. Logs of different epochs must never meet.
    pub fn epoch(&self) -> io::Result<u64> {
        Ok(self.get(EPOCH)?.unwrap_or(0))
    }

    /// The public root key that the cluster had when this log joined it.
    pub fn root(&self) -> io::Result<Option<Bytes>> {
        self.get(ROOT)
    }

    /// The first members, if this master founded the cluster.
    pub fn founders(&self) -> io::Result<Option<wire::Membership>> {
        self.get(FOUNDERS)
    }

    pub async fn bind_to_cluster(
        &self,
        root: &Bytes,
        epoch: u64,
        founders: Option<&wire::Membership>,
    ) -> io::Result<()> {
        let mut batch = batch_of(ROOT, root);
        batch.put(EPOCH, epoch.encode_to_vec());
        if let Some(founders) = founders {
            batch.put(FOUNDERS, founders.encode_to_vec());
        }
        self.write_synced(batch).await
    }

    /// Makes an empty log follow a state that is at `last`.
    pub async fn start_after(&self, last: wire::LogId) -> io::Result<()> {
        let mut batch = batch_of(PURGED, &last);
        batch.put(VOTE, wire::Vote { term: last.term, node: last.node, committed: false }.encode_to_vec());
        self.write_synced(batch).await
    }

    /// Fails if entries that a state at `position` needs have been compacted away.
    pub fn check_reaches(&self, position: &wire::Position) -> io::Result<()> {
        let (purged, applied) = (self.get::<wire::LogId>(PURGED)?, position.applied.map(|id| id.index));
        match purged.filter(|purged| Some(purged.index) > applied) {
            Some(purged) => Err(io::Error::other(format!(
                "the state is damaged: it ends at entry {}, and the log starts after entry {}",
                applied.unwrap_or(0),
                purged.index
            ))),
            None => Ok(()),
        }
    }

    /// Reads every entry from the disk, and returns the id of the last.
    pub fn read_through(&self) -> io::Result<Option<wire::LogId>> {
        let (mut records, mut last) = (self.db.raw_iterator_opt(survey::from_disk()), self.get(PURGED)?);
        records.seek_to_first();
        while let Some((key, record)) = records.item() {
            if key.starts_with(ENTRIES) {
                last = Some(log_id_out(decode_entry(record)?.log_id));
            }
            records.next();
        }
        records.status().map_err(io::Error::other)?;
        Ok(last)
    }

    /// How many bytes the entries after `index` take. `None` if that entry is not here.
    pub fn bytes_after(&self, index: u64) -> io::Result<Option<u64>> {
        let Some(record) = self.db.get_pinned(entry_key(index)).map_err(io::Error::other)? else {
            return Ok(None);
        };
        Ok(Some(self.bytes_written.load(Ordering::Relaxed).saturating_sub(split_record(&record)?.0)))
    }

    fn get<T: Message + Default>(&self, key: &[u8]) -> io::Result<Option<T>> {
        let record = self.db.get_pinned(key).map_err(io::Error::other)?;
        Ok(record.map(|record| T::decode(&*record)).transpose()?)
    }

    fn last_record<T>(&self, read: impl FnOnce(&[u8]) -> io::Result<T>) -> io::Result<Option<T>> {
        let mut records = database::prefixed(&self.db, ENTRIES);
        records.seek_to_last();
        records.status().map_err(io::Error::other)?;
        records.value().map(read).transpose()
    }

    /// Callers wait for each write, which keeps them in order.
    async fn write(&self, batch: WriteBatch) -> io::Result<()> {
        let db = self.db.clone();
        tokio::task::spawn_blocking(move || db.write(batch).map_err(io::Error::other)).await?
    }

    async fn write_synced(&self, batch: WriteBatch) -> io::Result<()> {
        self.write(batch).await?;
        self.syncer.synced().await
    }

    async fn entries(&self, start: u64, end: u64, bytes_max: usize) -> io::Result<Vec<Entry>> {
        let db = self.db.clone();
        let read = move || {
            let (mut entries, mut bytes, end) = (Vec::new(), 0, entry_key(end));
            let mut records = database::prefixed(&db, ENTRIES);
            records.seek(entry_key(start));
            while let Some((_, record)) = records.item().filter(|(key, _)| **key < *end && bytes < bytes_max)
            {
                bytes += record.len();
                entries.push(decode_entry(record)?);
                records.next();
            }
            records.status().map_err(io::Error::other)?;
            Ok(entries)
        };
        tokio::task::spawn_blocking(read).await?
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let start = match range.start_bound() {
            Bound::Included(index) => *index,
            Bound::Excluded(index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(index) => index.saturating_add(1),
            Bound::Excluded(index) => *index,
            Bound::Unbounded => u64::MAX,
        };
        self.entries(start, end, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.entries(start, end, BATCH_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.get(VOTE)?.map(vote_in))
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.get(PURGED)?.map(log_id_in);
        let last = self.last_record(decode_entry)?.map(|entry| entry.log_id);
        Ok(LogState { last_purged_log_id, last_log_id: last.or(last_purged_log_id) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write_synced(batch_of(VOTE, &vote_out(*vote))).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        match committed {
            Some(id) => self.write(batch_of(COMMITTED, &log_id_out(id))).await,
            None => Ok(()),
        }
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.get(COMMITTED)?.map(log_id_in))
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let mut batch = WriteBatch::default();
        for entry in entries {
            let (key, entry) = (entry_key(entry.log_id.index), entry_out(entry));
            let size = entry.encoded_len() as u64;
            let mut record =
                (self.bytes_written.fetch_add(size, Ordering::Relaxed) + size).to_be_bytes().to_vec();
            entry.encode(&mut record)?;
            batch.put(key, record);
        }
        self.write(batch).await?;
        if brine_proto::planted::is_on("ack-before-sync") {
            callback.io_completed(Ok(()));
            return Ok(());
        }
        self.syncer.then(|synced| callback.io_completed(synced));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let mut batch = WriteBatch::default();
        batch.delete_range(entry_key(last.map_or(0, |id| id.index + 1)), entry_key(u64::MAX));
        self.write_synced(batch).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let mut batch = batch_of(PURGED, &log_id_out(last));
        batch.delete_range(entry_key(0), entry_key(last.index + 1));
        self.write(batch).await
    }
}

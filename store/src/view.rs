//! Reading the state.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use brine_proto::wire::{Credentials, JoinToken, StockIdentity};
use brine_proto::wire::{
    Ending, Facts, Job, JobProgress, Key, KeyState, Position, Revision, Target, Totals, Tree, outcome,
};
use bytes::{Bytes, BytesMut};
use prost::Message;

use crate::database;
use crate::hot::Database;
use crate::slots::{self, Slot};

/// This replica's state, as far as it has applied the log.
#[derive(Clone)]
pub struct View(pub(crate) Arc<Database>);

fn decode<T: Message + Default>(bytes: Bytes) -> io::Result<T> {
    T::decode(bytes).map_err(|error| io::Error::other(format!("a record of the state is damaged: {error}")))
}

/// Look-ups, in a [`View`] or in the midst of `apply`.
pub trait Read {
    fn raw(&self, key: &[u8]) -> io::Result<Option<Bytes>>;

    /// The records under a prefix in key order, each with the rest of its key.
    fn raw_scan(&self, prefix: &[u8]) -> io::Result<Vec<(Vec<u8>, Bytes)>>;

    fn get<T: Message + Default>(&self, slot: &Slot<T>) -> io::Result<Option<T>> {
        self.raw(&slot.key)?.map(decode).transpose()
    }

    fn scan<T: Message + Default>(&self, slot: &Slot<T>) -> io::Result<Vec<(Vec<u8>, T)>> {
        self.raw_scan(&slot.key)?.into_iter().map(|(suffix, bytes)| Ok((suffix, decode(bytes)?))).collect()
    }

    fn records<T: Message + Default>(&self, slot: &Slot<T>) -> io::Result<Vec<T>> {
        Ok(self.scan(slot)?.into_iter().map(|(_, record)| record).collect())
    }

    fn position(&self) -> io::Result<Position> {
        Ok(self.get(&slots::position())?.unwrap_or_default())
    }

    fn totals(&self) -> io::Result<Totals> {
        Ok(self.get(&slots::totals())?.unwrap_or_default())
    }

    /// The cluster's feature level.
    fn level(&self) -> io::Result<u32> {
        Ok(self.get(&slots::level())?.map_or(brine_proto::level::FIRST, |stored| stored.level))
    }

    /// Whether an operator has removed the master with this Raft id.
    fn was_removed(&self, master: u64) -> io::Result<bool> {
        Ok(self.get(&slots::removal(master))?.is_some())
    }

    /// What a command with this request id came to, if it was applied not long ago.
    fn past_outcome(&self, request_id: &[u8]) -> io::Result<Option<outcome::Result>> {
        Ok(self.get(&slots::request(request_id))?.and_then(|past| past.outcome?.result))
    }

    fn has_requests_before(&self, time: u64) -> io::Result<bool> {
        Ok(self.records(&slots::request(&[]))?.iter().any(|past| past.time < time))
    }

    fn key(&self, state: KeyState, id: &str) -> io::Result<Option<Key>> {
        self.get(&slots::keys(state).id(id))
    }

    fn is_accepted(&self, id: &str, public_key: &[u8]) -> io::Result<bool> {
        let is_its =
            |key: Key| key.public_key == public_key || !public_key.is_empty() && key.salt_key == public_key;
        Ok(self.key(KeyState::Accepted, id)?.filter(|key| !key.site).is_some_and(is_its))
    }

    /// Whether an agent's key is accepted under this id.
    fn has_agent(&self, id: &str) -> io::Result<bool> {
        Ok(self.key(KeyState::Accepted, id)?.is_some_and(|key| !key.site))
    }

    /// Sorted by state, then id.
    fn all_keys(&self) -> io::Result<Vec<Key>> {
        self.records(&slots::all_keys())
    }

    /// Those of agents, sorted.
    fn accepted_ids(&self) -> io::Result<Vec<String>> {
        let keys = self.records(&slots::keys(KeyState::Accepted))?;
        Ok(keys.into_iter().filter(|key| !key.site).map(|key| key.id).collect())
    }

    /// 0, or the time of the last restore or recovery. It rises with each.
    fn epoch(&self) -> io::Result<u64> {
        Ok(self.get(&slots::epoch())?.unwrap_or(0))
    }

    fn credentials(&self) -> io::Result<Credentials> {
        Ok(self.get(&slots::credentials())?.unwrap_or_default())
    }

    fn stock_identity(&self) -> io::Result<Option<StockIdentity>> {
        self.get(&slots::stock_identity())
    }

    fn token(&self, name: &str) -> io::Result<Option<JoinToken>> {
        self.get(&slots::tokens().id(name))
    }

    fn tokens(&self) -> io::Result<Vec<JoinToken>> {
        self.records(&slots::tokens())
    }

    fn facts(&self, id: &str) -> io::Result<Option<Facts>> {
        self.get(&slots::facts(id))
    }

    /// Oldest first.
    fn revisions(&self, tree: Tree) -> io::Result<Vec<Revision>> {
        self.records(&slots::revisions(tree))
    }

    fn current_revision(&self, tree: Tree) -> io::Result<Option<Revision>> {
        Ok(self.revisions(tree)?.pop())
    }

    fn job(&self, jid: u64) -> io::Result<Option<Job>> {
        self.get(&slots::job(jid))
    }

    fn progress(&self, jid: u64) -> io::Result<Option<JobProgress>> {
        self.get(&slots::progress().number(jid))
    }

    fn open_jobs(&self) -> io::Result<Vec<u64>> {
        Ok(self.records(&slots::open_jobs())?.into_iter().map(|job| job.jid).collect())
    }

    fn open_jobs_of(&self, id: &str) -> io::Result<Vec<u64>> {
        Ok(self.records(&slots::open_jobs_of(id))?.into_iter().map(|job| job.jid).collect())
    }

    fn target(&self, jid: u64, id: &str) -> io::Result<Option<Target>> {
        self.get(&slots::targets(jid).id(id))
    }

    /// Sorted by id.
    fn targets(&self, jid: u64) -> io::Result<Vec<(String, Target)>> {
        let targets = self.scan(&slots::targets(jid))?;
        Ok(targets.into_iter().map(|(suffix, target)| (slots::id_in(&suffix), target)).collect())
    }

    /// Whose ending was the job's `nth`, counting from 0.
    fn nth_ended(&self, jid: u64, nth: u64) -> io::Result<Option<String>> {
        self.get(&slots::ending_order(jid, nth))
    }

    /// How a target ended, with only the last piece of a large return.
    fn stored_ending(&self, jid: u64, id: &str) -> io::Result<Option<Ending>> {
        self.get(&slots::ending(jid, id))
    }

    fn part(&self, jid: u64, id: &str, number: u32) -> io::Result<Option<Bytes>> {
        self.get(&slots::part(jid, id, number))
    }

    /// How a target ended, with the parts of its return put together.
    fn ending(&self, jid: u64, id: &str) -> io::Result<Option<Ending>> {
        let Some(mut ending) = self.stored_ending(jid, id)? else { return Ok(None) };
        if ending.parts > 0 {
            let mut value = BytesMut::new();
            for number in 0..std::mem::take(&mut ending.parts) {
                // The job may be evicted under this read.
                let Some(part) = self.part(jid, id, number)? else { return Ok(None) };
                value.extend_from_slice(&part);
            }
            value.extend_from_slice(&ending.value);
            ending.value = value.freeze();
        }
        Ok(Some(ending))
    }
}

impl Read for View {
    fn raw(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        self.0.read(key)
    }

    fn raw_scan(&self, prefix: &[u8]) -> io::Result<Vec<(Vec<u8>, Bytes)>> {
        let mut found = Vec::new();
        self.visit_from(prefix, &[], |suffix, value| {
            found.push((suffix.to_vec(), Bytes::copy_from_slice(value)));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(found)
    }
}

impl View {
    /// Shows the cached jobs to `visitor`, oldest first, until it breaks off.
    pub fn visit_jobs(
        &self,
        mut visitor: impl FnMut(u64, JobProgress) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        self.visit_from(&slots::progress().key, &[], |suffix, value| {
            visitor(slots::number_in(suffix), decode(Bytes::copy_from_slice(value))?)
        })
    }

    /// The newest `limit` cached jobs that are `wanted`, newest first.
    pub fn newest_jobs(&self, limit: usize, wanted: impl Fn(&Job) -> bool) -> io::Result<Vec<Job>> {
        let (mut records, mut jobs) = (database::prefixed(&self.0, &slots::job(0).key[..1]), Vec::new());
        records.seek_to_last();
        while let Some(value) = records.value().filter(|_| jobs.len() < limit) {
            jobs.extend(Some(decode(Bytes::copy_from_slice(value))?).filter(&wanted));
            records.prev();
        }
        records.status().map(|()| jobs).map_err(io::Error::other)
    }

    pub(crate) fn visit_from(
        &self,
        prefix: &[u8],
        from: &[u8],
        mut visitor: impl FnMut(&[u8], &[u8]) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let mut records = database::prefixed(&self.0, prefix);
        records.seek([prefix, from].concat());
        while let Some((key, value)) = records.item()
            && visitor(&key[prefix.len()..], value)?.is_continue()
        {
            records.next();
        }
        records.status().map_err(io::Error::other)
    }
}

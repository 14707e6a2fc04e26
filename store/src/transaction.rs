//! Changes that later commands can read, and that reach the database together.

use std::collections::BTreeMap;
use std::io;

use brine_proto::wire::Totals;
use bytes::Bytes;
use prost::Message;

use crate::slots::{self, Slot};
use crate::{Change, Read, View};

pub struct Transaction {
    base: View,
    /// `None` deletes.
    writes: BTreeMap<Vec<u8>, Option<Bytes>>,
    changes: Vec<Change>,
}

impl Transaction {
    pub fn new(base: View) -> Self {
        Self { base, writes: BTreeMap::new(), changes: Vec::new() }
    }

    pub fn put<T: Message>(&mut self, slot: Slot<T>, record: &T) {
        self.writes.insert(slot.key, Some(record.encode_to_vec().into()));
    }

    pub fn delete<T>(&mut self, slot: Slot<T>) {
        self.writes.insert(slot.key, None);
    }

    pub fn update_totals(&mut self, update: impl FnOnce(&mut Totals)) -> io::Result<()> {
        let mut totals = self.totals()?;
        update(&mut totals);
        self.put(slots::totals(), &totals);
        Ok(())
    }

    pub fn announce(&mut self, change: Change) {
        if self.changes.last() != Some(&change) {
            self.changes.push(change);
        }
    }

    /// For a change that comes between many others.
    pub fn announce_once(&mut self, change: Change) {
        if self.changes.first() != Some(&change) {
            self.changes.insert(0, change);
        }
    }

    /// The write is not synced: after a power cut the log replays it.
    pub fn commit(self) -> io::Result<Vec<Change>> {
        self.base.0.change(self.writes)?;
        Ok(self.changes)
    }
}

impl Read for Transaction {
    fn raw(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        self.writes.get(key).map_or_else(|| self.base.raw(key), |written| Ok(written.clone()))
    }

    fn raw_scan(&self, prefix: &[u8]) -> io::Result<Vec<(Vec<u8>, Bytes)>> {
        let mut records: BTreeMap<_, _> = self.base.raw_scan(prefix)?.into_iter().collect();
        for (key, written) in self.writes.range(prefix.to_vec()..) {
            let Some(suffix) = key.strip_prefix(prefix) else { break };
            match written {
                Some(value) => records.insert(suffix.to_vec(), value.clone()),
                None => records.remove(suffix),
            };
        }
        Ok(records.into_iter().collect())
    }
}

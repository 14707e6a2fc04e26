//! The layout of the state: each record's key and type. It is part of the disk and snapshot formats.
//!
//! A key is a table's letter, then its parts. Numbers are big-endian, and ids end in a NUL.

pub mod automation;
pub mod logins;
pub mod mine;
pub mod sites;

use std::marker::PhantomData;

use brine_proto::wire::{AuditRecord, Credentials, JoinToken, StockIdentity};
use brine_proto::wire::{
    Ending, Facts, FeatureLevel, Job, JobProgress, JobRef, Key, KeyState, PastRequest, Position, Removal,
    Revision, Target, Totals, Tree,
};
use bytes::Bytes;

use crate::apply::audit::Trail;

/// Where a `T` is kept or, with parts left off, where several are.
pub struct Slot<T> {
    pub key: Vec<u8>,
    record: PhantomData<T>,
}

impl<T> Slot<T> {
    pub fn at(key: impl Into<Vec<u8>>) -> Self {
        Self { key: key.into(), record: PhantomData }
    }

    pub fn number(mut self, number: u64) -> Self {
        self.key.extend(number.to_be_bytes());
        self
    }

    pub fn id(mut self, id: &str) -> Self {
        self.key.extend(id.bytes().chain([0]));
        self
    }
}

pub fn position() -> Slot<Position> {
    Slot::at(b"#")
}

pub fn totals() -> Slot<Totals> {
    Slot::at(b"$")
}

pub fn level() -> Slot<FeatureLevel> {
    Slot::at(b"L")
}

pub fn removal(master: u64) -> Slot<Removal> {
    Slot::at(b"M").number(master)
}

pub fn request(id: &[u8]) -> Slot<PastRequest> {
    Slot::at([b"q", id].concat())
}

pub fn all_keys() -> Slot<Key> {
    Slot::at(b"k")
}

/// By id.
pub fn keys(state: KeyState) -> Slot<Key> {
    Slot::at([b'k', state as u8])
}

pub fn facts(id: &str) -> Slot<Facts> {
    Slot::at(b"f").id(id)
}

/// By number.
pub fn revisions(tree: Tree) -> Slot<Revision> {
    Slot::at([b'r', tree as u8])
}

pub fn job(jid: u64) -> Slot<Job> {
    Slot::at(b"j").number(jid)
}

/// By job id.
pub fn progress() -> Slot<JobProgress> {
    Slot::at(b"g")
}

/// The jobs with a queued or running target, by job id.
pub fn open_jobs() -> Slot<JobRef> {
    Slot::at(b"a")
}

/// The jobs that are queued or running on one agent, by job id.
pub fn open_jobs_of(id: &str) -> Slot<JobRef> {
    Slot::at(b"o").id(id)
}

/// By agent id.
pub fn targets(jid: u64) -> Slot<Target> {
    Slot::at(b"t").number(jid)
}

pub fn ending(jid: u64, id: &str) -> Slot<Ending> {
    Slot::at(b"e").number(jid).id(id)
}

/// Whose ending was the job's `nth`.
pub fn ending_order(jid: u64, nth: u64) -> Slot<String> {
    Slot::at(b"n").number(jid).number(nth)
}

pub fn part(jid: u64, id: &str, number: u32) -> Slot<Bytes> {
    Slot::at(b"p").number(jid).id(id).number(number.into())
}

/// The record that was the `place`th of its trail.
pub fn audit(trail: Trail, place: u64) -> Slot<AuditRecord> {
    Slot::at([b'A', trail as u8]).number(place)
}

/// How many records a trail has ever had.
pub fn audit_length(trail: Trail) -> Slot<u64> {
    Slot::at([b'B', trail as u8])
}

pub fn credentials() -> Slot<Credentials> {
    Slot::at(b"C")
}

pub fn stock_identity() -> Slot<StockIdentity> {
    Slot::at(b"c")
}

pub fn epoch() -> Slot<u64> {
    Slot::at(b"E")
}

/// By name.
pub fn tokens() -> Slot<JoinToken> {
    Slot::at(b"J")
}

/// The id at the end of a key, given what follows its prefix.
pub fn id_in(suffix: &[u8]) -> String {
    String::from_utf8_lossy(suffix.strip_suffix(&[0]).unwrap_or(suffix)).into_owned()
}

/// The number at the end of a key, given what follows its prefix.
pub fn number_in(suffix: &[u8]) -> u64 {
    suffix.try_into().map_or(0, u64::from_be_bytes)
}

//! Looking through a whole state: to compare it with another replica's, or to say what a backup holds.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use brine_proto::Hash;
use brine_proto::hash::HashingWriter;
use brine_proto::wire::{KeyState, Record, Records, Revision, TREES};
use bytes::Bytes;
use prost::Message;
use rocksdb::{DBRawIterator, ReadOptions};

use crate::{View, slots};

/// A moment holds on to old records, so it is given up when nobody asks for it.
const MOMENT_LASTS: Duration = Duration::from_secs(120);

/// The hash of all records, and their number.
pub type Digest = (Hash, u64);

/// Options that read every block from the disk, and check it.
pub fn from_disk() -> ReadOptions {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    options.set_verify_checksums(true);
    options
}

pub fn digest(mut records: DBRawIterator) -> io::Result<Digest> {
    let (mut hasher, mut count) = (HashingWriter::new(io::sink()), 0);
    records.seek_to_first();
    while let Some((key, value)) = records.item() {
        for part in [key, value] {
            hasher.write_all(&(part.len() as u64).to_be_bytes())?;
            hasher.write_all(part)?;
        }
        count += 1;
        records.next();
    }
    records.status().map_err(io::Error::other)?;
    Ok((hasher.finish().0, count))
}

/// The state as it was at one moment. A thread holds it, as RocksDB's snapshot borrows its database.
#[derive(Clone)]
pub struct Moment(mpsc::Sender<mpsc::Sender<io::Result<Digest>>>);

impl View {
    pub fn digest(&self) -> io::Result<Digest> {
        digest(self.0.raw_iterator_opt(from_disk()))
    }

    pub fn moment(self) -> io::Result<Moment> {
        let ((moment, requests), (taken, is_taken)) = (mpsc::channel::<mpsc::Sender<_>>(), mpsc::channel());
        std::thread::Builder::new().name("moment".into()).spawn(move || {
            let snapshot = self.0.snapshot();
            _ = taken.send(());
            while let Ok(reply) = requests.recv_timeout(MOMENT_LASTS) {
                _ = reply.send(digest(snapshot.raw_iterator_opt(from_disk())));
            }
        })?;
        is_taken.recv().map_err(io::Error::other)?;
        Ok(Moment(moment))
    }
}

impl Moment {
    /// Blocks while it reads. `None` if the moment has been given up.
    pub fn digest(&self) -> Option<io::Result<Digest>> {
        let (reply, digest) = mpsc::channel();
        self.0.send(reply).ok()?;
        digest.recv().ok()
    }
}

/// What the chunks of [`View::export`] hold.
#[derive(Default)]
pub struct Census {
    pub accepted_keys: u64,
    pub jobs: u64,
    pub revisions: Vec<Revision>,
}

impl Census {
    pub fn count(&mut self, chunk: Bytes) -> io::Result<()> {
        let (accepted, jobs) = (slots::keys(KeyState::Accepted).key, slots::progress().key);
        let revisions = TREES.map(|tree| slots::revisions(tree).key);
        for Record { key, value } in Records::decode(chunk)?.records {
            self.accepted_keys += u64::from(key.starts_with(&accepted));
            self.jobs += u64::from(key.starts_with(&jobs));
            if revisions.iter().any(|prefix| key.starts_with(prefix)) {
                self.revisions.push(Revision::decode(value)?);
            }
        }
        Ok(())
    }
}

//! Copying the whole state to another replica, as a stream of records.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use brine_proto::disk;
use brine_proto::wire::{Position, Record, Records};
use bytes::Bytes;
use prost::Message;
use rocksdb::{DBIterator, IteratorMode, WriteBatch, WriteOptions};
use tempfile::TempDir;

use crate::database::Access;
use crate::hot::Database;
use crate::{Change, Read, Store, View, database, slots};

const CHUNK_BYTES: usize = 512 << 10;

/// A received state that is durable, and not in use yet.
pub struct Staged {
    folder: TempDir,
    pub position: Position,
    level: u32,
}

impl View {
    /// The state in a store's folder, even while a master uses it. `None` if there is none.
    pub fn read_only(folder: &Path) -> io::Result<Option<Self>> {
        let entries =
            if folder.exists() { fs::read_dir(folder)?.collect::<io::Result<_>>()? } else { Vec::new() };
        let newest =
            entries.iter().filter_map(generation).max().map(|newest| folder.join(newest.to_string()));
        let db = newest.map(|path| database::open_with(&path, Access::LenientReader)).transpose()?;
        Ok(db.map(|db| Self(Arc::new(Database::new(db)))))
    }

    /// Gives the state of one moment to `sink`, after giving its position to `started`.
    pub fn export(
        &self,
        started: impl FnOnce(Position),
        sink: impl FnMut(Bytes) -> io::Result<()>,
    ) -> io::Result<()> {
        let moment = self.0.snapshot();
        let position = moment.get(slots::position().key).map_err(io::Error::other)?.unwrap_or_default();
        // The log may be cut on the strength of this position.
        self.0.flush_wal(true).map_err(io::Error::other)?;
        started(Position::decode(position.as_slice())?);
        in_chunks(moment.iterator(IteratorMode::Start), sink)
    }

    /// Gives the same chunks, and syncs nothing, so it also works on a state that is open for reading only.
    pub fn copy_to(&self, sink: impl FnMut(Bytes) -> io::Result<()>) -> io::Result<()> {
        in_chunks(self.0.iterator(IteratorMode::Start), sink)
    }
}

fn in_chunks(records: DBIterator, mut sink: impl FnMut(Bytes) -> io::Result<()>) -> io::Result<()> {
    let (mut chunk, mut size) = (Records::default(), 0);
    for record in records {
        let (key, value) = record.map_err(io::Error::other)?;
        size += key.len() + value.len();
        chunk.records.push(Record { key: key.into(), value: value.into() });
        if size >= CHUNK_BYTES {
            sink(std::mem::take(&mut chunk).encode_to_vec().into())?;
            size = 0;
        }
    }
    sink(chunk.encode_to_vec().into())
}

impl Store {
    /// Builds a database from what [`View::export`] gave, beside the one in use.
    pub fn stage(&self, chunks: impl Iterator<Item = io::Result<Bytes>>) -> io::Result<Staged> {
        let folder = TempDir::new_in(&self.folder)?;
        let db = database::open(folder.path())?;
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        for chunk in chunks {
            let mut batch = WriteBatch::default();
            for Record { key, value } in Records::decode(chunk?)?.records {
                batch.put(key, value);
            }
            db.write_opt(batch, &options).map_err(io::Error::other)?;
        }
        db.flush().map_err(io::Error::other)?;
        let view = View(Arc::new(Database::new(db)));
        Ok(Staged { position: view.position()?, level: view.level()?, folder })
    }

    /// Replaces the state. One rename decides it, so a crash leaves the old state or the new.
    pub fn install(&self, staged: Staged) -> io::Result<()> {
        (self.level_guard)(staged.level)?;
        let old = self.current.read().0;
        let path = self.folder.join((old + 1).to_string());
        fs::rename(staged.folder.keep(), &path)?;
        disk::sync_dir(&self.folder)?;
        let db = database::open(&path)?;
        *self.current.write() = (old + 1, Arc::new(Database::new(db)));
        // The old database may still be writing files. Whatever stays goes at the next start.
        _ = fs::remove_dir_all(self.folder.join(old.to_string()));
        (self.listener)(Change::Everything);
        Ok(())
    }
}

fn generation(entry: &fs::DirEntry) -> Option<u64> {
    entry.file_name().to_str()?.parse().ok()
}

/// Removes what an interrupted install left, and returns the generation to open.
pub(crate) fn keep_newest_generation(folder: &Path) -> io::Result<u64> {
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    let newest = entries.iter().filter_map(generation).max().unwrap_or(1);
    for entry in entries.iter().filter(|entry| entry.path().is_dir() && generation(entry) != Some(newest)) {
        fs::remove_dir_all(entry.path())?;
    }
    Ok(newest)
}

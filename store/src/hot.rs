//! The state's database, with the few records that every command reads kept in memory too.

use std::collections::HashMap;
use std::io;
use std::ops::Deref;

use brine_proto::wire::KeyState;
use bytes::Bytes;
use parking_lot::RwLock;
use rocksdb::{DB, WriteBatch};

use crate::slots;

pub struct Database {
    db: DB,
    /// Locked while such a record is read or written in `db`, so that the two never differ.
    hot: RwLock<HashMap<Vec<u8>, Bytes>>,
    hot_prefixes: [Vec<u8>; 2],
}

impl Database {
    pub fn new(db: DB) -> Self {
        let hot_prefixes = [slots::keys(KeyState::Accepted).key, slots::level().key];
        Self { db, hot: RwLock::default(), hot_prefixes }
    }

    fn is_hot(&self, key: &[u8]) -> bool {
        self.hot_prefixes.iter().any(|prefix| key.starts_with(prefix))
    }

    pub fn read(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        let stored = || io::Result::Ok(self.db.get(key).map_err(io::Error::other)?.map(Bytes::from));
        if !self.is_hot(key) {
            return stored();
        }
        if let Some(record) = self.hot.read().get(key) {
            return Ok(Some(record.clone()));
        }
        let mut hot = self.hot.write();
        let found = stored()?;
        hot.extend(found.clone().map(|record| (key.to_vec(), record)));
        Ok(found)
    }

    /// All or none. `None` deletes.
    pub fn change(&self, writes: impl IntoIterator<Item = (Vec<u8>, Option<Bytes>)>) -> io::Result<()> {
        let (mut batch, mut hot) = (WriteBatch::default(), None);
        for (key, value) in writes {
            if self.is_hot(&key) {
                hot.get_or_insert_with(|| self.hot.write()).remove(&key);
            }
            match value {
                Some(value) => batch.put(key, value),
                None => batch.delete(key),
            }
        }
        self.db.write(batch).map_err(io::Error::other)
    }
}

/// For scans, snapshots and syncs.
impl Deref for Database {
    type Target = DB;

    fn deref(&self) -> &DB {
        &self.db
    }
}

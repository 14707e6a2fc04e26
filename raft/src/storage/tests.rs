use std::sync::Arc;

use brine_store::Store;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use super::{Log, Machine};
use crate::types::{Entry, LogId, Types, Vote, log_id_in};

struct OnDisk;

impl StoreBuilder<Types, Log, Machine, TempDir> for OnDisk {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let store = Store::open(&folder.path().join("state"), |_| ()).unwrap();
        let log = Log::open(&folder.path().join("log")).unwrap();
        Ok((folder, log, Machine::new(Arc::new(store)).unwrap()))
    }
}

#[tokio::test]
async fn openrafts_storage_suite_passes() {
    Suite::test_all(OnDisk).await.unwrap();
}

fn id(index: u64) -> LogId {
    log_id_in(brine_proto::wire::LogId { term: 1, node: 7, index })
}

#[tokio::test]
async fn a_reopened_log_has_its_id_vote_entries_and_sizes() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(&folder.path().join("log")).unwrap();
    let node_id = log.node_id().await.unwrap();
    log.save_vote(&Vote::new_committed(1, 7)).await.unwrap();
    let entries = (0..10).map(|index| Entry { log_id: id(index), payload: EntryPayload::Blank });
    log.blocking_append(entries).await.unwrap();
    let two_entries = log.bytes_after(7).unwrap().unwrap();
    log.purge(id(2)).await.unwrap();
    log.truncate_after(Some(id(6))).await.unwrap();
    drop(log);

    let mut log = Log::open(&folder.path().join("log")).unwrap();
    assert_eq!(log.node_id().await.unwrap(), node_id);
    assert_eq!(log.read_vote().await.unwrap(), Some(Vote::new_committed(1, 7)));
    let kept: Vec<_> =
        log.try_get_log_entries(..).await.unwrap().iter().map(|entry| entry.log_id.index).collect();
    assert_eq!(kept, [3, 4, 5, 6]);
    assert_eq!(log.get_log_state().await.unwrap().last_purged_log_id, Some(id(2)));
    assert_eq!(log.bytes_after(4).unwrap(), Some(two_entries));
}

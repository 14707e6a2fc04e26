//! How Brine opens RocksDB: with bounded memory and logs, in a table format that it chooses.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DB, DBCompressionType, DBRawIterator, DBRecoveryMode,
    Options, ReadOptions,
};

const CACHE_BYTES: usize = 32 << 20;
const MEMTABLE_BYTES: usize = 16 << 20;
const MEMTABLE_FILTER_SHARE: f64 = 0.03;
/// Larger values go to blob files, which compaction does not rewrite.
const BLOB_BYTES_MIN: u64 = 4 << 10;
/// Pinned, so that an older release can open what a newer RocksDB wrote.
const TABLE_FORMAT: i32 = 5;

static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new_lru_cache(CACHE_BYTES));

/// How a database is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Its write-ahead log ends at the first damaged record. For data that can be had again.
    Lenient,
    /// Only a last record that was cut short is passed over.
    Strict,
    /// As `Strict`, but it writes nothing and takes no lock.
    StrictReader,
    LenientReader,
}

pub fn open(path: &Path) -> io::Result<DB> {
    open_with(path, Access::Lenient)
}

pub fn open_with(path: &Path, access: Access) -> io::Result<DB> {
    let mut tables = BlockBasedOptions::default();
    tables.set_block_cache(&CACHE);
    tables.set_cache_index_and_filter_blocks(true);
    tables.set_bloom_filter(10.0, false);
    // In one piece, a large file's filter or index outgrows a shard of the cache, and every look-up reads it anew.
    tables.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    tables.set_partition_filters(true);
    tables.set_format_version(TABLE_FORMAT);

    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&tables);
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_write_buffer_size(MEMTABLE_BYTES);
    options.set_max_write_buffer_number(3);
    // Most look-ups are of keys and settings, which were written long ago.
    options.set_memtable_whole_key_filtering(true);
    options.set_memtable_prefix_bloom_ratio(MEMTABLE_FILTER_SHARE);
    options.set_allow_concurrent_memtable_write(false);
    options.set_enable_blob_files(true);
    options.set_min_blob_size(BLOB_BYTES_MIN);
    options.set_blob_compression_type(DBCompressionType::Lz4);
    options.set_enable_blob_gc(true);
    options.set_max_open_files(512);
    options.set_keep_log_file_num(2);
    options.set_max_log_file_size(4 << 20);
    if matches!(access, Access::Strict | Access::StrictReader) {
        options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    }
    let opened = match access {
        Access::Lenient | Access::Strict => DB::open(&options, path),
        Access::StrictReader | Access::LenientReader => DB::open_for_read_only(&options, path, false),
    };
    opened.map_err(|error| io::Error::other(format!("cannot open {}: {error}", path.display())))
}

/// An iterator over the keys that start with `prefix`, at no position yet.
pub fn prefixed<'a>(db: &'a DB, prefix: &[u8]) -> DBRawIterator<'a> {
    let mut options = ReadOptions::default();
    options.set_iterate_range(rocksdb::PrefixRange(prefix));
    db.raw_iterator_opt(options)
}

#[cfg(test)]
mod tests {
    use rocksdb::perf::{PerfContext, PerfMetric, PerfStatsLevel, set_perf_stats};

    use super::*;

    #[test]
    fn a_look_up_in_a_large_file_reads_only_a_piece_of_its_filter() {
        // Their filter is larger than a shard of the cache.
        const KEYS: u32 = 600_000;
        let folder = tempfile::tempdir().unwrap();
        let (db, mut batch) = (open(folder.path()).unwrap(), rocksdb::WriteBatch::default());
        (0..KEYS).for_each(|key| batch.put(key.to_be_bytes(), []));
        db.write(batch).unwrap();
        db.flush().unwrap();

        set_perf_stats(PerfStatsLevel::EnableCount);
        let counters = PerfContext::default();
        assert!(db.get((KEYS / 2).to_be_bytes()).unwrap().is_some());
        let read = counters.metric(PerfMetric::BlockReadByte);
        assert!((1..64 << 10).contains(&read), "it read {read} bytes");
    }
}

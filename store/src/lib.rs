//! The replicated state and its pure apply, on RocksDB.

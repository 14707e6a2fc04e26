//! The Raft log, peer transport, membership and snapshots.

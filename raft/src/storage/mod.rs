//! What openraft keeps on disk: the log, and the state that it applies entries to.

mod log;
mod machine;
mod syncer;
#[cfg(test)]
mod tests;

pub use log::Log;
pub use machine::{Machine, SnapshotData};

//! The Raft log, peer transport, membership and snapshots. It does not know what a command means.
//!
//! This is the only crate that names openraft's types, and none of them reaches a disk or a wire.

mod admission;
mod checkpoint;
mod cluster;
mod founding;
mod leader;
mod membership;
pub mod offline;
mod pace;
mod quorum;
mod roster;
mod storage;
mod transport;
mod types;
mod upkeep;

use std::path::PathBuf;
use std::time::Duration;

use brine_proto::net::Address;

pub use cluster::Cluster;
pub use quorum::NoQuorum;
pub use roster::Roster;
pub use transport::Lane;

/// How this master takes part in its cluster.
#[derive(Clone)]
pub struct Config {
    pub name: String,
    pub cluster_id: String,
    /// Without one, this master is alone and opens no port for others.
    pub secret: Option<String>,
    pub peers: Vec<Address>,
    /// Where it listens for other masters.
    pub listen: Address,
    pub agent_port: u16,
    pub log_dir: PathBuf,
    pub root_key_file: PathBuf,
    pub heartbeat: Duration,
    pub log_bytes: u64,
    /// The highest feature level that it speaks.
    pub level: u32,
    pub voter: bool,
}

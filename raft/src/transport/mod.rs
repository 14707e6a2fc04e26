//! Raft between masters, over gRPC and mutual TLS.

mod client;
mod peers;
mod service;

pub use client::Network;
pub use peers::{Client, Lane, Peers};
pub use service::Service;

/// The metadata that names the Raft id which a call is meant for.
const TARGET_HEADER: &str = "brine-target";

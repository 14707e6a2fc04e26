//! The agent: connection, failover, job runner and outbox. It knows no RocksDB, Raft or mesh.

mod call;
mod client;
mod connection;
mod daemon;
mod doctor;
mod duties;
mod fleet;
mod job_process;
mod jobs;
mod journal;
mod link;
mod own_key;
mod remote;
mod runner;
mod swarm;
mod trust;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use brine_proto::net::{Address, MASTERS_FILE, Token};
use serde::Deserialize;

pub use call::call;
pub use daemon::run;
pub use doctor::{check, diagnose};
pub use job_process::run_job;

/// Templates and data nest deeply. Only the pages that are touched cost memory.
const THREAD_STACK_BYTES: usize = 64 << 20;

/// The settings that this crate reads.
#[derive(Clone, Deserialize)]
struct Options {
    id: brine_proto::AgentId,
    master: Vec<String>,
    master_port: u16,
    master_finger: Option<String>,
    join_token: Option<String>,
    autosign_grains: Vec<String>,
    acceptance_wait_time: f64,
    auth_timeout: f64,
    process_count_max: i64,
    max_return_bytes: usize,
    pki_dir: PathBuf,
    cachedir: PathBuf,
    data_dir: PathBuf,
    feature_level_max: Option<u32>,
    swarm_size: u32,
}

impl Options {
    fn is_simulated(&self) -> bool {
        self.swarm_size > 0
    }

    fn level(&self) -> u32 {
        brine_proto::level::capped(self.feature_level_max)
    }

    fn masters(&self) -> Result<Vec<Address>> {
        ensure!(!self.master.is_empty(), "the setting `master` is empty; name at least one master");
        let parsed = self.master.iter().map(|master| Address::parse(master, self.master_port));
        parsed.collect::<Result<_, _>>().context("the setting `master` is wrong")
    }

    fn learned_masters(&self) -> Vec<Address> {
        Address::parse_lines(&std::fs::read_to_string(self.data_dir.join(MASTERS_FILE)).unwrap_or_default())
    }

    fn token(&self) -> Result<Option<Token>> {
        let text = self.join_token.as_deref().filter(|text| !text.is_empty());
        text.map(str::parse).transpose().context("the setting `join_token` is wrong")
    }
}

/// One thread does all the waiting, and functions run beside it.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(THREAD_STACK_BYTES).build()
}

/// For a process that is about to end. Shutting down would panic each function that is waiting for a master.
fn abandon(runtime: tokio::runtime::Runtime) {
    std::mem::forget(runtime);
}

fn seconds(seconds: f64) -> std::time::Duration {
    std::time::Duration::from_secs_f64(seconds.clamp(0.0, 1e9))
}

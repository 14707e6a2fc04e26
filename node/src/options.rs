//! The settings that the master reads.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brine_proto::Map;
use brine_proto::net::{self, Address};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Options {
    pub id: String,
    interface: String,
    ret_port: u16,
    cluster_id: Option<String>,
    cluster_peers: Vec<String>,
    cluster_secret: Option<String>,
    cluster_pool_port: u16,
    cluster_heartbeat_interval: f64,
    cluster_log_bytes: u64,
    cluster_voter: bool,
    pub cluster_rebalance_rate: f64,
    metrics_interface: String,
    metrics_port: Option<u16>,
    feature_level_max: Option<u32>,
    pub data_dir: PathBuf,
    pub pki_dir: PathBuf,
    pub sock_dir: PathBuf,
    pub stock_minions: Option<bool>,
    pub publish_port: u16,
    pub stock_sign_in_rate: u64,
    pub request_server_ttl: u64,
    pub auto_accept: bool,
    pub autosign_file: Option<PathBuf>,
    pub autoreject_file: Option<PathBuf>,
    pub autosign_grains_dir: Option<PathBuf>,
    pub autosign_timeout: u64,
    pub permissive_pki_access: bool,
    pub max_pending_keys: u64,
    pub keep_events_seconds: u64,
    pub event_log_bytes: u64,
    pub max_event_size: usize,
    pub agent_event_rate: f64,
    pub presence_events: bool,
    pub reactor_worker_threads: usize,
    pub syndic_forward_events: Vec<String>,
    pub keep_jobs_seconds: u64,
    pub job_cache_bytes: u64,
    pub min_free_disk_bytes: u64,
    pub content_revisions: u64,
    pub timeout: f64,
    pub gather_job_timeout: f64,
    pub nodegroups: Map,
}

impl Options {
    pub fn cluster_id(&self) -> &str {
        self.cluster_id.as_deref().unwrap_or_default()
    }

    /// The highest feature level that this master speaks.
    pub fn level(&self) -> u32 {
        brine_proto::level::capped(self.feature_level_max)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.data_dir.join("state")
    }

    /// The permissions that would let others admit agents through a file that has them.
    pub fn unsafe_mode_bits(&self) -> u32 {
        if self.permissive_pki_access { 0o002 } else { 0o022 }
    }

    pub fn agent_address(&self) -> Address {
        Address { host: self.interface.trim_matches(['[', ']']).to_owned(), port: self.ret_port }
    }

    pub fn metrics_address(&self) -> Option<Address> {
        Some(Address {
            host: self.metrics_interface.trim_matches(['[', ']']).to_owned(),
            port: self.metrics_port?,
        })
    }

    pub fn cluster(&self) -> Result<brine_raft::Config> {
        let secret = self.cluster_secret.clone().filter(|secret| !secret.is_empty());
        ensure!(
            secret.is_some() || self.cluster_peers.is_empty(),
            "`cluster_peers` is set without `cluster_secret`; set the same long random one on every master"
        );
        ensure!(
            (0.01..=60.0).contains(&self.cluster_heartbeat_interval),
            "`cluster_heartbeat_interval` must be between 0.01 and 60 seconds"
        );
        let peers = self.cluster_peers.iter().map(|peer| Address::parse(peer, self.cluster_pool_port));
        Ok(brine_raft::Config {
            name: self.id.clone(),
            cluster_id: self.cluster_id().to_owned(),
            secret,
            peers: peers.collect::<Result<_, _>>().context("the setting `cluster_peers` is wrong")?,
            listen: Address { port: self.cluster_pool_port, ..self.agent_address() },
            agent_port: self.ret_port,
            log_dir: self.data_dir.join("log"),
            root_key_file: self.pki_dir.join(net::ROOT_KEY_FILE),
            heartbeat: Duration::from_secs_f64(self.cluster_heartbeat_interval),
            log_bytes: self.cluster_log_bytes,
            level: self.level(),
            voter: self.cluster_voter,
        })
    }
}

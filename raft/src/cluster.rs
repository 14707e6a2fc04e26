//! This master's part in the cluster, from start to stop.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use brine_proto::net::{Connection, Credential, Identity, PublicKey};
use brine_proto::wire::consensus_server::ConsensusServer;
use brine_proto::wire::{FROM_MASTER_BYTES_MAX, Member, TWO_VOTERS};
use brine_store::{Read, Store};
use futures_util::StreamExt;
use openraft::async_runtime::WatchReceiver;
use openraft::{RaftMetrics, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::{Channel, Server};

use crate::pace::Pace;
use crate::quorum::{self, Queued};
use crate::storage::{Log, Machine};
use crate::transport::{Network, Peers, Service};
use crate::types::{Raft, Types};
use crate::{Config, Lane, Roster, founding};

#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>);

pub struct Shared {
    config: Config,
    me: Member,
    identity: Identity,
    pub door: Arc<founding::Door>,
    raft: Raft,
    machine: Machine,
    peers: Arc<Peers>,
    roster: watch::Sender<Roster>,
    /// Taken by `run`.
    inboxes: Mutex<Option<(mpsc::Receiver<Queued>, mpsc::Receiver<Connection>)>>,
    pub log: Log,
    pub proposals: mpsc::Sender<Queued>,
    pub started: Instant,
    /// When the last successful read barrier began.
    pub confirmed: watch::Sender<Option<Instant>>,
    /// The same, or later if this master has been working off a backlog since.
    pub in_step: Mutex<Option<Instant>>,
    pub barrier_wanted: Notify,
    pub read_pace: Pace,
    pub write_pace: Pace,
    /// The masters that this one has logged as too old to join.
    pub turned_away: Mutex<BTreeSet<u64>>,
    /// Read-locked by each change of members that this master has under way.
    pub changing: tokio::sync::RwLock<()>,
}

fn raft_config(config: &Config) -> Result<openraft::Config> {
    let heartbeat = config.heartbeat.as_millis() as u64;
    let timing = openraft::Config {
        heartbeat_interval: heartbeat,
        // A follower waits for the maximum, and then for a random time between the two.
        election_timeout_min: heartbeat * 3,
        election_timeout_max: heartbeat * 4,
        quorum_loss_probe_interval: Some(heartbeat * 8),
        enable_pre_vote: Some(true),
        enable_leader_restore: Some(false),
        // The log is compacted by size instead.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..openraft::Config::default()
    };
    Ok(timing.validate()?)
}

impl Cluster {
    /// Waits until this master has founded or joined a cluster, saying in `waiting` what holds it up.
    pub async fn start(config: Config, store: Arc<Store>, waiting: &watch::Sender<String>) -> Result<Self> {
        let log = Log::open(&config.log_dir)?;
        log.check_reaches(&store.view().position()?)?;
        let machine = Machine::new(store)?;
        let founding::Joined { me, identity, door, connections } =
            founding::join(&config, &log, waiting).await?;

        let peers = Arc::new(Peers::new(identity.clone()));
        let (network, timing) = (Network(peers.clone()), Arc::new(raft_config(&config)?));
        let raft = Raft::new(me.id, timing, network, log.clone(), machine.clone()).await;
        let raft = raft.context("cannot start from the Raft log")?;
        if let Some(founders) = log.founders()?
            && !raft.is_initialized().await?
        {
            raft.initialize(founders.members).await?;
        }
        let members =
            raft.with_raft_state(|state| state.membership_state.effective().nodes().count()).await?;
        if config.peers.is_empty() && members > 1 {
            let advice = format!(
                "this master's data belongs to a cluster of {members}; list the others in `cluster_peers`"
            );
            ensure!(config.secret.is_some(), "{advice}, and set `cluster_secret`");
            tracing::warn!("{advice}, or it cannot find them if it loses its data");
        }

        let (proposals, queue) = mpsc::channel(quorum::QUEUE_MAX);
        Ok(Self(Arc::new(Shared {
            config,
            me,
            identity,
            door,
            raft,
            machine,
            peers,
            roster: watch::Sender::default(),
            inboxes: Mutex::new(Some((queue, connections))),
            log,
            proposals,
            started: Instant::now(),
            confirmed: watch::Sender::default(),
            in_step: Mutex::default(),
            barrier_wanted: Notify::new(),
            read_pace: Pace::new(Instant::now()),
            write_pace: Pace::new(Instant::now()),
            turned_away: Mutex::default(),
            changing: tokio::sync::RwLock::default(),
        })))
    }

    /// Does the cluster's work, and serves `routes` to the other masters, until something fatal happens.
    pub async fn run(&self, routes: Routes, holds_all_content: impl Fn() -> bool) -> Result<()> {
        let (queue, connections) = self.0.inboxes.lock().take().context("the cluster runs only once")?;
        let consensus =
            ConsensusServer::new(Service(self.clone())).max_decoding_message_size(FROM_MASTER_BYTES_MAX);
        let server = Server::builder()
            .initial_stream_window_size(4 << 20)
            .initial_connection_window_size(16 << 20)
            .http2_keepalive_interval(Some(Duration::from_secs(10)))
            .add_routes(routes.add_service(consensus))
            .serve_with_incoming(ReceiverStream::new(connections).map(Ok::<_, std::io::Error>));
        let endless = async {
            tokio::join!(
                self.confirm_forever(),
                self.pack_forever(queue),
                self.discover_forever(),
                self.keep_root_current()
            );
        };
        tokio::select! {
            biased;
            stopped = self.follow_roster() => Err(stopped),
            refusal = self.seek_admission(holds_all_content) => Err(refusal),
            chores = self.do_chores_forever() => chores.context("cannot compact the Raft log"),
            superseded = self.await_supersession() => Err(superseded),
            served = server => served.context("cannot serve the other masters"),
            () = endless => Ok(()),
        }
    }

    /// Keeps the roster current, and returns why Raft stopped.
    async fn follow_roster(&self) -> anyhow::Error {
        let mut metrics = self.raft().server_metrics();
        loop {
            let roster = Roster::of(&metrics.borrow_watched());
            if roster.leader != self.roster().leader
                && let Some(leader) = roster.leader.and_then(|id| roster.members.get(&id))
            {
                tracing::info!("master {} leads, in term {}", leader.name, roster.term);
            }
            if roster.has_two_voters() && !self.roster().has_two_voters() {
                tracing::warn!("{TWO_VOTERS}");
            }
            self.peers().follow(&roster);
            self.0.roster.send_if_modified(|old| std::mem::replace(old, roster.clone()) != roster);
            if metrics.changed().await.is_err() {
                return match self.metrics().running_state {
                    Err(fatal) => anyhow!("{fatal}"),
                    Ok(()) => anyhow!("Raft has stopped"),
                };
            }
        }
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub fn me(&self) -> &Member {
        &self.0.me
    }

    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// The root as it is now. It changes when it is rotated.
    pub fn root(&self) -> PublicKey {
        self.identity().root().public()
    }

    /// This master's present certificate.
    pub fn credential(&self) -> Credential {
        self.identity().credential()
    }

    pub fn roster(&self) -> Roster {
        self.0.roster.borrow().clone()
    }

    pub fn rosters(&self) -> watch::Receiver<Roster> {
        self.0.roster.subscribe()
    }

    pub fn is_leader(&self) -> bool {
        self.0.roster.borrow().leader == Some(self.me().id)
    }

    /// The last entry applied, and the last one compacted away.
    pub fn applied_and_compacted(&self) -> (u64, u64) {
        (*self.machine().applied.borrow(), self.metrics().purged.map_or(0, |id| id.index))
    }

    pub fn channel(&self, member: &Member, lane: Lane) -> Result<Channel, Status> {
        self.peers().channel(member, lane)
    }

    /// Time-outs scale with the heartbeat, so one setting suits a cluster to its network.
    pub fn heartbeats(&self, count: u32) -> Duration {
        self.0.config.heartbeat * count
    }

    pub(crate) fn raft(&self) -> &Raft {
        &self.0.raft
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.0.machine
    }

    pub(crate) fn peers(&self) -> &Peers {
        &self.0.peers
    }

    pub(crate) fn metrics(&self) -> RaftMetrics<Types> {
        self.raft().metrics().borrow_watched().clone()
    }
}

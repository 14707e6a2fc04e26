//! What the parts of a running master share, and their way to the replicated state.

use std::io;
use std::sync::Arc;

use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{ClusterNews, Command, Outcome, Refusal};
use brine_proto::{Settings, disk};
use brine_raft::Cluster;
use brine_store::{Store, View};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;
use tokio::time::Instant;
use tonic::Status;

use crate::access::LoginThrottle;
use crate::agents::stock::Stock;
use crate::content::Content;
use crate::events::Throttle;
use crate::hub::Hub;
use crate::jobs::outage::Outage;
use crate::jobs::turns::Turns;
use crate::masters::drain::Drain;
use crate::monitoring::Metrics;
use crate::options::Options;
use crate::pillar::Pool;
use crate::presence::Presence;
use crate::sites::Sites;

pub struct Node {
    pub settings: Arc<Settings>,
    pub options: Options,
    pub cluster: Cluster,
    pub hub: Arc<Hub>,
    pub throttle: Throttle,
    pub presence: Presence,
    pub content: Content,
    pub pillar: Pool,
    pub sites: Sites,
    pub stock: Stock,
    pub drain: Drain,
    pub login_throttle: LoginThrottle,
    pub outage: Outage,
    pub turns: Turns,
    pub metrics: Metrics,
    /// What agents are told about the cluster.
    pub news: watch::Sender<ClusterNews>,
    /// When this master last came to have a quorum.
    pub quorate_since: Mutex<Instant>,
    store: Arc<Store>,
}

impl Node {
    pub fn new(
        settings: Arc<Settings>,
        options: Options,
        cluster: Cluster,
        store: Arc<Store>,
        hub: Arc<Hub>,
        content: Content,
        sites: Sites,
    ) -> Arc<Self> {
        Arc::new(Self {
            presence: Presence::new(cluster.me().id, hub.clone()),
            throttle: Throttle::default(),
            pillar: Pool::default(),
            stock: Stock::default(),
            drain: Drain::default(),
            login_throttle: LoginThrottle::default(),
            outage: Outage::new(&options.data_dir),
            turns: Turns::default(),
            metrics: Metrics::default(),
            news: watch::Sender::default(),
            quorate_since: Mutex::new(Instant::now()),
            settings,
            options,
            cluster,
            hub,
            content,
            sites,
            store,
        })
    }

    /// This master's state as it is now, for single look-ups. After [`Node::barrier`] it is current.
    pub fn view(&self) -> View {
        self.store.view()
    }

    /// Runs a read that may take long.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(View) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let view = self.view();
        blocking(move || read(view))
            .await
            .map_err(|error| Status::unavailable(format!("cannot read the state: {error}")))
    }

    pub async fn barrier(&self) -> Result<(), Status> {
        self.cluster.barrier().await.map_err(|_| self.no_quorum())
    }

    /// Commits a command. A refusal is an error.
    pub async fn commit(&self, command: &Command) -> Result<Option<Answer>, Status> {
        self.require_level(command.action.as_ref().map_or(0, Action::level)).await?;
        let began = Instant::now();
        let Ok(outcome) = self.cluster.propose(command.encode_to_vec().into()).await else {
            self.metrics.commit_failures.inc();
            return Err(self.no_quorum());
        };
        self.metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        match Outcome::decode(outcome).map_err(io::Error::from)?.result {
            Some(Answer::Refused(refusal)) => Err(explain(Refusal::try_from(refusal).unwrap_or_default())),
            answer => Ok(answer),
        }
    }

    /// Commits a command that needs neither a speaker nor a request id.
    pub async fn act(&self, action: Action) -> Result<Option<Answer>, Status> {
        self.commit(&Command { action: Some(action), ..Command::default() }).await
    }

    /// How many more masters can fail without stopping the cluster.
    pub fn failures_tolerated(&self) -> u32 {
        self.cluster.roster().spare(&self.presence.reachable_masters()).unwrap_or(0) as u32
    }

    /// Why this master cannot answer for the cluster, naming the masters that are missing.
    pub fn no_quorum(&self) -> Status {
        let (roster, reachable, me) =
            (self.cluster.roster(), self.presence.reachable_masters(), &self.options.id);
        let missing = roster
            .members
            .values()
            .filter(|member| roster.is_voter(member.id) && !reachable.contains(&member.id));
        let missing: Vec<_> =
            missing.map(|member| format!("{} ({})", member.name, member.peer_address)).collect();
        Status::unavailable(match roster.spare(&reachable) {
            _ if roster.members.is_empty() => {
                format!("master {me} has no quorum: no leader has taken it in yet")
            }
            None => format!("the cluster has no quorum: master {me} cannot reach {}", missing.join(" and ")),
            Some(_) if roster.leader.is_none() => {
                format!("master {me} has no quorum: the masters have no leader yet")
            }
            Some(_) => format!("master {me} has no quorum: it is catching up, or cannot reach the leader"),
        })
    }

    /// Refuses new work while there is still room to finish the old.
    pub fn check_disk(&self) -> Result<(), Status> {
        let (free, size) = disk::free_space(&self.options.data_dir)?;
        if free >= self.options.min_free_disk_bytes.min(size / 10) {
            return Ok(());
        }
        Err(Status::resource_exhausted(format!(
            "the disk of master {} is nearly full: {} has {free} bytes left; free some space, or lower \
             `job_cache_bytes`",
            self.options.id,
            self.options.data_dir.display()
        )))
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

pub fn not_accepted() -> Status {
    Status::permission_denied("this key is not accepted for this id; it may have been deleted")
}

pub fn too_many_pending() -> Status {
    Status::resource_exhausted(
        "too many keys are waiting for acceptance; accept or delete some, or raise `max_pending_keys`",
    )
}

/// For an outcome of a kind that the command never has.
pub fn unexpected_outcome() -> Status {
    Status::internal("the cluster gave an answer that this release does not understand")
}

fn explain(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Malformed => Status::invalid_argument("the request is malformed, or past a limit"),
        Refusal::Superseded => Status::aborted("another master or command has got there first"),
        Refusal::TooManyRuns => Status::resource_exhausted("too many runners are at work; try again later"),
        Refusal::KeyNotAccepted => not_accepted(),
        Refusal::TooManyPending => too_many_pending(),
        Refusal::RevisionMoved => {
            Status::aborted("another master committed a revision at the same moment; try again")
        }
        Refusal::RootMoved => Status::aborted("another rotation of the root key is under way; try again"),
        Refusal::NoSuchToken => {
            Status::not_found("there is no such token; `brine key token list` shows them")
        }
        Refusal::TooManyTokens => Status::resource_exhausted("there are too many live tokens; revoke some"),
        Refusal::PartsMissing => Status::failed_precondition("earlier parts of the return are missing"),
    }
}

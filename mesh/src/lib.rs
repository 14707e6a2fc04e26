//! libp2p links between the masters of all sites. It knows nothing of Raft or Salt.
//!
//! Its user says who may connect and whom to stay connected to, and exchanges bytes with them.

mod behaviour;
mod codec;
mod detour;
mod dialler;
mod driver;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
pub use libp2p::PeerId;
use libp2p::identity::Keypair;
use tokio::sync::{mpsc, oneshot, watch};

use crate::driver::{Driver, Order};

/// The largest request. Requests mostly come from below, where trust is least.
pub const REQUEST_BYTES_MAX: usize = 12 << 20;
pub const REPLY_BYTES_MAX: usize = 24 << 20;
/// Half of gossipsub's own limit, which also counts its envelope and read-ahead.
pub const GOSSIP_BYTES_MAX: usize = 32 << 10;

const ORDERS_QUEUED_MAX: usize = 256;
/// Past this, further requests and gossip are dropped until the user has caught up.
const EVENTS_QUEUED_MAX: usize = 1024;

pub struct Config {
    /// The seed of this peer's Ed25519 key.
    pub secret: [u8; 32],
    pub listen: SocketAddr,
    /// How long a connection may answer no ping before it is closed.
    pub silence: Duration,
}

/// What this peer is to do, until the next plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The only peers that may connect, with where they listen, as `HOST:PORT`.
    pub known: BTreeMap<PeerId, Vec<String>>,
    /// Those of them to keep a connection to.
    pub wanted: BTreeSet<PeerId>,
    pub topics: BTreeSet<String>,
}

/// A peer that is connected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// The peer that carries the connection, if it is not direct.
    pub relay: Option<PeerId>,
}

pub enum Event {
    /// Dropping `reply` fails the request.
    Request { peer: PeerId, body: Bytes, reply: oneshot::Sender<Bytes> },
    /// `author` signed it. It is passed on to other peers only if `verdict` says that it is good.
    Gossip { author: PeerId, topic: String, body: Bytes, verdict: oneshot::Sender<bool> },
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// The peer that has this [`Config::secret`].
pub fn peer_id(secret: [u8; 32]) -> PeerId {
    key_of(secret).public().to_peer_id()
}

fn key_of(secret: [u8; 32]) -> Keypair {
    Keypair::ed25519_from_bytes(secret).expect("any 32 bytes are a seed")
}

/// What has been turned away before it reached the user.
#[derive(Default)]
struct Drops {
    strangers: AtomicU64,
    oversized: Arc<AtomicU64>,
}

/// What the driver has seen of the network.
#[derive(Default)]
struct Seen {
    links: watch::Sender<BTreeMap<PeerId, Link>>,
    round_trips: parking_lot::Mutex<BTreeMap<PeerId, Duration>>,
    listening: watch::Sender<Vec<SocketAddr>>,
    drops: Drops,
}

/// A handle on the task that owns the connections.
#[derive(Clone)]
pub struct Mesh {
    me: PeerId,
    orders: mpsc::Sender<Order>,
    plan: watch::Sender<Plan>,
    seen: Arc<Seen>,
}

impl Mesh {
    /// Starts to listen. Nothing moves unless the returned task is run.
    pub fn start(
        config: Config,
    ) -> anyhow::Result<(Self, mpsc::Receiver<Event>, impl Future<Output = ()> + Send + use<>)> {
        let key = key_of(config.secret);
        let (orders, inbox) = mpsc::channel(ORDERS_QUEUED_MAX);
        let (events, outbox) = mpsc::channel(EVENTS_QUEUED_MAX);
        let mesh =
            Self { me: peer_id(config.secret), orders, plan: watch::Sender::default(), seen: Arc::default() };
        let driver = Driver::new(key, &config, events, mesh.seen.clone())?;
        let task = driver.run(mesh.clone(), inbox, mesh.plan.subscribe());
        Ok((mesh, outbox, task))
    }

    pub fn me(&self) -> PeerId {
        self.me
    }

    pub fn follow(&self, plan: Plan) {
        if *self.plan.borrow() != plan {
            self.plan.send_replace(plan);
        }
    }

    pub fn links(&self) -> watch::Receiver<BTreeMap<PeerId, Link>> {
        self.seen.links.subscribe()
    }

    pub fn link(&self, peer: PeerId) -> Option<Link> {
        self.seen.links.borrow().get(&peer).copied()
    }

    /// The time that the last ping took.
    pub fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        self.seen.round_trips.lock().get(&peer).copied()
    }

    pub fn listening(&self) -> watch::Receiver<Vec<SocketAddr>> {
        self.seen.listening.subscribe()
    }

    /// Connections from peers that the plan does not know.
    pub fn strangers_refused(&self) -> u64 {
        self.seen.drops.strangers.load(Ordering::Relaxed)
    }

    pub fn oversized_dropped(&self) -> u64 {
        self.seen.drops.oversized.load(Ordering::Relaxed)
    }

    /// Asks a peer that is connected.
    pub async fn request(&self, peer: PeerId, body: Bytes) -> Result<Bytes, Error> {
        self.order(|reply| Order::Request { peer, body, reply }).await
    }

    /// Sends to whoever is listening just now. Nothing says that it arrives.
    pub async fn gossip(&self, topic: String, body: Bytes) {
        _ = self.orders.send(Order::Gossip { topic, body }).await;
    }

    /// Closes the connections to a peer. They are made again if the plan wants them.
    pub async fn hang_up(&self, peer: PeerId) {
        _ = self.orders.send(Order::HangUp(peer)).await;
    }

    async fn order<T>(&self, order: impl FnOnce(driver::Reply<T>) -> Order) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let stopped = || Error::new("the mesh has stopped");
        self.orders.send(order(reply)).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

//! The leader's link to each parent. It holds no state that a new leader would miss.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use brine_mesh::PeerId;
use brine_proto::Hash;
use brine_proto::wire::LinkState;
use brine_proto::wire::site_call::Call;
use brine_store::ReadSites;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use super::atlas::atlas;
use super::profile::Site;
use super::{beacons, calls, detours, inherit, orders, reports, rising};
use crate::node::Node;

const REVIEW_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// After a refusal, which will not change soon.
const LONG_PAUSE: Duration = Duration::from_secs(1);

pub struct Uplink {
    /// The parent's.
    pub tag: u64,
    health: Mutex<Health>,
    /// The manifest of the parent's current file roots.
    pub files: Mutex<Option<Hash>>,
}

#[derive(Default)]
struct Health {
    /// The parent's master that is being called, and the last that failed.
    peer: Option<PeerId>,
    failed: Option<PeerId>,
    answered: Option<Instant>,
    failure: Option<Status>,
    upsets: u64,
}

/// Runs a link to each parent for as long as this master leads.
pub async fn lead(node: Arc<Node>) -> anyhow::Result<()> {
    let (mut running, mut changes) = (HashMap::new(), node.hub.sites.subscribe());
    loop {
        let atlas = atlas(&node)?;
        let parents =
            atlas.parents.iter().filter(|parent| parent.site().is_some() && node.cluster.is_leader());
        let tags =
            Vec::from_iter(parents.map(|parent| parent.tag).filter(|tag| atlas.loop_with(*tag).is_none()));
        running.retain(|tag, _| tags.contains(tag));
        node.sites.uplinks.lock().retain(|tag, _| tags.contains(tag));
        for tag in tags {
            running.entry(tag).or_insert_with(|| {
                let uplink = Arc::new(Uplink { tag, health: Mutex::default(), files: Mutex::default() });
                node.sites.uplinks.lock().insert(tag, uplink.clone());
                AbortOnDropHandle::new(tokio::spawn(run(node.clone(), uplink)))
            });
        }
        _ = timeout(REVIEW_INTERVAL, changes.changed()).await;
    }
}

async fn run(node: Arc<Node>, uplink: Arc<Uplink>) {
    let (node, uplink) = (&node, &*uplink);
    let (mut puller, mut pusher) = (orders::Puller::default(), reports::Pusher::new(node));
    let mut riser = rising::Riser::default();
    // A macro, as each step borrows its own state across the wait.
    macro_rules! forever {
        ($step:expr) => {
            async {
                loop {
                    recover($step.await).await;
                }
            }
        };
    }
    tokio::join!(
        forever!(puller.step(node, uplink)),
        forever!(pusher.step(node, uplink)),
        forever!(riser.step(node, uplink)),
        forever!(inherit::mirror(node, uplink)),
        forever!(beacons::mend_silence(node, uplink)),
        detours::seek_forever(node, uplink),
    );
}

async fn recover(step: Result<(), Status>) {
    if let Err(status) = step {
        tracing::debug!("the link to a parent: {}", status.message());
        sleep(if status.code() == Code::Unavailable { RETRY_PAUSE } else { LONG_PAUSE }).await;
    }
}

impl Uplink {
    pub fn parent(&self, node: &Node) -> Result<Site, Status> {
        let site = atlas(node)?.parent(self.tag).and_then(|parent| parent.site().cloned());
        site.ok_or_else(|| Status::unavailable("it is no longer a parent"))
    }

    /// Calls one of the parent's masters, and another next time if that fails.
    pub async fn call<T: Message + Default>(&self, node: &Node, call: Call) -> Result<T, Status> {
        let parent = self.parent(node)?;
        let peer = self.choose(node, &parent)?;
        let answer = match peer {
            Some(peer) => calls::call(node, peer, call).await,
            None => Err(Status::unavailable("none of its masters can be reached")),
        };
        let mut health = self.health.lock();
        match &answer {
            Ok(_) => {
                if health.failure.take().is_some() || health.answered.is_none() {
                    tracing::info!("the link to site {} is up", parent.name);
                }
                health.answered = Some(Instant::now());
            }
            Err(status) => {
                if health.failure.replace(status.clone()).is_none() && health.answered.is_some() {
                    tracing::info!("the link to site {} has failed: {}", parent.name, status.message());
                }
                health.upsets += 1;
                (health.peer, health.failed) = (health.peer.filter(|now| Some(*now) != peer), peer);
            }
        }
        answer
    }

    fn choose(&self, node: &Node, parent: &Site) -> Result<Option<PeerId>, Status> {
        let (mesh, mut health, mut peers) =
            (node.sites.mesh()?, self.health.lock(), Vec::from_iter(parent.peers()));
        fastrand::shuffle(&mut peers);
        let ranked = peers.into_iter().filter_map(|peer| {
            Some((
                Some(peer) == health.failed,
                mesh.link(peer)?.relay.is_some(),
                Some(peer) != health.peer,
                peer,
            ))
        });
        let best = ranked.min_by_key(|&(has_failed, is_relayed, is_new, _)| (has_failed, is_relayed, is_new));
        health.peer = best.map(|(.., peer)| peer);
        Ok(health.peer)
    }

    /// Counts the times at which the parent may have lost what it was told: it failed, or was restored.
    pub fn upsets(&self) -> u64 {
        self.health.lock().upsets
    }

    pub fn note_upset(&self) {
        self.health.lock().upsets += 1;
    }

    pub fn is_refused(&self) -> bool {
        self.health.lock().failure.as_ref().is_some_and(|status| status.code() == Code::PermissionDenied)
    }

    /// Why the last call failed, if it did.
    pub fn failure(&self) -> Option<String> {
        self.health.lock().failure.as_ref().map(|status| status.message().to_owned())
    }

    pub fn state(&self, node: &Node) -> Result<LinkState, Status> {
        let (atlas, mesh, parent) = (atlas(node)?, node.sites.mesh()?, self.parent(node)?.name);
        let Health { peer, answered, ref failure, .. } = *self.health.lock();
        let silence = answered.map(|at| if failure.is_some() { at.elapsed() } else { Duration::ZERO });
        Ok(LinkState {
            site: node.sites.name().to_owned(),
            parent,
            silent_ms: silence.map(|silence| silence.as_millis() as u64),
            round_trip_us: peer
                .and_then(|peer| mesh.round_trip(peer))
                .map_or(0, |time| time.as_micros() as u64),
            relay: peer
                .and_then(|peer| mesh.link(peer)?.relay)
                .map(|relay| atlas.name_of(relay))
                .unwrap_or_default(),
            backlog_down: 0,
            backlog_up: node.view().notices_waiting(self.tag)?,
            masters_up: node.presence.reachable_masters().len() as u32,
        })
    }
}

//! Draining: a master passes the lead and its agents on, so that nobody misses it when it stops.
//!
//! An agent leaves only once another master has answered it, so one that can reach no other stays served.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{Drained, Move};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, interval, sleep};

use super::other_states;
use crate::node::Node;

/// Agents go at 200 a second, or as much faster as it takes to have asked them all in the given time.
const MOVE_PAUSE: Duration = Duration::from_millis(5);
const ASKING_TIME_MAX: Duration = Duration::from_secs(30);
/// In heartbeats: how long the last agents have to find another master, and the pause before they are asked again.
const STRAGGLERS_WAIT: u32 = 12;
const LOOK_INTERVAL: Duration = Duration::from_millis(10);
/// Longer than an agent waits for one master before it tries the next.
const ANSWER_DELAY: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Drain {
    pub wanted: watch::Sender<bool>,
    /// Two transfers of the lead at once could each spoil the other.
    handing_over: Mutex<()>,
}

impl Drain {
    pub fn is_on(&self) -> bool {
        *self.wanted.borrow()
    }
}

/// The masters that can take over from this one.
pub fn successors(node: &Node) -> BTreeSet<u64> {
    other_states(node).into_iter().filter(|(_, state)| !state.draining).map(|(member, _)| member.id).collect()
}

fn is_shedding(node: &Node) -> bool {
    node.drain.is_on() && !successors(node).is_empty()
}

/// Starts a drain, which lasts until it is undone or the master stops. Returns once all that can go has gone.
pub async fn start(node: &Node) -> Drained {
    if !node.drain.wanted.send_replace(true) {
        tracing::info!(agents = node.presence.own_sessions(), "draining");
    }
    shed(node).await;
    remains(node)
}

pub fn undo(node: &Node) -> Drained {
    if node.drain.wanted.send_replace(false) {
        tracing::info!("no longer draining");
    }
    remains(node)
}

fn remains(node: &Node) -> Drained {
    Drained { agents_left: node.presence.own_sessions(), still_leads: node.cluster.is_leader() }
}

/// A drained master may be elected again, and agents may come to it as their last resort.
pub async fn keep_drained(node: Arc<Node>) -> anyhow::Result<()> {
    loop {
        node.drain.wanted.subscribe().wait_for(|wanted| *wanted).await?;
        sleep(node.cluster.heartbeats(STRAGGLERS_WAIT)).await;
        if node.drain.is_on() {
            shed(&node).await;
        }
    }
}

/// Lets any other master answer an agent first.
pub async fn answer_last(node: &Node) {
    if is_shedding(node) {
        sleep(ANSWER_DELAY).await;
    }
}

/// Passes the lead to one of `candidates`, and says whether another master has it now.
pub async fn hand_over(node: &Node, candidates: &BTreeSet<u64>) -> bool {
    let _turn = node.drain.handing_over.lock().await;
    node.cluster.hand_over(candidates).await
}

async fn shed(node: &Node) {
    hand_over(node, &successors(node)).await;
    let mut asked = HashSet::new();
    ask_to_leave(node, &mut asked).await;
    let deadline = Instant::now() + node.cluster.heartbeats(STRAGGLERS_WAIT);
    while (node.presence.own_sessions() > 0 || can_hand_over(node))
        && is_shedding(node)
        && Instant::now() < deadline
    {
        sleep(LOOK_INTERVAL).await;
        ask_to_leave(node, &mut asked).await;
        // Under load, no successor may have been in step at the first try.
        hand_over(node, &successors(node)).await;
    }
}

fn can_hand_over(node: &Node) -> bool {
    let cluster = &node.cluster;
    cluster.is_leader() && cluster.has_quorum() && !successors(node).is_disjoint(&cluster.roster().voters())
}

/// Asks each session that is not in `asked` yet.
async fn ask_to_leave(node: &Node, asked: &mut HashSet<u64>) {
    let mut sessions = node.presence.own_sightings();
    sessions.retain(|sighting| asked.insert(sighting.session));
    let mut pace = interval(MOVE_PAUSE.min(ASKING_TIME_MAX / (sessions.len() as u32).max(1)));
    for sighting in sessions {
        pace.tick().await;
        if !is_shedding(node) {
            return;
        }
        node.hub.ask_to_move(&sighting.id, &Move::default());
    }
}

//! The leader's part in events: keeping the log within its limits, and telling who is present.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::automation::Change;
use brine_proto::{Value, map};
use brine_store::{Read, ReadAutomation, View};
use bytes::Bytes;
use prost::Message;
use tonic::Status;

use crate::jobs::may_answer;
use crate::node::Node;

/// Bounds the work of one entry, which every master does in one piece.
const FORGOTTEN_AT_ONCE_MAX: u64 = 20_000;
/// The log is cut once it is past a limit by this share of it, so that it is not cut at every round.
const SLACK: u64 = 8;
const PRESENCE_INTERVAL: Duration = Duration::from_secs(2);
const ROUNDS_PER_ROLL_CALL: u64 = 30;

pub async fn sweep(node: &Node, now: u64) -> Result<(), Status> {
    let options = &node.options;
    let (keep, bytes_max) = (options.keep_events_seconds.saturating_mul(1_000_000), options.event_log_bytes);
    while let Some(through) = node.read(move |view| forgettable(&view, now, keep, bytes_max)).await? {
        node.automate(Bytes::new(), Change::ForgetEvents(through)).await?;
        node.barrier().await?;
    }
    crate::automation::rollouts::sweep(node, now).await
}

/// The number up to which events are too old, or make the log too large.
fn forgettable(view: &View, now: u64, keep: u64, bytes_max: u64) -> io::Result<Option<u64>> {
    let log = view.event_log()?;
    let Some(oldest) = view.event(log.forgotten + 1)? else { return Ok(None) };
    if log.bytes <= bytes_max && now.saturating_sub(oldest.time) <= keep.saturating_add(keep / SLACK) {
        return Ok(None);
    }
    // What the reactor has yet to see gives way only to size.
    let reacted = if view.has_reactor()? { view.reactor_mark()?.cursor } else { log.last };
    let room = if log.bytes > bytes_max { bytes_max - bytes_max / SLACK } else { bytes_max };
    let (mut through, mut bytes) = (log.forgotten, log.bytes);
    while through - log.forgotten < FORGOTTEN_AT_ONCE_MAX
        && let Some(event) = view.event(through + 1)?
        && (bytes > room || (through < reacted && now.saturating_sub(event.time) > keep))
    {
        (through, bytes) = (through + 1, bytes.saturating_sub(event.encoded_len() as u64));
    }
    Ok((through > log.forgotten).then_some(through))
}

/// An agent that is only changing masters stays present.
pub async fn tell_of_presence(node: Arc<Node>) -> anyhow::Result<()> {
    if !node.options.presence_events {
        return std::future::pending().await;
    }
    // Every master keeps count, so that a new leader does not take all agents for new ones.
    let mut told = BTreeSet::new();
    for round in 0.. {
        tokio::time::sleep(PRESENCE_INTERVAL).await;
        let Ok(mut ids) = node.read(|view| view.accepted_ids()).await else { continue };
        ids.retain(|id| node.presence.is_connected(id) || (told.contains(id) && may_answer(&node, id)));
        let present = BTreeSet::from_iter(ids);
        let is_silent = !(node.cluster.is_leader() && node.has_events());
        if is_silent || tell(&node, &told, &present, round % ROUNDS_PER_ROLL_CALL == 0).await.is_ok() {
            told = present;
        }
    }
    Ok(())
}

async fn tell(
    node: &Node,
    before: &BTreeSet<String>,
    present: &BTreeSet<String>,
    is_roll_call: bool,
) -> Result<(), Status> {
    if before != present {
        let (new, lost) = (present.difference(before), before.difference(present));
        let change = map! { "new" => Value::from_iter(new), "lost" => Value::from_iter(lost) };
        super::fire(node, "salt/presence/change", change).await?;
    }
    if before != present || is_roll_call {
        super::fire(node, "salt/presence/present", map! { "present" => Value::from_iter(present) }).await?;
    }
    Ok(())
}

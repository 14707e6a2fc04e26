//! Events: one replicated log, which is the same on every master.

mod admission;
mod follow;
mod payload;
mod upkeep;

use brine_proto::wire::automation::Change;
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{
    Automation, Command, Empty, FROM_AGENT_BYTES_MAX, NewEvent, SendEventsRequest, Speaker,
};
use brine_proto::{Event, Hash, Map, level};
use brine_store::{Read, ReadAutomation};
use bytes::Bytes;
use tonic::Status;

pub use admission::{Throttle, check_sender};
pub use follow::{Heard, Stream, follow, follow_tags, serve};
pub use upkeep::{sweep, tell_of_presence};

use crate::node::Node;

const TAG_BYTES_MAX: usize = 4096;

impl Node {
    /// The most that an event's payload may take.
    pub fn event_bytes_max(&self) -> usize {
        self.options.max_event_size.min(FROM_AGENT_BYTES_MAX)
    }

    pub fn checked_event(&self, event: &Event) -> Result<NewEvent, Status> {
        let new = NewEvent::from(event);
        if new.tag.is_empty() || new.tag.len() > TAG_BYTES_MAX || new.tag.contains(char::is_control) {
            let rule = format!("a tag takes 1 to {TAG_BYTES_MAX} bytes, and has no control characters");
            return Err(Status::invalid_argument(rule));
        }
        if new.data.len() > self.event_bytes_max() {
            return Err(Status::out_of_range(format!(
                "the event {} takes {} bytes, and the masters' `max_event_size` allows {}",
                new.tag,
                new.data.len(),
                self.event_bytes_max()
            )));
        }
        Ok(new)
    }

    /// Whether the cluster's feature level has events, and all that builds on them.
    pub fn has_events(&self) -> bool {
        self.view().level().is_ok_and(|level| level > level::FIRST)
    }

    /// Commits a change. Under a request id that is not empty, it takes effect once.
    pub async fn automate(&self, request_id: Bytes, change: Change) -> Result<Option<Answer>, Status> {
        self.commit(&command(request_id, None, change)).await
    }
}

fn command(request_id: Bytes, speaker: Option<Speaker>, change: Change) -> Command {
    Command { request_id, speaker, action: Some(Action::Automation(Automation { change: Some(change) })) }
}

fn firing(events: Vec<NewEvent>) -> Change {
    Change::Fire(SendEventsRequest { events, request_id: Bytes::new() })
}

/// Fires an event of the masters' own.
pub async fn fire(node: &Node, tag: &str, data: Map) -> Result<(), Status> {
    fire_once(node, brine_proto::wire::request_id(), &[Event::new(tag, data)]).await
}

/// Like [`fire`]. A repeat under the same request id fires nothing.
pub async fn fire_once(node: &Node, request_id: Bytes, events: &[Event]) -> Result<(), Status> {
    node.check_disk()?;
    let events = events.iter().map(|event| node.checked_event(event)).collect::<Result<_, _>>()?;
    node.automate(request_id, firing(events)).await.map(drop)
}

/// Fires all of an agent's events, or none.
pub async fn from_agent(
    node: &Node,
    agent: Speaker,
    request_id: Bytes,
    events: Vec<Event>,
) -> Result<(), Status> {
    let admit = |mut event: Event| {
        check_sender(&agent.id, &mut event)?;
        node.checked_event(&event)
    };
    let admitted = events.into_iter().map(admit).collect::<Result<Vec<_>, _>>().and_then(|events| {
        node.throttle.charge(&agent.id, &events, node.options.agent_event_rate)?;
        Ok(events)
    });
    let events = admitted.inspect_err(|_| _ = node.metrics.events_refused.inc())?;
    node.check_disk()?;
    // An agent cannot take over another's request.
    let request_id = if request_id.is_empty() { brine_proto::wire::request_id() } else { request_id };
    let request_id = Hash::of(&[&agent.public_key[..], &request_id].concat()).into();
    node.commit(&command(request_id, Some(agent), firing(events))).await.map(drop)
}

/// Tells of an agent's start, unless that has been done for this claimant.
pub async fn started(node: &Node, agent: Speaker) -> Result<(), Status> {
    if node.has_events() && node.view().last_start(&agent.id)? != Some(agent.claimant) {
        node.commit(&command(Bytes::new(), Some(agent), Change::AgentStarted(Empty {}))).await?;
    }
    Ok(())
}

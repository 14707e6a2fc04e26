//! Events: one replicated log, which is the same on every master.

mod admission;
mod follow;
mod payload;
mod upkeep;

use std::sync::Arc;

use brine_proto::wire::automation::Change;
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{
    Automation, Command, Empty, FROM_AGENT_BYTES_MAX, Job, NewEvent, RunReply, SendEventsRequest, Speaker,
};
use brine_proto::{Event, Hash, Jid, Map, Return, Value, level};
use brine_store::{Read, ReadAutomation};
use bytes::Bytes;
use tokio::sync::oneshot;
use tonic::Status;

pub use admission::{Throttle, check_sender};
pub use follow::{Heard, Reader, Stream, follow, follow_tags, serve};
pub use payload::of_run;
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

/// Fires `salt/run/JID/new` and `ret` for a call that is in no job cache. The call does not wait for them.
pub async fn tell_of_call(node: Arc<Node>, job: Job, outcome: oneshot::Receiver<Result<RunReply, Status>>) {
    let tag = |end| format!("salt/run/{}/{end}", Jid(job.jid));
    if !node.has_events() || fire(&node, &tag("new"), of_run(&job, None)).await.is_err() {
        return;
    }
    let returned = match outcome.await {
        Ok(Ok(RunReply { value, retcode, .. })) => {
            let fits = value.len() + job.args.len() < node.event_bytes_max() / 2;
            let value = if fits { Value::decode(&value).unwrap_or_default() } else { "VALUE_TRIMMED".into() };
            Return { success: retcode == 0, ..Return::ok(value) }
        }
        Ok(Err(status)) => Return::failed(status.message()),
        Err(_) => Return::failed("its caller has gone"),
    };
    _ = fire(&node, &tag("ret"), of_run(&job, Some(returned))).await;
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

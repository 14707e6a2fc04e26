//! Which events an agent may send, and how many.

use std::collections::HashMap;
use std::time::Duration;

use brine_proto::Event;
use brine_proto::wire::NewEvent;
use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::Status;

/// How far ahead of its rate an agent may get.
const BURST: Duration = Duration::from_secs(40);
/// An event counts once more for each of these in it.
const BYTES_PER_EVENT: usize = 4096;

/// Refuses what only masters or other agents may say, and signs the rest with the agent's id.
pub fn check_sender(id: &str, event: &mut Event) -> Result<(), Status> {
    let tag = &event.tag;
    if !may_send(id, tag) {
        return Err(Status::permission_denied(format!(
            "{id} cannot send {tag:?}: that tag is reserved for the masters, or for another agent"
        )));
    }
    match event.data.insert("id", id) {
        Some(claimed) if claimed.as_str() != Some(id) => {
            Err(Status::permission_denied(format!("{id} cannot send {tag:?} under another id")))
        }
        _ => Ok(()),
    }
}

/// A `*` in a reactor's glob matches slashes too, so a tag is judged by all that it could pass for.
fn may_send(id: &str, tag: &str) -> bool {
    match Vec::from_iter(tag.split('/'))[..] {
        ["salt", "job", _, "prog", sender, number] => sender == id && number.parse::<u64>().is_ok(),
        ["salt", "minion", sender, .., last] => sender == id && last != "start",
        ["salt", "beacon", sender, ..] | ["salt", "state_result", _, sender, ..] => sender == id,
        [
            "salt",
            "auth" | "batch" | "beacon" | "cloud" | "cluster" | "job" | "key" | "minion" | "netapi"
            | "presence" | "reactors" | "run" | "state_result" | "syndic" | "wheel",
            ..,
        ] => false,
        ["syndic", _, ..] | ["minion_start"] => false,
        _ => true,
    }
}

/// For each agent that has sent of late, when its rate will have paid for that.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<String, Instant>>);

impl Throttle {
    pub fn charge(&self, id: &str, events: &[NewEvent], rate: f64) -> Result<(), Status> {
        let count: usize =
            events.iter().map(|new| 1 + (new.tag.len() + new.data.len()) / BYTES_PER_EVENT).sum();
        let cost = Duration::try_from_secs_f64(count as f64 / rate).unwrap_or(Duration::MAX);
        let (mut paid, now) = (self.0.lock(), Instant::now());
        let owed = paid.get(id).map_or(Duration::ZERO, |at| at.duration_since(now)).saturating_add(cost);
        if owed > BURST {
            return Err(Status::resource_exhausted(format!(
                "{id} sends more than {rate} events a second; send fewer, or raise the masters' `agent_event_rate`"
            )));
        }
        paid.insert(id.to_owned(), now + owed);
        Ok(())
    }

    pub fn forget_the_quiet(&self) {
        let now = Instant::now();
        self.0.lock().retain(|_, paid| *paid > now);
    }
}

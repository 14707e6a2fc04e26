//! Agents' events on their way up. The parent knows the last from each site, so a leader needs no cursor of its own.

use std::io;
use std::sync::Arc;

use brine_proto::wire::automation::Change;
use brine_proto::wire::site_call::Call;
use brine_proto::wire::{Empty, RisingEvents, StoredEvent};
use brine_proto::{Event, Jid, Map};
use brine_sls::python;
use brine_store::{Read, ReadAutomation, View};
use bytes::Bytes;
use prost::Message;
use tonic::Status;

use super::Fault;
use super::children::accepted_key;
use super::intake::PIECE;
use super::profile::Site;
use super::reports::BATCH_BYTES;
use super::uplink::Uplink;
use crate::events;
use crate::node::Node;

const LOOKED_AT_MAX: u64 = 16_384;

#[derive(Default)]
pub struct Riser {
    /// The last event that has been sent, or passed over.
    cursor: u64,
}

impl Riser {
    pub async fn step(&mut self, node: &Arc<Node>, uplink: &Uplink) -> Result<(), Status> {
        let (mut fired, after, reader) = (node.hub.events.subscribe(), self.cursor, node.clone());
        while node.view().event_log()?.last <= after {
            _ = fired.changed().await;
        }
        let (reached, events) = node.read(move |view| batch(&reader, &view, after)).await?;
        if !events.is_empty() {
            uplink.call::<Empty>(node, Call::Events(RisingEvents { events, child: None })).await?;
        }
        self.cursor = reached;
        Ok(())
    }
}

fn batch(node: &Node, view: &View, after: u64) -> io::Result<(u64, Vec<StoredEvent>)> {
    let (after, epoch) = (after.max(view.event_log()?.forgotten), view.epoch()?);
    let (mut number, mut events, mut bytes) = (after, Vec::new(), 0);
    while number - after < LOOKED_AT_MAX
        && bytes < BATCH_BYTES
        && let Some(mut event) = view.event(number + 1)?
    {
        number += 1;
        let Some(origin) = &mut event.origin else { continue };
        match event.tag.strip_prefix(&format!("syndic/{}/", origin.site)) {
            Some(own_tag) => event.tag = own_tag.to_owned(),
            None => {
                (origin.site, origin.epoch, origin.number) = (node.sites.name().to_owned(), epoch, number)
            }
        }
        if node.options.syndic_forward_events.iter().any(|glob| python::fnmatch(glob, &event.tag)) {
            bytes += event.encoded_len();
            events.push(StoredEvent { time: Jid::now().0.saturating_sub(event.time), ..event });
        }
    }
    Ok((number, events))
}

/// Takes in a child's events, from when its key was accepted.
pub async fn absorb(node: &Node, child: &Site, rising: RisingEvents) -> Result<Empty, Status> {
    let key = accepted_key(&node.view(), child)?;
    node.check_disk()?;
    let accepted_for = Jid::now().0.saturating_sub(key.since);
    let recent = Vec::from_iter(rising.events.into_iter().filter(|event| event.time <= accepted_for));
    let sent = recent.len();
    let events = Vec::from_iter(recent.into_iter().filter_map(|event| checked(node, event)));
    node.sites.count(Fault::Forged, (sent - events.len()) as u64);
    let _turn = node.sites.intake.turn(events.len()).await?;
    for piece in events.chunks(PIECE) {
        let piece = RisingEvents { events: piece.to_vec(), child: Some(key.clone()) };
        node.automate(Bytes::new(), Change::Rise(piece)).await?;
    }
    Ok(Empty {})
}

/// A site may say what its agents may, and that one has started.
fn checked(node: &Node, stored: StoredEvent) -> Option<StoredEvent> {
    let origin = stored.origin.as_ref()?;
    let id = origin.agent.parse::<brine_proto::AgentId>().ok()?;
    let mut event = Event::new(&stored.tag, Map::decode(&stored.data).ok()?);
    if event.tag == "minion_start" || event.tag == format!("salt/minion/{id}/start") {
        event.data.insert("id", id.as_str());
    } else {
        events::check_sender(id.as_str(), &mut event).ok()?;
    }
    event.data.insert("site", &origin.site);
    Some(StoredEvent { data: node.checked_event(&event).ok()?.data, ..stored })
}

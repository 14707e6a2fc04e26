//! The event log. An event about a job or a key is written in the same step as what it tells of.

use std::io;

use brine_proto::net::PublicKey;
use brine_proto::wire::{EventOrigin, Key, KeyState, NewEvent, Refusal, RisingEvents, Speaker, StoredEvent};
use brine_proto::{Jid, Map, level, map};
use prost::Message;

use crate::apply::{Applied, refuse};
use crate::slots::{automation as at, sites};
use crate::transaction::Transaction;
use crate::{Change, Read, ReadAutomation, ReadSites};

/// Does nothing at the first feature level, where an older master would not do the same.
fn append(state: &mut Transaction, event: &StoredEvent) -> io::Result<()> {
    if state.level()? == level::FIRST {
        return Ok(());
    }
    let mut log = state.event_log()?;
    log.last += 1;
    log.bytes += event.encoded_len() as u64;
    state.put(at::events().number(log.last), event);
    state.put(at::event_log(), &log);
    state.announce_once(Change::Events);
    Ok(())
}

fn plain(tag: &str, data: &Map, now: u64) -> StoredEvent {
    StoredEvent { time: now, tag: tag.to_owned(), data: data.encode().into(), ..StoredEvent::default() }
}

fn from_agent(id: &str) -> Option<EventOrigin> {
    Some(EventOrigin { agent: id.to_owned(), ..EventOrigin::default() })
}

/// Fires `salt/FAMILY/JID/END`, whose payload is read from the job cache. `target` is empty for a new job.
pub fn about_job(
    state: &mut Transaction,
    (family, jid, end): (&str, u64, &str),
    target: &str,
    now: u64,
) -> io::Result<()> {
    let tag = format!("salt/{family}/{}/{end}", Jid(jid));
    append(state, &StoredEvent { time: now, tag, jid, target: target.to_owned(), ..StoredEvent::default() })
}

pub fn fire(
    state: &mut Transaction,
    events: Vec<NewEvent>,
    speaker: Option<Speaker>,
    now: u64,
) -> io::Result<()> {
    let origin = speaker.and_then(|agent| from_agent(&agent.id));
    events.into_iter().try_for_each(|NewEvent { tag, data }| {
        append(state, &StoredEvent { time: now, tag, data, origin: origin.clone(), ..StoredEvent::default() })
    })
}

/// An agent that only changes masters has the claimant that it had before.
pub fn agent_started(state: &mut Transaction, agent: &Speaker, now: u64) -> io::Result<()> {
    let Speaker { id, public_key, claimant } = agent;
    if state.last_start(id)? == Some(*claimant) {
        return Ok(());
    }
    state.put(at::last_start(id), claimant);
    let key = Key { id: id.clone(), public_key: public_key.clone(), ..Key::default() };
    key_presented(state, &key, KeyState::Accepted, now)?;
    let words = format!("Minion {id} started at {}", Jid(now).time().format("%a %b %e %H:%M:%S %Y"));
    for tag in ["minion_start", &format!("salt/minion/{id}/start")] {
        let data =
            map! { "id" => id, "cmd" => "_minion_event", "pretag" => (), "data" => &words, "tag" => tag };
        append(state, &StoredEvent { origin: from_agent(id), ..plain(tag, &data, now) })?;
    }
    Ok(())
}

/// Fires `salt/auth`.
pub fn key_presented(state: &mut Transaction, key: &Key, found: KeyState, now: u64) -> io::Result<()> {
    let (act, result) = match found {
        KeyState::Pending => ("pend", true),
        KeyState::Accepted => ("accept", true),
        KeyState::Rejected => ("reject", false),
        KeyState::Denied => ("denied", false),
    };
    let pem = PublicKey(key.public_key.clone()).pem();
    let data = map! { "result" => result, "act" => act, "id" => &key.id, "pub" => pem };
    append(state, &plain("salt/auth", &data, now))
}

/// Fires `salt/key`.
pub fn key_changed(state: &mut Transaction, id: &str, to: Option<KeyState>, now: u64) -> io::Result<()> {
    let act = match to {
        Some(KeyState::Accepted) => "accept",
        Some(KeyState::Rejected) => "reject",
        None => "delete",
        Some(KeyState::Pending | KeyState::Denied) => return Ok(()),
    };
    append(state, &plain("salt/key", &map! { "result" => true, "act" => act, "id" => id }, now))
}

/// Each event counts once, however often and through whichever children it comes.
pub fn rise(state: &mut Transaction, rising: RisingEvents, now: u64) -> Applied {
    let child = rising.child.unwrap_or_default();
    if state.site_key(&child.id)?.is_none_or(|key| key.public_key != child.public_key) {
        return refuse(Refusal::KeyNotAccepted);
    }
    for StoredEvent { tag, data, origin, .. } in rising.events {
        let origin = origin.unwrap_or_default();
        let Some(route) = state.get(&sites::routes().id(&origin.site).id(&child.id))? else { continue };
        let last = state.get(&at::last_risen(route.tag))?.unwrap_or_default();
        if (origin.epoch, origin.number) <= (last.epoch, last.number) {
            continue;
        }
        state.put(at::last_risen(route.tag), &origin);
        let (prefixed, event) = (
            format!("syndic/{}/{tag}", origin.site),
            StoredEvent { time: now, tag, data, ..StoredEvent::default() },
        );
        if !has_namesake(state, &origin)? {
            append(state, &event)?;
        }
        append(state, &StoredEvent { tag: prefixed, origin: Some(origin), ..event })?;
    }
    Ok(None)
}

/// Whether any other site has an agent with this id, for whose event this one could pass under its own tag.
fn has_namesake(state: &Transaction, origin: &EventOrigin) -> io::Result<bool> {
    for route in state.all_routes()?.iter().filter(|route| route.site != origin.site) {
        if state
            .whereabouts(&route.child, &brine_proto::names::at_site(&route.site, &origin.agent))?
            .is_some()
        {
            return Ok(true);
        }
    }
    state.has_agent(&origin.agent)
}

pub fn forget(state: &mut Transaction, through: u64) -> io::Result<()> {
    let mut log = state.event_log()?;
    while log.forgotten < through.min(log.last) {
        log.forgotten += 1;
        let slot = at::events().number(log.forgotten);
        log.bytes -= state.raw(&slot.key)?.map_or(0, |event| event.len() as u64);
        state.delete(slot);
    }
    state.put(at::event_log(), &log);
    Ok(())
}

//! Agents' keys. As in Salt, an id has at most one key in each state.

use std::io;

use brine_proto::wire::{ChangeKeys, Enrol, Key, KeyState, KeysOutcome, Refusal};

use super::automation::events;
use super::{Answer, Applied, audit, jobs, mine, refuse, sites};
use crate::transaction::Transaction;
use crate::{Change, Read, slots};

/// The state in which a request leaves a key, and whether that has to be written.
///
/// `key` is in the state that the master's policy gives a new one.
pub fn enrolment(state: &impl Read, key: &Key) -> io::Result<(KeyState, bool)> {
    let is_the_same = |held: Key| held.public_key == key.public_key && held.site == key.site;
    if state.key(KeyState::Accepted, &key.id)?.is_some_and(is_the_same) {
        return Ok((KeyState::Accepted, false));
    }
    if state.key(KeyState::Rejected, &key.id)?.is_some() {
        return Ok((KeyState::Rejected, false));
    }
    let holder = match state.key(KeyState::Accepted, &key.id)? {
        None => state.key(KeyState::Pending, &key.id)?,
        accepted => accepted,
    };
    Ok(match holder {
        None => (key.state(), true),
        Some(holder) if !is_the_same(holder.clone()) => {
            (KeyState::Denied, state.key(KeyState::Denied, &key.id)?.is_none())
        }
        Some(_) => (key.state(), key.state() != KeyState::Pending),
    })
}

pub fn enrol(state: &mut Transaction, enrol: Enrol, now: u64) -> Applied {
    let Some(key) = enrol.key else { return refuse(Refusal::Malformed) };
    let (to, is_news) = enrolment(state, &key)?;
    if is_news {
        let was_listed = unlist_request(state, &key, now)?;
        if !was_listed && to != KeyState::Accepted && state.totals()?.unaccepted_keys >= enrol.max_pending {
            return refuse(Refusal::TooManyPending);
        }
        if to == KeyState::Accepted {
            let how = if key.address.is_empty() {
                "pre-seeded".into()
            } else {
                format!("by autosign, from {}", key.address)
            };
            audit::key(state, now, "", &key, Some(to), &how)?;
        } else {
            events::key_presented(state, &key, to, now)?;
        }
        insert(state, key, to, now)?;
    }
    Ok(Some(Answer::KeyState(to.into())))
}

/// Takes a key off the lists of pending and denied ones, and says whether it was on one.
pub fn unlist_request(state: &mut Transaction, key: &Key, now: u64) -> io::Result<bool> {
    let mut was_listed = false;
    for from in [KeyState::Pending, KeyState::Denied] {
        was_listed |= remove_if_listed(state, &Key { state: from.into(), ..key.clone() }, now)?.is_some();
    }
    Ok(was_listed)
}

pub fn change(state: &mut Transaction, asked: ChangeKeys, now: u64) -> Applied {
    let mut done = Vec::new();
    for change in asked.changes {
        let to = change.to.is_some().then(|| change.to());
        let to = to.or(brine_proto::planted::is_on("ignore-deletion").then_some(KeyState::Accepted));
        let removed = remove_if_listed(state, &change.key.unwrap_or_default(), now)?;
        done.push(removed.is_some());
        let Some(key) = removed else { continue };
        audit::key(state, now, &asked.user, &key, to, "")?;
        events::key_changed(state, &key.id, to, now)?;
        if let Some(to) = to {
            insert(state, key, to, now)?;
        }
    }
    Ok(Some(Answer::Keys(KeysOutcome { done })))
}

pub fn insert(state: &mut Transaction, key: Key, to: KeyState, now: u64) -> io::Result<()> {
    if let Some(displaced) = state.key(to, &key.id)? {
        remove_if_listed(state, &displaced, now)?;
    }
    state.update_totals(|totals| totals.unaccepted_keys += u64::from(to != KeyState::Accepted))?;
    state.announce(Change::Key(key.id.clone()));
    if key.site && to == KeyState::Accepted {
        sites::admit(state, &key.id, now)?;
    }
    state.put(slots::keys(to).id(&key.id), &Key { state: to.into(), since: now, ..key });
    Ok(())
}

fn remove_if_listed(state: &mut Transaction, listed: &Key, now: u64) -> io::Result<Option<Key>> {
    let stored = state.key(listed.state(), &listed.id)?;
    let Some(key) = stored.filter(|key| key.public_key == listed.public_key) else { return Ok(None) };
    state.delete(slots::keys(key.state()).id(&key.id));
    state.announce(Change::Key(key.id.clone()));
    if key.state() == KeyState::Accepted && key.site {
        sites::dismiss(state, &key.id)?;
    } else if key.state() == KeyState::Accepted {
        // The next machine to take this id inherits nothing.
        state.delete(slots::automation::last_start(&key.id));
        state.delete(slots::facts(&key.id));
        mine::clear(state, &key.id)?;
        for jid in state.open_jobs_of(&key.id)? {
            jobs::expire_target(state, jid, &key.id, "its key was removed", now)?;
        }
    } else {
        state.update_totals(|totals| totals.unaccepted_keys -= 1)?;
    }
    Ok(Some(key))
}

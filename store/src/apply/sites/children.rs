//! The sites below, and their agents, as each child reports them.

use std::io;

use brine_proto::names;
use brine_proto::wire::{Absorb, AgentNews, Child, Key, KeyState, Refusal, Route};

use super::{downward, upward};
use crate::apply::{Answer, Applied, refuse};
use crate::slots::{self, sites as at};
use crate::transaction::Transaction;
use crate::{Change, Read, ReadSites};

/// How many agents one child may list, with those of the sites below it.
const AGENTS_PER_CHILD_MAX: u64 = 1_000_000;

pub fn update_child(state: &mut Transaction, name: &str, update: impl FnOnce(&mut Child)) -> io::Result<()> {
    let mut child = state.child(name)?;
    update(&mut child);
    state.put(at::children().id(name), &child);
    Ok(())
}

/// For a site whose key is accepted.
pub fn admit(state: &mut Transaction, child: &str, now: u64) -> io::Result<()> {
    state.announce(Change::Sites);
    update_child(state, child, |child| child.heard = now)
}

/// What stands for a dismissed child in its open targets, so that only the same site can take them up again.
fn former(own: &Route) -> String {
    format!("/{}", own.tag)
}

/// For a site whose key is no longer accepted. Targets that it was given stay unknown.
pub fn dismiss(state: &mut Transaction, child: &str) -> io::Result<()> {
    if let Some(own) = state.get(&at::routes().id(child).id(child))? {
        downward::reassign(state, child, &former(&own))?;
    }
    drop_routes(state, |route| route.child == child)?;
    for (number, _) in state.scan(&at::orders(child))? {
        state.delete(at::orders(child).number(slots::number_in(&number)));
    }
    state.delete(at::children().id(child));
    state.announce(Change::Sites);
    Ok(())
}

/// Its outcome is the number of items that the child had no right to send.
pub fn absorb(state: &mut Transaction, absorb: Absorb, now: u64) -> Applied {
    let Absorb { key, routes, all_routes, agents, targets, epoch } = absorb;
    let claimed = key.unwrap_or_default();
    let Some(key) = state.site_key(&claimed.id)?.filter(|key| key.public_key == claimed.public_key) else {
        return refuse(Refusal::KeyNotAccepted);
    };
    let child = key.id.clone();
    if let Some(own) = routes.first().filter(|own| own.root != key.public_key) {
        state.put(slots::keys(KeyState::Accepted).id(&child), &Key { public_key: own.root.clone(), ..key });
    }
    if let Some(own) = routes.first()
        && state.get(&at::routes().id(&child).id(&child))?.is_none()
    {
        downward::reassign(state, &former(own), &child)?;
    }
    if all_routes && epoch != state.child(&child)?.epoch {
        downward::reassign(state, &child, &child)?;
    }
    if all_routes {
        let is_listed = |old: &Route| routes.iter().any(|new| new.site == old.site && new.tag == old.tag);
        drop_routes(state, |old| old.child == child && !is_listed(old))?;
    }
    let mut clashes = Vec::new();
    for route in routes {
        if !set_route(state, &route)? {
            clashes.push(route.site);
        }
    }
    let mut dropped = 0;
    for news in agents {
        dropped += u64::from(!list_agent(state, &child, news, now)?);
    }
    for news in targets {
        dropped += u64::from(!upward::hear(state, &child, news, now)?);
    }
    update_child(state, &child, |child| {
        child.heard = now;
        if all_routes {
            (child.clashes, child.epoch) = (clashes, epoch);
        }
    })?;
    Ok(Some(Answer::Dropped(dropped)))
}

/// A name belongs to the child that is accepted under it, and otherwise to the site that had it first.
fn set_route(state: &mut Transaction, route: &Route) -> io::Result<bool> {
    let is_namesake = |other: &Route| other.site == route.site && other.tag != route.tag;
    if route.site == route.child {
        drop_routes(state, is_namesake)?;
    } else if state.records(&at::routes().id(&route.site))?.iter().any(is_namesake) {
        return Ok(false);
    }
    let slot = at::routes().id(&route.site).id(&route.child);
    if state.get(&slot)?.is_none_or(|old| old.version < route.version) {
        state.put(slot, route);
        state.announce(Change::Sites);
    }
    Ok(true)
}

fn drop_routes(state: &mut Transaction, is_gone: impl Fn(&Route) -> bool) -> io::Result<()> {
    for Route { site, child, .. } in state.all_routes()?.into_iter().filter(is_gone) {
        for (id, _) in state.agents_of(&child, &site)? {
            drop_agent(state, &child, &names::at_site(&site, &id))?;
        }
        state.delete(at::routes().id(&site).id(&child));
        state.announce(Change::Sites);
    }
    Ok(())
}

fn drop_agent(state: &mut Transaction, child: &str, name: &str) -> io::Result<()> {
    state.delete(at::whereabouts(child).id(name));
    state.delete(at::facts(child).id(name));
    update_child(state, child, |child| child.agents -= 1)
}

fn list_agent(state: &mut Transaction, child: &str, news: AgentNews, now: u64) -> io::Result<bool> {
    let AgentNews { name, whereabouts, facts } = news;
    let listed = state.whereabouts(child, &name)?;
    let is_listed = listed.is_some();
    let Some(mut whereabouts) = whereabouts else {
        if is_listed {
            drop_agent(state, child, &name)?;
            state.announce(Change::Agent(name));
        }
        return Ok(true);
    };
    if !is_listed {
        let route = at::routes().id(names::site_of(&name).unwrap_or_default()).id(child);
        if state.get(&route)?.is_none() || state.child(child)?.agents >= AGENTS_PER_CHILD_MAX {
            return Ok(false);
        }
        update_child(state, child, |child| child.agents += 1)?;
    }
    if whereabouts.last_seen != 0 {
        whereabouts.last_seen = now.saturating_sub(whereabouts.last_seen);
    }
    match facts {
        Some(facts) => state.put(at::facts(child).id(&name), &facts),
        // The hash must be of the facts that are here, or no comparison would ever mend them.
        None => whereabouts.facts_hash = listed.map_or(0, |listed| listed.facts_hash),
    }
    state.put(at::whereabouts(child).id(&name), &whereabouts);
    state.announce(Change::Agent(name));
    Ok(true)
}

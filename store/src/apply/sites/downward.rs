//! A job's way down. Only an agent's own site grants or expires its job. The sites above pass it on.
//!
//! A target in another site is stored as running from the start, since it may be. Its passage has what is known.

use std::collections::BTreeMap;
use std::io;

use brine_proto::names;
use brine_proto::wire::TargetStatus::{Expired, Running, Unknown};
use brine_proto::wire::{Addressee, Delivery, Ending, Job, Passage, Receipt, Target};
use bytes::Bytes;

use super::outboxes;
use crate::apply::jobs;
use crate::slots::{self, sites as at};
use crate::transaction::Transaction;
use crate::{Change, Read, ReadSites};

/// How many orders may wait for one child. Further jobs for it expire at once.
pub const ORDERS_MAX: u64 = 10_000;
/// For how long after a job's deadline and eviction a late copy of it is recognised, in microseconds.
const RECEIPT_STAYS: u64 = 30 * 86_400 * 1_000_000;
/// A job id that is further than this from the time here is not kept: twenty years.
const CLOCKS_APART_MAX: u64 = 20 * 365 * 86_400 * 1_000_000;

/// The targets that are to go to each child.
#[derive(Default)]
struct Orders {
    by_child: BTreeMap<String, Vec<String>>,
    /// For each site looked at: the children that can take its jobs, or why none can.
    ways: BTreeMap<String, Result<Vec<String>, String>>,
}

impl Orders {
    fn ways_to(&mut self, state: &Transaction, site: &str) -> io::Result<Result<Vec<String>, String>> {
        if !self.ways.contains_key(site) {
            let (mut ways, mut trouble) = (Vec::new(), format!("there is no way to site {site}"));
            for child in state.routes_to(site)?.into_iter().map(|route| route.child) {
                if state.child(&child)?.orders < ORDERS_MAX {
                    ways.push(child);
                } else {
                    trouble = format!("{ORDERS_MAX} jobs are waiting for site {child} already");
                }
            }
            self.ways.insert(site.to_owned(), if ways.is_empty() { Err(trouble) } else { Ok(ways) });
        }
        Ok(self.ways[site].clone())
    }

    fn add(&mut self, name: &str, passage: &Passage) {
        for child in &passage.children {
            self.by_child.entry(child.clone()).or_default().push(name.to_owned());
        }
    }

    fn send(self, state: &mut Transaction, jid: u64) -> io::Result<()> {
        for (child, targets) in self.by_child {
            if state.site_key(&child)?.is_some() {
                outboxes::order(state, &child, jid, targets)?;
            }
        }
        Ok(())
    }
}

/// Sends a job that was published here on to its targets in other sites. Those that come withdrawn expire here.
pub fn hand_down(
    state: &mut Transaction,
    jid: u64,
    passage: Bytes,
    targets: Vec<Addressee>,
    now: u64,
) -> io::Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    file_receipt(state, Receipt { passage, jid, from_parent: false, until: 0, born: now });
    let mut orders = Orders::default();
    for target in targets {
        let refusal = target.withdrawn.clone();
        add_remote(state, jid, target, Vec::new(), &refusal, &mut orders, now)?;
    }
    orders.send(state, jid)
}

fn file_receipt(state: &mut Transaction, receipt: Receipt) {
    state.put(at::passage(receipt.jid), &receipt.passage);
    state.put(at::receipt(&receipt.passage), &receipt);
}

fn add_remote(
    state: &mut Transaction,
    jid: u64,
    Addressee { name, withdrawn, shown_with_site }: Addressee,
    senders: Vec<u64>,
    refusal: &str,
    orders: &mut Orders,
    now: u64,
) -> io::Result<()> {
    let ways = match names::site_of(&name) {
        Some(site) if refusal.is_empty() => orders.ways_to(state, site)?,
        _ => Err(refusal.to_owned()),
    };
    let (children, declined) = (ways.clone().unwrap_or_default(), ways.is_err());
    let passage = Passage { senders, children, reported: None, withdrawn, declined, shown_with_site };
    orders.add(&name, &passage);
    let target = Target { status: Running.into(), passage: Some(passage), updated: now, ..Target::default() };
    jobs::add_target(state, jid, &name, &target, now)?;
    match ways {
        Ok(_) => Ok(()),
        Err(reason) => jobs::end(state, jid, &name, target, &Ending::without_return(Expired, reason), now),
    }
}

/// Asks the sites of these targets not to start them any more.
pub fn withdraw(state: &mut Transaction, jid: u64, names: &[String], reason: &str) -> io::Result<()> {
    let mut orders = Orders::default();
    for name in names {
        withdraw_one(state, jid, name, reason, &mut orders)?;
    }
    orders.send(state, jid)
}

fn withdraw_one(
    state: &mut Transaction,
    jid: u64,
    name: &str,
    reason: &str,
    orders: &mut Orders,
) -> io::Result<()> {
    if let Some(mut target) = state.target(jid, name)?.filter(|target| target.status().is_open())
        && let Some(passage) = target.passage.as_mut().filter(|passage| passage.withdrawn.is_empty())
    {
        reason.clone_into(&mut passage.withdrawn);
        orders.add(name, passage);
        state.put(slots::targets(jid).id(name), &target);
    }
    Ok(())
}

/// Takes a job from a parent. It may have come before, from that parent or another, and with other targets.
pub fn receive(state: &mut Transaction, parent: u64, delivery: Delivery, now: u64) -> io::Result<()> {
    let Some(Receipt { jid, until, born, .. }) = enter(state, &delivery, now)? else { return Ok(()) };
    let Delivery { remaining_us, targets, refusal, .. } = delivery;
    let forgotten = match () {
        () if until != 0 => Some("its site had the job long ago, and no longer has the result"),
        () if born < state.epoch()? => {
            Some("its site has been restored since, and cannot tell whether it ran")
        }
        () => None,
    };
    let (mut orders, mut queued) = (Orders::default(), Vec::new());
    for addressee in targets {
        let (name, withdrawn) = (addressee.name.clone(), addressee.withdrawn.clone());
        let is_remote = names::site_of(&name).is_some();
        match state.target(jid, &name)? {
            Some(target) => add_sender(state, jid, &name, target, parent)?,
            None if is_remote => add_remote(state, jid, addressee, vec![parent], &refusal, &mut orders, now)?,
            None => {
                let passage = Some(Passage { senders: vec![parent], ..Passage::default() });
                let target = Target { passage, updated: now, ..Target::default() };
                jobs::add_target(state, jid, &name, &target, now)?;
                let (status, reason) = match () {
                    () if let Some(reason) = forgotten => (Unknown, reason),
                    () if !refusal.is_empty() => (Expired, refusal.as_str()),
                    () if !withdrawn.is_empty() => (Expired, withdrawn.as_str()),
                    () if remaining_us == 0 => (Expired, "its site heard of the job only after its deadline"),
                    () if !state.has_agent(&name)? => (Expired, "its key was removed"),
                    () => {
                        queued.push(name);
                        continue;
                    }
                };
                jobs::end(state, jid, &name, target, &Ending::without_return(status, reason), now)?;
            }
        }
        match withdrawn.as_str() {
            "" => {}
            reason if is_remote => withdraw_one(state, jid, &name, reason, &mut orders)?,
            reason => jobs::expire_target(state, jid, &name, reason, now)?,
        }
    }
    outboxes::notice(state, parent, jid, &queued, false)?;
    state.announce(Change::Published { jid, targets: queued });
    orders.send(state, jid)
}

/// Finds the job, or enters it with no targets. It keeps its id, unless a job of this site has that.
fn enter(state: &mut Transaction, delivery: &Delivery, now: u64) -> io::Result<Option<Receipt>> {
    let (passage, mut job) = (delivery.passage.clone(), delivery.job.clone().unwrap_or_default());
    let known = state.get(&at::receipt(&passage))?;
    if let Some(receipt) = &known
        && state.passage_of(receipt.jid)?.as_ref() == Some(&passage)
    {
        // Otherwise an allowed function could lend its targets to a job that was refused.
        let is_the_same = |first: Job| first.function == job.function && first.targeting == job.targeting;
        return Ok(state.job(receipt.jid)?.is_some_and(is_the_same).then_some(known).flatten());
    }
    if job.jid.abs_diff(now) > CLOCKS_APART_MAX || state.progress(job.jid)?.is_some() {
        job.jid = now;
    }
    let jid = jobs::create(state, job, &[], now.saturating_add(delivery.remaining_us), now)?;
    let (until, born) = (known.map_or(0, |receipt| receipt.until), now.saturating_sub(delivery.age_us));
    let receipt = Receipt { passage, jid, from_parent: true, until, born };
    file_receipt(state, receipt.clone());
    Ok(Some(receipt))
}

/// A parent that sends a target again hears again how it stands, since it may have been restored.
fn add_sender(
    state: &mut Transaction,
    jid: u64,
    name: &str,
    mut target: Target,
    parent: u64,
) -> io::Result<()> {
    let senders = &mut target.passage.get_or_insert_default().senders;
    if !senders.contains(&parent) {
        senders.push(parent);
        state.put(slots::targets(jid).id(name), &target);
    }
    outboxes::notice(state, parent, jid, &[name.to_owned()], !target.status().is_open())
}

/// Moves the open targets that were given to one child over to another name, and orders them again there.
pub fn reassign(state: &mut Transaction, from: &str, to: &str) -> io::Result<()> {
    for jid in state.open_jobs()? {
        let mut names = Vec::new();
        for (name, mut target) in
            state.targets(jid)?.into_iter().filter(|(_, target)| target.status().is_open())
        {
            let children = target.passage.iter_mut().flat_map(|passage| &mut passage.children);
            if let Some(child) = children.into_iter().find(|child| *child == from) {
                to.clone_into(child);
                state.put(slots::targets(jid).id(&name), &target);
                names.push(name);
            }
        }
        if !names.is_empty() && state.site_key(to)?.is_some() {
            outboxes::order(state, to, jid, names)?;
        }
    }
    Ok(())
}

/// For a job that leaves the cache.
pub fn forget_job(state: &mut Transaction, jid: u64, last_time: u64) -> io::Result<()> {
    let Some(passage) = state.passage_of(jid)? else { return Ok(()) };
    state.delete(at::passage(jid));
    match state.get(&at::receipt(&passage))? {
        Some(receipt) if receipt.from_parent => {
            state.delete(at::old_receipt(&receipt));
            let receipt = Receipt { until: last_time.saturating_add(RECEIPT_STAYS), ..receipt };
            state.put(at::old_receipt(&receipt), &receipt);
            state.put(at::receipt(&passage), &receipt);
        }
        _ => state.delete(at::receipt(&passage)),
    }
    Ok(())
}

//! Jobs, and each target's way from queued to its ending.
//!
//! A target is granted to one claimant, once, and never after it has expired. That is all that keeps a job
//! from running twice, or after it was reported as never started.

use std::io;

use brine_proto::names;
use brine_proto::wire::TargetStatus::{Expired, Interrupted, Queued, Returned, Running, Unknown};
use brine_proto::wire::{
    Ending, EnterJob, Expire, Job, JobProgress, JobRef, Publish, RETURN_BYTES_MAX, RETURN_PART_BYTES,
    Refusal, Report, ReturnPart, Speaker, Target, Verdict,
};
use prost::Message;

use super::automation::events;
use super::{Answer, Applied, audit, refuse, sites};
use crate::transaction::Transaction;
use crate::{Change, Read, slots};

/// About what a target's keys and records take, beside its return.
const TARGET_BYTES: usize = 160;
const PARTS_MAX: u32 = (RETURN_BYTES_MAX / RETURN_PART_BYTES) as u32;
/// An open job is not evicted to make room, so an agent may not open many by itself.
const UNREPORTED_RECORDS_MAX: usize = 8;
pub const NOT_HELD: &str = "it was not connected to the master that sent the job without a quorum";
const TOO_LATE: &str = "it did not ask for the job in time";

pub fn publish(state: &mut Transaction, publish: Publish, now: u64) -> Applied {
    let Publish { job: Some(job), mut targets, deliver_within_us, below, passage } = publish else {
        return refuse(Refusal::Malformed);
    };
    targets.sort();
    targets.dedup();
    let jid = create(state, job, &targets, now.saturating_add(deliver_within_us), now)?;
    for id in &targets {
        if !state.has_agent(id)? {
            expire_target(state, jid, id, "its key was removed", now)?;
        }
    }
    sites::hand_down(state, jid, passage, below, now)?;
    state.announce(Change::Published { jid, targets });
    Ok(Some(Answer::Jid(jid)))
}

/// Enters a job that the agent started by itself.
pub fn record(state: &mut Transaction, agent: &Speaker, job: Job, now: u64) -> Applied {
    let mut unreported = 0;
    for jid in state.open_jobs_of(&agent.id)? {
        unreported += usize::from(state.progress(jid)?.is_some_and(|progress| progress.recorded));
    }
    if unreported >= UNREPORTED_RECORDS_MAX {
        return refuse(Refusal::Malformed);
    }
    let jid = create(state, job, std::slice::from_ref(&agent.id), now, now)?;
    update_progress(state, jid, 0, now, |progress| progress.recorded = true)?;
    claim(state, agent, jid, now)?;
    Ok(Some(Answer::Jid(jid)))
}

/// Enters a job that one master granted by itself. No target is left queued, so none is offered it again.
pub fn enter(state: &mut Transaction, entry: EnterJob, now: u64) -> Applied {
    let EnterJob { job: Some(job), claimants } = entry else { return refuse(Refusal::Malformed) };
    if let Some(entered) = state.job(job.jid)? {
        return if entered == job { Ok(None) } else { refuse(Refusal::Malformed) };
    }
    let jid = create(state, job, &Vec::from_iter(claimants.keys().cloned()), now, now)?;
    for (id, claimant) in claimants {
        match claimant {
            0 => expire_target(state, jid, &id, NOT_HELD, now)?,
            _ => _ = claim(state, &Speaker { id, claimant, ..Speaker::default() }, jid, now)?,
        }
    }
    Ok(None)
}

pub fn create(
    state: &mut Transaction,
    mut job: Job,
    targets: &[String],
    deadline: u64,
    now: u64,
) -> io::Result<u64> {
    while state.progress(job.jid)?.is_some() {
        job.jid += 1;
    }
    let jid = job.jid;
    for id in targets {
        state.put(slots::targets(jid).id(id), &Target { updated: now, ..Target::default() });
        state.put(slots::open_jobs_of(id).number(jid), &JobRef { jid });
    }
    state.put(slots::job(jid), &job);
    // What an agent runs by itself is pinned to nothing, and is no act of an operator's.
    if job.pins.is_some() {
        audit::job(state, now, &job, targets.len())?;
        events::about_job(state, ("job", jid, "new"), "", now)?;
    }
    state.put(slots::open_jobs().number(jid), &JobRef { jid });
    let bytes = job.encoded_len() + targets.len() * TARGET_BYTES;
    update_progress(state, jid, bytes, now, |progress| {
        progress.imported = job.imported;
        (progress.created, progress.deadline, progress.queued) = (now, deadline, targets.len() as u64);
    })?;
    Ok(jid)
}

/// Adds an open target to a job that came from another site, or goes to one.
pub fn add_target(
    state: &mut Transaction,
    jid: u64,
    name: &str,
    target: &Target,
    now: u64,
) -> io::Result<()> {
    state.put(slots::targets(jid).id(name), target);
    state.put(slots::open_jobs_of(name).number(jid), &JobRef { jid });
    state.put(slots::open_jobs().number(jid), &JobRef { jid });
    let is_remote = u64::from(names::site_of(name).is_some());
    update_progress(state, jid, TARGET_BYTES, now, |progress| {
        progress.queued += 1 - is_remote;
        progress.running += is_remote;
        progress.remote += is_remote;
    })
    .map(drop)
}

pub fn claim(state: &mut Transaction, agent: &Speaker, jid: u64, now: u64) -> Applied {
    let in_time = state.progress(jid)?.is_some_and(|progress| now <= progress.deadline);
    let verdict = match state.target(jid, &agent.id)? {
        Some(target) if target.status() == Queued && in_time => {
            let running = Target { status: Running.into(), claimant: agent.claimant, updated: now, ..target };
            state.put(slots::targets(jid).id(&agent.id), &running);
            sites::notify(state, jid, &agent.id, &running)?;
            update_progress(state, jid, 0, now, |progress| {
                progress.queued -= 1;
                progress.running += 1;
            })?;
            Verdict::Granted
        }
        Some(target) if target.status() == Queued => {
            expire_target(state, jid, &agent.id, TOO_LATE, now)?;
            Verdict::Closed
        }
        Some(target) if target.claimant != agent.claimant && target.status() != Expired => Verdict::Taken,
        // The grant was lost on its way. This may also be an old copy of a claim whose job is running,
        // so only the agent can say that it never started.
        Some(target) if target.status() == Running => {
            if in_time {
                Verdict::Granted
            } else {
                Verdict::Late
            }
        }
        _ => Verdict::Closed,
    };
    Ok(Some(Answer::Verdict(verdict.into())))
}

/// A return may replace `interrupted`, which a master can have inferred from an agent's silence, or `unknown`.
pub fn awaits_return(target: &Target) -> bool {
    matches!(target.status(), Running | Interrupted | Unknown)
}

pub fn add_part(state: &mut Transaction, id: &str, part: &ReturnPart, now: u64) -> Applied {
    if part.number >= PARTS_MAX || part.data.len() > RETURN_PART_BYTES {
        return refuse(Refusal::Malformed);
    }
    let Some(target) = state.target(part.jid, id)?.filter(awaits_return) else { return Ok(None) };
    if part.number > target.parts {
        return refuse(Refusal::PartsMissing);
    }
    if part.number == target.parts {
        state.put(slots::part(part.jid, id, part.number), &part.data);
        state.put(slots::targets(part.jid).id(id), &Target { parts: part.number + 1, ..target });
        update_progress(state, part.jid, part.data.len(), now, |_| ())?;
    }
    Ok(None)
}

/// A report that changes nothing, such as a repeat or one for an evicted job, is acknowledged all the same.
pub fn report(state: &mut Transaction, agent: &Speaker, report: Report, now: u64) -> Applied {
    let ending = report.ending.unwrap_or_default();
    let Some(target) = state.target(report.jid, &agent.id)? else { return Ok(None) };
    let counts = match ending.status() {
        Returned => awaits_return(&target),
        Interrupted => target.status() == Running,
        Expired => {
            target.status() == Queued || (target.status() == Running && target.claimant == agent.claimant)
        }
        _ => return refuse(Refusal::Malformed),
    };
    if counts && ending.parts > target.parts {
        return refuse(Refusal::PartsMissing);
    }
    if counts {
        end(state, report.jid, &agent.id, target, &ending, now)?;
    }
    Ok(None)
}

pub fn expire(state: &mut Transaction, expire: &Expire, now: u64) -> Applied {
    let ids = match expire.agents.as_slice() {
        [] => state.targets(expire.jid)?.into_iter().map(|(id, _)| id).collect(),
        named => {
            let remote = Vec::from_iter(named.iter().filter(|name| names::site_of(name).is_some()).cloned());
            sites::withdraw(state, expire.jid, &remote, &expire.reason)?;
            named.to_vec()
        }
    };
    for id in ids {
        expire_target(state, expire.jid, &id, &expire.reason, now)?;
    }
    Ok(None)
}

pub fn expire_target(state: &mut Transaction, jid: u64, id: &str, reason: &str, now: u64) -> io::Result<()> {
    match state.target(jid, id)? {
        Some(target) if target.status() == Queued => {
            end(state, jid, id, target, &Ending::without_return(Expired, reason), now)
        }
        _ => Ok(()),
    }
}

/// Closes a job's open targets with no word on whether they ran. A return can still replace that.
pub fn interrupt(state: &mut Transaction, jid: u64, reason: &str, now: u64) -> io::Result<()> {
    let mut open = state.targets(jid)?.into_iter().filter(|(_, target)| target.status().is_open());
    open.try_for_each(|(id, target)| {
        end(state, jid, &id, target, &Ending::without_return(Interrupted, reason), now)
    })
}

pub fn end(
    state: &mut Transaction,
    jid: u64,
    id: &str,
    target: Target,
    ending: &Ending,
    now: u64,
) -> io::Result<()> {
    let (was, target) = (target.status(), Target { status: ending.status, updated: now, ..target });
    state.put(slots::targets(jid).id(id), &target);
    sites::notify(state, jid, id, &target)?;
    state.put(slots::ending(jid, id), ending);
    state.delete(slots::open_jobs_of(id).number(jid));
    let progress = update_progress(state, jid, ending.encoded_len(), now, |progress| {
        progress.queued -= u64::from(was == Queued);
        progress.running -= u64::from(was == Running);
        progress.remote -= u64::from(was == Running && names::site_of(id).is_some());
        progress.endings += 1;
    })?;
    state.put(slots::ending_order(jid, progress.endings - 1), &id.to_owned());
    if ending.status() == Returned && !progress.on_master && !progress.imported {
        let with_site = target.passage.is_some_and(|passage| passage.shown_with_site);
        let end = format!("ret/{}", if with_site { id } else { names::id_of(id) });
        events::about_job(state, ("job", jid, &end), id, now)?;
    }
    state.announce(Change::Ended(jid));
    Ok(())
}

pub fn update_progress(
    state: &mut Transaction,
    jid: u64,
    added_bytes: usize,
    now: u64,
    update: impl FnOnce(&mut JobProgress),
) -> io::Result<JobProgress> {
    let mut progress = state.progress(jid)?.unwrap_or_default();
    update(&mut progress);
    progress.updated = now;
    progress.bytes += added_bytes as u64;
    if progress.queued + progress.running == 0 {
        state.delete(slots::open_jobs().number(jid));
    }
    state.put(slots::progress().number(jid), &progress);
    state.update_totals(|totals| totals.job_cache_bytes += added_bytes as u64)?;
    Ok(progress)
}

pub fn evict(state: &mut Transaction, jids: &[u64]) -> Applied {
    for &jid in jids {
        let Some(progress) = state.progress(jid)? else { continue };
        for (id, target) in state.targets(jid)? {
            (0..target.parts).for_each(|number| state.delete(slots::part(jid, &id, number)));
            state.delete(slots::ending(jid, &id));
            state.delete(slots::targets(jid).id(&id));
            if target.status().is_open() {
                state.delete(slots::open_jobs_of(&id).number(jid));
            }
        }
        (0..progress.endings).for_each(|nth| state.delete(slots::ending_order(jid, nth)));
        sites::forget_job(state, jid, progress.deadline.max(progress.updated))?;
        state.delete(slots::job(jid));
        state.delete(slots::open_jobs().number(jid));
        state.delete(slots::progress().number(jid));
        state.update_totals(|totals| totals.job_cache_bytes -= progress.bytes)?;
        state.announce(Change::Ended(jid));
    }
    Ok(None)
}

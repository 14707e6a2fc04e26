//! Runs: calls of a runner that another master can take over. Only the master whose turn it is may write.

use std::io;

use brine_proto::Jid;
use brine_proto::wire::{
    EndRun, Ending, Job, OpenRun, Refusal, RunNote, StartRun, TakeRun, Target, TargetStatus,
};

use super::events;
use crate::apply::{Answer, Applied, audit, jobs, refuse};
use crate::slots::{self, automation as at};
use crate::transaction::Transaction;
use crate::{Change, Read, ReadAutomation};

const OPEN_RUNS_MAX: u64 = 20_000;
/// The key under which the parts of a large result are noted.
const RESULT: &str = "";
const CLOSED: &str = "the cluster was restored or recovered, and cannot tell how far it came";

/// The second part of its events' tags.
fn family(job: &Job) -> &'static str {
    if job.function.starts_with("wheel.") { "wheel" } else { "run" }
}

/// Enters it in the job cache, with no target yet: nobody is to offer it, or to expire it.
fn enter(state: &mut Transaction, job: &Job, now: u64) -> io::Result<u64> {
    let jid = jobs::create(state, Job { pins: None, ..job.clone() }, &[], now, now)?;
    jobs::update_progress(state, jid, 0, now, |progress| progress.on_master = true)?;
    Ok(jid)
}

pub fn start(state: &mut Transaction, StartRun { run, tick }: StartRun, now: u64) -> Applied {
    let open = state.open_run_count()?;
    if open >= OPEN_RUNS_MAX {
        return refuse(Refusal::TooManyRuns);
    }
    if let Some(tick) = tick {
        if state.last_due(&tick.name)? != tick.previous {
            return refuse(Refusal::Superseded);
        }
        state.put(at::ticks().id(&tick.name), &tick.due);
    }
    let Some(mut run) = run else { return Ok(None) };
    let job = run.job.get_or_insert_default();
    job.jid = enter(state, job, now)?;
    let jid = job.jid;
    audit::note(state, now, &job.user, "job.run", &job.function, &format!("job {}", Jid(jid)))?;
    events::about_job(state, (family(job), jid, "new"), "", now)?;
    state.put(at::runs().number(jid), &run);
    state.put(at::open_run_count(), &(open + 1));
    state.announce(Change::Runs);
    Ok(Some(Answer::Jid(jid)))
}

fn in_turn(state: &Transaction, jid: u64, turn: u32) -> io::Result<Option<OpenRun>> {
    Ok(state.open_run(jid)?.filter(|run| run.turn == turn))
}

pub fn take(state: &mut Transaction, take: &TakeRun) -> Applied {
    let Some(run) = in_turn(state, take.jid, take.turn)? else { return refuse(Refusal::Superseded) };
    state.put(at::runs().number(take.jid), &OpenRun { owner: take.owner, turn: take.turn + 1, ..run });
    // The next turn would not write the same pieces.
    for (_, note) in state.scan(&at::notes(take.jid))? {
        if !note.is_last && state.noted(take.jid, &note.key)?.is_none() {
            state.delete(at::notes(take.jid).id(&note.key).number(note.piece.into()));
        }
    }
    state.announce(Change::Runs);
    Ok(None)
}

pub fn note(state: &mut Transaction, note: &RunNote) -> Applied {
    if in_turn(state, note.jid, note.turn)?.is_none() {
        return refuse(Refusal::Superseded);
    }
    let slot = at::notes(note.jid).id(&note.key).number(note.piece.into());
    if state.raw(&slot.key)?.is_none() {
        state.put(slot, note);
    }
    Ok(None)
}

pub fn end(state: &mut Transaction, end: EndRun, now: u64) -> Applied {
    let Some(run) = in_turn(state, end.jid, end.turn)? else { return refuse(Refusal::Superseded) };
    close(state, &run.job.unwrap_or_default(), &end.ending.unwrap_or_default(), now).map(|()| None)
}

/// For a new epoch. A restored state does not know which steps were taken since, or which events were reacted to.
pub fn close_all(state: &mut Transaction, now: u64) -> io::Result<()> {
    let ending = Ending::returned(&brine_proto::Return::failed(CLOSED));
    for run in state.open_runs()? {
        close(state, &run.job.unwrap_or_default(), &ending, now)?;
    }
    for (name, _) in state.scan(&at::ticks())? {
        state.delete(at::ticks().id(&slots::id_in(&name)));
    }
    match state.event_log()?.last {
        0 => Ok(()),
        last => super::duties::reacted(state, last),
    }
}

fn close(state: &mut Transaction, job: &Job, ending: &Ending, now: u64) -> io::Result<()> {
    let jid = job.jid;
    // A long run may have left the job cache.
    if state.progress(jid)?.is_none() {
        enter(state, job, now)?;
    }
    let master = job.targeting.clone().unwrap_or_default().expression();
    let master = master.as_str().unwrap_or_default();
    for (_, note) in state.scan(&at::notes(jid))? {
        if note.key == RESULT && note.piece < ending.parts {
            state.put(slots::part(jid, master, note.piece), &note.data);
            jobs::update_progress(state, jid, note.data.len(), now, |_| ())?;
        }
        state.delete(at::notes(jid).id(&note.key).number(note.piece.into()));
    }
    let target = Target { status: TargetStatus::Queued.into(), parts: ending.parts, ..Target::default() };
    jobs::add_target(state, jid, master, &target, now)?;
    jobs::end(state, jid, master, target, ending, now)?;
    events::about_job(state, (family(job), jid, "ret"), master, now)?;
    state.delete(at::runs().number(jid));
    state.put(at::open_run_count(), &state.open_run_count()?.saturating_sub(1));
    state.announce(Change::Runs);
    Ok(())
}

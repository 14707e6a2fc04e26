//! Events, and the work that is done once per cluster.

mod duties;
pub mod events;
mod rollouts;
pub mod runs;

use brine_proto::wire::automation::Change;
use brine_proto::wire::{Automation, Refusal, Speaker};

use super::{Applied, refuse};
use crate::transaction::Transaction;

pub fn apply(state: &mut Transaction, command: Automation, speaker: Option<Speaker>, now: u64) -> Applied {
    match (command.change, speaker) {
        (Some(Change::Fire(sent)), speaker) => events::fire(state, sent.events, speaker, now)?,
        (Some(Change::AgentStarted(_)), Some(agent)) => events::agent_started(state, &agent, now)?,
        (Some(Change::Rise(rising)), None) => return events::rise(state, rising, now),
        (Some(Change::ForgetEvents(through)), None) => events::forget(state, through)?,
        (Some(Change::Reacted(cursor)), None) => duties::reacted(state, cursor)?,
        (Some(Change::SetDuties(given)), None) => duties::set(state, given, now)?,
        (Some(Change::StartRun(start)), None) => return runs::start(state, start, now),
        (Some(Change::TakeRun(take)), None) => return runs::take(state, &take),
        (Some(Change::Note(note)), None) => return runs::note(state, &note),
        (Some(Change::EndRun(end)), None) => return runs::end(state, end, now),
        (Some(Change::Rollout(change)), None) => return rollouts::change(state, change),
        _ => return refuse(Refusal::Malformed),
    }
    Ok(None)
}

//! What each command does to the state. No clock or randomness: every replica must agree.

pub mod audit;
pub mod automation;
mod cluster;
mod content;
pub mod custody;
pub mod jobs;
mod keys;
mod logins;
pub mod mine;
pub mod sites;

use std::io;

use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{Command, Outcome, Outcomes, PastRequest, Proposal, Refusal, Speaker};
use prost::Message;

pub use cluster::founding;
pub use jobs::NOT_HELD;
pub use keys::enrolment;

use crate::transaction::Transaction;
use crate::{Change, Read, slots};

/// `None` is plain success.
type Applied = io::Result<Option<Answer>>;

fn refuse(refusal: Refusal) -> Applied {
    Ok(Some(Answer::Refused(refusal.into())))
}

/// Skipping such a command would make this replica differ from the others.
fn from_newer_release() -> io::Error {
    io::Error::other("the log holds a command from a newer release of Brine; upgrade this master")
}

pub fn proposal(state: &mut Transaction, proposal: &Proposal) -> io::Result<Outcomes> {
    let outcomes = (proposal.commands.iter())
        .map(|bytes| Ok(once(state, Command::decode(bytes.clone())?, proposal.time)?.encode_to_vec().into()))
        .collect::<io::Result<_>>()?;
    Ok(Outcomes { outcomes })
}

fn once(state: &mut Transaction, command: Command, now: u64) -> io::Result<Outcome> {
    let Command { request_id, speaker, action } = command;
    let action = action.ok_or_else(from_newer_release)?;
    if let Some(speaker) = &speaker
        && !state.is_accepted(&speaker.id, &speaker.public_key)?
    {
        return Ok(Outcome { result: refuse(Refusal::KeyNotAccepted)? });
    }
    if request_id.is_empty() {
        return Ok(Outcome { result: dispatch(state, action, speaker, now)? });
    }
    if let Some(past) = state.get(&slots::request(&request_id))? {
        return Ok(past.outcome.unwrap_or_default());
    }
    let outcome = Outcome { result: dispatch(state, action, speaker, now)? };
    if !matches!(outcome.result, Some(Answer::Refused(_))) {
        state.put(slots::request(&request_id), &PastRequest { time: now, outcome: Some(outcome.clone()) });
    }
    Ok(outcome)
}

fn dispatch(state: &mut Transaction, action: Action, speaker: Option<Speaker>, now: u64) -> Applied {
    match (action, speaker) {
        (Action::Enrol(enrol), None) => keys::enrol(state, enrol, now),
        (Action::ChangeKeys(change), None) => keys::change(state, change, now),
        (Action::ChangeLogins(change), None) => logins::change(state, change, now),
        (Action::Custody(custody), None) => custody::apply(state, custody, now),
        (Action::Automation(command), speaker) => automation::apply(state, command, speaker, now),
        (Action::SetStockIdentity(change), None) => custody::set_stock_identity(state, change, now),
        (Action::Publish(publish), None) => jobs::publish(state, publish, now),
        (Action::UpdateMine(update), None) => mine::update(state, &update),
        (Action::Expire(expire), None) => jobs::expire(state, &expire, now),
        (Action::Evict(evict), None) => jobs::evict(state, &evict.jids),
        (Action::CommitRevision(commit), None) => content::commit(state, commit, now),
        (Action::ForgetRequests(forget), None) => forget_requests(state, forget.before),
        (Action::RaiseLevel(level), None) => cluster::raise_level(state, &level),
        (Action::RemoveMaster(removal), None) => cluster::remove_master(state, &removal),
        (Action::EnterJob(entry), None) => jobs::enter(state, entry, now),
        (Action::Site(command), None) => sites::apply(state, command, now),
        (Action::SetFacts(facts), Some(agent)) => {
            state.put(slots::facts(&agent.id), &facts);
            state.announce(Change::Agent(agent.id));
            Ok(None)
        }
        (Action::Claim(job), Some(agent)) => jobs::claim(state, &agent, job.jid, now),
        (Action::StorePart(part), Some(agent)) => jobs::add_part(state, &agent.id, &part, now),
        (Action::Report(report), Some(agent)) => jobs::report(state, &agent, report, now),
        (Action::Record(job), Some(agent)) => jobs::record(state, &agent, job, now),
        _ => refuse(Refusal::Malformed),
    }
}

fn forget_requests(state: &mut Transaction, before: u64) -> Applied {
    for (id, past) in state.scan(&slots::request(&[]))? {
        if past.time < before {
            state.delete(slots::request(&id));
        }
    }
    Ok(None)
}

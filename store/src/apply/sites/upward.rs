//! A result's way up. A child is heard only about the targets that it was given.

use std::io;

use brine_proto::wire::TargetStatus::{Expired, Interrupted, Queued, Returned, Running, Unknown};
use brine_proto::wire::target_news::News;
use brine_proto::wire::{Ending, ReturnPart, Target, TargetNews};

use super::outboxes;
use crate::apply::jobs;
use crate::slots::{self, sites as at};
use crate::transaction::Transaction;
use crate::{Change, Read, ReadSites};

/// Returns whether the child had the right to say it. A repeat, or news of an evicted job, changes nothing.
pub fn hear(state: &mut Transaction, child: &str, news: TargetNews, now: u64) -> io::Result<bool> {
    let TargetNews { passage, name, news } = news;
    let Some(jid) = state.get(&at::receipt(&passage))?.map(|receipt| receipt.jid) else { return Ok(true) };
    if state.passage_of(jid)? != Some(passage) {
        return Ok(true);
    }
    let Some(mut target) = state.target(jid, &name)? else { return Ok(false) };
    let is_open = target.status().is_open();
    let Some(passage) =
        target.passage.as_mut().filter(|passage| passage.children.iter().any(|to| to == child))
    else {
        return Ok(matches!(news, Some(News::Declined(_))));
    };
    match news {
        Some(News::Standing(status)) if [Queued, Running].map(i32::from).contains(&status) => {
            if is_open && passage.reported < Some(status) {
                passage.reported = Some(status);
                state.put(slots::targets(jid).id(&name), &target);
                state.announce(Change::Ended(jid));
                outboxes::notify(state, jid, &name, &target)?;
            }
        }
        Some(News::Declined(reason)) if is_open => {
            passage.children.retain(|to| to != child);
            passage.declined = passage.children.is_empty();
            if passage.declined {
                jobs::end(state, jid, &name, target, &Ending::without_return(Expired, reason), now)?;
            } else {
                state.put(slots::targets(jid).id(&name), &target);
            }
        }
        Some(News::Declined(_)) => {}
        Some(News::Part(part)) => {
            return Ok(jobs::add_part(state, &name, &ReturnPart { jid, ..part }, now)?.is_none());
        }
        Some(News::Ending(ending)) => return end(state, jid, &name, target, &ending, now),
        Some(News::Standing(_)) | None => return Ok(false),
    }
    Ok(true)
}

fn end(
    state: &mut Transaction,
    jid: u64,
    name: &str,
    target: Target,
    ending: &Ending,
    now: u64,
) -> io::Result<bool> {
    let counts = match ending.status() {
        Returned => jobs::awaits_return(&target),
        Expired | Interrupted | Unknown => target.status().is_open(),
        Queued | Running => return Ok(false),
    };
    if counts && ending.parts > target.parts {
        return Ok(false);
    }
    if counts {
        jobs::end(state, jid, name, target, ending, now)?;
    }
    Ok(true)
}

//! Revisions of the file roots and pillar roots.

use brine_proto::wire::{CommitRevision, Refusal, Revision};

use super::{Answer, Applied, audit, refuse};
use crate::transaction::Transaction;
use crate::{Change, Read, slots};

pub fn commit(state: &mut Transaction, commit: CommitRevision, now: u64) -> Applied {
    let Some(revision) = commit.revision else { return refuse(Refusal::Malformed) };
    let tree = revision.tree();
    let earlier = state.revisions(tree)?;
    if earlier.last().map_or(0, |current| current.number) != commit.replaces {
        return refuse(Refusal::RevisionMoved);
    }
    let revision = Revision { number: commit.replaces + 1, time: now, ..revision };
    for old in earlier.iter().filter(|old| revision.number - old.number >= commit.keep) {
        state.delete(slots::revisions(tree).number(old.number));
    }
    state.put(slots::revisions(tree).number(revision.number), &revision);
    audit::revision(state, &revision)?;
    state.announce(Change::Revision);
    Ok(Some(Answer::Revision(revision)))
}

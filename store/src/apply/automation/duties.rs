//! The masters' reactions and schedules, and how far the reactor has come.

use std::io;

use brine_proto::wire::{Duties, ReactorMark};

use crate::slots::automation as at;
use crate::transaction::Transaction;
use crate::{Change, ReadAutomation};

pub fn set(state: &mut Transaction, given: Duties, now: u64) -> io::Result<()> {
    let known = state.duties()?;
    if !given.reactor.is_empty() && known.iter().all(|duties| duties.reactor.is_empty()) {
        let since = now.saturating_sub(given.reaches_back_us);
        state.put(at::reactor_mark(), &ReactorMark { since, ..state.reactor_mark()? });
    }
    let slot = at::duties().number(given.master).id(&given.tag);
    if given.reactor.is_empty() && given.schedule.is_empty() {
        state.delete(slot);
    } else {
        state.put(slot, &Duties { rank: known.last().map_or(0, |newest| newest.rank + 1), ..given });
    }
    state.announce(Change::Duties);
    Ok(())
}

pub fn reacted(state: &mut Transaction, cursor: u64) -> io::Result<()> {
    let mark = state.reactor_mark()?;
    state.put(at::reactor_mark(), &ReactorMark { cursor: cursor.max(mark.cursor), ..mark });
    Ok(())
}

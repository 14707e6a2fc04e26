//! The masters' reactions and schedules, and how far the reactor has come.

use std::io;

use brine_proto::wire::{Duties, ReactorMark};

use crate::slots::automation as at;
use crate::transaction::Transaction;
use crate::{Change, ReadAutomation};

/// How many earlier events the first reactions may apply to.
const REACHED_BACK_MAX: u64 = 50_000;

pub fn set(state: &mut Transaction, given: Duties, now: u64) -> io::Result<()> {
    let known = state.duties()?;
    if !given.reactor.is_empty() && !state.has_reactor()? {
        let (since, last) = (now.saturating_sub(given.reaches_back_us), state.event_log()?.last);
        let mut cursor = last;
        while last - cursor < REACHED_BACK_MAX
            && state.event(cursor)?.is_some_and(|event| event.time >= since)
        {
            cursor -= 1;
        }
        reacted(state, cursor)?;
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
    state.put(at::reactor_mark(), &ReactorMark { cursor: cursor.max(mark.cursor) });
    Ok(())
}

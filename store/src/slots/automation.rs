//! The records of events, duties, runs and rollouts.

use brine_proto::wire::{Duties, EventLog, EventOrigin, OpenRun, ReactorMark, RunNote, StoredEvent};
use bytes::Bytes;

use super::Slot;

/// By number.
pub fn events() -> Slot<StoredEvent> {
    Slot::at(b"v")
}

pub fn event_log() -> Slot<EventLog> {
    Slot::at(b"wl")
}

/// The claimant of the agent's last start.
pub fn last_start(id: &str) -> Slot<u64> {
    Slot::at(b"wa").id(id)
}

/// The last event that came up from the site with this tag.
pub fn last_risen(site: u64) -> Slot<EventOrigin> {
    Slot::at(b"wu").number(site)
}

/// By master, then tag.
pub fn duties() -> Slot<Duties> {
    Slot::at(b"wd")
}

pub fn reactor_mark() -> Slot<ReactorMark> {
    Slot::at(b"wr")
}

/// When each entry of the schedule was last due, by name.
pub fn ticks() -> Slot<u64> {
    Slot::at(b"wt")
}

/// The plans of rollouts, by id.
pub fn rollouts() -> Slot<Bytes> {
    Slot::at(b"wo")
}

/// The stage of each agent of a rollout that is waiting or has failed, by name.
pub fn stages(rollout: u64) -> Slot<i32> {
    Slot::at(b"wp").number(rollout)
}

pub fn open_run_count() -> Slot<u64> {
    Slot::at(b"wn")
}

/// By job id.
pub fn runs() -> Slot<OpenRun> {
    Slot::at(b"x")
}

/// By key, then piece.
pub fn notes(jid: u64) -> Slot<RunNote> {
    Slot::at(b"y").number(jid)
}

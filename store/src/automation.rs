//! Reading events, duties, runs and rollouts.

use std::io;

use brine_proto::wire::{Duties, EventLog, OpenRun, ReactorMark, Rollout, Stage, StoredEvent};

use crate::Read;
use crate::slots::{self, automation as at};

pub trait ReadAutomation: Read {
    fn event_log(&self) -> io::Result<EventLog> {
        Ok(self.get(&at::event_log())?.unwrap_or_default())
    }

    fn event(&self, number: u64) -> io::Result<Option<StoredEvent>> {
        self.get(&at::events().number(number))
    }

    /// The claimant with which the agent last started.
    fn last_start(&self, id: &str) -> io::Result<Option<u64>> {
        self.get(&at::last_start(id))
    }

    /// The one that wins last.
    fn duties(&self) -> io::Result<Vec<Duties>> {
        let mut duties = self.records(&at::duties())?;
        duties.sort_by_key(|duties| duties.rank);
        Ok(duties)
    }

    /// Whether the reactor's cursor is being kept up.
    fn has_reactor(&self) -> io::Result<bool> {
        Ok(self.duties()?.iter().any(|duties| !duties.reactor.is_empty()))
    }

    fn reactor_mark(&self) -> io::Result<ReactorMark> {
        Ok(self.get(&at::reactor_mark())?.unwrap_or_default())
    }

    /// When this entry of the schedule was last due, or 0.
    fn last_due(&self, name: &str) -> io::Result<u64> {
        Ok(self.get(&at::ticks().id(name))?.unwrap_or_default())
    }

    fn open_run(&self, jid: u64) -> io::Result<Option<OpenRun>> {
        self.get(&at::runs().number(jid))
    }

    fn open_runs(&self) -> io::Result<Vec<OpenRun>> {
        self.records(&at::runs())
    }

    fn open_run_count(&self) -> io::Result<u64> {
        Ok(self.get(&at::open_run_count())?.unwrap_or_default())
    }

    /// What a run has noted under a key, if all of it is there.
    fn noted(&self, jid: u64, key: &str) -> io::Result<Option<Vec<u8>>> {
        let pieces = self.records(&at::notes(jid).id(key))?;
        let is_whole = pieces.last().is_some_and(|piece| piece.is_last);
        Ok(is_whole.then(|| Vec::from_iter(pieces.iter().map(|piece| &piece.data[..])).concat()))
    }

    fn rollout_ids(&self) -> io::Result<Vec<u64>> {
        Ok(self.raw_scan(&at::rollouts().key)?.iter().map(|(id, _)| slots::number_in(id)).collect())
    }

    fn rollout(&self, id: u64) -> io::Result<Option<Rollout>> {
        let Some(plan) = self.get(&at::rollouts().number(id))? else { return Ok(None) };
        let mut rollout = Rollout { id, plan, ..Rollout::default() };
        for (name, stage) in self.scan(&at::stages(id))? {
            let list = if stage == Stage::Failed as i32 { &mut rollout.failed } else { &mut rollout.waiting };
            list.push(slots::id_in(&name));
        }
        Ok(Some(rollout))
    }
}

impl<R: Read + ?Sized> ReadAutomation for R {}

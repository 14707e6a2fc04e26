//! Which agents and masters are in contact. It is soft state: masters tell each other, and the log never hears.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::{MasterState, Sighting};
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::hub::Hub;

/// A master that falls further behind than this starts again from the full list.
const CHANGES_QUEUED_MAX: usize = 4096;
/// Anyone can knock under any name, so only so many names are remembered, and not for long.
const STRANGERS_MAX: usize = 20_000;
const STRANGER_REMEMBERED: Duration = Duration::from_secs(300);
const SESSION_REMEMBERED: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone)]
pub struct Seen {
    pub sighting: Sighting,
    /// The Raft id of the master that reported it.
    pub master: u64,
    /// When `sighting.age_ms` was true.
    as_of: Instant,
    /// It ended because its master went away or sent it on, so the agent is likely to turn up at another.
    pub with_master: bool,
}

impl Seen {
    pub fn age(&self) -> Duration {
        if self.sighting.connected {
            Duration::ZERO
        } else {
            Duration::from_millis(self.sighting.age_ms) + self.as_of.elapsed()
        }
    }

    /// In microseconds since 1970.
    pub fn time(&self) -> u64 {
        Jid::now().0.saturating_sub(self.age().as_micros() as u64)
    }

    pub fn is_stranger(&self) -> bool {
        self.sighting.session == 0
    }

    fn is_superseded_by(&self, new: &Self) -> bool {
        let (old_one, new_one) = (&self.sighting, &new.sighting);
        match (self.is_stranger(), new.is_stranger()) {
            (true, true) => old_one.wrong_cluster == new_one.wrong_cluster && self.age() >= new.age(),
            (false, false) if old_one.session == new_one.session && self.master == new.master => true,
            (false, false) => !old_one.connected && self.age() >= new.age(),
            _ => false,
        }
    }
}

#[derive(Default)]
struct Table {
    agents: HashMap<String, Vec<Seen>>,
    strangers: usize,
    /// The other masters that this one hears from.
    masters: HashMap<u64, MasterState>,
}

pub struct Presence {
    me: u64,
    hub: Arc<Hub>,
    table: Mutex<Table>,
    changes: broadcast::Sender<Sighting>,
    own_sessions: AtomicU64,
}

impl Presence {
    pub fn new(me: u64, hub: Arc<Hub>) -> Self {
        Self {
            me,
            hub,
            table: Mutex::default(),
            changes: broadcast::Sender::new(CHANGES_QUEUED_MAX),
            own_sessions: AtomicU64::new(0),
        }
    }

    pub fn session_opened(&self, sighting: Sighting) {
        self.own_sessions.fetch_add(1, Ordering::Relaxed);
        self.saw(sighting);
    }

    pub fn session_closed(&self, sighting: Sighting) {
        self.own_sessions.fetch_sub(1, Ordering::Relaxed);
        self.saw(Sighting { connected: false, ..sighting });
    }

    /// Records what this master saw itself, and tells the others.
    pub fn saw(&self, sighting: Sighting) {
        self.heard(self.me, sighting.clone());
        _ = self.changes.send(sighting);
    }

    pub fn heard(&self, master: u64, sighting: Sighting) {
        let new = Seen { with_master: sighting.moving, sighting, master, as_of: Instant::now() };
        let table = &mut *self.table.lock();
        if new.is_stranger() && !table.agents.contains_key(&new.sighting.id) {
            if table.strangers >= STRANGERS_MAX {
                return;
            }
            table.strangers += 1;
        }
        if !new.is_stranger() {
            self.hub.agents.note(&new.sighting.id);
        }
        let seen = table.agents.entry(new.sighting.id.clone()).or_default();
        seen.retain(|old| !old.is_superseded_by(&new));
        if !new.is_stranger() && seen.iter().any(|other| other.sighting.connected) {
            self.hub.nudge(&new.sighting.id);
        }
        if new.sighting.connected
            || !seen.iter().any(|old| new.is_superseded_by(old) && !old.sighting.connected)
        {
            seen.push(new);
        }
    }

    /// What another master needs to know, and then the changes to it.
    pub fn follow(&self) -> (Vec<Sighting>, broadcast::Receiver<Sighting>) {
        let (changes, table) = (self.changes.subscribe(), self.table.lock());
        // Ended sessions are passed on too, so that a restarted master knows when agents were last seen.
        let known =
            table.agents.values().flatten().filter(|seen| seen.master == self.me || !seen.sighting.connected);
        (
            known
                .map(|seen| Sighting { age_ms: seen.age().as_millis() as u64, ..seen.sighting.clone() })
                .collect(),
            changes,
        )
    }

    pub fn master_spoke(&self, master: u64, state: MasterState) {
        self.table.lock().masters.insert(master, state);
    }

    /// Returns whether it was in contact until now.
    pub fn master_lost(&self, master: u64) -> bool {
        let mut table = self.table.lock();
        if table.masters.remove(&master).is_none() {
            return false;
        }
        for seen in table
            .agents
            .values_mut()
            .flatten()
            .filter(|seen| seen.master == master && seen.sighting.connected)
        {
            (seen.sighting.connected, seen.as_of, seen.with_master) = (false, Instant::now(), true);
            self.hub.nudge(&seen.sighting.id);
            self.hub.agents.note(&seen.sighting.id);
        }
        true
    }

    pub fn master_state(&self, master: u64) -> Option<MasterState> {
        self.table.lock().masters.get(&master).cloned()
    }

    /// This one included.
    pub fn reachable_masters(&self) -> BTreeSet<u64> {
        self.table.lock().masters.keys().copied().chain([self.me]).collect()
    }

    /// The agent's open sessions and its last ended one, the most recent first.
    pub fn sessions(&self, id: &str) -> Vec<Seen> {
        let table = self.table.lock();
        let mut sessions: Vec<_> =
            table.agents.get(id).into_iter().flatten().filter(|seen| !seen.is_stranger()).cloned().collect();
        sessions.sort_by_key(|seen| (seen.age(), std::cmp::Reverse(seen.as_of)));
        sessions
    }

    pub fn last_session(&self, id: &str) -> Option<Seen> {
        self.sessions(id).into_iter().next()
    }

    pub fn is_connected(&self, id: &str) -> bool {
        self.table.lock().agents.get(id).is_some_and(|seen| seen.iter().any(|seen| seen.sighting.connected))
    }

    pub fn own_sessions(&self) -> u64 {
        self.own_sessions.load(Ordering::Relaxed)
    }

    /// The sessions that are open at this master.
    pub fn own_sightings(&self) -> Vec<Sighting> {
        let table = self.table.lock();
        let own =
            table.agents.values().flatten().filter(|seen| seen.master == self.me && seen.sighting.connected);
        own.map(|seen| seen.sighting.clone()).collect()
    }

    /// Those who knocked and were not let in.
    pub fn strangers(&self) -> Vec<Seen> {
        self.table.lock().agents.values().flatten().filter(|seen| seen.is_stranger()).cloned().collect()
    }

    pub fn forget_the_old(&self) {
        let table = &mut *self.table.lock();
        table.agents.retain(|_, seen| {
            seen.retain(|seen| {
                seen.age() < if seen.is_stranger() { STRANGER_REMEMBERED } else { SESSION_REMEMBERED }
            });
            !seen.is_empty()
        });
        table.strangers = table.agents.values().filter(|seen| seen.iter().all(Seen::is_stranger)).count();
    }
}

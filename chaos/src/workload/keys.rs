//! Accepting, rejecting, deleting and listing the guests' keys, and trying whether they work.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::Client;
use crate::history::{Action, Change, KeyState};
use crate::lab::{Host, Output, pick};
use crate::scenario::Role;

const LISTS: [(&str, KeyState); 3] = [
    ("minions_pre", KeyState::Pending),
    ("minions", KeyState::Accepted),
    ("minions_rejected", KeyState::Rejected),
];

impl Client<'_, '_> {
    pub(super) fn touch_keys(&mut self, via: &Host) -> Result<()> {
        let Some(guest) = self.rng.choice(self.lab.of(&via.site, Role::Guest)) else { return Ok(()) };
        match self.rng.u8(..10) {
            0..3 => self.list_keys(via),
            3..7 => {
                let to = [KeyState::Accepted, KeyState::Accepted, KeyState::Rejected, KeyState::Absent];
                let to = pick(&mut self.rng, &to);
                self.change_key(via, guest, to)
            }
            // One takes the guest's open connection, and the other makes a new one.
            7..9 => self.use_key(via, guest, &["exec", "-t", "1", "-L", &guest.name, "test.ping"]),
            _ => self.use_key(guest, guest, &["call", "-t", "1", "test.ping"]),
        }
        .map(drop)
    }

    pub(super) fn list_keys(&self, via: &Host) -> Result<Result<(), String>> {
        let began = self.now();
        let output = via.run(&["key", "-L"])?;
        let (listing, guests) = (output.json(), self.lab.of(&via.site, Role::Guest));
        let states = guests.iter().map(|guest| (guest.name.clone(), state_in(&listing, &guest.name)));
        let states = if output.error.is_none() { states.collect() } else { BTreeMap::new() };
        self.record(via, began, Action::ListKeys { states }, output.error)
    }

    fn change_key(&self, via: &Host, guest: &Host, to: KeyState) -> Result<Result<(), String>> {
        let flags: &[&str] = match to {
            KeyState::Accepted => &["--include-rejected", "-a"],
            KeyState::Rejected => &["--include-accepted", "-r"],
            KeyState::Absent | KeyState::Pending => &["-d"],
        };
        let began = self.now();
        let output = via.run(&[&["key", "-y"], flags, &[&guest.name]].concat())?;
        let action = Action::ChangeKey { id: guest.name.clone(), to, result: change(&output, &guest.name) };
        self.record(via, began, action, output.error)
    }

    fn use_key(&self, via: &Host, guest: &Host, ping: &[&str]) -> Result<Result<(), String>> {
        let began = self.now();
        let answer = via.run(ping)?.json();
        let worked = answer[&guest.name] == true || answer["local"] == true;
        // A refusal is no error: it is what a key that is not accepted should meet.
        self.record(via, began, Action::UseKey { id: guest.name.clone(), worked }, None)
    }
}

fn state_in(listing: &Value, id: &str) -> KeyState {
    let has = |list: &str| listing[list].as_array().is_some_and(|ids| ids.iter().any(|listed| listed == id));
    LISTS.into_iter().find(|(list, _)| has(list)).map_or(KeyState::Absent, |(_, state)| state)
}

/// `salt-key` prints the key with its state before it sends the change, which holds only for that state.
fn change(output: &Output, id: &str) -> Change {
    match (state_in(&output.json(), id), &output.error) {
        (KeyState::Absent, None) => Change::NoMatch,
        (KeyState::Absent, Some(_)) => Change::NotDone,
        (from, None) => Change::Done { from },
        (_, Some(error)) if error.contains("has changed since it was listed") => Change::NotDone,
        (from, Some(_)) => Change::Unsure { from },
    }
}

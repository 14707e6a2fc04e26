//! Each key is a register, and works only while it is accepted.

use std::collections::BTreeMap;

use super::Finding;
use super::linear::{self, Event, NEVER, Step};
use crate::history::KeyState::{Absent, Accepted, Pending};
use crate::history::{Action, Change, History, KeyState};

#[derive(Clone, Debug)]
enum KeyStep {
    List(KeyState),
    Change(Change, KeyState),
}

impl Step for KeyStep {
    type State = KeyState;

    fn after(&self, state: Option<KeyState>) -> Option<Option<KeyState>> {
        // An agent asks for acceptance whenever it likes, so an absent key may turn out to be pending.
        let can_be =
            |wanted| state.is_none_or(|state| state == wanted || (state, wanted) == (Absent, Pending));
        match *self {
            Self::List(seen) => can_be(seen).then_some(Some(seen)),
            Self::Change(Change::Done { from }, to) => can_be(from).then_some(Some(to)),
            Self::Change(Change::Unsure { from }, to) if can_be(from) => Some(state.map(|_| to)),
            Self::Change(Change::NoMatch, to) => (can_be(Absent) || can_be(to)).then_some(state),
            Self::Change(Change::Unsure { .. } | Change::NotDone, _) => Some(state),
        }
    }

    fn may_rest_on(&self, other: &Self) -> bool {
        !matches!(other, Self::List(_) | Self::Change(Change::NoMatch, _))
    }
}

fn registers(history: &History) -> BTreeMap<&str, Vec<Event<KeyStep>>> {
    let mut registers = BTreeMap::<_, Vec<_>>::new();
    for (number, operation) in history.numbered() {
        let steps = match &operation.action {
            Action::ListKeys { states } => {
                states.iter().map(|(id, state)| (id, KeyStep::List(*state))).collect()
            }
            Action::ChangeKey { result: Change::NotDone, .. } => continue,
            Action::ChangeKey { id, to, result } => vec![(id, KeyStep::Change(*result, *to))],
            _ => continue,
        };
        for (id, step) in steps {
            let ended = if matches!(step, KeyStep::Change(Change::Unsure { .. }, _)) {
                NEVER
            } else {
                operation.ended
            };
            registers.entry(id.as_str()).or_default().push(Event {
                number,
                began: operation.began,
                ended,
                step,
                times: 1,
            });
        }
    }
    registers
}

pub fn linearizable(history: &History, finding: &mut Finding) {
    for (id, events) in registers(history) {
        linear::check(&format!("the key {id}"), &events, history, finding);
    }
}

pub fn revoked_keys_fail(history: &History, finding: &mut Finding) {
    let registers = registers(history);
    for (number, used) in history.numbered() {
        let Action::UseKey { id, worked } = &used.action else { continue };
        let events = registers.get(id.as_str()).map_or(&[][..], Vec::as_slice);
        let revokes = |event: &&Event<_>| {
            matches!(event.step, KeyStep::Change(Change::Done { .. }, to) if to != Accepted)
                && event.ended < used.began
        };
        let Some(revoked) = events.iter().rfind(revokes) else { continue };
        let may_come_between = |event: &Event<_>| {
            matches!(event.step, KeyStep::Change(Change::Done { .. } | Change::Unsure { .. }, Accepted))
                && event.ended >= revoked.began
                && event.began <= used.ended
        };
        if events.iter().any(may_come_between) {
            continue;
        }
        finding.checked += 1;
        if *worked {
            let message =
                format!("the key of {id} worked after it was taken away, and nobody accepted it between");
            finding.prove(history, message, [revoked.number, number]);
        }
    }
}

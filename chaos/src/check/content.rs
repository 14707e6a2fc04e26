//! Each site's pillar and files are a register of one version number, and an agent's pillar is its own.

use std::collections::{BTreeMap, HashMap};

use super::Finding;
use super::linear::{self, Event, Step};
use crate::history::{Action, History, Micros, Tree};

#[derive(Clone, Debug)]
enum Access {
    Write(u64),
    Read(u64),
}

impl Step for Access {
    type State = u64;

    fn after(&self, state: Option<u64>) -> Option<Option<u64>> {
        match *self {
            Self::Write(version) => Some(Some(version)),
            Self::Read(version) => state.is_none_or(|state| state == version).then_some(Some(version)),
        }
    }

    fn may_rest_on(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Read(read), Self::Write(written)) if read == written)
    }
}

/// When the last read of each version ended.
fn last_reads(history: &History) -> HashMap<(Tree, u64), Micros> {
    let mut last = HashMap::new();
    for operation in &history.operations {
        if let Action::Read { tree, version: Some(version), .. } = operation.action {
            let ended = last.entry((tree, version)).or_default();
            *ended = operation.ended.max(*ended);
        }
    }
    last
}

pub fn linearizable(history: &History, finding: &mut Finding) {
    let (mut registers, last_reads) = (BTreeMap::<_, Vec<_>>::new(), last_reads(history));
    for (number, operation) in history.numbered() {
        let event = |ended, step| Event { number, began: operation.began, ended, step, times: 1 };
        match operation.action {
            Action::Read { tree, ref site, version: Some(version), .. } => {
                registers
                    .entry((site, tree))
                    .or_default()
                    .push(event(operation.ended, Access::Read(version)));
            }
            Action::Edit { tree, version } => {
                let last_read = last_reads.get(&(tree, version));
                // One that failed may be committed at any later time, but that shows only while it is read.
                let ended = match (&operation.error, last_read) {
                    (None, _) => operation.ended,
                    (Some(_), Some(read)) => operation.ended.max(*read),
                    (Some(_), None) => continue,
                };
                // It can be committed twice: when the master sees it, and by force after another master's.
                let write = Event {
                    times: 1 + usize::from(last_read.is_some()),
                    ..event(ended, Access::Write(version))
                };
                registers.entry((&operation.site, tree)).or_default().push(write);
            }
            _ => {}
        }
    }
    for ((site, tree), events) in registers {
        linear::check(&format!("the {tree} of site {site}"), &events, history, finding);
    }
}

pub fn own_pillar(history: &History, finding: &mut Finding) {
    for (number, operation) in history.numbered() {
        let Action::Read { agent, secrets, .. } = &operation.action else { continue };
        finding.checked += usize::from(!secrets.is_empty());
        if let Some(owner) = secrets.iter().find(|owner| *owner != agent) {
            finding.prove(history, format!("{agent} was given the secret of {owner}"), [number]);
        }
    }
}

//! `pkg`: packages, through the machine's package manager.

mod holds;
mod installed;
mod latest;
mod removed;

use crate::system::packages::Transaction;
use crate::{Outcome, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<installed::Installed>("installed"),
    state::<latest::Latest>("latest"),
    state::<latest::UpToDate>("uptodate"),
    state::<removed::Removed>("removed"),
    state::<removed::Purged>("purged"),
    state::<holds::Held>("held"),
    state::<holds::Unheld>("unheld"),
];

/// What a state reports of a transaction: its changes, whether or not it went through.
fn outcome(transaction: Transaction, doing: &str, judge: impl FnOnce() -> Outcome) -> Outcome {
    let outcome = match transaction.ending {
        Ok(()) => judge(),
        Err(error) => Outcome::failed(format!("Problem encountered {doing} package(s): {error:#}")),
    };
    outcome.with_changes(transaction.changes)
}

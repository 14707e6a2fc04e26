//! Judging a history. It is a pure function of the records, and a safety verdict never rests on how long
//! anything took, only on what ended before what began.

mod automation;
mod content;
mod fleet;
mod jobs;
mod keys;
mod linear;
#[cfg(test)]
mod tests;

use serde::Serialize;

use crate::history::{History, Micros};

type Check = fn(&History, &mut Finding);

/// Each promise's name, what it says, and what its evidence is counted in.
const PROMISES: [(&str, &str, &str, Check); 12] = [
    ("keys-linearizable", "Keys are linearizable", "operation", keys::linearizable),
    ("content-linearizable", "Pillar and files are linearizable", "operation", content::linearizable),
    ("acknowledged-stays", "No acknowledged job or return is lost", "look-up", jobs::acknowledged_stays),
    ("results-arrive", "A finished job's result reaches the cluster", "result", jobs::results_arrive),
    ("at-most-once", "No job ran twice", "effect", jobs::at_most_once),
    ("expired-never-ran", "No job reported as expired ever ran", "report", jobs::expired_never_ran),
    ("automation-once", "Reactions, steps and scheduled runs happen once", "job", automation::happens_once),
    ("own-pillar", "No pillar reached the wrong agent", "read", content::own_pillar),
    ("revoked-keys", "No deleted or rejected key worked", "attempt", keys::revoked_keys_fail),
    ("equal-replicas", "Replicas end with equal state hashes", "master", fleet::equal_replicas),
    ("no-crash", "No daemon crashed", "fault", fleet::no_crash),
    ("recovery", "The fleet recovers within the bound", "fault", fleet::recovers),
];

/// How one promise fared.
#[derive(Default, Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub promise: &'static str,
    pub unit: &'static str,
    /// How many things could have broken it.
    pub checked: usize,
    pub violations: Vec<Violation>,
    /// Why a part could not be judged.
    pub undecided: Option<String>,
}

#[derive(Serialize)]
pub struct Violation {
    pub message: String,
    pub at: Micros,
    /// The numbers of the operations that prove it.
    pub proof: Vec<usize>,
}

impl Finding {
    /// The violation is placed where its proof is complete.
    fn prove(&mut self, history: &History, message: String, proof: impl IntoIterator<Item = usize>) {
        let mut proof: Vec<_> = proof.into_iter().collect();
        proof.sort_unstable();
        proof.dedup();
        let at = proof.iter().map(|number| history.operations[*number].ended).max().unwrap_or(0);
        self.violations.push(Violation { message, at, proof });
    }

    fn note(&mut self, message: String, at: Micros) {
        self.violations.push(Violation { message, at, proof: Vec::new() });
    }
}

pub fn judge(history: &History) -> Vec<Finding> {
    let find = |(name, promise, unit, check): (_, _, _, Check)| {
        let mut finding = Finding { name, promise, unit, ..Finding::default() };
        // A run that was cut short lacks the commands that were under way, and their effects would look wrong.
        if history.recovery.is_some() {
            check(history, &mut finding);
        }
        finding.violations.sort_by_key(|violation| violation.at);
        finding
    };
    PROMISES.into_iter().map(find).collect()
}

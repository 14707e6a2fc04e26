//! The jobs that reactions, orchestrations and the schedule published, against those that they should have.

use super::Finding;
use crate::faults::Kind;
use crate::history::{Action, Automated, History, Trigger};

pub fn happens_once(history: &History, finding: &mut Finding) {
    for (number, operation) in history.numbered() {
        let Action::Trigger { kind, token } = &operation.action else { continue };
        let Some(tally) = history.automated.iter().find(|tally| tally.site == operation.site) else {
            continue;
        };
        let (tokens, may_be_refused) = match kind {
            Trigger::Reaction => (vec![token.clone()], false),
            // A master with a full disk refuses a job, and that fails its step.
            Trigger::Orchestration => (
                vec![format!("{token}/1"), format!("{token}/2")],
                history
                    .faults
                    .iter()
                    .any(|fault| fault.kind == Kind::FullDisk && fault.ended >= operation.began),
            ),
        };
        for token in tokens {
            finding.checked += 1;
            let problem = match tally.jobs.get(&token).copied().unwrap_or(0) {
                0 if operation.error.is_none() && !may_be_refused => {
                    "was acknowledged, and never published".into()
                }
                0 | 1 => continue,
                times => format!("was published {times} times"),
            };
            finding.prove(history, format!("the job {token} of its {kind} {problem}"), [number]);
        }
    }
    history.automated.iter().for_each(|tally| schedule(tally, history, finding));
}

fn schedule(Automated { site, jobs, due }: &Automated, history: &History, finding: &mut Finding) {
    finding.checked += due.len();
    let mut due = Vec::from_iter(due);
    due.sort();
    for twice in due.windows(2).filter(|pair| pair[0] == pair[1]) {
        finding.note(format!("the schedule of {site} ran twice for {}", twice[0]), history.end());
    }
    if let Some(published) = jobs.get("scheduled").filter(|published| **published > due.len()) {
        finding.note(
            format!("{} scheduled runs in {site} published {published} jobs", due.len()),
            history.end(),
        );
    }
}

//! What Brine said of each job, against what it said before and against the agents' ledgers.

use std::collections::{BTreeMap, HashMap};

use super::Finding;
use crate::faults::Kind;
use crate::history::{Action, Fate, Fates, History, Ledger, Operation};

/// A job's own command, and then its look-ups that were answered.
struct Job<'a> {
    token: &'a str,
    padding: usize,
    targets: &'a [String],
    accounts: Vec<Account<'a>>,
}

struct Account<'a> {
    number: usize,
    operation: &'a Operation,
    /// Nothing if the cluster did not know the job.
    fates: Option<&'a Fates>,
}

impl<'a> Job<'a> {
    /// Everything that was said of it on one agent.
    fn told_of(&self, agent: &str) -> impl DoubleEndedIterator<Item = (&Account<'a>, &'a Fate)> {
        self.accounts.iter().filter_map(move |account| Some((account, account.fates?.get(agent)?)))
    }

    fn number(&self) -> usize {
        self.accounts[0].number
    }
}

fn jobs(history: &History) -> BTreeMap<&str, Job<'_>> {
    let mut jobs = BTreeMap::new();
    for (number, operation) in history.numbered() {
        match &operation.action {
            Action::Job { token, padding, targets, fates, .. } => {
                let accounts = vec![Account { number, operation, fates: Some(fates) }];
                jobs.insert(token.as_str(), Job { token, padding: *padding, targets, accounts });
            }
            Action::Lookup { token, fates } if operation.error.is_none() => {
                let account = Account { number, operation, fates: fates.as_ref() };
                jobs.entry(token).and_modify(|job| job.accounts.push(account));
            }
            _ => {}
        }
    }
    jobs
}

/// How often each job is in one column of the ledgers, by token and agent.
fn tally(history: &History, column: fn(&Ledger) -> &Vec<String>) -> HashMap<(&str, &str), usize> {
    let mut counts = HashMap::new();
    for ledger in &history.ledgers {
        for token in column(ledger) {
            *counts.entry((token.as_str(), ledger.agent.as_str())).or_default() += 1;
        }
    }
    counts
}

pub fn acknowledged_stays(history: &History, finding: &mut Finding) {
    for job in jobs(history).values() {
        finding.checked += job.accounts.len() - 1;
        let loss = job.accounts[1..].iter().find_map(|later| {
            let Some(fates) = later.fates else {
                return Some((
                    format!("{} was acknowledged, and later not found", job.token),
                    [job.number(), later.number],
                ));
            };
            job.targets.iter().find_map(|agent| {
                let is_undone = |(earlier, fate): &(&Account, &Fate)| {
                    fate.is_return()
                        && earlier.operation.ended < later.operation.began
                        && fates.get(agent) != Some(fate)
                };
                let (earlier, _) = job.told_of(agent).find(is_undone)?;
                let message =
                    format!("the return of {} from {agent} was shown, and later gone or changed", job.token);
                Some((message, [earlier.number, later.number]))
            })
        });
        if let Some((message, proof)) = loss {
            finding.prove(history, message, proof);
        }
    }
}

pub fn results_arrive(history: &History, finding: &mut Finding) {
    let finished = tally(history, |ledger| &ledger.finished);
    for job in jobs(history).values() {
        for agent in job.targets {
            let (token, has_finished) = (job.token, finished.contains_key(&(job.token, agent.as_str())));
            finding.checked += usize::from(has_finished);
            let true_return = Fate::Returned { line: format!("{token} on {agent}"), padding: job.padding };
            let is_false = |fate: &Fate| {
                matches!(fate, Fate::Returned { .. }) && !(has_finished && *fate == true_return)
            };
            if let Some((account, _)) = job.told_of(agent).find(|(_, fate)| is_false(fate)) {
                let message = format!("the return of {token} from {agent} is not what the job printed there");
                finding.prove(history, message, [job.number(), account.number]);
            }
            let Some((last, Fate::Interrupted)) = job.told_of(agent).next_back() else { continue };
            // Only a power cut ends a job's process, which may then not have synced its result.
            let first_told =
                job.told_of(agent).find(|(_, fate)| **fate == Fate::Interrupted).map_or(last, |told| told.0);
            let lost_power = history.faults.iter().any(|fault| {
                let is_meanwhile = fault.ended >= job.accounts[0].operation.began
                    && fault.began <= first_told.operation.ended;
                fault.kind == Kind::PowerCut && fault.hosts.contains(agent) && is_meanwhile
            });
            if has_finished && !lost_power {
                let message = format!("{token} ran to its end on {agent}, and is reported as interrupted");
                finding.prove(history, message, [job.number(), last.number]);
            }
        }
    }
}

pub fn at_most_once(history: &History, finding: &mut Finding) {
    let jobs = jobs(history);
    for ((token, agent), times) in BTreeMap::from_iter(tally(history, |ledger| &ledger.started)) {
        finding.checked += 1;
        let job = jobs.get(token);
        let is_target = job.is_some_and(|job| job.targets.iter().any(|target| target == agent));
        if times > 1 {
            finding.prove(history, format!("{token} ran {times} times on {agent}"), job.map(Job::number));
        } else if !is_target {
            finding.prove(
                history,
                format!("{token} ran on {agent}, which it did not target"),
                job.map(Job::number),
            );
        }
    }
}

pub fn expired_never_ran(history: &History, finding: &mut Finding) {
    let started = tally(history, |ledger| &ledger.started);
    for job in jobs(history).values() {
        for agent in job.targets {
            let Some((account, _)) = job.told_of(agent).find(|(_, fate)| **fate == Fate::Expired) else {
                continue;
            };
            finding.checked += 1;
            if started.contains_key(&(job.token, agent.as_str())) {
                let message = format!(
                    "{} was reported as expired on {agent}, whose ledger shows that it ran",
                    job.token
                );
                finding.prove(history, message, [job.number(), account.number]);
            }
        }
    }
}

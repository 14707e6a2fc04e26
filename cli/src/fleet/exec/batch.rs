//! `--batch`: a window of agents that moves on as each one finishes.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use anyhow::{Result, bail};
pub use brine_modules::conductor::BatchSize;
use brine_proto::wire::{Resolved, Stage};
use brine_proto::{Args, Value};
use brine_sls::python;
use futures_util::stream::SelectAll;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::canary::Ledger;
use super::compound;
use super::screen::Screen;
use crate::fleet::job::{Call, Outcome, Outcomes, Publisher};

/// The matches that can take a job now, and the others. One that is changing masters gets the time to.
pub async fn roll_call(publisher: &Publisher, resolved: Resolved) -> Result<(Vec<String>, Vec<String>)> {
    let mut away = BTreeSet::new();
    if !resolved.absent.is_empty() {
        let ping = Call { function: "test.ping".to_owned(), args: Args::default() };
        let outcomes = publisher.run_on(&ping, resolved.absent).await?;
        away.extend(
            outcomes.into_iter().filter(|outcome| outcome.result.is_err()).map(|outcome| outcome.agent),
        );
    }
    Ok(resolved.agents.into_iter().partition(|agent| !away.contains(agent)))
}

pub struct Pace {
    pub size: usize,
    pub pause: Duration,
    /// How many agents must succeed before any other starts.
    pub canaries: usize,
    /// With one failure more, no further agent starts.
    pub failures_max: Option<usize>,
}

pub struct Rollout<'a> {
    publisher: &'a Publisher,
    calls: &'a [Call],
    pace: Pace,
    ledger: Option<&'a Ledger>,
    finished: usize,
    failures: usize,
    /// Agents whose failure the ledger has yet to hear of.
    unrecorded: Vec<String>,
    pub is_halted: bool,
    waiting: VecDeque<String>,
    running: BTreeSet<String>,
    /// When each place that is pausing becomes free, soonest first.
    pausing: VecDeque<Instant>,
    outcomes: SelectAll<Outcomes>,
}

impl<'a> Rollout<'a> {
    pub fn new(
        publisher: &'a Publisher,
        calls: &'a [Call],
        agents: Vec<String>,
        pace: Pace,
        ledger: Option<&'a Ledger>,
    ) -> Self {
        Self {
            publisher,
            calls,
            pace,
            ledger,
            finished: 0,
            failures: 0,
            unrecorded: Vec::new(),
            is_halted: false,
            waiting: agents.into(),
            running: BTreeSet::new(),
            pausing: VecDeque::new(),
            outcomes: SelectAll::new(),
        }
    }

    pub async fn run(&mut self, screen: &mut Screen<'_>) -> Result<()> {
        while !(self.waiting.is_empty() && self.running.is_empty()) {
            self.fill_places(screen).await?;
            let next_free = self.pausing.front().copied();
            tokio::select! {
                Some(outcome) = self.outcomes.next() => self.take(outcome?, screen)?,
                () = sleep_until(next_free.unwrap_or_else(Instant::now)), if next_free.is_some() => drop(self.pausing.pop_front()),
                else => bail!("the master ended a job without reporting all its targets"),
            }
            // Places that come free together are filled by one job, and a failure among them is seen first.
            while let Some(Some(outcome)) = self.outcomes.next().now_or_never() {
                self.take(outcome?, screen)?;
            }
            if let Some(ledger) = self.ledger {
                ledger.mark(std::mem::take(&mut self.unrecorded), Stage::Failed).await?;
            }
        }
        Ok(())
    }

    async fn fill_places(&mut self, screen: &Screen<'_>) -> Result<()> {
        let mut free = (self.pace.size - self.running.len() - self.pausing.len()).min(self.waiting.len());
        if self.finished < self.pace.canaries {
            free = free.min(self.pace.canaries - self.finished - self.running.len());
        }
        if free == 0 {
            return Ok(());
        }
        let agents: Vec<_> = self.waiting.drain(..free).collect();
        screen.narrate(&format!("\nExecuting run on {}\n", python::repr(&Value::from_iter(&agents))))?;
        if let Some(ledger) = self.ledger {
            // Before the job, so that no second command can start them too.
            ledger.mark(agents.clone(), Stage::Started).await?;
        }
        self.running.extend(agents.iter().cloned());
        let job = self.publisher.publish_to(&self.calls[0], agents.clone()).await;
        if let (Err(_), Some(ledger)) = (&job, self.ledger) {
            // They may or may not have been sent it, which is for `--retry-failed` to decide.
            _ = ledger.mark(agents, Stage::Failed).await;
        }
        let job = job?;
        screen.announce(job.jid)?;
        self.outcomes.push(compound::follow(self.publisher, self.calls, job));
        Ok(())
    }

    fn take(&mut self, outcome: Outcome, screen: &mut Screen<'_>) -> Result<()> {
        self.running.remove(&outcome.agent);
        if !self.pace.pause.is_zero() {
            self.pausing.push_back(Instant::now() + self.pace.pause);
        }
        let (has_failed, is_canary) = (outcome.retcode() != 0, self.finished < self.pace.canaries);
        self.finished += 1;
        self.failures += usize::from(has_failed);
        self.unrecorded.extend(has_failed.then(|| outcome.agent.clone()));
        screen.show(outcome)?;
        let is_too_many = self.pace.failures_max.is_some_and(|most| self.failures > most);
        if has_failed && (is_canary || is_too_many) && !self.waiting.is_empty() {
            let cause = match self.ledger {
                None => "failhard",
                Some(_) if is_canary => "a failed canary",
                Some(_) => "too many failures",
            };
            tracing::error!("Batch run stopped due to {cause}. Not started: {}", names(&self.waiting));
            self.waiting.clear();
            self.is_halted = true;
        }
        Ok(())
    }

    /// What a rollout that is cut short leaves behind.
    pub fn unfinished(&self) -> String {
        format!(
            "Started, and in `salt-run jobs.active`: {}\nNot started: {}{}",
            names(&self.running),
            names(&self.waiting),
            self.ledger.map(|ledger| format!("\n{}", ledger.advice())).unwrap_or_default()
        )
    }
}

fn names<'a>(agents: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = agents.into_iter().map(String::as_str).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(",") }
}

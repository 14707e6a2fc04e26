//! `--batch`: a window of agents that moves on as each one finishes.

use std::collections::{BTreeSet, VecDeque};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, bail};
use brine_proto::wire::Resolved;
use brine_proto::{Args, Value};
use brine_sls::python;
use futures_util::stream::SelectAll;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::compound;
use super::screen::Screen;
use crate::fleet::job::{Call, Outcome, Outcomes, Publisher};

#[derive(Clone, Copy, Debug)]
pub enum BatchSize {
    Agents(usize),
    Percent(f64),
}

impl FromStr for BatchSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = match text.strip_suffix('%').or_else(|| text.strip_prefix('%')) {
            Some(share) => {
                share.parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Agents),
        };
        size.ok_or("write a number of agents such as 3, or a share such as 10%")
    }
}

impl BatchSize {
    fn of(self, agents: usize) -> usize {
        match self {
            Self::Agents(size) => size.max(1),
            Self::Percent(share) => ((share / 100.0 * agents as f64) as usize).max(1),
        }
    }
}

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

pub struct Rollout<'a> {
    publisher: &'a Publisher,
    calls: &'a [Call],
    size: usize,
    pause: Duration,
    stops_at_failure: bool,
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
        size: BatchSize,
        pause: Duration,
        stops_at_failure: bool,
    ) -> Self {
        Self {
            publisher,
            calls,
            size: size.of(agents.len()),
            pause,
            stops_at_failure,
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
        }
        Ok(())
    }

    async fn fill_places(&mut self, screen: &Screen<'_>) -> Result<()> {
        let free = (self.size - self.running.len() - self.pausing.len()).min(self.waiting.len());
        if free == 0 {
            return Ok(());
        }
        let agents: Vec<_> = self.waiting.drain(..free).collect();
        screen.narrate(&format!("\nExecuting run on {}\n", python::repr(&Value::from_iter(&agents))))?;
        self.running.extend(agents.iter().cloned());
        let job = self.publisher.publish_to(&self.calls[0], agents).await?;
        screen.announce(job.jid)?;
        self.outcomes.push(compound::follow(self.publisher, self.calls, job));
        Ok(())
    }

    fn take(&mut self, outcome: Outcome, screen: &mut Screen<'_>) -> Result<()> {
        self.running.remove(&outcome.agent);
        if !self.pause.is_zero() {
            self.pausing.push_back(Instant::now() + self.pause);
        }
        let halts = self.stops_at_failure && outcome.retcode() != 0 && !self.waiting.is_empty();
        screen.show(outcome)?;
        if halts {
            tracing::error!("Batch run stopped due to failhard. Not started: {}", names(&self.waiting));
            self.waiting.clear();
        }
        Ok(())
    }

    /// What a rollout that is cut short leaves behind.
    pub fn unfinished(&self) -> String {
        format!(
            "Started, and in `salt-run jobs.active`: {}\nNot started: {}",
            names(&self.running),
            names(&self.waiting)
        )
    }
}

fn names<'a>(agents: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = agents.into_iter().map(String::as_str).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(",") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_rounds_down_but_never_to_nothing() {
        let size = |text: &str, agents| text.parse::<BatchSize>().map(|size| size.of(agents)).ok();
        assert_eq!(
            [size("50%", 5), size("%10", 5), size("0", 5), size("7", 5)],
            [Some(2), Some(1), Some(1), Some(7)]
        );
        assert_eq!([size("half", 5), size("-1", 5), size("nan%", 5)], [None; 3]);
    }
}

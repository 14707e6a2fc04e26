//! The table of this agent's jobs, from offer to acknowledgement. One task owns it.
//!
//! A job starts only on a grant, and stays in the table until its ending is committed. After that the cluster
//! grants it no more, so no offer, however often repeated, runs it twice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::from_agent::Message as Outgoing;
use brine_proto::wire::to_agent::Message as Incoming;
use brine_proto::wire::{
    Empty, Ending, Facts, FromAgent, Hello, Job, JobRef, Report, TargetStatus, Verdict, random_id,
};
use brine_proto::{Jid, VERSION};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::remote::refresh_marker;
use crate::runner::Runner;

/// Past this, offers are left for later: they come again on the next connection, or expire.
const JOBS_MAX: usize = 4096;
pub const PROCESSES_MAX: usize = 256;
/// A larger return would hold up the session, so it goes over another connection.
pub const SESSION_RETURN_BYTES: usize = 64 << 10;
const DELIVERY_RETRY_PAUSE: Duration = Duration::from_secs(10);
const REFRESH_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub enum Event {
    Connected(mpsc::UnboundedSender<FromAgent>),
    Message(Box<Incoming>),
}

enum Stage {
    /// Whether this agent still matches the target.
    Checking,
    /// For room to run. It is unclaimed, so it can still expire.
    Waiting(Job),
    Claiming(Job),
    Running {
        apart: bool,
    },
    Reporting(Ending),
    Delivering,
}

enum Step {
    Matches(Box<Job>),
    Ended(Ending),
    Committed,
}

pub struct Jobs {
    runner: Runner,
    /// The runner again, after each refresh of grains or pillar.
    pub refreshed: watch::Sender<Runner>,
    /// New for each run of the agent, so that a job is never granted to two runs.
    claimant: u64,
    table: BTreeMap<u64, Stage>,
    /// Those in the table that have files in the journal.
    journaled: BTreeSet<u64>,
    steps: JoinSet<(u64, Step)>,
    session: Option<mpsc::UnboundedSender<FromAgent>>,
}

impl Jobs {
    pub fn recover(runner: Runner) -> std::io::Result<Self> {
        let left = runner.journal.jobs()?;
        let mut jobs = Self {
            refreshed: watch::Sender::new(runner.clone()),
            runner,
            claimant: random_id(),
            table: BTreeMap::new(),
            journaled: BTreeSet::new(),
            steps: JoinSet::new(),
            session: None,
        };
        for jid in left.into_iter().filter(|_| !brine_proto::planted::is_on("drop-outbox")) {
            let ending = jobs.runner.clone().adopt(jid);
            jobs.enter(jid, Stage::Running { apart: true }, async { Step::Ended(ending.await) });
        }
        Ok(jobs)
    }

    pub async fn run(&mut self, mut events: mpsc::Receiver<Event>) -> Result<(), tokio::task::JoinError> {
        let mut checks = tokio::time::interval(REFRESH_CHECK_INTERVAL);
        loop {
            tokio::select! {
                Some(event) = events.recv() => match event {
                    Event::Connected(session) => self.greet(session),
                    Event::Message(message) => self.receive(*message).await,
                },
                Some(step) = self.steps.join_next() => {
                    let (jid, step) = step?;
                    self.advance(jid, step).await;
                }
                _ = checks.tick(), if !self.runner.link.options.is_simulated() => self.refresh_if_asked().await,
            }
        }
    }

    /// What is lost with a session is sent again by `greet`.
    fn send(&self, message: Outgoing) {
        if let Some(session) = &self.session {
            _ = session.send(FromAgent { message: Some(message) });
        }
    }

    fn greet(&mut self, session: mpsc::UnboundedSender<FromAgent>) {
        self.session = Some(session);
        let (held, level) = (self.table.keys().copied().collect(), self.runner.link.options.level());
        self.send(Outgoing::Hello(Hello { claimant: self.claimant, facts: Some(self.facts()), held, level }));
        self.table.keys().for_each(|jid| self.tell(*jid));
    }

    /// Sends what the master should hear about a job in its present stage.
    fn tell(&self, jid: u64) {
        match self.table.get(&jid) {
            Some(Stage::Claiming(_)) => self.send(Outgoing::Claim(JobRef { jid })),
            Some(Stage::Reporting(ending)) => {
                self.send(Outgoing::Report(Report { jid, ending: Some(ending.clone()) }))
            }
            _ => {}
        }
    }

    fn enter(&mut self, jid: u64, stage: Stage, step: impl Future<Output = Step> + Send + 'static) {
        self.journaled.extend(matches!(stage, Stage::Running { apart: true }).then_some(jid));
        self.table.insert(jid, stage);
        self.steps.spawn(async move { (jid, step.await) });
    }

    async fn receive(&mut self, message: Incoming) {
        match message {
            Incoming::Offer(job) if self.table.contains_key(&job.jid) => {}
            Incoming::Offer(job) if self.table.len() >= JOBS_MAX => {
                tracing::warn!("job {} has to wait: this agent holds {JOBS_MAX} jobs", Jid(job.jid));
            }
            Incoming::Offer(job) => {
                self.refresh_if_asked().await;
                self.consider(job);
            }
            Incoming::ClaimReply(reply) => self.settle_claim(reply.jid, reply.verdict()),
            Incoming::Ack(JobRef { jid }) if matches!(self.table.get(&jid), Some(Stage::Reporting(_))) => {
                self.advance(jid, Step::Committed).await;
            }
            Incoming::Probe(_) => self.send(Outgoing::ProbeReply(Empty {})),
            Incoming::Ack(_) | Incoming::News(_) | Incoming::Relocate(_) => {}
        }
    }

    fn consider(&mut self, job: Job) {
        let kind = job.targeting.as_ref().map_or("", |targeting| &targeting.kind);
        if matches!(kind, "glob" | "list" | "pcre") {
            return self.queue(job);
        }
        let objection = self.runner.clone().objection(job.clone());
        self.enter(job.jid, Stage::Checking, async {
            match objection.await {
                None => Step::Matches(Box::new(job)),
                Some(reason) => Step::Ended(Ending::without_return(TargetStatus::Expired, reason)),
            }
        });
    }

    /// Quick jobs never wait, so that a full agent can still be pinged and told to kill a job.
    fn queue(&mut self, job: Job) {
        let jid = job.jid;
        if brine_modules::is_quick(&job.function) {
            self.table.insert(jid, Stage::Claiming(job));
            self.tell(jid);
        } else {
            self.table.insert(jid, Stage::Waiting(job));
            self.claim_waiting();
        }
    }

    fn claim_waiting(&mut self) {
        let wanted =
            usize::try_from(self.runner.link.options.process_count_max).ok().filter(|count| *count > 0);
        let takes_room = |stage: &&Stage| match stage {
            Stage::Claiming(job) => !brine_modules::is_quick(&job.function),
            Stage::Running { apart } => *apart,
            _ => false,
        };
        let room =
            wanted.unwrap_or(PROCESSES_MAX).saturating_sub(self.table.values().filter(takes_room).count());
        let waiting = self
            .table
            .values()
            .filter_map(|stage| if let Stage::Waiting(job) = stage { Some(job) } else { None });
        for job in waiting.take(room).cloned().collect::<Vec<_>>() {
            let jid = job.jid;
            self.table.insert(jid, Stage::Claiming(job));
            self.tell(jid);
            brine_proto::planted::is_on("skip-claim").then(|| self.settle_claim(jid, Verdict::Granted));
        }
    }

    fn settle_claim(&mut self, jid: u64, verdict: Verdict) {
        let Some(Stage::Claiming(job)) = self.table.get(&jid) else { return };
        let (job, runner) = (job.clone(), self.runner.clone());
        match verdict {
            Verdict::Granted => {
                tracing::info!(jid = %Jid(jid), function = job.function, user = job.user, "running a job");
                let apart = !brine_modules::is_quick(&job.function);
                return self.enter(jid, Stage::Running { apart }, async move {
                    Step::Ended(if apart { runner.run_apart(job).await } else { runner.run_here(job).await })
                });
            }
            Verdict::Late => {
                self.report(
                    jid,
                    Ending::without_return(TargetStatus::Expired, "its grant reached it too late"),
                );
            }
            Verdict::Taken => {
                tracing::warn!(
                    "job {} went to another process with this agent's key; if a second machine has the same key, \
                     give it its own `id` and delete its agent.key",
                    Jid(jid)
                );
                self.table.remove(&jid);
            }
            Verdict::Closed => _ = self.table.remove(&jid),
        }
        self.claim_waiting();
    }

    async fn advance(&mut self, jid: u64, step: Step) {
        match step {
            Step::Matches(job) => self.queue(*job),
            Step::Ended(ending) => {
                // Whoever sees the result can then target the grains that the job set.
                self.refresh_if_asked().await;
                self.report(jid, ending);
                self.claim_waiting();
            }
            Step::Committed => {
                self.table.remove(&jid);
                if self.journaled.remove(&jid) {
                    self.runner.journal.forget(jid);
                }
            }
        }
    }

    fn report(&mut self, jid: u64, ending: Ending) {
        if ending.value.len() <= SESSION_RETURN_BYTES {
            self.table.insert(jid, Stage::Reporting(ending));
            return self.tell(jid);
        }
        let client = self.runner.client();
        self.enter(jid, Stage::Delivering, async move {
            while let Err(error) = client.deliver(jid, ending.clone()).await {
                tracing::warn!("the result of job {} is waiting: {error}", Jid(jid));
                tokio::time::sleep(DELIVERY_RETRY_PAUSE).await;
            }
            Step::Committed
        });
    }

    fn facts(&self) -> Facts {
        Facts { level: 0, grains: self.runner.grains.encode().into(), version: VERSION.to_owned() }
    }

    async fn refresh_if_asked(&mut self) {
        if std::fs::remove_file(refresh_marker(&self.runner.link.options)).is_err() {
            return;
        }
        // A new cell, so that a compile already under way cannot fill it with the old pillar.
        self.runner.pillar = Arc::default();
        if !self.runner.link.options.is_simulated() {
            self.gather_grains().await;
        }
        self.refreshed.send_replace(self.runner.clone());
    }

    async fn gather_grains(&mut self) {
        let settings = self.runner.link.settings.clone();
        match tokio::task::spawn_blocking(move || brine_modules::grains::gather(&settings)).await {
            Ok(Ok(grains)) if grains == *self.runner.grains => {}
            Ok(Ok(grains)) => {
                self.runner.grains = Arc::new(grains);
                self.send(Outgoing::Facts(self.facts()));
            }
            Ok(Err(error)) => tracing::error!("keeping the old grains: {error}"),
            Err(panic) => tracing::error!("keeping the old grains: {panic}"),
        }
    }
}

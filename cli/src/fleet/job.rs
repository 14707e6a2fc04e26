//! Publishing a job, and turning what becomes of each target into something to print.

use std::time::Duration;

use anyhow::{Result, ensure};
use brine_proto::wire::{
    self, JOB_BYTES_MAX, PublishRequest, Resolved, TargetReport, TargetStatus, Targeting, WatchRequest,
};
use brine_proto::{Args, Jid, Return, Value};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde::Deserialize;

use super::{Session, target, words};
use crate::operator::{Client, Operator};
use crate::output::{Outputter, complain};

/// How long a job stays open for agents once nobody waits for it. A command that waits closes it itself.
const UNWATCHED_LIFE: Duration = Duration::from_secs(60);

pub const NO_MATCH: &str = "No minions matched the target. No command was sent, no jid was assigned.";

/// A function and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub function: String,
    pub args: Args,
}

/// Publishes jobs on the terms that the settings and flags give.
#[derive(Clone)]
pub struct Publisher {
    operator: Operator,
    /// How long to wait for agents to start. Zero for a job that is not waited for.
    pub timeout: Duration,
    gather_timeout: Duration,
    /// With this, agents that have not started when the command ends still may.
    pub deliver_within: Option<Duration>,
    pub metadata: Option<Value>,
    /// Those of the command's target. They say what the names that it showed stand for.
    pub sites: Vec<String>,
    /// If this machine's master has no quorum, it sends the job to its own agents.
    pub no_quorum: bool,
}

/// A job that the cluster has committed.
pub struct Job {
    pub jid: Jid,
    pub targets: Vec<String>,
    /// Ids that a list named and no accepted key has.
    pub strangers: Vec<String>,
}

/// What became of a job on one agent.
pub struct Outcome {
    pub agent: String,
    pub jid: Jid,
    pub result: Result<Return, Silence>,
}

/// Why an agent has no return.
pub struct Silence {
    pub status: TargetStatus,
    reason: String,
    last_seen: u64,
    /// Its site, and since when, if that is out of contact.
    pub unreachable: Option<(String, u64)>,
}

pub type Outcomes = BoxStream<'static, Result<Outcome>>;

impl Publisher {
    /// `timeout` is the flag's. As in Salt, 0 leaves the setting in force.
    pub fn new(session: &Session, timeout: Option<Duration>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Seconds {
            timeout: f64,
            gather_job_timeout: f64,
        }
        let seconds: Seconds = session.settings.view()?;
        Ok(Self {
            operator: session.operator.clone(),
            timeout: timeout
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(Duration::from_secs_f64(seconds.timeout)),
            gather_timeout: Duration::from_secs_f64(seconds.gather_job_timeout),
            deliver_within: None,
            metadata: None,
            sites: Vec::new(),
            no_quorum: false,
        })
    }

    pub async fn resolve(&self, targeting: &Targeting) -> Result<Resolved> {
        let resolved =
            self.operator.call(|mut client| async move { client.resolve(targeting.clone()).await }).await?;
        warn_of(&resolved.warnings);
        Ok(resolved)
    }

    /// Gives nothing if no agent matches. A `subset` of 0 means all that do.
    pub async fn publish(&self, call: &Call, targeting: &Targeting, subset: u32) -> Result<Option<Job>> {
        let request = &PublishRequest {
            request_id: wire::request_id(),
            targeting: Some(targeting.clone()),
            function: call.function.clone(),
            args: call.args.encode(),
            deliver_within_ms: self.deliver_within.unwrap_or(self.timeout + UNWATCHED_LIFE).as_millis()
                as u64,
            subset,
            metadata: self.metadata.as_ref().map(Value::encode).unwrap_or_default().into(),
            no_quorum: self.no_quorum,
        };
        ensure!(
            request.args.len() <= JOB_BYTES_MAX,
            "the job's arguments take {}, and the limit is {}\nhint: send large files with `salt-cp --chunked`, or from the file roots",
            words::size(request.args.len() as u64),
            words::size(JOB_BYTES_MAX as u64),
        );
        let publish = |mut client: Client| async move { client.publish(request.clone()).await };
        // Without a quorum, a second master could not tell that the first had sent the job.
        let published = if self.no_quorum {
            self.operator.call_local(publish).await?
        } else {
            self.operator.call(publish).await?
        };
        warn_of(&published.warnings);
        let strangers =
            if subset == 0 { target::unmatched(targeting, &published.targets) } else { Vec::new() };
        Ok((published.jid != 0).then_some(Job {
            jid: Jid(published.jid),
            targets: published.targets,
            strangers,
        }))
    }

    /// One outcome for each target and each stranger, as they become known.
    pub fn follow(&self, job: Job) -> Outcomes {
        let jid = job.jid;
        let strangers = stream::iter(job.strangers).map(move |agent| Ok(Outcome::of_stranger(agent, jid)));
        if job.targets.is_empty() {
            return strangers.boxed();
        }
        let reports = self.operator.follow(WatchRequest {
            jid: jid.0,
            cursor: 0,
            timeout_ms: self.timeout.as_millis() as u64,
            gather_timeout_ms: self.gather_timeout.as_millis() as u64,
            keep_queued: self.deliver_within.is_some(),
        });
        reports.map_ok(move |report| Outcome::of(report, jid)).chain(strangers).boxed()
    }

    /// Publishes to these agents. Every one of them gets an outcome, even if its key was just deleted.
    pub async fn publish_to(&self, call: &Call, agents: Vec<String>) -> Result<Job> {
        let targeting = Targeting { sites: self.sites.clone(), ..target::list_of(&agents) };
        let job = if agents.is_empty() { None } else { self.publish(call, &targeting, 0).await? };
        Ok(job.unwrap_or(Job { jid: Jid(0), targets: Vec::new(), strangers: agents }))
    }

    /// Runs a call on these agents to its end.
    pub async fn run_on(&self, call: &Call, agents: Vec<String>) -> Result<Vec<Outcome>> {
        self.follow(self.publish_to(call, agents).await?).try_collect().await
    }
}

fn warn_of(warnings: &[String]) {
    warnings.iter().for_each(|warning| complain(&format!("warning: {warning}")));
}

impl Outcome {
    fn of(report: TargetReport, jid: Jid) -> Self {
        let ending = report.ending.unwrap_or_default();
        let silence = || Silence {
            status: ending.status(),
            reason: ending.reason.clone(),
            last_seen: report.last_seen,
            unreachable: report.unreachable_since.map(|since| (report.site.clone(), since)),
        };
        Self { jid, result: ending.to_return().ok_or_else(silence), agent: report.agent }
    }

    fn of_stranger(agent: String, jid: Jid) -> Self {
        let reason = "no accepted key has this id".to_owned();
        Self {
            agent,
            jid,
            result: Err(Silence { status: TargetStatus::Expired, reason, last_seen: 0, unreachable: None }),
        }
    }

    pub fn retcode(&self) -> i32 {
        self.result.as_ref().map_or(1, |returned| returned.retcode)
    }

    pub fn outputter(&self) -> Outputter {
        self.result
            .as_ref()
            .map_or(Outputter::NoReturn, |returned| Outputter::preferred(returned.outputter.as_deref()))
    }

    /// The agent, with its return or the account of why it has none.
    pub fn into_entry(self) -> (String, Value) {
        (
            self.agent,
            self.result.map_or_else(|silence| silence.account(self.jid).into(), |returned| returned.value),
        )
    }
}

impl Silence {
    pub fn has_started(&self) -> bool {
        !matches!(self.status, TargetStatus::Queued | TargetStatus::Expired)
    }

    /// The first line is Salt's, which scripts look for.
    fn account(&self, jid: Jid) -> String {
        let meaning = match self.status {
            TargetStatus::Queued => "it has not started, and will if the agent comes back in time",
            TargetStatus::Expired => "it never started, and never will",
            TargetStatus::Interrupted => "it started, and its process died",
            _ => "it may have started, and the agent is out of contact",
        };
        let mut lines = vec![
            format!(
                "Minion did not return. [{}]",
                if self.has_started() { "No response" } else { "Not connected" }
            ),
            format!("Status: {} ({meaning})", self.status),
        ];
        lines.extend((!self.reason.is_empty()).then(|| format!("Reason: {}", self.reason)));
        lines.push(match words::timestamp(self.last_seen) {
            Some(time) => format!("Last seen: {time} ({})", words::age(self.last_seen)),
            None => "Last seen: by no running master".to_owned(),
        });
        if !matches!(self.status, TargetStatus::Expired | TargetStatus::Interrupted) {
            lines.push(format!("A late return will be in: salt-run jobs.lookup_jid {jid}"));
        }
        lines.join("\n")
    }
}

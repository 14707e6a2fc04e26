//! `--no-quorum`: jobs that this master offers and grants by itself, until the cluster can take them over.
//!
//! Such a job is offered once, to sessions that are open at that moment, and enters the job cache with no
//! target queued. So it cannot run twice either.

mod journal;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::command::Action;
use brine_proto::wire::{
    Command, Ending, EnterJob, Job, KeyState, Publish, Published, Report, Speaker, TargetStatus, Verdict,
};
use brine_store::{Change, NOT_HELD, Read};
use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::Status;

use crate::node::Node;
use journal::Journal;
pub use journal::record_forever;
pub use watch::watch;

/// How many jobs may be open, or lately ended, before further ones are refused.
const JOBS_MAX: usize = 1000;
/// How long past its deadline a job whose targets have all ended stays for a watcher.
const ENDED_STAYS: Duration = Duration::from_secs(60);

const WARNING: &str = "there is no quorum, so this job goes only to the agents that this master holds, by the \
    keys and grains that it last knew; a key deleted since may still be served, other masters know nothing of \
    the job, and its results are on this master's disk alone until the quorum returns";

pub struct Outage {
    journal: Journal,
    jobs: Mutex<HashMap<u64, Arc<Offered>>>,
}

/// A job that the cluster does not know yet.
pub struct Offered {
    job: Job,
    deadline: Instant,
    targets: tokio::sync::watch::Sender<BTreeMap<String, Target>>,
}

#[derive(Clone)]
struct Target {
    /// The one run of the agent that may have the job.
    speaker: Speaker,
    granted: bool,
    ending: Option<Ending>,
}

impl Outage {
    pub fn new(data_dir: &Path) -> Self {
        Self { journal: Journal::new(data_dir), jobs: Mutex::default() }
    }

    pub fn job(&self, jid: u64) -> Option<Arc<Offered>> {
        self.jobs.lock().get(&jid).cloned()
    }

    fn check_room(&self) -> Result<(), Status> {
        let mut jobs = self.jobs.lock();
        jobs.retain(|_, offered| {
            offered.deadline.elapsed() < ENDED_STAYS
                || offered.targets.borrow().values().any(|target| target.granted && target.ending.is_none())
        });
        if jobs.len() < JOBS_MAX {
            return Ok(());
        }
        Err(Status::resource_exhausted(format!(
            "this master has {JOBS_MAX} jobs without a quorum; wait a minute"
        )))
    }
}

/// A master goes on believing in its quorum for some heartbeats after it has gone.
pub async fn is_on(node: &Node) -> bool {
    !node.cluster.has_quorum() || node.barrier().await.is_err()
}

pub fn content_refused() -> Status {
    Status::failed_precondition(
        "without a quorum no files or pillar are served, and this job reads them; run one that does not, such as \
         `cmd.run`",
    )
}

/// Journals a job, and offers it to those of its targets that are connected here.
pub async fn offer(node: &Node, publish: Publish, mut warnings: Vec<String>) -> Result<Published, Status> {
    node.outage.check_room()?;
    let job = Job { no_quorum: true, ..publish.job.unwrap_or_default() };
    let (jid, targets) = (job.jid, targets(node, &publish.targets)?);
    let claimants = targets.iter().map(|(id, target)| (id.clone(), target.speaker.claimant)).collect();
    let entry = Action::EnterJob(EnterJob { job: Some(job.clone()), claimants });
    tracing::warn!(jid = %brine_proto::Jid(jid), user = job.user, function = job.function, "sending a job without a quorum");

    let deadline = Instant::now() + Duration::from_micros(publish.deliver_within_us);
    let offered = Offered { job, deadline, targets: tokio::sync::watch::Sender::new(targets) };
    node.outage.jobs.lock().insert(jid, Arc::new(offered));
    node.outage.journal.add(jid, Command { action: Some(entry), ..Command::default() }).await?;
    node.hub.announce(Change::Published { jid, targets: publish.targets.clone() });
    warnings.push(WARNING.to_owned());
    Ok(Published { jid, targets: publish.targets, warnings })
}

fn targets(node: &Node, ids: &[String]) -> Result<BTreeMap<String, Target>, Status> {
    let held: HashMap<_, _> =
        node.presence.own_sightings().into_iter().map(|seen| (seen.id, seen.claimant)).collect();
    let (view, mut targets) = (node.view(), BTreeMap::new());
    for id in ids {
        let public_key = view.key(KeyState::Accepted, id)?.unwrap_or_default().public_key;
        let speaker = Speaker { id: id.clone(), public_key, claimant: held.get(id).copied().unwrap_or(0) };
        let ending = (speaker.claimant == 0).then(|| Ending::without_return(TargetStatus::Expired, NOT_HELD));
        targets.insert(id.clone(), Target { speaker, granted: false, ending });
    }
    Ok(targets)
}

impl Offered {
    /// The job, if it is meant for this run of this agent.
    pub fn offer_to(&self, id: &str, claimant: u64) -> Option<Job> {
        let is_meant = |target: &Target| target.speaker.claimant == claimant && target.ending.is_none();
        self.targets.borrow().get(id).is_some_and(is_meant).then(|| self.job.clone())
    }

    pub fn claim(&self, id: &str, claimant: u64) -> Verdict {
        let mut verdict = Verdict::Closed;
        self.targets.send_modify(|targets| {
            let own = targets.get_mut(id).filter(|target| target.speaker.claimant == claimant);
            if let Some(target) = own.filter(|target| target.ending.is_none()) {
                let in_time = Instant::now() <= self.deadline;
                target.granted |= in_time;
                verdict = if in_time { Verdict::Granted } else { Verdict::Late };
            }
        });
        verdict
    }

    /// Returns once the ending is on this master's disk.
    pub async fn report(&self, node: &Node, id: &str, ending: Ending) -> Result<(), Status> {
        let target = self.targets.borrow().get(id).cloned();
        let Some(target) = target.filter(|target| target.ending.is_none()) else { return Ok(()) };
        self.journal_ending(node, target.speaker, ending.clone()).await?;
        self.targets.send_modify(|targets| {
            targets
                .get_mut(id)
                .into_iter()
                .for_each(|target| _ = target.ending.get_or_insert(ending.clone()));
        });
        Ok(())
    }

    /// Closes a target, unless its claim has got in first.
    async fn expire(&self, node: &Node, id: &str, reason: String) -> Result<(), Status> {
        let (ending, mut closed) = (Ending::without_return(TargetStatus::Expired, reason), None);
        self.targets.send_modify(|targets| {
            if let Some(target) =
                targets.get_mut(id).filter(|target| !target.granted && target.ending.is_none())
            {
                target.ending = Some(ending.clone());
                closed = Some(target.speaker.clone());
            }
        });
        match closed {
            Some(speaker) => self.journal_ending(node, speaker, ending).await,
            None => Ok(()),
        }
    }

    async fn journal_ending(&self, node: &Node, speaker: Speaker, ending: Ending) -> Result<(), Status> {
        let action = Some(Action::Report(Report { jid: self.job.jid, ending: Some(ending) }));
        node.outage
            .journal
            .add(self.job.jid, Command { speaker: Some(speaker), action, ..Command::default() })
            .await
    }
}

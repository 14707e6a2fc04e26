//! A stock minion's session. The master claims each job for it and sends it once, then asks whether it still runs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use brine_compat::keys::Minion;
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{Ending, Job, JobRef, Sighting, TargetStatus, Verdict, random_id};
use brine_proto::{Args, Jid, Map, Value, map};
use brine_sls::matcher::{Subject, Target};
use brine_store::Read;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tonic::Status;

use super::super::Agent;
use super::subscriber::{FIRST_PAUSE, PAUSE_MAX, Subscriber, load};
use super::{as_agent, identity, now, refused, requests, returns};
use crate::hub::Mail;
use crate::node::{Node, unexpected_outcome};

/// A minion that answers no probe for this long counts as out of contact.
const SILENCE_MAX: Duration = Duration::from_secs(60);

pub struct Session<'a> {
    subscriber: &'a mut Subscriber,
    node: Arc<Node>,
    minion: Minion,
    agent: Agent,
    wants_signatures: bool,
    sighting: Sighting,
    /// The jobs that were claimed here. This master's state may show them as queued for a moment longer.
    claimed: BTreeSet<u64>,
    /// When to look at the running jobs next, and the pause after that.
    review: Option<(Instant, Duration)>,
    question: Option<Question>,
    /// The jobs that the minion's last list lacked. They may be in its queue, or their returns on the way.
    missed: BTreeSet<u64>,
}

/// The probe that is open.
struct Question {
    since: Instant,
    running: BTreeSet<u64>,
    /// If it is about one of the missed jobs, and not for the list.
    doubted: Option<u64>,
}

impl<'a> Session<'a> {
    pub fn open(
        subscriber: &'a mut Subscriber,
        minion: Minion,
        wants_signatures: bool,
    ) -> Result<Self, Status> {
        let (node, agent) = (subscriber.node.clone(), as_agent(&minion, &subscriber.line.address()));
        let sighting = Sighting {
            id: agent.id.to_string(),
            session: random_id(),
            claimant: random_id(),
            address: agent.address.clone(),
            version: node.view().facts(agent.id.as_str())?.unwrap_or_default().version,
            connected: true,
            ..Sighting::default()
        };
        node.presence.session_opened(sighting.clone());
        node.metrics.agent_sessions.inc();
        tracing::info!("{} is connected as a stock minion", agent.id);
        Ok(Self {
            subscriber,
            node,
            minion,
            agent,
            wants_signatures,
            sighting,
            claimed: BTreeSet::new(),
            review: None,
            question: None,
            missed: BTreeSet::new(),
        })
    }

    pub async fn run(mut self) -> Result<(), Status> {
        let mailbox = self.node.hub.subscribe(&self.sighting.id);
        self.learn_grains().await?;
        self.read_mail(Mail::default()).await?;
        loop {
            let due = self.review.map(|(due, _)| due);
            tokio::select! {
                mail = mailbox.next() => self.read_mail(mail).await?,
                (_, answer) = self.subscriber.asker.answer() => self.hear(&answer).await?,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => self.review().await?,
                ended = self.subscriber.line.hung_up() => return Err(ended),
            }
        }
    }

    async fn send(&mut self, job: Map) -> Result<(), Status> {
        let identity = identity(&self.node)?;
        let unsettled = identity.host.unsettled_for(&self.minion, now());
        if !unsettled.is_zero() {
            sleep(unsettled).await;
        }
        let payload =
            identity.host.publish(&self.minion, job, self.wants_signatures, now()).map_err(refused)?;
        self.subscriber.send(&payload).await
    }

    /// A minion sends its grains only as it asks for pillar, which one that has just been imported need not do.
    async fn learn_grains(&mut self) -> Result<(), Status> {
        if self.node.view().facts(&self.sighting.id)?.is_some() {
            return Ok(());
        }
        let probe = self.subscriber.probe("grains.items", &[]);
        self.send(probe).await?;
        let (_, grains) = timeout(SILENCE_MAX, self.subscriber.asker.answer()).await.map_err(|_| silent())?;
        requests::keep_grains(&self.node, &self.agent, grains.into_map().unwrap_or_default()).await
    }

    async fn read_mail(&mut self, mail: Mail) -> Result<(), Status> {
        let (node, id, claimant) = (self.node.clone(), self.sighting.id.clone(), self.sighting.claimant);
        for offered in Vec::from_iter(mail.offers.iter().filter_map(|jid| node.outage.job(*jid))) {
            if let Some(job) = offered.offer_to(&id, claimant)
                && offered.claim(&id, claimant) == Verdict::Granted
            {
                self.send(load_of(&id, job)).await?;
            }
        }
        let open = node.view().open_jobs_of(&id)?;
        self.agent.check(&node)?;
        self.claimed.retain(|jid| open.contains(jid));
        for &jid in &open {
            let is_queued =
                node.view().target(jid, &id)?.is_some_and(|target| target.status() == TargetStatus::Queued);
            if is_queued && self.claimed.insert(jid) {
                self.claim(jid).await?;
            }
        }
        if !open.is_empty() {
            let soon = Instant::now() + FIRST_PAUSE;
            self.review = Some((self.review.map_or(soon, |(due, _)| due.min(soon)), FIRST_PAUSE));
        }
        Ok(())
    }

    async fn claim(&mut self, jid: u64) -> Result<(), Status> {
        let (node, agent, claimant) = (&self.node, &self.agent, self.sighting.claimant);
        let Some(job) = node.view().job(jid)? else { return Ok(()) };
        let claim = agent.says(claimant, Action::Claim(JobRef { jid }));
        let Some(Answer::Verdict(verdict)) = returns::commit(node, &claim).await? else {
            return Err(unexpected_outcome());
        };
        match Verdict::try_from(verdict) {
            Ok(Verdict::Granted) => self.send(load_of(&self.sighting.id, job)).await,
            Ok(Verdict::Late) => {
                self.end(jid, TargetStatus::Expired, "its master could not claim the job in time").await
            }
            _ => Ok(()),
        }
    }

    async fn end(&mut self, jid: u64, status: TargetStatus, reason: &str) -> Result<(), Status> {
        returns::report(
            &self.node,
            &self.agent,
            self.sighting.claimant,
            jid,
            Ending::without_return(status, reason),
        )
        .await
    }

    /// The minion's running jobs, but for those that another of its sessions watches.
    fn running(&self) -> Result<BTreeSet<u64>, Status> {
        let (node, id) = (&self.node, self.sighting.id.as_str());
        let mut others = node.presence.sessions(id);
        others.retain(|seen| seen.sighting.connected && seen.sighting.claimant != self.sighting.claimant);
        let (view, mut running) = (node.view(), BTreeSet::new());
        for jid in view.open_jobs_of(id)? {
            let target = view.target(jid, id)?.filter(|target| target.status() == TargetStatus::Running);
            if target
                .is_some_and(|target| others.iter().all(|seen| seen.sighting.claimant != target.claimant))
            {
                running.insert(jid);
            }
        }
        Ok(running)
    }

    async fn review(&mut self) -> Result<(), Status> {
        let running = self.running()?;
        if running.is_empty() {
            (self.review, self.question) = (None, None);
            self.subscriber.asker.drop_question();
            return Ok(());
        }
        let pause = self.review.map_or(FIRST_PAUSE, |(_, pause)| pause);
        self.review = Some((Instant::now() + pause, PAUSE_MAX.min(2 * pause)));
        let doubted = running.intersection(&self.missed).next().copied();
        let question = self.question.get_or_insert(Question { since: Instant::now(), running, doubted });
        let probe = match question.doubted {
            _ if question.since.elapsed() >= SILENCE_MAX => return Err(silent()),
            Some(jid) => self.subscriber.probe("saltutil.find_job", &[&Jid(jid).to_string()]),
            None => self.subscriber.probe("saltutil.running", &[]),
        };
        self.send(probe).await
    }

    async fn hear(&mut self, answer: &Value) -> Result<(), Status> {
        match (self.question.take(), answer) {
            (Some(Question { doubted: Some(jid), .. }), Value::Map(found)) => {
                self.missed.remove(&jid);
                if found.is_empty() {
                    let reason = "the minion is not running the job, and has sent no return";
                    self.end(jid, TargetStatus::Interrupted, reason).await?;
                }
            }
            (Some(Question { running, .. }), Value::List(jobs)) => {
                let listed = jobs.iter().filter_map(|job| job.get("jid")?.as_str()?.parse::<Jid>().ok());
                self.missed = &running - &listed.map(|jid| jid.0).collect();
            }
            _ => return Ok(()),
        }
        if !self.missed.is_empty() {
            self.review = Some((Instant::now() + FIRST_PAUSE, FIRST_PAUSE));
        }
        Ok(())
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.node.presence.session_closed(self.sighting.clone());
    }
}

fn silent() -> Status {
    Status::deadline_exceeded("it has stopped answering")
}

/// A minion that thinks it is no target says nothing. So it is told of the target only where it must agree.
fn load_of(id: &str, job: Job) -> Map {
    // Named arguments go last, where they win on the minion as they did in the access check.
    let args = Args::decode(&job.args).unwrap_or_default().to_list();
    let mut load = load(Jid(job.jid).to_string(), &job.user, &job.function, args);
    let (targeting, nothing) = (job.targeting.unwrap_or_default(), Map::new());
    let matches = |target: Target| target.matches(&Subject { id, grains: &nothing, pillar: &nothing });
    if matches!(targeting.kind.as_str(), "glob" | "pcre")
        && Target::parse(&targeting.kind, &targeting.expression(), ":", &nothing).is_ok_and(matches)
    {
        load.extend(map! { "tgt" => targeting.expression(), "tgt_type" => targeting.kind });
    } else {
        load.extend(map! { "tgt" => vec![id], "tgt_type" => "list" });
    }
    if let Some(metadata) = Value::decode(&job.metadata).ok().filter(Value::is_truthy) {
        load.insert("metadata", metadata);
    }
    load
}

//! One agent's session: offers go down, claims and reports come up.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::level;
use brine_proto::wire::command::Action;
use brine_proto::wire::from_agent::Message as Incoming;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::to_agent::Message as Outgoing;
use brine_proto::wire::{
    ClaimReply, ClusterNews, Empty, Ending, Facts, FromAgent, JobRef, Move, RETURN_PART_BYTES, Report,
    Sighting, TargetStatus, ToAgent, Verdict, random_id,
};
use brine_store::Read;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Code, Status, Streaming};

use super::Agent;
use super::enrolment::tame_version;
use super::service::decode_map;
use crate::events;
use crate::hub::Mail;
use crate::node::{Node, unexpected_outcome};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// An agent that reads nothing for this long is dropped.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// Past this, the agent's further messages stay unread.
const COMMITS_IN_FLIGHT_MAX: usize = 64;

/// Boxed, since a channel keeps room for dozens of messages whatever its limit.
type Sender = mpsc::Sender<Result<Box<Outgoing>, Status>>;

pub fn start(node: Arc<Node>, agent: Agent, incoming: Streaming<FromAgent>) -> BoxStream<ToAgent> {
    let (sender, outgoing) = mpsc::channel(4);
    tokio::spawn(async move {
        let id = agent.id.clone();
        if let Err(status) = converse(node, agent, incoming, sender.clone()).await {
            tracing::info!("the session of {id} ended: {}", brine_proto::net::describe(&status));
            _ = sender.send_timeout(Err(status), SEND_TIMEOUT).await;
        }
    });
    Box::pin(ReceiverStream::new(outgoing).map_ok(|message| ToAgent { message: Some(*message) }))
}

async fn converse(
    node: Arc<Node>,
    agent: Agent,
    mut incoming: Streaming<FromAgent>,
    sender: Sender,
) -> Result<(), Status> {
    let Ok(Ok(Some(FromAgent { message: Some(Incoming::Hello(hello)) }))) =
        timeout(HELLO_TIMEOUT, incoming.message()).await
    else {
        return Err(Status::invalid_argument("a session starts with a hello"));
    };
    let (mail, mut news) = (node.hub.subscribe(agent.id.as_str()), node.news.subscribe());
    node.barrier().await?;
    agent.check(&node)?;
    let facts = checked(&node, hello.facts.unwrap_or_default(), hello.level)?;
    if node.view().facts(agent.id.as_str())?.as_ref() != Some(&facts) {
        node.commit(&agent.says(hello.claimant, Action::SetFacts(facts.clone()))).await?;
    }

    let sighting = Sighting {
        id: agent.id.to_string(),
        session: random_id(),
        claimant: hello.claimant,
        address: agent.address.clone(),
        version: facts.version,
        connected: true,
        level: hello.level,
        ..Sighting::default()
    };
    node.presence.session_opened(sighting.clone());
    node.metrics.agent_sessions.inc();
    let held = hello.held.into_iter().collect();
    let mut session =
        Session { node, agent, sender, sighting, held, rival: None, commits: FuturesUnordered::new() };
    // The barrier has just shown that there is a quorum.
    let first_news = ClusterNews { has_quorum: true, ..news.borrow_and_update().clone() };
    session.send(Outgoing::News(first_news)).await?;
    session.read_mail(Mail { look_again: true, ..Mail::default() }).await?;

    let (node, speaker) = (session.node.clone(), session.agent.speaker(hello.claimant));
    session.commits.push(Box::pin(async move {
        while events::started(&node, speaker.clone()).await.is_err_and(|it| it.code() == Code::Unavailable) {}
        Ok(None)
    }));

    // New grains are committed before anything that the agent says after them.
    let mut facts_pending = false;
    loop {
        tokio::select! {
            message = incoming.message(), if !facts_pending && session.commits.len() < COMMITS_IN_FLIGHT_MAX => {
                let Some(FromAgent { message }) = message? else { return Ok(()) };
                facts_pending = matches!(message, Some(Incoming::Facts(_)));
                message.map_or(Ok(()), |message| session.receive(message))?;
            }
            Some(reply) = session.commits.next() => {
                facts_pending &= !session.commits.is_empty();
                if let Some(reply) = reply? {
                    session.reply(reply).await?;
                }
            }
            mail = mail.next() => session.read_mail(mail).await?,
            Ok(()) = news.changed() => {
                let news = news.borrow_and_update().clone();
                session.send(Outgoing::News(news)).await?;
            }
            () = session.sender.closed() => return Ok(()),
        }
    }
}

fn checked(node: &Node, facts: Facts, spoken: u32) -> Result<Facts, Status> {
    decode_map(&facts.grains, "grains")?;
    // A master of the first level would drop the field, and then differ from the others.
    let level = if node.view().level()? > brine_proto::level::FIRST { spoken } else { 0 };
    Ok(Facts { version: tame_version(&facts.version), level, ..facts })
}

struct Session {
    node: Arc<Node>,
    agent: Agent,
    sender: Sender,
    sighting: Sighting,
    /// The jobs whose endings are taken care of: those that the agent holds, and those reported lost.
    held: HashSet<u64>,
    /// Another session with this key, which this one has been probed about.
    rival: Option<u64>,
    commits: FuturesUnordered<BoxFuture<'static, Result<Option<Outgoing>, Status>>>,
}

impl Session {
    async fn send(&mut self, message: Outgoing) -> Result<(), Status> {
        let sent = self.sender.send_timeout(Ok(Box::new(message)), SEND_TIMEOUT).await;
        sent.map_err(|_| Status::unavailable("the agent has stopped reading"))
    }

    async fn reply(&mut self, reply: Outgoing) -> Result<(), Status> {
        if let Outgoing::ClaimReply(claim) = &reply
            && claim.verdict() == Verdict::Taken
        {
            // It may have gone to an earlier run of this agent, whose claim was late, and then nobody has it.
            self.held.remove(&claim.jid);
            let (node, id) = (self.node.clone(), self.agent.id.clone());
            self.commits.push(Box::pin(async move {
                while node.barrier().await.is_err() {}
                node.hub.nudge(id.as_str());
                Ok(None)
            }));
        }
        self.send(reply).await
    }

    /// Commits what the agent said, for as long as that takes, and then replies.
    fn commit(
        &mut self,
        action: Action,
        reply: impl FnOnce(Option<Answer>) -> Result<Option<Outgoing>, Status> + Send + 'static,
    ) {
        let (node, command) = (self.node.clone(), self.agent.says(self.sighting.claimant, action));
        self.commits.push(Box::pin(async move {
            let _turn = match &command.action {
                Some(Action::Claim(JobRef { jid }) | Action::Report(Report { jid, .. })) => {
                    node.turns.take(*jid).await
                }
                _ => None,
            };
            loop {
                match node.commit(&command).await {
                    Err(status) if status.code() == Code::Unavailable => {}
                    answer => return reply(answer?),
                }
            }
        }));
    }

    fn receive(&mut self, message: Incoming) -> Result<(), Status> {
        match message {
            Incoming::Facts(facts) => {
                self.commit(Action::SetFacts(checked(&self.node, facts, self.sighting.level)?), |_| Ok(None))
            }
            Incoming::Claim(JobRef { jid }) if let Some(offered) = self.node.outage.job(jid) => {
                let verdict = offered.claim(self.agent.id.as_str(), self.sighting.claimant).into();
                self.commits.push(Box::pin(async move {
                    Ok(Some(Outgoing::ClaimReply(ClaimReply { jid, verdict })))
                }));
            }
            Incoming::Claim(job) => self.commit(Action::Claim(job), move |answer| match answer {
                Some(Answer::Verdict(verdict)) => {
                    Ok(Some(Outgoing::ClaimReply(ClaimReply { jid: job.jid, verdict })))
                }
                _ => Err(unexpected_outcome()),
            }),
            Incoming::Report(report) if prost::Message::encoded_len(&report) > RETURN_PART_BYTES => {
                return Err(Status::out_of_range("a return this large must be delivered in parts"));
            }
            Incoming::Report(Report { jid, ending }) if let Some(offered) = self.node.outage.job(jid) => {
                let (node, id) = (self.node.clone(), self.agent.id.clone());
                self.commits.push(Box::pin(async move {
                    offered.report(&node, id.as_str(), ending.unwrap_or_default()).await?;
                    Ok(Some(Outgoing::Ack(JobRef { jid })))
                }));
            }
            Incoming::Report(report) => {
                self.node.metrics.job_reports.inc();
                let ack = Outgoing::Ack(JobRef { jid: report.jid });
                self.commit(Action::Report(report), |_| Ok(Some(ack)));
            }
            Incoming::ProbeReply(_) => self.flag_shared_key(self.rival.is_some()),
            Incoming::Hello(_) => return Err(Status::invalid_argument("a session has one hello")),
        }
        Ok(())
    }

    async fn read_mail(&mut self, mail: Mail) -> Result<(), Status> {
        let (view, id) = (self.node.view(), self.agent.id.clone());
        if let Some(to) = mail.relocate {
            self.ask_to_move(to).await?;
        }
        for offered in Vec::from_iter(mail.offers.iter().filter_map(|jid| self.node.outage.job(*jid))) {
            if let Some(job) = offered.offer_to(id.as_str(), self.sighting.claimant) {
                self.send(Outgoing::Offer(job)).await?;
            }
        }
        let mut jids = mail.offers;
        let mut others = Vec::new();
        if mail.look_again {
            others = self.node.presence.sessions(id.as_str());
            others.retain(|seen| seen.sighting.connected && seen.sighting.claimant != self.sighting.claimant);
            self.watch_rival(others.first().map(|seen| seen.sighting.session)).await?;
            jids = view.open_jobs_of(id.as_str())?;
        }
        self.agent.check(&self.node)?;
        for jid in jids {
            let Some(target) = view.target(jid, id.as_str())? else { continue };
            let has_claimant = target.claimant == self.sighting.claimant
                || others.iter().any(|seen| seen.sighting.claimant == target.claimant);
            match target.status() {
                TargetStatus::Queued => self.offer(jid).await?,
                TargetStatus::Running if mail.look_again && !has_claimant && self.held.insert(jid) => {
                    let reason = "the agent started again, and has no record of the job";
                    let ending = Some(Ending::without_return(TargetStatus::Interrupted, reason));
                    self.commit(Action::Report(Report { jid, ending }), |_| Ok(None));
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn offer(&mut self, jid: u64) -> Result<(), Status> {
        let Some(job) = self.node.view().job(jid)? else { return Ok(()) };
        // Checked after the job is read: it may be meant for the next holder of this id.
        self.agent.check(&self.node)?;
        self.send(Outgoing::Offer(job)).await
    }

    async fn ask_to_move(&mut self, to: Move) -> Result<(), Status> {
        if !std::mem::replace(&mut self.sighting.moving, true) {
            self.node.presence.saw(self.sighting.clone());
        }
        self.node.metrics.agent_moves.inc();
        if self.sighting.level > level::FIRST {
            return self.send(Outgoing::Relocate(to)).await;
        }
        // An agent of the first level knows only one reason to look for another master.
        self.send(Outgoing::News(ClusterNews { has_quorum: false, masters: Vec::new(), roots: None })).await
    }

    /// A session left over from before a restart never answers the probe, and a second machine does.
    async fn watch_rival(&mut self, rival: Option<u64>) -> Result<(), Status> {
        match std::mem::replace(&mut self.rival, rival) {
            _ if rival.is_none() => self.flag_shared_key(false),
            before if before != rival => self.send(Outgoing::Probe(Empty {})).await?,
            _ => {}
        }
        Ok(())
    }

    fn flag_shared_key(&mut self, shared: bool) {
        if std::mem::replace(&mut self.sighting.shared_key, shared) != shared {
            self.node.presence.saw(self.sighting.clone());
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.node.presence.session_closed(self.sighting.clone());
    }
}

//! Following a job's endings from a cursor, until every target is accounted for.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::command::Action;
use brine_proto::wire::{Ending, Expire, Target, TargetReport, TargetStatus, WatchEvent, WatchRequest};
use brine_store::{Read, View};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::patience::{Contact, Patience, standing};
use crate::node::Node;

/// How often the open targets are looked over.
pub(super) const REVIEW_INTERVAL: Duration = Duration::from_millis(200);
const EVENT_REPORTS_MAX: usize = 512;
/// An event takes no further report once it is this large.
const EVENT_BYTES: usize = 1 << 20;

type Sender = mpsc::Sender<Result<WatchEvent, Status>>;

pub async fn watch(
    node: Arc<Node>,
    request: WatchRequest,
) -> Result<ReceiverStream<Result<WatchEvent, Status>>, Status> {
    if let Some(offered) = node.outage.job(request.jid) {
        return Ok(super::outage::watch(node, offered, request));
    }
    node.barrier().await?;
    let (sender, events) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut watcher = Watcher { node, request, began: Instant::now(), sender };
        if let Err(status) = watcher.follow().await {
            _ = watcher.sender.send(Err(status)).await;
        }
    });
    Ok(ReceiverStream::new(events))
}

struct Watcher {
    node: Arc<Node>,
    request: WatchRequest,
    began: Instant,
    sender: Sender,
}

impl Watcher {
    async fn follow(&mut self) -> Result<(), Status> {
        let (jid, mut endings, mut reviewed) =
            (self.request.jid, self.node.hub.endings.subscribe(), Instant::now());
        let evicted = || Status::not_found(format!("job {} is not in the job cache", Jid(jid)));
        while !self.sender.is_closed() {
            let progress = self.node.view().progress(jid)?.ok_or_else(evicted)?;
            if self.request.cursor < progress.endings {
                let cursor = self.request.cursor;
                let ended = self.node.read(move |view| endings_from(&view, jid, cursor)).await?;
                if ended.is_empty() {
                    return Err(evicted());
                }
                self.request.cursor += ended.len() as u64;
                self.send(ended).await;
            } else if progress.queued + progress.running == 0 {
                break;
            } else if reviewed.elapsed() < REVIEW_INTERVAL {
                _ = timeout(REVIEW_INTERVAL, endings.changed()).await;
            } else if self.review().await? {
                break;
            } else {
                reviewed = Instant::now();
            }
        }
        Ok(())
    }

    async fn send(&self, endings: Vec<(String, Ending)>) {
        let reports = endings.into_iter().map(|(agent, ending)| report(&self.node, agent, ending)).collect();
        _ = self.sender.send(Ok(WatchEvent { cursor: self.request.cursor, reports })).await;
    }

    /// Expires the queued targets that are not worth waiting for. Once no target is, reports the rest and
    /// returns true.
    async fn review(&self) -> Result<bool, Status> {
        let (node, jid) = (&self.node, self.request.jid);
        if !node.cluster.has_quorum() {
            node.barrier().await?;
        }
        let Some(overdue) = self.began.elapsed().checked_sub(Duration::from_millis(self.request.timeout_ms))
        else {
            return Ok(false);
        };
        let gather_timeout = Duration::from_millis(self.request.gather_timeout_ms);
        let patience = Patience { overdue, gather_timeout, quorate: node.quorate_since.lock().elapsed() };
        let (mut finished, mut expiring, mut left_open) = (true, BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (id, target) in node.read(move |view| view.targets(jid)).await? {
            let (status, contact) = (target.status(), contact(node, &id));
            if !status.is_open() {
                continue;
            } else if patience.waits_for(status, contact) {
                finished = false;
            } else if status == TargetStatus::Queued && !self.request.keep_queued {
                expiring.entry(standing(status, contact).reason).or_default().push(id);
                finished = false;
            } else {
                left_open.push((id, standing(status, contact)));
            }
        }
        // They are reported as endings, once it is certain that no claim got in first.
        for (reason, agents) in expiring {
            node.act(Action::Expire(Expire { jid, agents, reason })).await?;
        }
        finished &=
            node.view().progress(jid)?.is_some_and(|progress| progress.endings == self.request.cursor);
        if finished {
            self.send(left_open).await;
        }
        Ok(finished)
    }
}

fn endings_from(view: &View, jid: u64, cursor: u64) -> io::Result<Vec<(String, Ending)>> {
    let (mut endings, mut bytes) = (Vec::new(), 0);
    while endings.len() < EVENT_REPORTS_MAX
        && bytes < EVENT_BYTES
        && let Some(id) = view.nth_ended(jid, cursor + endings.len() as u64)?
        && let Some(ending) = view.ending(jid, &id)?
    {
        bytes += ending.value.len();
        endings.push((id, ending));
    }
    Ok(endings)
}

pub(super) fn contact(node: &Node, id: &str) -> Contact {
    match node.presence.last_session(id) {
        Some(seen) if seen.sighting.connected => Contact::Connected,
        Some(seen) if seen.with_master => Contact::Orphaned(seen.age()),
        Some(seen) => Contact::Left(seen.age()),
        None => Contact::Unseen,
    }
}

/// Whether an agent is connected, or likely to be in a moment.
pub fn may_answer(node: &Node, id: &str) -> bool {
    let quorate = node.quorate_since.lock().elapsed();
    let patience = Patience { overdue: Duration::ZERO, gather_timeout: Duration::ZERO, quorate };
    patience.waits_for(TargetStatus::Queued, contact(node, id))
}

pub(super) fn report(node: &Node, agent: String, ending: Ending) -> TargetReport {
    let last_seen = node.presence.last_session(&agent).map_or(0, |seen| seen.time());
    TargetReport { agent, ending: Some(ending), last_seen }
}

/// Every target of a job as it stands, with no waiting.
pub fn reports(node: &Node, view: &View, jid: u64) -> io::Result<Vec<TargetReport>> {
    let describe = |(id, target): (String, Target)| {
        let ending = view.ending(jid, &id)?.unwrap_or_else(|| standing(target.status(), contact(node, &id)));
        Ok(report(node, id, ending))
    };
    view.targets(jid)?.into_iter().map(describe).collect()
}

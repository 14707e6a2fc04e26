//! Following a job's endings from a cursor, until every target is accounted for.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::command::Action;
use brine_proto::wire::{Expire, TargetReport, TargetStatus, WatchEvent, WatchRequest};
use brine_store::{Read, View};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::patience::Patience;
use super::standing::{Open, report};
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
                let (node, cursor) = (self.node.clone(), self.request.cursor);
                let ended = self.node.read(move |view| endings_from(&node, &view, jid, cursor)).await?;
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

    async fn send(&self, reports: Vec<TargetReport>) {
        _ = self.sender.send(Ok(WatchEvent { cursor: self.request.cursor, reports })).await;
    }

    /// Expires the queued targets that are not worth waiting for. Once no target is, reports the rest and
    /// returns true.
    async fn review(&self) -> Result<bool, Status> {
        let (node, jid) = (&self.node, self.request.jid);
        if !node.cluster.is_current() {
            node.barrier().await?;
        }
        let Some(overdue) = self.began.elapsed().checked_sub(Duration::from_millis(self.request.timeout_ms))
        else {
            return Ok(false);
        };
        let gather_timeout = Duration::from_millis(self.request.gather_timeout_ms);
        let patience = Patience { overdue, gather_timeout, quorate: node.quorate_since.lock().elapsed() };
        let (mut finished, mut expiring, mut left_open) = (true, BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (name, target) in node.read(move |view| view.targets(jid)).await? {
            if !target.status().is_open() {
                continue;
            }
            let open = Open::of(node, &name, &target);
            let (is_queued, withdrawn) =
                (open.status == TargetStatus::Queued, open.far.filter(|far| far.is_withdrawn));
            if patience.waits_for(open.status, open.contact) {
                finished = false;
            } else if is_queued && withdrawn.is_none() && !self.request.keep_queued {
                expiring.entry(open.reason_to_expire()).or_default().push(name);
                finished = false;
            } else if is_queued && withdrawn.is_some_and(|far| far.is_in_contact) && patience.waits_for_site()
            {
                finished = false;
            } else {
                left_open.push(report(node, &name, &target, None));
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

pub fn endings_from(node: &Node, view: &View, jid: u64, cursor: u64) -> io::Result<Vec<TargetReport>> {
    let (mut reports, mut bytes) = (Vec::new(), 0);
    while reports.len() < EVENT_REPORTS_MAX
        && bytes < EVENT_BYTES
        && let Some(name) = view.nth_ended(jid, cursor + reports.len() as u64)?
        && let (Some(target), Some(ending)) = (view.target(jid, &name)?, view.ending(jid, &name)?)
    {
        bytes += ending.value.len();
        reports.push(report(node, &name, &target, Some(ending)));
    }
    Ok(reports)
}

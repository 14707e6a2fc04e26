//! Following a job that the cluster does not know yet.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{Ending, TargetStatus, WatchEvent, WatchRequest};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::{Offered, Target};
use crate::jobs::patience::{Patience, standing};
use crate::jobs::standing::{contact, report};
use crate::jobs::watch::REVIEW_INTERVAL;
use crate::node::Node;

/// Its events all have cursor 0, since the job cache will number the endings in an order of its own.
pub fn watch(
    node: Arc<Node>,
    offered: Arc<Offered>,
    request: WatchRequest,
) -> ReceiverStream<Result<WatchEvent, Status>> {
    let (sender, events) = mpsc::channel(1);
    tokio::spawn(async move {
        let watcher = Watcher { node, offered, request, began: Instant::now() };
        if let Err(status) = watcher.follow(&sender).await {
            _ = sender.send(Err(status)).await;
        }
    });
    ReceiverStream::new(events)
}

struct Watcher {
    node: Arc<Node>,
    offered: Arc<Offered>,
    request: WatchRequest,
    began: Instant,
}

impl Watcher {
    async fn follow(&self, sender: &mpsc::Sender<Result<WatchEvent, Status>>) -> Result<(), Status> {
        let (mut targets, mut reported) = (self.offered.targets.subscribe(), HashSet::new());
        while !sender.is_closed() {
            if self.node.outage.job(self.request.jid).is_none() {
                return Err(Status::unavailable("the job has entered the job cache; follow it there"));
            }
            let mut open = targets.borrow_and_update().clone();
            open.retain(|id, _| !reported.contains(id));
            let mut is_waiting = false;
            for (id, target) in open {
                let Some(ending) = self.conclusion(&id, target).await? else {
                    is_waiting = true;
                    continue;
                };
                reported.insert(id.clone());
                _ = sender
                    .send(Ok(WatchEvent {
                        cursor: 0,
                        reports: vec![report(&self.node, &id, &Default::default(), Some(ending))],
                    }))
                    .await;
            }
            if !is_waiting {
                break;
            }
            _ = timeout(REVIEW_INTERVAL, targets.changed()).await;
        }
        Ok(())
    }

    /// What to report of a target, once it has ended or is not worth waiting for.
    async fn conclusion(&self, id: &str, target: Target) -> Result<Option<Ending>, Status> {
        let overdue = self.began.elapsed().checked_sub(Duration::from_millis(self.request.timeout_ms));
        let (None, Some(overdue)) = (&target.ending, overdue) else { return Ok(target.ending) };
        let gather_timeout = Duration::from_millis(self.request.gather_timeout_ms);
        let status = if target.granted { TargetStatus::Running } else { TargetStatus::Queued };
        let contact = contact(&self.node, id);
        if (Patience { overdue, gather_timeout, quorate: Duration::MAX }).waits_for(status, contact) {
            return Ok(None);
        }
        if target.granted {
            return Ok(Some(standing(status, contact)));
        }
        self.offered.expire(&self.node, id, standing(status, contact).reason).await.map(|()| None)
    }
}

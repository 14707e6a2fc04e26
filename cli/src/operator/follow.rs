//! Following a job to its end, through any change of masters.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use brine_proto::Jid;
use brine_proto::net::{describe, is_transient};
use brine_proto::wire::{TargetReport, WatchRequest};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::Operator;

/// The least time for which a command waits for a cluster that has stopped answering.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

impl Operator {
    /// Yields each target of a job once, and then ends. After an error nothing follows.
    pub fn follow(&self, request: WatchRequest) -> ReceiverStream<Result<TargetReport>> {
        let (reports, stream) = mpsc::channel(16);
        let deadline = Instant::now() + Duration::from_millis(request.timeout_ms);
        let mut follower = Follower {
            operator: self.clone(),
            request,
            deadline,
            reported: HashSet::new(),
            reports,
            lost_at: None,
        };
        tokio::spawn(async move {
            if let Err(status) = follower.follow().await {
                let jid = Jid(follower.request.jid);
                let error = anyhow!(
                    "cannot follow job {jid}: {}\nhint: agents keep their results until the cluster has them; \
                     see `salt-run jobs.list_job {jid}`",
                    describe(&status)
                );
                _ = follower.reports.send(Err(error)).await;
            }
        });
        ReceiverStream::new(stream)
    }
}

struct Follower {
    operator: Operator,
    request: WatchRequest,
    deadline: Instant,
    /// A second master does not know which targets the first reported as unknown.
    reported: HashSet<String>,
    reports: mpsc::Sender<Result<TargetReport>>,
    lost_at: Option<Instant>,
}

impl Follower {
    async fn follow(&mut self) -> Result<(), Status> {
        loop {
            match self.watch().await {
                // A master that has stopped is best left at once.
                Err(status) if is_transient(&status) && self.lost_at.is_none() => {
                    self.lost_at = Some(Instant::now())
                }
                Err(status) if is_transient(&status) && self.is_patient() => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                ended => return ended,
            }
        }
    }

    fn is_patient(&self) -> bool {
        Instant::now() < self.deadline || self.lost_at.is_some_and(|at| at.elapsed() < OUTAGE_PATIENCE)
    }

    async fn watch(&mut self) -> Result<(), Status> {
        self.request.timeout_ms = self.deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
        let request = self.request;
        let mut events =
            self.operator.try_call(|mut client| async move { client.watch(request).await }).await?;
        self.lost_at = None;
        while let Some(event) = events.message().await? {
            self.request.cursor = event.cursor;
            for report in event.reports {
                if self.reported.insert(report.agent.clone()) && self.reports.send(Ok(report)).await.is_err()
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

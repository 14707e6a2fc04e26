//! Waiting for a run and following events, through any change of masters.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use brine_proto::Jid;
use brine_proto::net::{describe, is_transient};
use brine_proto::wire::{FollowEventsRequest, JobRef, NewEvent, RunReply};
use tonic::Status;

use super::Operator;

/// How long the cluster may give no answer before a command that waits gives up.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Since when the cluster has given no answer.
#[derive(Default)]
struct Outage(Option<Instant>);

impl Outage {
    /// Returns after a pause, if it is worth trying again.
    async fn bear(&mut self, status: Status) -> Result<()> {
        if !is_transient(&status) || self.0.get_or_insert_with(Instant::now).elapsed() > OUTAGE_PATIENCE {
            return Err(anyhow!(describe(&status)));
        }
        tokio::time::sleep(RETRY_PAUSE).await;
        Ok(())
    }
}

impl Operator {
    pub async fn await_run(&self, jid: u64) -> Result<RunReply> {
        let mut outage = Outage::default();
        let lost =
            || format!("cannot wait for the result; it will be in `salt-run jobs.lookup_jid {}`", Jid(jid));
        loop {
            match self.try_call(|mut client| async move { client.await_run(JobRef { jid }).await }).await {
                Ok(reply) if !reply.goes_on => return Ok(reply),
                Ok(_) => outage = Outage::default(),
                Err(status) => outage.bear(status).await.with_context(lost)?,
            }
        }
    }

    /// Shows each event once, with its cursor, for as long as `goes_on` says so.
    pub async fn follow_events(
        &self,
        mut request: FollowEventsRequest,
        mut goes_on: impl FnMut(u64, NewEvent) -> Result<bool>,
    ) -> Result<()> {
        let (mut outage, mut open) = (Outage::default(), None);
        loop {
            let Some(events) = &mut open else {
                let asked = &request;
                match self
                    .try_call(|mut client| async move { client.follow_events(asked.clone()).await })
                    .await
                {
                    Ok(events) => (outage, open) = (Outage::default(), Some(events)),
                    // With no master to begin with, there is nothing to go on from.
                    Err(status) if request.after.is_none() => return Err(anyhow!(describe(&status))),
                    Err(status) => outage.bear(status).await?,
                }
                continue;
            };
            match events
                .message()
                .await
                .and_then(|it| it.ok_or_else(|| Status::unavailable("the master stopped")))
            {
                Ok(followed) => {
                    request.after = Some(followed.cursor);
                    if !followed.event.map_or(Ok(true), |event| goes_on(followed.cursor, event))? {
                        return Ok(());
                    }
                }
                Err(status) => {
                    open = None;
                    outage.bear(status).await?;
                }
            }
        }
    }
}

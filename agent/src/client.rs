//! Calls outside the session: files, pillar and large returns.
//!
//! They use a connection of their own, so they hold up no heartbeat and outlive the daemon.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use brine_proto::Event;
use brine_proto::net::{describe, is_transient};
use brine_proto::wire::{
    Ending, EnrolRequest, RETURN_PART_BYTES, RecordRequest, Report, ReturnPart, SendEventsRequest, request_id,
};
use parking_lot::Mutex;
use tonic::Status;

use crate::link::{Agents, Backoff, Link, Master};

pub struct Client {
    pub link: Arc<Link>,
    /// How long a call goes on trying while no master can take it.
    patience: Duration,
    master: Mutex<Option<Master>>,
}

impl Client {
    pub fn new(link: Arc<Link>, patience: Duration) -> Self {
        Self { link, patience, master: Mutex::default() }
    }

    /// Makes a call that is safe to repeat, through whichever master will take it.
    pub async fn call<T, F>(&self, request: impl Fn(Agents) -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let (mut backoff, mut failed, mut failing_since) = (Backoff::default(), None, None);
        loop {
            let connected = self.master.lock().clone();
            let found = match connected {
                Some(master) => Ok(master),
                None => self.link.find_for_calls(self.link.candidates(failed.as_ref())).await,
            };
            let trouble = match found {
                Ok(master) => {
                    if let Some(refusal) = self.link.refusal(master.key_state) {
                        return Err(io::Error::new(io::ErrorKind::PermissionDenied, refusal));
                    }
                    *self.master.lock() = Some(master.clone());
                    match request(self.link.agents(&master)).await {
                        Ok(reply) => return Ok(reply),
                        Err(status) if !is_transient(&status) && !self.link.key.has_replaced(&master.key) => {
                            return Err(io::Error::other(describe(&status)));
                        }
                        Err(status) => format!("{}: {}", failed.insert(master.address), describe(&status)),
                    }
                }
                Err(trouble) => trouble,
            };
            *self.master.lock() = None;
            if failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
                return Err(io::Error::other(trouble));
            }
            backoff.pause().await;
        }
    }

    /// Replaces the agent's key with one that it endorses, which the cluster accepts in its place.
    pub async fn rotate_key(&self) -> anyhow::Result<()> {
        self.call(|_| async { Ok(()) }).await?;
        let master = self.master.lock().take().context("the connection was lost; try again")?;
        let asking = EnrolRequest { only_asking: true, ..master.key.request() };
        ensure!(
            self.link.enrol(&master, asking).await?.takes_successors,
            "the cluster cannot rotate keys yet; upgrade its masters, and run `brine cluster upgrade finalize`"
        );
        self.link.key.rotate()?;
        Ok(self.call(|_| async { Ok(()) }).await?)
    }

    /// Returns once the cluster has committed the events. It fires each once, or refuses them all.
    pub async fn send_events(&self, events: Vec<Event>) -> io::Result<()> {
        let request =
            SendEventsRequest { request_id: request_id(), events: events.iter().map(Into::into).collect() };
        self.send(request, |mut agents, sent| async move { agents.send_events(sent).await }).await.map(drop)
    }

    /// Hands over a job that was started on this machine, with its ending.
    pub async fn enter_in_job_cache(&self, record: RecordRequest, ending: Ending) -> io::Result<()> {
        let job = self.send(record, |mut agents, record| async move { agents.record(record).await }).await?;
        self.deliver(job.jid, ending).await
    }

    /// Hands over an ending of any size, and returns once the cluster has committed it.
    pub async fn deliver(&self, jid: u64, mut ending: Ending) -> io::Result<()> {
        while ending.value.len() > RETURN_PART_BYTES {
            let part =
                ReturnPart { jid, number: ending.parts, data: ending.value.split_to(RETURN_PART_BYTES) };
            self.send(part, |mut agents, part| async move { agents.deliver_part(part).await }).await?;
            ending.parts += 1;
        }
        let report = Report { jid, ending: Some(ending) };
        self.send(report, |mut agents, report| async move { agents.deliver(report).await }).await.map(drop)
    }

    /// [`Client::call`] for a call with one request and one reply.
    pub async fn send<R: Clone, T, F>(&self, request: R, method: impl Fn(Agents, R) -> F) -> io::Result<T>
    where
        F: Future<Output = Result<tonic::Response<T>, Status>>,
    {
        Ok(self.call(|agents| method(agents, request.clone())).await?.into_inner())
    }
}

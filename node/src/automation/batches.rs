//! An orchestration's jobs, all at once or in batches. Each batch is noted before it is published.

use std::collections::{BTreeMap, VecDeque};

use brine_modules::conductor::{Answer, BatchSize, Order};
use brine_proto::wire::{PublishRequest, TargetReport, Targeting, WatchRequest};
use brine_proto::{Jid, Value};
use futures_util::stream::{self, BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tonic::Status;

use super::{Journal, persist, publication, timeout_ms};
use crate::jobs;

type Answers<'a> = BoxStream<'a, Result<Answer, Status>>;

/// Gives the answers sorted by agent.
pub async fn command(journal: &Journal, key: &str, order: &Order) -> Result<Vec<Answer>, Status> {
    let request = publication(&journal.node, order);
    let mut answers: Vec<_> = match order.audience.batch {
        None => launch(journal, key, order, &request).await?.try_collect().await?,
        Some(size) => Rollout { journal, key, order, request, batches: 0 }.run(size).await?,
    };
    answers.sort_by(|a, b| a.agent.cmp(&b.agent));
    Ok(answers)
}

async fn launch<'a>(
    journal: &'a Journal,
    key: &str,
    order: &Order,
    request: &PublishRequest,
) -> Result<Answers<'a>, Status> {
    let (node, jid) = (&journal.node, journal.publish(key, request).await?.jid);
    if jid == 0 {
        return Ok(stream::empty().boxed());
    }
    let (timeout_ms, gather_timeout_ms) =
        (timeout_ms(node, order), (node.options.gather_job_timeout * 1000.0) as u64);
    let watch = WatchRequest { jid, timeout_ms, gather_timeout_ms, ..WatchRequest::default() };
    // A watch ends with the quorum. The next one starts at its cursor.
    let events = stream::try_unfold((watch, None), move |(mut watch, mut events)| async move {
        loop {
            let open = match &mut events {
                Some(open) => open,
                None => events.insert(persist(|| jobs::watch(node.clone(), watch)).await?),
            };
            match open.next().await {
                Some(Err(status)) if super::will_pass(&status) => events = None,
                Some(event) => {
                    let event = event?;
                    watch.cursor = event.cursor;
                    return Ok::<_, Status>(Some((event.reports, (watch, events))));
                }
                None => return Ok(None),
            }
        }
    });
    let answers = move |reports: Vec<_>| stream::iter(reports).map(move |report| Ok(answer(jid, report)));
    Ok(events.map_ok(answers).try_flatten().boxed())
}

fn answer(jid: u64, TargetReport { agent, ending, .. }: TargetReport) -> Answer {
    let ending = ending.unwrap_or_default();
    let result = ending.to_return().ok_or_else(|| format!("{}: {}", ending.status(), ending.reason));
    Answer { agent, jid: Jid(jid), result }
}

fn names(list: Value) -> Result<Vec<String>, Status> {
    list.parse().map_err(|error| Status::data_loss(error.to_string()))
}

struct Rollout<'a> {
    journal: &'a Journal,
    key: &'a str,
    order: &'a Order,
    request: PublishRequest,
    /// How many have been launched.
    batches: usize,
}

impl<'a> Rollout<'a> {
    async fn run(mut self, size: BatchSize) -> Result<Vec<Answer>, Status> {
        let mut waiting = VecDeque::from(names(self.journal.settle(self.key, self.choose()).await?)?);
        let (size, audience) = (size.of(waiting.len()), &self.order.audience);
        let (mut running, mut answers) = (SelectAll::new(), BTreeMap::new());
        let mut started = 0;
        // What an earlier master started is seen to its end first, since it may hold a failure.
        while let Some(batch) = self.journal.recall(&self.batch_key())? {
            let batch = Vec::from_iter(waiting.drain(..names(batch)?.len()));
            started += batch.len();
            let replayed: Vec<_> = self.launch(batch).await?.try_collect().await?;
            answers.extend(replayed.into_iter().map(|answer| (answer.agent.clone(), answer)));
        }
        let mut is_failing = answers.values().any(Answer::has_failed);
        loop {
            if is_failing && audience.failhard == Some(true) {
                waiting.clear();
            }
            // An agent whose key has gone since is no target, and gives no answer.
            let at_work = if running.is_empty() { 0 } else { started - answers.len().min(started) };
            let free = size.saturating_sub(at_work).min(waiting.len());
            if free > 0 {
                if self.batches > 0 {
                    tokio::time::sleep(audience.batch_wait).await;
                }
                started = answers.len() + at_work + free;
                let batch = Vec::from_iter(waiting.drain(..free));
                self.journal.note(&self.batch_key(), batch.clone().into()).await?;
                running.push(self.launch(batch).await?);
            } else if running.is_empty() {
                return Ok(answers.into_values().collect());
            }
            let mut next = running.next().await;
            while let Some(answer) = next.transpose()? {
                is_failing |= answer.has_failed();
                answers.insert(answer.agent.clone(), answer);
                next = running.next().now_or_never().flatten();
            }
        }
    }

    async fn choose(&self) -> Result<Value, Status> {
        let (node, targeting) = (&self.journal.node, self.request.targeting.clone().unwrap_or_default());
        let mut agents = persist(|| jobs::resolve(node, &targeting)).await?.agents;
        if self.request.subset > 0 {
            agents = fastrand::choose_multiple(agents, self.request.subset as usize);
        }
        Ok(agents.into())
    }

    fn batch_key(&self) -> String {
        format!("{} batch {}", self.key, self.batches)
    }

    async fn launch(&mut self, batch: Vec<String>) -> Result<Answers<'a>, Status> {
        let sites = self.order.audience.sites.clone();
        let targeting = Some(Targeting { sites, ..Targeting::new("list", &batch.into()) });
        let (key, request) = (format!("{} job", self.batch_key()), self.request.clone());
        self.batches += 1;
        launch(self.journal, &key, self.order, &PublishRequest { targeting, subset: 0, ..request }).await
    }
}

//! What an orchestration's states ask of the master, done through the run's journal.

use std::sync::Arc;
use std::time::Duration;

use brine_modules::conductor::{Answer, Conductor, Order};
use brine_proto::{Args, Jid, Map, Return, Value, map};
use brine_sls::python;
use futures_util::TryStreamExt;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tonic::Status;

use super::runs::{self, Call};
use super::{Journal, batches, in_words, persist};
use crate::events;

pub struct RunConductor {
    journal: Arc<Journal>,
    runtime: Handle,
}

impl RunConductor {
    pub fn new(journal: Arc<Journal>) -> Self {
        Self { journal, runtime: Handle::current() }
    }

    fn wait_for<T>(&self, work: impl Future<Output = Result<T, Status>>) -> crate::Result<T> {
        Ok(self.runtime.block_on(super::unattended(self.journal.while_own(work))).map_err(in_words)?)
    }

    async fn call_once(&self, key: &str, function: &str, args: &Args) -> Result<(Jid, Return), Status> {
        let Journal { node, job, depth, .. } = &*self.journal;
        let call = Call { depth: depth + 1, ..Call::new(&job.user, function, args) };
        let jid = self.journal.start_once(key, |request_id| runs::start(node, request_id, &call)).await?;
        Ok((Jid(jid), runs::result(node, jid).await?))
    }

    async fn hear(
        &self,
        key: &str,
        tags: &str,
        limit: Duration,
        is_enough: &mut dyn FnMut(&Map) -> bool,
    ) -> Result<bool, Status> {
        let (journal, now) = (&self.journal, Jid::now().0);
        let terms = vec![journal.event_cursor()?, now.saturating_add(limit.as_micros() as u64)];
        let terms = journal.settle(key, async { Ok(terms.into()) }).await?;
        let (mut cursor, deadline): (u64, u64) =
            terms.parse().map_err(|it| Status::data_loss(it.to_string()))?;
        let mut is_settled = false;
        // A master that takes over late still gets a moment to read what came in time.
        let left = Duration::from_micros(deadline.saturating_sub(now)).max(limit.min(Duration::from_secs(2)));
        let listening = async {
            while !is_settled {
                let follow = || {
                    let tags = tags.to_owned();
                    events::follow_tags(journal.node.clone(), Some(cursor), move |tag| {
                        python::fnmatch(&tags, tag)
                    })
                };
                let mut events = persist(follow).await?;
                while !is_settled && let Ok(Some(event)) = events.try_next().await {
                    (cursor, is_settled) = (event.cursor, is_enough(&event.data));
                }
            }
            Ok(true)
        };
        let heard = timeout(left, listening).await.unwrap_or(Ok(false));
        journal.pass_events(is_settled.then_some(cursor));
        heard
    }
}

impl Conductor for RunConductor {
    fn next_key(&self, name: &str) -> String {
        self.journal.next_key(name)
    }

    fn recall(&self, key: &str) -> crate::Result<Option<Value>> {
        self.wait_for(async { self.journal.recall(key) })
    }

    fn note(&self, key: &str, value: Value) -> crate::Result<()> {
        self.wait_for(self.journal.note(key, value))
    }

    fn orders(&self) -> crate::Result<Map> {
        if !self.journal.is_own() {
            return Ok(map! { brine_modules::conductor::ALL_STATES => map! { "kill" => true } });
        }
        self.wait_for(async { Ok(self.journal.orders()?.0) })
    }

    fn command(&self, key: &str, order: &Order) -> crate::Result<Vec<Answer>> {
        self.wait_for(batches::command(&self.journal, key, order))
    }

    fn call(&self, key: &str, function: &str, args: &Args) -> crate::Result<(Jid, Return)> {
        self.wait_for(self.call_once(key, function, args))
    }

    fn listen(
        &self,
        key: &str,
        tags: &str,
        timeout: Duration,
        is_enough: &mut dyn FnMut(&Map) -> bool,
    ) -> crate::Result<bool> {
        self.wait_for(self.hear(key, tags, timeout, is_enough))
    }
}

//! A run's replicated notes of what it has done, which the next master reads in place of doing it again.

use std::collections::HashMap;
use std::sync::Arc;

use brine_proto::wire::automation::Change;
use brine_proto::wire::{
    EndRun, Ending, Job, OpenRun, PublishRequest, Published, RETURN_BYTES_MAX, RETURN_PART_BYTES, RunNote,
};
use brine_proto::{Hash, Jid, Map, Return, Value, map};
use brine_store::ReadAutomation;
use bytes::Bytes;
use parking_lot::Mutex;
use tonic::Status;

use super::persist;
use crate::jobs;
use crate::node::Node;

/// The most times that one run can be paused, resumed or told to end.
const ORDERS_MAX: usize = 1000;

pub struct Journal {
    pub node: Arc<Node>,
    pub job: Job,
    pub depth: u32,
    turn: u32,
    /// How many keys have been given out under each name.
    keys: Mutex<HashMap<String, u64>>,
    /// The last event that an earlier master had seen, until this one starts something of its own.
    left_off: Mutex<Option<u64>>,
}

impl Journal {
    pub fn of(node: Arc<Node>, run: &OpenRun) -> Arc<Self> {
        let (job, turn, depth) = (run.job.clone().unwrap_or_default(), run.turn, run.depth);
        Arc::new(Self { node, job, depth, turn, keys: Mutex::default(), left_off: Mutex::default() })
    }

    /// The key for the next thing that is done under this name. A replay gets the same keys.
    pub fn next_key(&self, name: &str) -> String {
        let mut keys = self.keys.lock();
        let count = keys.entry(name.to_owned()).or_default();
        *count += 1;
        // A state's name may be long, or hold anything.
        format!("{:.32} {count}", Hash::of(name.as_bytes()))
    }

    pub fn request_id(&self, key: &str) -> Bytes {
        Hash::of(format!("run {} {key}", self.job.jid).as_bytes()).into()
    }

    pub fn is_own(&self) -> bool {
        self.node.view().open_run(self.job.jid).is_ok_and(|run| run.is_some_and(|run| run.turn == self.turn))
    }

    /// Gives up `work` once another master has taken over.
    pub async fn while_own<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let mut changes = self.node.hub.runs.subscribe();
        let lost = async { while self.is_own() && changes.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            () = lost => Err(Status::aborted("another master has taken over")),
            done = work => done,
        }
    }

    pub fn recall(&self, key: &str) -> Result<Option<Value>, Status> {
        let Some(bytes) = self.node.view().noted(self.job.jid, key)? else { return Ok(None) };
        let mut note = Map::decode(&bytes).map_err(|error| Status::data_loss(error.to_string()))?;
        let mut left_off = self.left_off.lock();
        *left_off = left_off.max(note.get("event").and_then(Value::as_i64).map(i64::unsigned_abs));
        Ok(note.remove("value"))
    }

    /// Where a wait for events starts, so that it misses none from while the run had no master.
    pub fn event_cursor(&self) -> Result<u64, Status> {
        let left_off = *self.left_off.lock();
        Ok(left_off.map_or_else(|| self.node.view().event_log().map(|log| log.last), Ok)?)
    }

    /// Leaves the events up to this one to no later wait. Without a cursor, that is all so far.
    pub fn pass_events(&self, cursor: Option<u64>) {
        let mut left_off = self.left_off.lock();
        *left_off = left_off.and(cursor);
    }

    pub async fn note(&self, key: &str, value: Value) -> Result<(), Status> {
        let bytes = map! { "event" => self.event_cursor()?, "value" => value }.encode();
        if bytes.len() > RETURN_BYTES_MAX {
            return Err(Status::out_of_range(too_large()));
        }
        self.write(key, bytes.into(), true).await.map(drop)
    }

    /// Returns the number of pieces.
    async fn write(&self, key: &str, mut bytes: Bytes, is_whole: bool) -> Result<u32, Status> {
        let (jid, turn, mut piece) = (self.job.jid, self.turn, 0);
        while !bytes.is_empty() {
            let data = bytes.split_to(bytes.len().min(RETURN_PART_BYTES));
            let is_last = is_whole && bytes.is_empty();
            let note = RunNote { jid, turn, key: key.to_owned(), piece, is_last, data };
            persist(|| self.node.automate(Bytes::new(), Change::Note(note.clone()))).await?;
            piece += 1;
        }
        Ok(piece)
    }

    /// What is noted under the key, or else what `decide` gives, once that is noted.
    pub async fn settle(
        &self,
        key: &str,
        decide: impl Future<Output = Result<Value, Status>>,
    ) -> Result<Value, Status> {
        if let Some(noted) = self.recall(key)? {
            return Ok(noted);
        }
        let decided = decide.await?;
        self.note(key, decided.clone()).await.map(|()| decided)
    }

    /// Starts something that has a job id, once. `start` must be safe to repeat under the request id that it is given.
    pub async fn start_once<F: Future<Output = Result<u64, Status>>>(
        &self,
        key: &str,
        start: impl Fn(Bytes) -> F,
    ) -> Result<u64, Status> {
        let started = async {
            // With nothing noted, it may still have been started an election ago.
            let is_repeat =
                brine_store::Read::past_outcome(&self.node.view(), &self.request_id(key))?.is_some();
            if !is_repeat {
                self.pass_events(None);
            }
            Ok(persist(|| start(self.request_id(key))).await?.into())
        };
        Ok(self.settle(key, started).await?.as_i64().unwrap_or_default().unsigned_abs())
    }

    pub async fn publish(&self, key: &str, request: &PublishRequest) -> Result<Published, Status> {
        let (node, user) = (&self.node, &self.job.user);
        let publish = |request_id| async move {
            Ok(jobs::publish(node, user.clone(), PublishRequest { request_id, ..request.clone() }).await?.jid)
        };
        match self.start_once(key, publish).await? {
            0 => Ok(Published::default()),
            jid => persist(|| jobs::published(node, jid, Vec::new())).await,
        }
    }

    pub async fn end(&self, returned: &Return) -> Result<(), Status> {
        let mut ending = Ending::returned(returned);
        if ending.value.len() > RETURN_BYTES_MAX {
            ending = Ending::returned(&Return { retcode: returned.retcode, ..Return::failed(too_large()) });
        }
        let leading = ending.value.len().saturating_sub(1) / RETURN_PART_BYTES * RETURN_PART_BYTES;
        ending.parts = self.write("", ending.value.split_to(leading), false).await?;
        let end = EndRun { jid: self.job.jid, turn: self.turn, ending: Some(ending) };
        persist(|| self.node.automate(Bytes::new(), Change::EndRun(end.clone()))).await.map(drop)
    }

    /// What `state.pause` and its kin have ordered, and how often they have.
    pub fn orders(&self) -> Result<(Map, usize), Status> {
        let (mut latest, mut count) = (Vec::new(), 0);
        while let Some(noted) = self.node.view().noted(self.job.jid, &format!("orders {count}"))? {
            (latest, count) = (noted, count + 1);
        }
        Ok((Map::decode(&latest).unwrap_or_default(), count))
    }

    /// Changes the orders of a run on any master.
    pub async fn steer(node: Arc<Node>, jid: Jid, edit: impl Fn(&mut Map)) -> Result<(), Status> {
        loop {
            let run = node.view().open_run(jid.0)?;
            let run = run
                .ok_or_else(|| Status::not_found(format!("no orchestration with the id {jid} is running")))?;
            let journal = Self::of(node.clone(), &run);
            let (before, count) = journal.orders()?;
            let mut orders = before.clone();
            edit(&mut orders);
            if orders == before {
                return Ok(());
            } else if count >= ORDERS_MAX {
                return Err(Status::resource_exhausted(format!("{jid} has been given {ORDERS_MAX} orders")));
            }
            // Another order, or another master, may get in first. The next round shows that.
            _ = journal.write(&format!("orders {count}"), orders.encode().into(), true).await;
            node.barrier().await?;
        }
    }
}

fn too_large() -> String {
    format!(
        "the result takes more than {RETURN_BYTES_MAX} bytes, and is not kept; its jobs are in `salt-run jobs.list_jobs`"
    )
}

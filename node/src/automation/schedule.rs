//! The masters' schedule. A run is committed together with the time that it was due at, so each time counts once.

use std::sync::Arc;
use std::time::Duration;

use brine_modules::schedule::{self, Task};
use brine_proto::wire::automation::Change;
use brine_proto::wire::{StartRun, Tick};
use brine_proto::{Jid, Map, map};
use brine_store::ReadAutomation;
use bytes::Bytes;
use chrono::{DateTime, Local, TimeDelta};
use futures_util::future::try_join_all;
use tokio::time::sleep;
use tonic::{Code, Status};

use super::runs::{self, Call};
use super::will_pass;
use crate::node::Node;

const USER: &str = "Scheduler";
/// A time that was missed by less than this, as in an election, is made up for.
const MADE_UP_WITHIN: TimeDelta = TimeDelta::minutes(2);
/// The wall clock may be set while a task waits.
const NAP_MAX: Duration = Duration::from_secs(30);

pub fn tasks(setting: &Map) -> (Vec<Task>, Vec<String>) {
    schedule::parse(setting, &Map::new())
}

pub async fn keep(node: &Arc<Node>, tasks: &[Task]) -> Result<(), Status> {
    try_join_all(tasks.iter().filter(|task| task.enabled).map(|task| repeat(node, task))).await.map(drop)
}

async fn repeat(node: &Arc<Node>, task: &Task) -> Result<(), Status> {
    loop {
        let (previous, now) = (node.view().last_due(&task.name)?, Local::now());
        // A mark in the future is from a clock that has been set right since.
        let last = Some(Jid(previous).time().with_timezone(&Local));
        let last = last.filter(|last| previous != 0 && *last - now < MADE_UP_WITHIN);
        // The seed is the same on every master, and so is the splay.
        let (mark, is_due) = match last.map(|last| task.next(&last, previous)) {
            Some(None) => return Ok(()),
            Some(Some(due)) if due > now => {
                sleep((due - now).to_std().unwrap_or_default().min(NAP_MAX)).await;
                continue;
            }
            // Of several times that were missed, one is made up for.
            Some(Some(due)) if now - due < MADE_UP_WITHIN => {
                (task.next(&due, previous).filter(|next| *next <= now).map_or(due, |_| now), true)
            }
            _ => (now, task.first(&now, previous) == Some(now)),
        };
        let tick = Tick { name: task.name.clone(), previous, due: mark.timestamp_micros().unsigned_abs() };
        match fire(node, task, tick, is_due.then_some(mark)).await {
            Err(status) if status.code() != Code::Aborted => return Err(status),
            _ => node.barrier().await?,
        }
    }
}

/// Moves the task's mark, and starts its run if one is to be made.
async fn fire(node: &Arc<Node>, task: &Task, tick: Tick, due: Option<DateTime<Local>>) -> Result<(), Status> {
    let name = &task.name;
    let running =
        node.read(|view| view.open_runs()).await?.iter().filter(|run| run.schedule == *name).count();
    if let Some(function) = due.and_then(|due| task.function_at(&due)).filter(|_| running < task.max_running)
    {
        let mut metadata = task.metadata.clone();
        metadata.extend(map! { "schedule" => name, "due" => Jid(tick.due).time().to_rfc3339() });
        let call = Call {
            tick: Some(tick.clone()),
            metadata: metadata.encode().into(),
            ..Call::new(USER, &format!("runner.{function}"), &task.args)
        };
        match runs::start(node, Bytes::new(), &call).await {
            Err(status) if !will_pass(&status) && status.code() != Code::Aborted => {
                tracing::error!("the scheduled job `{name}` is left out this time: {}", status.message());
            }
            started => return started.map(drop),
        }
    }
    node.automate(Bytes::new(), Change::StartRun(StartRun { run: None, tick: Some(tick) })).await.map(drop)
}

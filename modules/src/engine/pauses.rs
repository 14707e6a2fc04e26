//! `state.pause` and `state.soft_kill`: orders for a run, left in a file that it reads before each state.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use brine_proto::disk::{create_private_dir, read_if_present};
use brine_proto::{Jid, Map, Value};

use crate::disk::{self, Doing};
use crate::{Context, Result};

/// Stands for every state's id.
pub const ALL: &str = "__all__";
const FOLDER: &str = "state_pause";
const LOOK_AGAIN: Duration = Duration::from_millis(200);

fn path(context: &Context, jid: Jid) -> Result<PathBuf> {
    Ok(context.cache_path(FOLDER)?.join(jid.to_string()))
}

/// Each state id's orders: nothing more than to wait, or a `duration`, or `kill`.
pub fn read(context: &Context, jid: Jid) -> Result<Map> {
    if let Some(conductor) = context.upstream().conductor() {
        return conductor.orders();
    }
    let path = path(context, jid)?;
    Ok(Map::decode(&read_if_present(&path).doing("read", &path)?.unwrap_or_default())?)
}

pub fn change(context: &Context, jid: Jid, edit: impl FnOnce(&mut Map)) -> Result<()> {
    let folder = context.cache_path(FOLDER)?;
    let lock = create_private_dir(&folder).and_then(|()| File::open(&folder)).doing("open", &folder)?;
    lock.lock()?;
    let mut orders = read(context, jid)?;
    edit(&mut orders);
    let path = path(context, jid)?;
    if orders.is_empty() { disk::remove(&path).map(drop) } else { disk::write(&path, &orders.encode()) }
}

/// Waits while this job is paused before the state `id`, and says whether the run may go on.
pub fn may_proceed(context: &Context, id: &str) -> bool {
    let (Some(job), start) = (context.job(), Instant::now()) else { return true };
    loop {
        let orders =
            read(context, job.jid).inspect_err(|error| tracing::error!("{error:#}")).unwrap_or_default();
        let Some(order) = orders.get(id).or(orders.get(ALL)) else { return true };
        if order.get("kill").is_some() {
            return false;
        }
        if order
            .get("duration")
            .and_then(Value::as_f64)
            .is_some_and(|limit| start.elapsed().as_secs_f64() >= limit)
        {
            return true;
        }
        std::thread::sleep(LOOK_AGAIN);
    }
}

/// Removes this job's orders, at the end of its run.
pub fn forget(context: &Context) {
    // Orders that stay behind are for a job that never runs again.
    _ = context.job().map(|job| path(context, job.jid).map(std::fs::remove_file));
}

//! The leader's rounds: expiring jobs past their deadline, and keeping the job cache within its limits.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::command::Action;
use brine_proto::wire::{Evict, Expire, ForgetRequests, JobProgress};
use brine_store::{Read, View};
use tonic::Status;

use crate::node::Node;

const INTERVAL: Duration = Duration::from_secs(1);
const ROUNDS_PER_FORGETTING: u64 = 120;
/// Bounds the work of one entry, which every master does in one piece.
const EVICTED_JOBS_MAX: usize = 2000;
const EVICTED_TARGETS_MAX: u64 = 50_000;

const SECOND: u64 = 1_000_000;
/// For how long a call may be repeated under its request id.
const REQUESTS_REMEMBERED: u64 = 900 * SECOND;
/// A finished job stays at least this long, so that whoever is watching it can read it.
const FINISHED_STAYS: u64 = 5 * SECOND;
/// A job that waits for a result stays at least this long after the last word of it.
const RUNNING_STAYS: u64 = 7 * 86_400 * SECOND;
/// The same for one whose agent had its result already.
const RECORDING_STAYS: u64 = 60 * SECOND;
/// The same for one that waits only for other sites, in a full cache. A dead site must not fill the disk.
const ABROAD_STAYS: u64 = 3600 * SECOND;

pub async fn sweep_forever(node: Arc<Node>) -> anyhow::Result<()> {
    // The time on this master's clock some rounds ago, if it has led since. A clock that is ahead or that
    // jumps can then not make it forget fresh requests.
    let mut led_since = None;
    for round in 1.. {
        tokio::time::sleep(INTERVAL).await;
        if round % ROUNDS_PER_FORGETTING == 0 {
            node.presence.forget_the_old();
            node.throttle.forget_the_quiet();
        }
        if !(node.cluster.is_leader() && node.cluster.has_quorum()) {
            led_since = None;
            continue;
        }
        let now = Jid::now().0;
        let forget_before = if round % ROUNDS_PER_FORGETTING == 0 { led_since.replace(now) } else { None };
        if let Err(status) = sweep(&node, now, forget_before).await {
            tracing::info!("the job cache was not swept: {}", status.message());
        }
    }
    Ok(())
}

async fn sweep(node: &Node, now: u64, forget_before: Option<u64>) -> Result<(), Status> {
    for jid in node.read(move |view| overdue(&view, now)).await? {
        let reason = "it did not take the job before its deadline".to_owned();
        node.act(Action::Expire(Expire { jid, agents: Vec::new(), reason })).await?;
    }
    let keep = Some(node.options.keep_jobs_seconds).filter(|seconds| *seconds > 0);
    let (keep, bytes_max) =
        (keep.map_or(u64::MAX, |seconds| seconds.saturating_mul(SECOND)), node.options.job_cache_bytes);
    loop {
        let jids = node.read(move |view| evictable(&view, now, keep, bytes_max)).await?;
        if jids.is_empty() {
            break;
        }
        node.act(Action::Evict(Evict { jids })).await?;
        node.barrier().await?;
    }
    crate::events::sweep(node, now).await?;
    if let Some(then) = forget_before {
        crate::sites::sweep(node, then.min(now)).await?;
    }
    if let Some(before) = forget_before.map(|then| then.min(now.saturating_sub(REQUESTS_REMEMBERED)))
        && node.read(move |view| view.has_requests_before(before)).await?
    {
        node.act(Action::ForgetRequests(ForgetRequests { before })).await?;
    }
    Ok(())
}

fn overdue(view: &View, now: u64) -> io::Result<Vec<u64>> {
    let mut overdue = Vec::new();
    for jid in view.open_jobs()? {
        if view.progress(jid)?.is_some_and(|progress| progress.queued > 0 && progress.deadline < now) {
            overdue.push(jid);
        }
    }
    Ok(overdue)
}

/// The oldest jobs, as far as they are too old or the cache is too large.
fn evictable(view: &View, now: u64, keep: u64, bytes_max: u64) -> io::Result<Vec<u64>> {
    let mut excess = view.totals()?.job_cache_bytes.saturating_sub(bytes_max);
    let (mut jids, mut targets) = (Vec::new(), 0);
    view.visit_jobs(|jid, progress: JobProgress| {
        let rest_is_young = excess == 0 && now.saturating_sub(progress.created) < keep;
        if rest_is_young || jids.len() >= EVICTED_JOBS_MAX || targets >= EVICTED_TARGETS_MAX {
            return Ok(ControlFlow::Break(()));
        }
        let idle = now.saturating_sub(progress.updated);
        let waits_only_for_sites =
            progress.running == progress.remote && now.saturating_sub(progress.deadline) > ABROAD_STAYS;
        let stays = match (progress.running, progress.recorded) {
            _ if progress.unreported > 0 => RUNNING_STAYS,
            (0, _) => FINISHED_STAYS,
            _ if waits_only_for_sites && excess > 0 => ABROAD_STAYS,
            (_, true) => RECORDING_STAYS,
            (_, false) => RUNNING_STAYS,
        };
        if progress.queued == 0 && idle >= stays && (excess > 0 || idle >= keep) {
            jids.push(jid);
            targets += progress.endings + progress.running;
            excess = excess.saturating_sub(progress.bytes);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(jids)
}

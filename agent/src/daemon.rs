//! The agent's start and stop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_proto::{Settings, disk};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::connection::Connection;
use crate::duties::Duties;
use crate::jobs::Jobs;
use crate::runner::Runner;
use crate::{Options, remote, swarm};

/// No feature level has changed what an agent stores, so an older one can always come back.
pub const DATA_FORMAT: u32 = 1;
const EVENTS_QUEUED_MAX: usize = 64;
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

/// Runs the agent until it is told to stop. Its jobs go on, and the next run adopts them.
pub fn run(settings: Settings) -> Result<()> {
    let options: Options = settings.view()?;
    let _lock = disk::claim_data_dir(&options.data_dir, DATA_FORMAT)?;
    let grains = brine_modules::grains::gather(&settings)?;
    if options.is_simulated() {
        return swarm::run(Arc::new(settings), &options, &grains);
    }
    let (runner, runtime) = (Runner::new(Arc::new(settings), options, grains)?, crate::runtime()?);
    let ended = runtime.block_on(async { until_stopped(attend(runner)?).await });
    crate::abandon(runtime);
    ended
}

/// Takes up what an earlier run left, and gives the agent's work from then on.
pub fn attend(runner: Runner) -> Result<impl Future<Output = Result<()>>> {
    let (link, (sender, events)) = (runner.link.clone(), mpsc::channel(EVENTS_QUEUED_MAX));
    let mut jobs = Jobs::recover(runner)?;
    let mut duties = Duties::new(jobs.refreshed.subscribe())?;
    Ok(async move {
        let mut connection = Connection::new(&link, sender);
        tokio::select! {
            ended = jobs.run(events) => ended.context("the agent failed"),
            () = connection.keep() => Ok(()),
            () = duties.keep() => Ok(()),
            () = prune_forever(&link.options) => Ok(()),
        }
    })
}

pub async fn until_stopped(work: impl Future<Output = Result<()>>) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    _ = sd_notify::notify(false, &[sd_notify::NotifyState::Ready]);
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        ended = work => ended,
    }
}

async fn prune_forever(options: &Options) {
    loop {
        tokio::time::sleep(PRUNE_INTERVAL).await;
        let options = options.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || remote::prune_body_cache(&options)).await
        {
            tracing::warn!("cannot prune the file cache: {error}");
        }
    }
}

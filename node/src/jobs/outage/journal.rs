//! The commands that wait on this master's disk for a quorum, one to a file.
//!
//! `JID.job` enters a job, and each `JID-N.report` ends one of its targets.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_proto::wire::command::Action;
use brine_proto::wire::{Command, EnterJob, random_id};
use brine_proto::{Jid, disk};
use brine_store::Read;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tokio::sync::Notify;
use tonic::{Code, Status};

use crate::node::{Node, blocking};

const JOB: &str = "job";
const REPORT: &str = "report";
const COMMITS_AT_ONCE: usize = 64;

pub struct Journal {
    folder: PathBuf,
    added: Notify,
}

impl Journal {
    pub fn new(data_dir: &Path) -> Self {
        Self { folder: data_dir.join("unrecorded"), added: Notify::new() }
    }

    pub async fn add(&self, jid: u64, command: Command) -> Result<(), Status> {
        let name = match command.action {
            Some(Action::EnterJob(_)) => format!("{}.{JOB}", Jid(jid)),
            _ => format!("{}-{}.{REPORT}", Jid(jid), random_id()),
        };
        let folder = self.folder.clone();
        let written = blocking(move || {
            if !folder.exists() {
                disk::create_private_dir(&folder)?;
                folder.parent().map_or(Ok(()), disk::sync_dir)?;
            }
            disk::write_durably(&folder.join(name), &command.encode_to_vec())
        });
        let failed =
            |error| Status::resource_exhausted(format!("cannot write to {}: {error}", self.folder.display()));
        written.await.map_err(failed)?;
        self.added.notify_one();
        Ok(())
    }

    async fn files(&self) -> io::Result<Vec<PathBuf>> {
        let folder = self.folder.clone();
        blocking(move || match std::fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect(),
        })
        .await
    }
}

/// Enters what the journal holds in the job cache, as soon as there is a quorum at a level that can take it.
pub async fn record_forever(node: Arc<Node>) -> anyhow::Result<()> {
    let (journal, needed) = (&node.outage.journal, Action::EnterJob(EnterJob::default()).level());
    loop {
        while node.view().level()? < needed || record_all(&node).await.is_err() {
            tokio::time::sleep(node.cluster.heartbeats(1)).await;
        }
        journal.added.notified().await;
    }
}

async fn record_all(node: &Node) -> Result<(), Status> {
    let files = node.outage.journal.files().await?;
    for kind in [JOB, REPORT] {
        let of_kind = files.iter().filter(|path| path.extension().is_some_and(|found| found == kind));
        let commits: Vec<_> = of_kind.map(|path| record(node, path)).collect();
        stream::iter(commits).buffer_unordered(COMMITS_AT_ONCE).try_collect::<()>().await?;
    }
    Ok(())
}

async fn record(node: &Node, path: &Path) -> Result<(), Status> {
    let command = Command::decode(Bytes::from(tokio::fs::read(path).await?)).unwrap_or_default();
    // Anything else is damage, and a command that no master knows would stop them all.
    if !matches!(command.action, Some(Action::EnterJob(_) | Action::Report(_))) {
        tracing::error!("{} is damaged, and stays out of the job cache", path.display());
        return Ok(tokio::fs::rename(path, path.with_extension("damaged")).await?);
    }
    match node.commit(&command).await {
        Err(status) if status.code() == Code::Unavailable => return Err(status),
        Err(status) => tracing::warn!("{} stays out of the job cache: {}", path.display(), status.message()),
        Ok(_) => {}
    }
    if let Some(Action::EnterJob(EnterJob { job: Some(job), .. })) = command.action {
        node.outage.jobs.lock().remove(&job.jid);
        tracing::info!(jid = %Jid(job.jid), "entered a job from the time without a quorum");
    }
    Ok(tokio::fs::remove_file(path).await?)
}

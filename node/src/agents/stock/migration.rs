//! The masters' side of `brine import salt` and `brine export salt`.

use brine_compat::keys::Minion;
use brine_proto::net::SaltKey;
use brine_proto::wire::command::Action;
use brine_proto::wire::{
    Enrol, EnterJob, ImportedJob, Job, Key, SaltExport, SaltImport, SetStockIdentity, StockIdentity,
};
use brine_proto::{AgentId, wire};
use brine_store::Read;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::Status;

use super::super::service::decode_map;
use super::{accepted, as_agent, requests, returns};
use crate::node::Node;

/// Enough for the masters to pack them into few log entries.
const COMMITS_AT_ONCE: usize = 128;

async fn all<F: Future<Output = Result<(), Status>>>(commits: Vec<F>) -> Result<(), Status> {
    stream::iter(commits).buffer_unordered(COMMITS_AT_ONCE).try_collect().await
}

pub async fn import(node: &Node, user: String, batch: SaltImport) -> Result<(), Status> {
    node.require_level(2).await?;
    node.check_disk()?;
    if let Some(change) = batch.identity {
        set_identity(node, SetStockIdentity { user, ..change }).await?;
    }
    all(Vec::from_iter(batch.keys.into_iter().map(|key| list_key(node, key)))).await?;
    node.barrier().await?;
    all(Vec::from_iter(batch.grains.into_iter().map(|(id, grains)| keep_grains(node, id, grains)))).await?;
    all(Vec::from_iter(batch.jobs.into_iter().map(|job| enter_job(node, job)))).await
}

async fn set_identity(node: &Node, change: SetStockIdentity) -> Result<(), Status> {
    let new = change.identity.clone().filter(|new| SaltKey::from_pem(&new.private_key).is_some());
    let new = new.ok_or_else(|| Status::invalid_argument("the master's key is not an RSA key"))?;
    node.act(Action::SetStockIdentity(change)).await?;
    node.barrier().await?;
    match node.view().stock_identity()? {
        Some(stored) if stored.public_key == new.public_key => Ok(()),
        _ => Err(Status::aborted("the cluster got another Salt master key at the same moment; try again")),
    }
}

fn checked_id(id: &str) -> Result<AgentId, Status> {
    id.parse().map_err(|error: brine_proto::id::BadAgentId| Status::invalid_argument(error.to_string()))
}

async fn list_key(node: &Node, key: Key) -> Result<(), Status> {
    checked_id(&key.id)?;
    node.act(Action::Enrol(Enrol { key: Some(key), max_pending: u64::MAX })).await.map(drop)
}

fn minion(node: &Node, id: &str) -> Option<Minion> {
    accepted(node, &id.parse().ok()?).ok()?
}

async fn keep_grains(node: &Node, id: String, grains: Bytes) -> Result<(), Status> {
    match (minion(node, &id), node.view().facts(&id)?) {
        (Some(minion), None) => {
            requests::keep_grains(node, &as_agent(&minion, ""), decode_map(&grains, "grains")?).await
        }
        _ => Ok(()),
    }
}

/// Only an accepted key can have returned, so the targets that have none are left out.
async fn enter_job(node: &Node, imported: ImportedJob) -> Result<(), Status> {
    let job = Job { imported: true, ..imported.job.unwrap_or_default() };
    let (jid, targets) = (job.jid, imported.targets.into_iter().filter(|id| minion(node, id).is_some()));
    let claimants = targets.map(|id| (id, wire::random_id())).collect();
    node.act(Action::EnterJob(EnterJob { job: Some(job), claimants })).await?;
    let report = async |(id, ending): (String, wire::Ending)| match minion(node, &id) {
        Some(minion) => returns::report(node, &as_agent(&minion, ""), 0, jid, ending).await,
        None => Ok(()),
    };
    all(Vec::from_iter(imported.endings.into_iter().map(report))).await
}

pub async fn export(node: &Node, user: &str, with_private_key: bool) -> Result<SaltExport, Status> {
    let (identity, keys) = node.read(|view| Ok((view.stock_identity()?, view.all_keys()?))).await?;
    let identity = identity.map(|identity| StockIdentity {
        private_key: if with_private_key { identity.private_key } else { String::new() },
        secret: Bytes::new(),
        ..identity
    });
    if with_private_key && identity.is_some() {
        node.audit(user, "salt.export", "master.pem", "").await;
    }
    Ok(SaltExport { identity, keys })
}

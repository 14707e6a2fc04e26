//! Keeping what `salt --batch` has yet to do, so that it can be resumed through any master.

use brine_proto::Jid;
use brine_proto::wire::automation::Change;
use brine_proto::wire::{Rollout, RolloutChange};
use brine_store::ReadAutomation;
use bytes::Bytes;
use tonic::{Code, Status};

use crate::node::Node;

const KEPT_DAYS: u64 = 30;
const KEPT_MAX: usize = 1000;

pub async fn get(node: &Node, id: u64) -> Result<Rollout, Status> {
    node.read(move |view| view.rollout(id)).await?.ok_or_else(|| {
        Status::not_found(format!(
            "there is no rollout {}: it is complete, or over {KEPT_DAYS} days old; `salt-run rollout.list` shows the others",
            Jid(id)
        ))
    })
}

pub async fn change(node: &Node, change: RolloutChange) -> Result<(), Status> {
    let id = Jid(change.id);
    match node.automate(change.request_id.clone(), Change::Rollout(change)).await {
        Err(status) if status.code() == Code::Aborted => {
            Err(Status::aborted(format!("another command is at work on rollout {id}, or has ended it")))
        }
        changed => changed.map(drop),
    }
}

pub async fn sweep(node: &Node, now: u64) -> Result<(), Status> {
    let (ids, oldest) = (node.view().rollout_ids()?, now.saturating_sub(KEPT_DAYS * 86_400_000_000));
    let surplus = ids.len().saturating_sub(KEPT_MAX).max(ids.partition_point(|id| *id < oldest));
    for &id in &ids[..surplus] {
        node.automate(Bytes::new(), Change::Rollout(RolloutChange { id, ..RolloutChange::default() }))
            .await?;
    }
    Ok(())
}

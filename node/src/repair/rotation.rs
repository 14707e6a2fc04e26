//! Rotating the root key and `cluster_secret` while the masters run.
//!
//! The new root goes through the log. Each master takes it up as it gets there, and trusts the old one until
//! the leader has seen them all do so. Agents keep their sessions, and are sent the new root over them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use brine_proto::level;
use brine_proto::net::{EndorsedKey, GENERATIONS_MAX};
use brine_proto::wire::custody::Change;
use brine_proto::wire::{Empty, RootRotated, RotateRootRequest};
use brine_store::{Read, View};
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;

use crate::node::Node;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// In heartbeats: how long the old root waits for a slow master, which then has to prove the secret.
const CHANGEOVER_MAX: u32 = 40;
const AGENTS_NAMED_MAX: usize = 10;

pub async fn rotate_root(
    node: &Arc<Node>,
    user: &str,
    request: RotateRootRequest,
) -> Result<RootRotated, Status> {
    node.require_level(2).await?;
    let root = settled_root(node).await?;
    if root.lineage.generations.len() >= GENERATIONS_MAX {
        return Err(Status::resource_exhausted(format!(
            "a cluster can have at most {GENERATIONS_MAX} root keys"
        )));
    }
    let looker = node.clone();
    let mut left_behind = node.read(move |view| too_old_to_follow(&looker, &view)).await?;
    if !left_behind.is_empty() && !request.force {
        let count = left_behind.len();
        left_behind.truncate(AGENTS_NAMED_MAX);
        return Err(Status::failed_precondition(format!(
            "a new root would lock out the agents of an older release, {count} in all: {}\nhint: upgrade them and \
             let them connect once, delete their keys, or rotate with --force",
            left_behind.join(", ")
        )));
    }
    node.change_custody(user, request.request_id, Change::RotateRoot(root.successor().pem())).await?;
    node.barrier().await?;
    let roots = &settled_root(node).await?.lineage;
    Ok(RootRotated {
        fingerprint: roots.current().fingerprint(),
        retired_fingerprint: roots.predecessor().unwrap_or_default().fingerprint(),
    })
}

/// The root, once no rotation is under way and this master has the latest.
async fn settled_root(node: &Node) -> Result<Arc<EndorsedKey>, Status> {
    let deadline = Instant::now() + node.cluster.heartbeats(2 * CHANGEOVER_MAX);
    while Instant::now() < deadline {
        let (stored, root) = (node.view().credentials()?, node.cluster.identity().root());
        if !stored.retiring
            && !node.cluster.identity().is_changing_over()
            && EndorsedKey::from_pem(&stored.root).is_none_or(|latest| !latest.succeeds(&root))
        {
            return Ok(root);
        }
        sleep(POLL_INTERVAL).await;
    }
    Err(Status::deadline_exceeded(
        "the masters are still changing over to the new root; they will finish by themselves",
    ))
}

/// An agent that has not connected since the upgrade was finalized has not said what it can do.
fn too_old_to_follow(node: &Node, view: &View) -> std::io::Result<Vec<String>> {
    let mut old = Vec::new();
    for id in view.accepted_ids()? {
        // A stock minion knows no root.
        if crate::agents::stock::is_stock(view, &id)? {
            continue;
        }
        let seen = node.presence.last_session(&id).map(|seen| seen.sighting.level);
        if seen.or(view.facts(&id)?.map(|facts| facts.level)).is_some_and(|spoken| spoken <= level::FIRST) {
            old.push(id);
        }
    }
    Ok(old)
}

/// Keeps this master on the root and the secret that the state has. The leader also ends each changeover.
pub async fn follow_credentials(node: Arc<Node>) -> anyhow::Result<()> {
    let mut changes = node.hub.credentials.subscribe();
    let (stored, configured) = (node.view().credentials()?.secret, &node.cluster.config().secret);
    if !stored.is_empty() && configured.as_ref() != Some(&stored) {
        tracing::warn!("{SECRET_DIFFERS}; {SECRET_FIX}");
    }
    loop {
        let credentials = node.view().credentials()?;
        if !credentials.secret.is_empty() {
            node.cluster.adopt_secret(&credentials.secret);
        }
        if let Some(root) = EndorsedKey::from_pem(&credentials.root) {
            node.cluster
                .adopt_root(root, credentials.retiring)
                .await
                .context("cannot take up the new root key")?;
        }
        tokio::select! {
            changed = changes.changed() => changed?,
            () = retire_old_root(&node), if credentials.retiring => {}
        }
    }
}

pub const SECRET_DIFFERS: &str = "`cluster_secret` is not the one that the cluster was last rotated to";
pub const SECRET_FIX: &str = "correct the setting, or run `brine key rotate-secret` to make it the cluster's";

async fn retire_old_root(node: &Node) {
    let (applied, _) = node.cluster.applied_and_compacted();
    let is_there = |master| node.presence.master_state(master).is_none_or(|state| state.applied >= applied);
    let all_there = async {
        while !node.presence.reachable_masters().into_iter().all(is_there) {
            sleep(POLL_INTERVAL).await;
        }
    };
    _ = timeout(node.cluster.heartbeats(CHANGEOVER_MAX), all_there).await;
    // They still have the key to write to their disks.
    sleep(node.cluster.heartbeats(2)).await;
    if node.cluster.is_leader() {
        _ = node.change_custody("", Default::default(), Change::RetireRoot(Empty {})).await;
    }
}

//! Runs: calls of a runner that outlive their master.

use std::time::Duration;

use brine_proto::{Jid, Return};
use brine_store::{Read, ReadAutomation};
use tokio::time::timeout;
use tonic::Status;

use crate::node::Node;

/// How often whoever waits makes sure that this master is still in the cluster.
const QUORUM_CHECK: Duration = Duration::from_secs(2);

/// Waits for a run's end, on whichever master that comes.
pub async fn result(node: &Node, jid: u64) -> Result<Return, Status> {
    let mut changes = node.hub.runs.subscribe();
    node.barrier().await?;
    while node.view().open_run(jid)?.is_some() {
        if timeout(QUORUM_CHECK, changes.changed()).await.is_err() && !node.cluster.has_quorum() {
            node.barrier().await?;
        }
    }
    let ending =
        node.read(move |view| view.nth_ended(jid, 0)?.map_or(Ok(None), |name| view.ending(jid, &name)));
    (ending.await?.and_then(|ending| ending.to_return()))
        .ok_or_else(|| Status::not_found(format!("job {} is not in the job cache", Jid(jid))))
}

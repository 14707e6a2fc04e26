//! The part of `brine doctor` that only the running master can answer.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::inspections_client::InspectionsClient;
use brine_proto::wire::{Empty, Findings};
use brine_raft::Lane;
use brine_store::Read;
use tonic::Status;

use crate::masters;
use crate::node::Node;

const CLOCK_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn of_running(node: Result<Arc<Node>, Status>) -> Findings {
    let mut findings = Findings::default();
    let fix = "start every master in `cluster_peers`, with the same `cluster_id` and `cluster_secret`";
    let Some(node) = findings.require("quorum", node.map_err(|status| status.message().to_owned()), fix)
    else {
        return findings;
    };
    let fix = "start the missing masters; if a majority is lost for good, run `brine cluster recover`";
    let barrier = node.barrier().await.map_err(|status| status.message().to_owned());
    if findings.require("quorum", barrier, fix).is_some() {
        let spare = node.cluster.roster().spare(&node.presence.reachable_masters()).unwrap_or(0);
        findings.ok("quorum", format!("the cluster takes commands, and can lose {spare} of its masters"));
    }
    match node.view().totals().map_or(0, |totals| totals.unaccepted_keys) {
        0 => findings.ok("acceptance", "no key is pending, denied or rejected"),
        keys => findings.warn(
            "acceptance",
            format!("keys that are pending, denied or rejected: {keys}"),
            "see `brine agents`",
        ),
    }
    for member in masters::others(&node) {
        let asked = Jid::now();
        let ask = async {
            InspectionsClient::new(node.cluster.channel(&member, Lane::Control)?).read_clock(Empty {}).await
        };
        if let Ok(Ok(clock)) = tokio::time::timeout(CLOCK_TIMEOUT, ask).await {
            findings.compare_clock(format!("master {}", member.name), asked, clock.get_ref().time);
        }
    }
    findings
}

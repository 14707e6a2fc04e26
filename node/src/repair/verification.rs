//! `brine cluster verify`, and the same search for damage that each master makes by itself once a day.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::net::describe;
use brine_proto::wire::inspections_client::InspectionsClient;
use brine_proto::wire::{FROM_MASTER_BYTES_MAX, InspectRequest, Inspection, Member, TREES, Verification};
use brine_raft::Lane;
use futures_util::future::join_all;
use tokio::time::sleep;
use tonic::{Code, Status};

use super::REBUILD_HINT;
use crate::content;
use crate::node::{Node, blocking};

const SCRUB_INTERVAL: Duration = Duration::from_secs(86_400);
/// The first search comes between one and two of these after the start, so that masters do not search in step.
const FIRST_SCRUB_AFTER: Duration = Duration::from_secs(1800);
const FILES_NAMED_MAX: usize = 100;

pub async fn verify(node: &Arc<Node>) -> Result<Verification, Status> {
    let index = node.cluster.checkpoint().await?;
    let members = node.cluster.roster().members;
    let mut masters = join_all(members.values().map(|member| inspection_of(node, member, index))).await;
    masters.sort_by(|a, b| a.master.cmp(&b.master));
    Ok(Verification { index, masters })
}

async fn inspection_of(node: &Arc<Node>, member: &Member, checkpoint: u64) -> Inspection {
    if member.id == node.cluster.me().id {
        return inspect(node, Some(checkpoint)).await;
    }
    let ask = async {
        let client = InspectionsClient::new(node.cluster.channel(member, Lane::Transfer)?);
        client
            .max_decoding_message_size(FROM_MASTER_BYTES_MAX)
            .inspect(InspectRequest { target: member.id, checkpoint })
            .await
    };
    ask.await.map(tonic::Response::into_inner).unwrap_or_else(|status| {
        let problem = match status.code() {
            Code::Unimplemented => "its release cannot be verified".to_owned(),
            _ => format!("it cannot be reached: {}", describe(&status)),
        };
        Inspection { master: member.name.clone(), problems: vec![problem], ..Inspection::default() }
    })
}

/// Reads all of this master's data. The state is hashed as of a checkpoint, or else as it is.
pub async fn inspect(node: &Arc<Node>, checkpoint: Option<u64>) -> Inspection {
    let (mut report, view) =
        (Inspection { master: node.options.id.clone(), ..Inspection::default() }, node.view());
    let digest = match checkpoint {
        Some(index) => node.cluster.digest_at(index).await,
        None => blocking(move || view.digest()).await,
    };
    let damaged = |what, error: std::io::Error| match error.kind() {
        std::io::ErrorKind::TimedOut => error.to_string(),
        _ => format!("its {what} is damaged: {error}; {REBUILD_HINT}"),
    };
    match digest {
        Ok((hash, records)) => (report.hash, report.records) = (hash.into(), records),
        Err(error) => report.problems.push(damaged("state", error)),
    }
    report.problems.extend(node.cluster.read_log_through().await.err().map(|error| damaged("log", error)));
    for tree in TREES {
        if let Err(status) = content::scrub(node, tree, &mut report).await {
            report.problems.push(format!("its {tree} tree cannot be checked: {}", status.message()));
        }
    }
    report.problems.truncate(FILES_NAMED_MAX);
    report.mended.truncate(FILES_NAMED_MAX);
    report
}

pub async fn scrub_forever(node: Arc<Node>) -> anyhow::Result<()> {
    sleep(FIRST_SCRUB_AFTER.mul_f64(1.0 + fastrand::f64())).await;
    loop {
        let report = inspect(&node, None).await;
        report.problems.iter().for_each(|problem| tracing::error!("master {}: {problem}", report.master));
        report.mended.iter().for_each(|file| tracing::warn!("replaced {file}, which was damaged or missing"));
        sleep(SCRUB_INTERVAL).await;
    }
}

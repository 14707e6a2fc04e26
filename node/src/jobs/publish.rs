//! Committing a job.

use std::sync::Arc;

use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{Command, JOB_BYTES_MAX, Job, Publish, PublishRequest, Published, Resolved, TREES};
use brine_proto::{Args, Jid};
use brine_store::Read;
use bytes::Bytes;
use prost::Message;
use tonic::{Code, Status};

use super::{outage, resolve};
use crate::content;
use crate::node::{Node, unexpected_outcome};

pub async fn publish(node: &Arc<Node>, user: String, request: PublishRequest) -> Result<Published, Status> {
    let PublishRequest {
        request_id,
        targeting,
        function,
        args,
        deliver_within_ms,
        subset,
        metadata,
        no_quorum,
    } = request;
    let alone = no_quorum && outage::is_on(node).await;
    if !alone {
        node.barrier().await?;
    }
    // The first try may have gone through, and the target need not match the same agents now.
    if let Some(Answer::Jid(jid)) = node.view().past_outcome(&request_id)? {
        return published(node, jid, Vec::new()).await;
    }
    node.check_disk()?;
    let decoded =
        Args::decode(&args).map_err(|error| Status::invalid_argument(format!("the arguments: {error}")))?;
    let targeting = targeting.unwrap_or_default();
    let Resolved { agents: mut targets, absent, mut warnings } = resolve(node, &targeting).await?;
    if targets.is_empty() {
        return Ok(Published { warnings, ..Published::default() });
    }
    if subset > 0 {
        fastrand::shuffle(&mut targets);
        targets.sort_by_cached_key(|id| absent.binary_search(id).is_ok());
        targets.truncate(subset as usize);
    }
    if brine_modules::reads_content(&function, &decoded) {
        if alone {
            return Err(outage::content_refused());
        }
        for tree in TREES {
            warnings.extend(content::prepare(node, tree).await?);
        }
    }
    let uses_nodegroups = targeting.kind == "nodegroup" || targeting.kind.starts_with("compound");
    let nodegroups = if uses_nodegroups { node.options.nodegroups.encode().into() } else { Bytes::new() };
    let (jid, targeting, pins) = (Jid::now().0, Some(targeting), Some(content::current_pins(node)?));
    let count = targets.len();
    let job = Job {
        jid,
        user: user.clone(),
        function: function.clone(),
        args,
        targeting,
        nodegroups,
        pins,
        metadata,
        ..Job::default()
    };
    let publish =
        Publish { job: Some(job), targets, deliver_within_us: deliver_within_ms.saturating_mul(1000) };
    if publish.encoded_len() > JOB_BYTES_MAX {
        let advice = "serve large files from the file roots";
        return Err(Status::out_of_range(format!("the job takes more than {JOB_BYTES_MAX} bytes; {advice}")));
    }
    node.metrics.jobs_published.inc();
    if alone {
        return outage::offer(node, publish, warnings).await;
    }
    match node.commit(&Command { request_id, speaker: None, action: Some(Action::Publish(publish)) }).await {
        Ok(Some(Answer::Jid(jid))) => {
            tracing::info!(jid = %Jid(jid), user, function, targets = count, "published a job");
            published(node, jid, warnings).await
        }
        Ok(_) => Err(unexpected_outcome()),
        Err(status) if status.code() == Code::Unavailable => Err(Status::unavailable(format!(
            "{}\nhint: the job was sent, and may still run if the quorum returns within {} s",
            status.message(),
            deliver_within_ms / 1000
        ))),
        Err(status) => Err(status),
    }
}

/// The targets as committed, which are another master's choice if it was asked first.
async fn published(node: &Node, jid: u64, warnings: Vec<String>) -> Result<Published, Status> {
    if node.view().progress(jid)?.is_none() {
        node.barrier().await?;
    }
    let targets = node.read(move |view| view.targets(jid)).await?;
    Ok(Published { jid, targets: targets.into_iter().map(|(id, _)| id).collect(), warnings })
}

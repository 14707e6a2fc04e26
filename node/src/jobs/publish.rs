//! Committing a job.

use std::sync::Arc;

use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{
    self, Addressee, Command, JOB_BYTES_MAX, Job, Publish, PublishRequest, Published, TREES,
};
use brine_proto::{Args, Jid, names};
use brine_store::Read;
use bytes::Bytes;
use prost::Message;
use tonic::{Code, Status};

use super::targeting::{AMBIGUOUS, Finding};
use super::{Found, outage, shown};
use crate::access::User;
use crate::content;
use crate::node::{Node, unexpected_outcome};
use crate::sites::{self, roll};

pub async fn publish(node: &Arc<Node>, user: String, request: PublishRequest) -> Result<Published, Status> {
    publish_as(node, &User::trusted(user), request).await
}

/// The user's rules are held against the very targets that are committed.
pub async fn publish_as(
    node: &Arc<Node>,
    asker: &User,
    request: PublishRequest,
) -> Result<Published, Status> {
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
    let (user, alone) = (asker.name.clone(), no_quorum && outage::is_on(node).await);
    if alone {
        asker.must_be_trusted("run jobs without a quorum")?;
    } else {
        node.barrier().await?;
    }
    let request_id = asker.own_request_id(request_id);
    // The first try may have gone through, and the target need not match the same agents now.
    if let Some(Answer::Jid(jid)) = node.view().past_outcome(&request_id)? {
        return published(node, jid, Vec::new()).await;
    }
    node.check_disk()?;
    let decoded =
        Args::decode(&args).map_err(|error| Status::invalid_argument(format!("the arguments: {error}")))?;
    // Agents get the arguments in the form in which they were checked.
    let (args, targeting) = (decoded.encode(), targeting.unwrap_or_default());
    let Finding { mut found, mut ambiguous, mut warnings } =
        asker.targets_for(node, &function, &decoded, &targeting).await?;
    if alone {
        let below = found.extract_if(.., |found| names::site_of(&found.name).is_some()).count()
            + ambiguous.drain(..).count();
        warnings.extend(
            (below > 0).then(|| format!("without a quorum, {below} agents of lower sites are left out")),
        );
    }
    if subset > 0 {
        fastrand::shuffle(&mut found);
        found.sort_by_cached_key(|found| !roll::whereabouts(node, &found.name).connected);
        found.truncate(subset as usize);
        warnings.extend(ambiguous.drain(..).map(|name| format!("{name} is left out: {AMBIGUOUS}")));
    }
    if found.is_empty() && ambiguous.is_empty() {
        return Ok(Published { warnings, ..Published::default() });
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
    let count = found.len();
    // A master of the first level would drop the field, and so store another job.
    let site = if node.view().level()? >= sites::LEVEL { node.sites.name() } else { "" };
    let job = Job {
        jid,
        user: user.clone(),
        function: function.clone(),
        args,
        targeting,
        nodegroups,
        pins,
        metadata,
        site: site.to_owned(),
        ..Job::default()
    };
    let publish = Publish {
        job: Some(job),
        deliver_within_us: deliver_within_ms.saturating_mul(1000),
        ..address(found, ambiguous)
    };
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

/// A command with nothing but its targets.
fn address(found: Vec<Found>, ambiguous: Vec<String>) -> Publish {
    let (own, below): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|found| names::site_of(&found.name).is_none());
    let sent =
        |Found { name, shown }| Addressee { shown_with_site: shown == name, name, withdrawn: String::new() };
    let refused = |name| Addressee { name, withdrawn: AMBIGUOUS.to_owned(), shown_with_site: true };
    let below = Vec::from_iter(below.into_iter().map(sent).chain(ambiguous.into_iter().map(refused)));
    let passage = if below.is_empty() { Bytes::new() } else { wire::request_id() };
    Publish {
        targets: own.into_iter().map(|found| found.name).collect(),
        below,
        passage,
        ..Publish::default()
    }
}

/// The targets as committed, which are another master's choice if it was asked first.
pub async fn published(node: &Node, jid: u64, warnings: Vec<String>) -> Result<Published, Status> {
    if node.view().progress(jid)?.is_none() {
        node.barrier().await?;
    }
    let targets = node.read(move |view| view.targets(jid)).await?;
    Ok(Published {
        jid,
        targets: targets.iter().map(|(name, target)| shown(name, target)).collect(),
        warnings,
    })
}

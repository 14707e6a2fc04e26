//! Jobs and runners that an agent asks for, under `peer` and `peer_run`. As in Salt, a refusal is an empty answer.

use std::sync::Arc;
use std::time::Duration;

use brine_modules::fleet::PeerJob;
use brine_proto::wire::{PublishRequest, Published, RunRequest, Targeting, WatchRequest};
use brine_proto::{Args, Map, Value, map};
use brine_store::Read;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};
use tonic::{Code, Status};

use crate::access::User;
use crate::node::Node;
use crate::{jobs, runners};

/// The longest that an agent waits for its peers.
const WAIT_MAX: Duration = Duration::from_secs(3600);
/// A job is of no use once nobody waits for it, but a failover should not lose it.
const DELIVERY_MARGIN: Duration = Duration::from_secs(10);

pub fn wait_of(job: &PeerJob) -> Duration {
    Duration::try_from_secs_f64(job.timeout).unwrap_or_default().min(WAIT_MAX)
}

fn unless_refused<T>(id: &str, outcome: Result<T, Status>) -> Result<Option<T>, Status> {
    match outcome {
        Err(refusal) if refusal.code() == Code::PermissionDenied => {
            tracing::warn!("refused a peer call of {id}: {}", refusal.message());
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Publishes a job for an agent whose key has been checked. `None` if it is refused.
pub async fn publish(
    node: &Arc<Node>,
    id: &str,
    request_id: &[u8],
    job: &PeerJob,
) -> Result<Option<Published>, Status> {
    // Rules name the agents of this site alone.
    let sites = vec![node.sites.name().to_owned()];
    let request = PublishRequest {
        request_id: request_id.to_vec().into(),
        targeting: Some(Targeting { sites, ..Targeting::new(&job.target_type, &job.target) }),
        function: job.function.clone(),
        args: job.args.encode(),
        deliver_within_ms: (wait_of(job) + DELIVERY_MARGIN).as_millis() as u64,
        ..PublishRequest::default()
    };
    unless_refused(id, jobs::publish_as(node, &User::peer(node, id), request).await)
}

/// What has returned within `wait` of a job that this agent published, as `{ret, out}` by agent.
pub async fn returns(node: &Arc<Node>, id: &str, jid: u64, wait: Duration) -> Result<Map, Status> {
    let (mut returns, deadline) = (Map::new(), Instant::now() + wait);
    if unless_refused(id, User::peer(node, id).may_follow(node, jid).await)?.is_none() {
        return Ok(returns);
    }
    let wait_ms = wait.as_millis() as u64;
    let watch = WatchRequest { jid, timeout_ms: wait_ms, keep_queued: true, ..WatchRequest::default() };
    let mut events = jobs::watch(node.clone(), watch).await?;
    // Those that are in already are given even with no time to wait.
    let ended = node.view().progress(jid)?.map_or(0, |progress| progress.endings);
    let mut cursor = 0;
    while let Some(event) = match cursor < ended {
        true => events.next().await,
        false => timeout_at(deadline, events.next()).await.ok().flatten(),
    } {
        let event = event?;
        cursor = event.cursor;
        for report in event.reports {
            let Some(returned) = report.ending.and_then(|ending| ending.to_return()) else { continue };
            let mut described = map! { "ret" => returned.value };
            described.extend(returned.outputter.map(|name| ("out".into(), name.into())));
            returns.insert(report.agent, described);
        }
    }
    Ok(returns)
}

/// Calls a runner for an agent whose key has been checked.
pub async fn run(node: &Arc<Node>, id: &str, function: &str, args: Args) -> Result<Value, Status> {
    let request = RunRequest { function: function.to_owned(), args: args.encode(), ..RunRequest::default() };
    match unless_refused(id, runners::run_as(node.clone(), &User::peer(node, id), request).await)? {
        Some(reply) => Value::decode(&reply.value).map_err(|error| Status::internal(error.to_string())),
        None => Ok(Map::new().into()),
    }
}

//! Calls between sites: making them, and deciding who may make which.

use std::sync::Arc;
use std::time::Duration;

use brine_mesh::{Event, PeerId};
use brine_proto::names;
use brine_proto::wire::site_call::Call;
use brine_proto::wire::{MatchRequest, Matches, SiteCall, SiteReply};
use bytes::Bytes;
use prost::Message;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tonic::{Code, Status};

use super::atlas::atlas;
use super::{Fault, beacons, children, inherit, trace};
use crate::jobs;
use crate::node::Node;

/// Past this, further calls fail at once. Each child keeps one open while it waits for orders.
const CALLS_AT_ONCE_MAX: usize = 4096;
/// A parent that may run this can learn as much from the agents.
pub const MATCHING_PILLAR: &str = "match.pillar";

pub async fn call<T: Message + Default>(node: &Node, peer: PeerId, call: Call) -> Result<T, Status> {
    let request = SiteCall { site: node.sites.name().to_owned(), call: Some(call) }.encode_to_vec();
    let reply = node.sites.mesh()?.request(peer, request.into()).await;
    let garbled =
        |error: prost::DecodeError| Status::unavailable(format!("its answer cannot be read: {error}"));
    let reply =
        SiteReply::decode(reply.map_err(|error| Status::unavailable(error.to_string()))?).map_err(garbled)?;
    match Code::from(reply.code) {
        Code::Ok => T::decode(reply.body).map_err(garbled),
        code => Err(Status::new(code, names::tame(&reply.problem))),
    }
}

/// Tries each of the child's masters that is connected, and also says which one answered.
pub async fn call_child<T: Message + Default>(
    node: &Node,
    child: &str,
    request: Call,
) -> Result<(T, PeerId), Status> {
    let (atlas, mesh) = (atlas(node)?, node.sites.mesh()?);
    let mut trouble =
        Status::unavailable(format!("no master of site {child} is connected to master {}", node.options.id));
    for peer in
        atlas.child(child).into_iter().flat_map(|site| site.peers()).filter(|peer| mesh.link(*peer).is_some())
    {
        match call(node, peer, request.clone()).await {
            Err(status) if status.code() == Code::Unavailable => trouble = status,
            answer => return Ok((answer?, peer)),
        }
    }
    Err(trouble)
}

/// Has a child resolve a target in sites that it leads to.
pub async fn ask_for_matches(node: &Node, child: &str, request: MatchRequest) -> Result<Matches, Status> {
    let within = Duration::from_millis(request.within_ms);
    let asked = timeout(within, call_child::<Matches>(node, child, Call::Matches(request))).await;
    let (mut found, _) =
        asked.map_err(|_| Status::unavailable(format!("site {child} took over {within:.0?}")))??;
    found.warnings =
        found.warnings.iter().map(|warning| format!("site {child}: {}", names::tame(warning))).collect();
    Ok(found)
}

pub async fn serve(node: Arc<Node>, mut events: mpsc::Receiver<Event>) -> anyhow::Result<()> {
    let turns = Arc::new(Semaphore::new(CALLS_AT_ONCE_MAX));
    while let Some(event) = events.recv().await {
        match event {
            Event::Gossip { author, topic, body, verdict } => {
                _ = verdict.send(beacons::hear(&node, author, &topic, body)?);
            }
            Event::Request { peer, body, reply } => {
                let (node, Ok(turn)) = (node.clone(), turns.clone().try_acquire_owned()) else { continue };
                tokio::spawn(async move {
                    let answer = match answer(&node, peer, body).await {
                        Ok(body) => SiteReply { body: body.into(), ..SiteReply::default() },
                        Err(status) => SiteReply {
                            code: status.code().into(),
                            problem: status.message().to_owned(),
                            ..SiteReply::default()
                        },
                    };
                    drop((reply.send(answer.encode_to_vec().into()), turn));
                });
            }
        }
    }
    Ok(())
}

pub fn forged(node: &Node, what: &str) -> Status {
    node.sites.count(Fault::Forged, 1);
    Status::permission_denied(what)
}

async fn answer(node: &Arc<Node>, peer: PeerId, body: Bytes) -> Result<Vec<u8>, Status> {
    let SiteCall { site, call } = SiteCall::decode(body).map_err(|_| forged(node, "that is not a call"))?;
    let call = call.ok_or_else(|| Status::unimplemented("this site's release does not have that call"))?;
    // A push is checked again as it is applied, so it need not wait for a barrier.
    if !matches!(call, Call::Push(_)) {
        node.barrier().await?;
    }
    let atlas = atlas(node)?;
    let child = || {
        let child = atlas.child(&site).filter(|child| child.has_peer(peer));
        child.ok_or_else(|| forged(node, "the caller is no master of an accepted site of that name"))
    };
    let parent_may_run = |function| {
        let mut parents = atlas.parents.iter().filter_map(|parent| parent.site());
        let parent = parents.find(|parent| parent.has_peer(peer));
        let parent = parent.ok_or_else(|| forged(node, "the caller is no master of a parent"))?;
        atlas.refusal_of(function).map_or(Ok(&parent.name), |why| Err(Status::failed_precondition(why)))
    };
    Ok(match call {
        Call::Pull(pull) => children::serve_pull(node, child()?, pull).await?.encode_to_vec(),
        Call::Push(upward) => children::absorb(node, child()?, upward).await?.encode_to_vec(),
        Call::Events(events) => super::rising::absorb(node, child()?, events).await?.encode_to_vec(),
        Call::Holdings(request) => children::holdings(node, child()?, request).await?.encode_to_vec(),
        Call::Bodies(request) => {
            child()?;
            inherit::serve_bodies(node, request).await?.encode_to_vec()
        }
        Call::Matches(request) => {
            parent_may_run(MATCHING_PILLAR)?;
            jobs::matches_for_parent(node, request).await?.encode_to_vec()
        }
        Call::Trace(mut request) => {
            request.user = format!("{}@{}", request.user, parent_may_run(trace::PING)?);
            trace::follow(node, request).await?.encode_to_vec()
        }
    })
}

//! `brine mesh trace`: a ping that is passed down by hand, and timed at each site.

use std::sync::Arc;

use brine_proto::names;
use brine_proto::wire::site_call::Call;
use brine_proto::wire::{Hop, Trace, TraceRequest};
use tokio::time::Instant;
use tonic::Status;

use super::atlas::atlas;
use super::{calls, roll, tidings};
use crate::node::Node;
use crate::runners;

pub const PING: &str = "test.ping";
/// No tree is deeper. A child that says otherwise is not believed.
const HOPS_MAX: usize = 64;

/// For an agent as an operator names it.
pub async fn trace(node: &Arc<Node>, user: String, agent: &str) -> Result<Trace, Status> {
    let (everyone, agent) = (roll::everyone(node).await?, names::seen_from(node.sites.name(), agent));
    let named = everyone.iter().find(|listed| listed.name == agent || listed.shown() == agent);
    let Some(listed) = named else {
        let namesakes = everyone.iter().filter(|listed| names::id_of(&listed.name) == agent);
        return Err(match Vec::from_iter(namesakes.map(|listed| listed.name.as_str())).join(" or ") {
            names if names.is_empty() => Status::not_found(format!("no site has an agent {agent}")),
            names => Status::invalid_argument(format!("several sites have an agent {agent}; write {names}")),
        });
    };
    let trace = follow(node, TraceRequest { agent: listed.name.clone(), user }).await?;
    Ok(Trace { agent: listed.shown().to_owned(), ..trace })
}

pub async fn follow(node: &Arc<Node>, request: TraceRequest) -> Result<Trace, Status> {
    let (began, atlas, site) = (Instant::now(), atlas(node)?, node.sites.name());
    let mut hop = Hop { site: site.to_owned(), master: node.options.id.clone(), ..Hop::default() };
    let (mut trace, agent) = (Trace::default(), names::seen_from(site, &request.agent).to_owned());
    match names::site_of(&agent).map(|site| (site, tidings::best_way(node, &atlas, site))) {
        None if runners::answers(node, request.user.clone(), &agent, PING).await? => {}
        None => trace.problem = format!("{agent} did not answer its master"),
        Some((site, None)) => trace.problem = format!("there is no way to site {site}"),
        Some((_, Some((child, _)))) => {
            match calls::call_child::<Trace>(node, child, Call::Trace(request)).await {
                Ok((further, peer)) => {
                    let relay = node.sites.mesh()?.link(peer).and_then(|link| link.relay);
                    hop.relay = relay.map(|relay| atlas.name_of(relay)).unwrap_or_default();
                    trace.problem = names::tame(&further.problem);
                    trace.hops = further.hops.into_iter().take(HOPS_MAX).map(tame).collect();
                }
                Err(status) => trace.problem = format!("site {child}: {}", status.message()),
            }
        }
    }
    trace.hops.insert(0, Hop { elapsed_us: began.elapsed().as_micros() as u64, ..hop });
    Ok(trace)
}

fn tame(hop: Hop) -> Hop {
    Hop {
        site: names::tame(&hop.site),
        master: names::tame(&hop.master),
        relay: names::tame(&hop.relay),
        ..hop
    }
}

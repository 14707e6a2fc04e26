//! Which accepted agents a target names.

use std::io;
use std::sync::Arc;

use brine_modules::PillarQuery;
use brine_proto::Map;
use brine_proto::wire::{Resolved, Targeting, Tree};
use brine_sls::matcher::{Subject, Target};
use brine_store::{Read, View};
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::Status;

use crate::node::Node;
use crate::{content, pillar};

/// One target leaves most of the pillar pool to the agents.
const COMPILES_AT_ONCE: usize = pillar::COMPILES_MAX / 4;

/// The caller has passed a barrier.
pub async fn resolve(node: &Arc<Node>, targeting: &Targeting) -> Result<Resolved, Status> {
    let target = Target::parse(
        &targeting.kind,
        &targeting.expression(),
        targeting.delimiter(),
        &node.options.nodegroups,
    )
    .map_err(|error| Status::invalid_argument(error.to_string()))?;
    let mut resolved = Resolved::default();
    if target.uses_pillar() {
        resolved = resolve_with_pillar(node, &target).await?;
    } else {
        resolved.agents = resolve_without_pillar(node, target).await?;
    }
    resolved.absent = resolved.agents.iter().filter(|id| !node.presence.is_connected(id)).cloned().collect();
    Ok(resolved)
}

async fn resolve_without_pillar(node: &Node, target: Target) -> Result<Vec<String>, Status> {
    node.read(move |view| {
        let (mut matched, nothing) = (Vec::new(), Map::new());
        for id in view.accepted_ids()? {
            let grains = if target.uses_grains() { grains_of(&view, &id)? } else { Map::new() };
            if target.matches(&Subject { id: &id, grains: &grains, pillar: &nothing }) {
                matched.push(id);
            }
        }
        Ok(matched)
    })
    .await
}

/// Compiles every agent's pillar afresh, so that all masters give the same answer.
async fn resolve_with_pillar(node: &Arc<Node>, target: &Target) -> Result<Resolved, Status> {
    let warnings = Vec::from_iter(content::prepare(node, Tree::Pillar).await?);
    let pins = &content::current_pins(node)?;
    let check = |id: String| async move {
        let grains = grains_of(&node.view(), &id)?;
        let query = PillarQuery { grains: grains.clone(), ..PillarQuery::default() };
        let pillar = pillar::compile(node, &id, query, pins).await?;
        // With half a pillar, `not I@...` would match agents that it is meant to spare.
        let matches = (!pillar.contains_key("_errors"))
            .then(|| target.matches(&Subject { id: &id, grains: &grains, pillar: &pillar }));
        Ok::<_, Status>((id, matches))
    };
    let ids = node.read(|view| view.accepted_ids()).await?;
    let (mut checks, mut resolved) = (
        stream::iter(ids).map(check).buffered(COMPILES_AT_ONCE),
        Resolved { warnings, ..Resolved::default() },
    );
    while let Some((id, matches)) = checks.try_next().await? {
        match matches {
            Some(true) => resolved.agents.push(id),
            Some(false) => {}
            None => resolved
                .warnings
                .push(format!("{id} is left out, since its pillar has errors; see `salt {id} pillar.items`")),
        }
    }
    Ok(resolved)
}

fn grains_of(view: &View, id: &str) -> io::Result<Map> {
    Map::decode(&view.facts(id)?.unwrap_or_default().grains).map_err(io::Error::other)
}

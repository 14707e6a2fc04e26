//! An operator's changes to the cluster: the leader, the members and the feature level.

use std::collections::BTreeSet;

use brine_proto::level;
use brine_proto::suggest;
use brine_proto::wire::command::Action;
use brine_proto::wire::{Drained, FeatureLevel, Finalized, MasterName, Member, Removal, RemoveMasterRequest};
use brine_store::Read;
use tonic::Status;

use super::{drain, other_states, others};
use crate::node::Node;

fn member(node: &Node, name: &str) -> Result<Member, Status> {
    let members = node.cluster.roster().members;
    let named = members.values().filter(|member| member.name == name || member.peer_address == name);
    match named.collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => {
            let guess = suggest::closest(name, members.values().map(|member| member.name.as_str()));
            let hint =
                guess.map_or("see `brine cluster status`".into(), |guess| format!("did you mean {guess}?"));
            Err(Status::not_found(format!("no master is called {name}; {hint}")))
        }
        _ => Err(Status::invalid_argument(format!(
            "several masters are called {name}; give the address that `brine cluster status` shows"
        ))),
    }
}

fn require_lead(node: &Node) -> Result<(), Status> {
    node.cluster
        .is_leader()
        .then_some(())
        .ok_or_else(|| Status::unavailable("the leader has changed; try again"))
}

/// Passes the lead from this master to the named one, or else to the best. Returns who has it.
pub async fn transfer_leader(node: &Node, user: &str, name: &str) -> Result<MasterName, Status> {
    require_lead(node)?;
    let mut candidates = drain::successors(node);
    if !name.is_empty() {
        let wanted = member(node, name)?;
        if wanted.id == node.cluster.me().id {
            return Ok(MasterName { name: wanted.name });
        }
        candidates.retain(|id| *id == wanted.id);
    }
    if !drain::hand_over(node, &candidates).await {
        let who = if name.is_empty() { "no other master can".to_owned() } else { format!("{name} cannot") };
        return Err(Status::failed_precondition(format!(
            "{who} take the lead; that needs a voter that is running, in step and not drained"
        )));
    }
    let mut roster = node.cluster.roster();
    let leader = roster.leader.and_then(|id| roster.members.remove(&id));
    let name = leader.unwrap_or_default().name;
    node.audit(user, "leader.transfer", &name, "").await;
    Ok(MasterName { name })
}

/// Starts or undoes a drain of this master. That needs no quorum, and is audited only if there is one.
pub async fn set_drain(node: &Node, user: &str, wanted: bool) -> Drained {
    let drained = if wanted { drain::start(node).await } else { drain::undo(node) };
    if node.cluster.has_quorum() {
        node.audit(user, if wanted { "master.drain" } else { "master.undrain" }, &node.options.id, "").await;
    }
    drained
}

/// Takes a master out of the cluster that this one leads. Returns its name.
pub async fn remove(node: &Node, user: &str, request: RemoveMasterRequest) -> Result<MasterName, Status> {
    require_lead(node)?;
    let leaver = member(node, &request.name)?;
    let holders = other_states(node).into_iter().filter(|(_, state)| !state.behind);
    let holders: BTreeSet<_> = holders.map(|(member, _)| member.id).chain([node.cluster.me().id]).collect();
    node.cluster.check_quorum_without(&leaver, &holders).await?;

    let removal = Action::RemoveMaster(Removal { master: leaver.id });
    let can_bar = node.view().level()? >= removal.level();
    if !can_bar && node.presence.reachable_masters().contains(&leaver.id) {
        return Err(Status::failed_precondition(format!(
            "{} is running, and at feature level {} it would join again; stop it first, or run `brine cluster \
             upgrade finalize`",
            leaver.name,
            level::FIRST
        )));
    }
    if !request.check_only {
        if leaver.id == node.cluster.me().id {
            transfer_leader(node, user, "").await?;
            return Err(Status::unavailable("the leader has changed; try again"));
        }
        if can_bar {
            node.act(removal).await?;
        }
        node.cluster.remove(&leaver).await?;
        tracing::info!(master = leaver.name, "removed a master");
        node.audit(user, "master.remove", &leaver.name, &leaver.peer_address).await;
    }
    Ok(MasterName { name: leaver.name })
}

/// Raises the cluster to this master's feature level, if every other member is seen to speak it.
pub async fn finalize(node: &Node, user: &str) -> Result<Finalized, Status> {
    let before = node.view().level()?;
    let mut levels = vec![(node.options.id.clone(), Some(node.options.level()))];
    for other in others(node) {
        levels
            .push((other.name, node.presence.master_state(other.id).map(|state| level::stated(state.level))));
    }
    let after = levels.iter().filter_map(|(_, level)| *level).max().unwrap_or(before);
    if after <= before {
        return Ok(Finalized { before, after: before });
    }
    let obstacles = levels.into_iter().filter_map(|(name, level)| match level {
        None => Some(format!("{name} does not answer (start it, or run `brine cluster remove {name}`)")),
        Some(level) => (level < after).then(|| format!("{name} speaks only level {level} (upgrade it)")),
    });
    let obstacles = obstacles.collect::<Vec<_>>().join("; ");
    if !obstacles.is_empty() {
        return Err(Status::failed_precondition(format!(
            "the cluster cannot rise to level {after}: {obstacles}"
        )));
    }
    node.act(Action::RaiseLevel(FeatureLevel { level: after })).await?;
    tracing::info!(cluster_level = after, "raised the cluster's feature level");
    node.barrier().await?;
    node.audit(user, "upgrade.finalize", &format!("level {after}"), "").await;
    Ok(Finalized { before, after })
}

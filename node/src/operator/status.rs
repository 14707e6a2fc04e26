//! `brine cluster status`.

use brine_proto::wire::{ClusterReport, MasterReport, TWO_VOTERS};
use brine_store::Read;
use tonic::Status;

use crate::masters::own_state;
use crate::node::Node;

pub async fn cluster(node: &Node, report: ClusterReport) -> Result<ClusterReport, Status> {
    let problem = node.barrier().await.err().map(|status| status.message().to_owned());
    let (roster, masters) = (node.cluster.roster(), masters(node));
    // Without a quorum, whoever led last does not lead any more.
    let leader = roster.leader.filter(|_| problem.is_none()).and_then(|id| roster.members.get(&id));
    Ok(ClusterReport {
        leader: leader.map(|leader| leader.name.clone()).unwrap_or_default(),
        problem: problem.unwrap_or_default(),
        term: roster.term,
        warnings: warnings(node, &masters),
        masters,
        root_fingerprint: node.cluster.root().fingerprint(),
        failures_tolerated: node.failures_tolerated(),
        job_cache_bytes: node.view().totals()?.job_cache_bytes,
        level: node.view().level()?,
        ..report
    })
}

fn warnings(node: &Node, masters: &[MasterReport]) -> Vec<String> {
    let mut warnings = Vec::from_iter(node.cluster.roster().has_two_voters().then(|| TWO_VOTERS.to_owned()));
    for MasterReport { name, role, state, .. } in masters {
        let Some(state) = state else { continue };
        if state.draining {
            warnings
                .push(format!("{name} is drained until it restarts, or `brine cluster drain {name} --undo`"));
        }
        if state.disk_low {
            warnings.push(format!("{name} refuses new work, as its disk is nearly full"));
        }
        if state.non_voting && role != "non-voting" {
            warnings.push(format!(
                "{name} has `cluster_voter: false`, and keeps its vote until the others can do without"
            ));
        }
    }
    warnings
}

/// Sorted by name.
pub fn masters(node: &Node) -> Vec<MasterReport> {
    let roster = node.cluster.roster();
    let mut reports = Vec::new();
    for (&id, member) in &roster.members {
        let state =
            if id == node.cluster.me().id { Some(own_state(node)) } else { node.presence.master_state(id) };
        let role = match roster.is_voter(id) {
            true if roster.leader == Some(id) && node.cluster.has_quorum() => "leader",
            true => "follower",
            false if state.as_ref().is_some_and(|state| state.non_voting) => "non-voting",
            false => "learner",
        };
        let (name, address) = (member.name.clone(), member.peer_address.clone());
        reports.push(MasterReport {
            name,
            address,
            role: role.to_owned(),
            reachable: state.is_some(),
            state,
            agent_address: member.agent_address.clone(),
        });
    }
    reports.sort_by(|a, b| a.name.cmp(&b.name));
    reports
}

//! `brine cluster status`.

use brine_proto::wire::{ClusterReport, MasterReport};
use brine_store::Read;
use tonic::Status;

use crate::masters::own_state;
use crate::node::Node;

pub async fn cluster(node: &Node, report: ClusterReport) -> Result<ClusterReport, Status> {
    let problem = node.barrier().await.err().map(|status| status.message().to_owned());
    let roster = node.cluster.roster();
    // Without a quorum, whoever led last does not lead any more.
    let leader = roster.leader.filter(|_| problem.is_none()).and_then(|id| roster.members.get(&id));
    Ok(ClusterReport {
        leader: leader.map(|leader| leader.name.clone()).unwrap_or_default(),
        problem: problem.unwrap_or_default(),
        term: roster.term,
        masters: masters(node),
        root_fingerprint: node.cluster.root().fingerprint(),
        failures_tolerated: roster.spare(&node.presence.reachable_masters()).unwrap_or(0) as u32,
        job_cache_bytes: node.view().totals()?.job_cache_bytes,
        level: node.view().level()?,
        ..report
    })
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

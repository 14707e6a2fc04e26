//! This master among the others: what it serves them, and what it learns from them.

mod balance;
pub mod changes;
pub mod drain;
mod service;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use brine_proto::wire::inspections_server::InspectionsServer;
use brine_proto::wire::masters_client::MastersClient;
use brine_proto::wire::masters_server::MastersServer;
use brine_proto::wire::{
    ClusterNews, FROM_MASTER_BYTES_MAX, MasterState, Member, Observation, ObserveRequest, TREES,
};
use brine_proto::{VERSION, disk, net};
use brine_raft::Lane;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;
use tonic::transport::Channel;
use tonic::{Status, Streaming};

use crate::content;
use crate::node::{Node, blocking};
use crate::repair::Inspector;
pub use balance::rebalance_forever;

const REDIAL_PAUSE: Duration = Duration::from_millis(250);
/// In heartbeats: how often a master speaks when it has no news, and how long its silence is borne.
const SPEAKS_EVERY: u32 = 2;
const SILENCE_MAX: u32 = 12;

pub static RUN: LazyLock<u64> = LazyLock::new(brine_proto::wire::random_id);

pub async fn take_part(node: Arc<Node>) -> Result<()> {
    let routes = Routes::new(MastersServer::new(service::Service(node.clone())))
        .add_service(InspectionsServer::new(Inspector(node.clone())));
    node.cluster.run(routes, || content::holds_everything(&node)).await
}

pub fn client(node: &Node, member: &Member, lane: Lane) -> Result<MastersClient<Channel>, Status> {
    Ok(MastersClient::new(node.cluster.channel(member, lane)?)
        .max_decoding_message_size(FROM_MASTER_BYTES_MAX))
}

/// The other members, those in contact first.
pub fn others(node: &Node) -> Vec<Member> {
    let reachable = node.presence.reachable_masters();
    let mut others: Vec<_> = node
        .cluster
        .roster()
        .members
        .into_values()
        .filter(|other| other.id != node.cluster.me().id)
        .collect();
    others.sort_by_key(|other| !reachable.contains(&other.id));
    others
}

/// The other members that are in contact, each with what it last said of itself.
pub fn other_states(node: &Node) -> Vec<(Member, MasterState)> {
    let with_state = |other: Member| node.presence.master_state(other.id).map(|state| (other, state));
    others(node).into_iter().filter_map(with_state).collect()
}

pub fn own_state(node: &Node) -> MasterState {
    let (applied, compacted) = node.cluster.applied_and_compacted();
    MasterState {
        version: VERSION.to_owned(),
        applied,
        compacted,
        mesh_dropped: node.sites.dropped(),
        agents: node.presence.own_sessions(),
        free_disk_bytes: disk::free_space(&node.options.data_dir).map_or(0, |(free, _)| free),
        folders: TREES.map(|tree| node.content.shelf(tree).status()).into(),
        level: node.options.level(),
        run: *RUN,
        draining: node.drain.is_on(),
        non_voting: !node.cluster.config().voter,
        behind: !content::holds_everything(node),
        disk_low: node.check_disk().is_err(),
    }
}

/// Keeps one observer running for each other member.
pub async fn observe_others(node: Arc<Node>) -> Result<()> {
    let (mut rosters, mut observers) = (node.cluster.rosters(), HashMap::new());
    loop {
        let others = others(&node);
        observers.retain(|member: &Member, _| {
            others.contains(member) || {
                node.presence.master_lost(member.id);
                false
            }
        });
        for member in others {
            let start =
                || AbortOnDropHandle::new(tokio::spawn(observe_forever(node.clone(), member.clone())));
            observers.entry(member.clone()).or_insert_with(start);
        }
        rosters.changed().await?;
    }
}

/// When only the link between two masters is broken, a third relays, so their agents do not seem gone.
async fn observe_forever(node: Arc<Node>, member: Member) {
    loop {
        let reachable = node.presence.reachable_masters();
        let relays =
            others(&node).into_iter().filter(|other| other.id != member.id && reachable.contains(&other.id));
        let ways =
            std::iter::once(member.clone()).chain(relays).map(|via| open_observation(&node, member.id, via));
        if let Ok(observations) = net::first_to_succeed(net::HEAD_START, ways).await
            && let Err(status) = observe(&node, member.id, observations).await
            && node.presence.master_lost(member.id)
        {
            tracing::info!("lost sight of master {}: {}", member.name, net::describe(&status));
            let cluster = node.cluster.clone();
            tokio::spawn(async move { cluster.suspect(member.id).await });
        }
        sleep(REDIAL_PAUSE).await;
    }
}

async fn in_time<T>(node: &Node, reply: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    timeout(node.cluster.heartbeats(SILENCE_MAX), reply)
        .await
        .map_err(|_| Status::unavailable("it went silent"))?
}

async fn open_observation(node: &Node, id: u64, via: Member) -> Result<Streaming<Observation>, Status> {
    let request = ObserveRequest { master: id, relay: via.id != id };
    Ok(in_time(node, client(node, &via, Lane::Control)?.observe(request)).await?.into_inner())
}

async fn observe(node: &Node, id: u64, mut observations: Streaming<Observation>) -> Result<(), Status> {
    while let Some(Observation { state, sightings }) = in_time(node, observations.message()).await? {
        node.presence.master_spoke(id, state.unwrap_or_default());
        sightings.into_iter().for_each(|sighting| node.presence.heard(id, sighting));
    }
    Err(Status::unavailable("it has stopped"))
}

/// Tells agents, and this machine's commands, who the masters are and whether this one has a quorum.
pub async fn spread_news(node: Arc<Node>) -> Result<()> {
    let mut saved = String::new();
    loop {
        let roster = node.cluster.roster();
        let members = roster.members.values().filter(|member| !member.agent_address.is_empty());
        let masters = members.clone().map(|member| member.agent_address.clone()).collect();
        let roots = Some(node.cluster.identity().root().lineage.clone())
            .filter(|roots| roots.predecessor().is_some());
        let (news, old) = (
            ClusterNews { has_quorum: node.cluster.has_quorum(), masters, roots },
            node.news.borrow().clone(),
        );
        match (old.has_quorum, news.has_quorum) {
            (false, true) => *node.quorate_since.lock() = Instant::now(),
            (true, false) => tracing::warn!("{}", node.no_quorum().message()),
            _ => {}
        }
        let elsewhere = members.filter(|member| member.id != node.cluster.me().id);
        let list: String = elsewhere.map(|member| format!("{}\n", member.agent_address)).collect();
        if news.has_quorum && list != saved {
            let path = node.options.data_dir.join(net::MASTERS_FILE);
            saved.clone_from(&list);
            if let Err(error) = blocking(move || disk::write_durably(&path, list.as_bytes())).await {
                tracing::warn!("cannot save the list of masters: {error}");
            }
        }
        if news != old {
            node.news.send_replace(news);
        }
        sleep(node.cluster.heartbeats(1) / 2).await;
    }
}

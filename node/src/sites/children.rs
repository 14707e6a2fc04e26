//! What a parent does for a child: it hands out orders, and takes in inventory and results.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::net::PublicKey;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::site_command::Change;
use brine_proto::wire::target_news::News;
use brine_proto::wire::{
    Absorb, Acknowledge, Addressee, AgentNews, Cursor, Delivery, Directory, Empty, EnrolSiteReply,
    FROM_AGENT_BYTES_MAX, Holdings, HoldingsRequest, Key, KeyState, Order, Pull, Pulled, Route, Tree, Upward,
};
use brine_proto::{Jid, Map, names};
use brine_store::{Read, ReadSites, View};
use prost::Message;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::Status;

use super::atlas::{atlas, directory_of};
use super::calls::forged;
use super::intake::PIECE;
use super::profile::{SITES_MAX, Site, subtree};
use super::{Fault, commit};
use crate::node::{Node, not_accepted, unexpected_outcome};

/// How long a pull is held when there is nothing to send.
const PULL_WAIT: Duration = Duration::from_secs(1);
pub const ORDERS_PER_PAGE: usize = 256;
/// A page takes no further order once it is this large.
const PAGE_BYTES: usize = 1 << 20;
/// As large as an agent can make one, so that whatever is taken in also fits a batch to the next parent.
const NEWS_BYTES_MAX: usize = FROM_AGENT_BYTES_MAX + (16 << 10);
const HOLDINGS_PER_PAGE: usize = 10_000;
/// How long a site that has just been accepted waits for this master to enter the mesh.
const MESH_START_TIMEOUT: Duration = Duration::from_secs(5);

/// The key under which a site is accepted, if that is its root or an earlier one.
pub fn accepted_key(view: &View, site: &Site) -> Result<Key, Status> {
    let key = view.site_key(&site.name)?;
    key.filter(|key| site.lineage.descends_from(&PublicKey(key.public_key.clone()))).ok_or_else(not_accepted)
}

/// Lists the masters of a site that has proved its key, so that they can connect, and tells it of this one's.
/// `None` if its key is not accepted.
pub async fn welcome(node: &Node, site: &Site) -> Result<Option<EnrolSiteReply>, Status> {
    if atlas(node)?.parent(site.tag).is_some_and(|parent| parent.site().is_some()) {
        return Err(Status::failed_precondition(format!(
            "that would make a loop, as site {} takes orders from {}; correct `syndic_master` at one of them",
            node.sites.name(),
            site.name
        )));
    }
    if site.name == node.sites.name() {
        return Err(Status::failed_precondition(format!(
            "both sites are named {}; change one's `cluster_id`",
            site.name
        )));
    }
    let Ok(key) = accepted_key(&node.view(), site) else { return Ok(None) };
    if atlas(node)?.child(&site.name).is_none_or(|listed| listed.version < site.version) {
        let routes = vec![site.route_through(&site.name)];
        commit(node, Change::Absorb(Absorb { key: Some(key), routes, ..Absorb::default() })).await?;
    }
    let mut changes = node.hub.sites.subscribe();
    let in_mesh = async {
        loop {
            let port = node
                .sites
                .mesh
                .get()
                .and_then(|mesh| Some((mesh.me(), mesh.listening().borrow().first()?.port())));
            if let (Some((me, port)), Some(own)) = (port, &atlas(node)?.own)
                && own.has_peer(me)
            {
                let (state, profile) = (KeyState::Accepted.into(), Some(own.signed.clone()));
                return Ok(Some(EnrolSiteReply {
                    state,
                    profile,
                    peer: me.to_bytes().into(),
                    mesh_port: port.into(),
                }));
            }
            _ = changes.changed().await;
        }
    };
    let late = |_| Status::unavailable("its master has not entered the mesh yet");
    timeout(MESH_START_TIMEOUT, in_mesh).await.map_err(late)?
}

pub async fn serve_pull(node: &Arc<Node>, child: &Site, pull: Pull) -> Result<Pulled, Status> {
    let (epoch, deadline) = (node.view().epoch()?, Instant::now() + PULL_WAIT);
    let after = pull.after.filter(|cursor| cursor.epoch == epoch).map_or(0, |cursor| cursor.number);
    let (mut orders, mut sites) = (node.hub.orders.subscribe(), node.hub.sites.subscribe());
    loop {
        let (name, atlas) = (child.name.clone(), atlas(node)?);
        let mut pulled = node.read(move |view| page(&view, &name, Cursor { epoch, number: after })).await?;
        // Checked after the orders are read: they may be meant for the next holder of this name.
        accepted_key(&node.view(), child)?;
        if atlas.directory_hash.is_some_and(|hash| hash.0 != pull.directory[..]) {
            pulled.directory = Some(directory_of(&atlas.directory));
        }
        let is_idle =
            pulled.directory.is_none() && pulled.cursor.is_some_and(|cursor| cursor.number == after);
        let changed = async {
            tokio::select! { _ = orders.changed() => {}, _ = sites.changed() => {} }
        };
        if is_idle && timeout_at(deadline, changed).await.is_ok() {
            continue;
        }
        // Acknowledgements wait for a lull, or until there are many, so that they do not delay jobs.
        let sent =
            node.view().orders(&child.name, 0, ORDERS_PER_PAGE * 4)?.into_iter().map(|(number, _)| number);
        let numbers = Vec::from_iter(sent.filter(|number| *number <= after));
        if numbers.len() >= if is_idle { 1 } else { ORDERS_PER_PAGE / 4 } {
            let (node, sent) = (node.clone(), Acknowledge { child: child.name.clone(), numbers, parent: 0 });
            tokio::spawn(async move { commit(&node, Change::OrdersSent(sent)).await });
        }
        return Ok(pulled);
    }
}

fn page(view: &View, child: &str, mut cursor: Cursor) -> io::Result<Pulled> {
    let (mut deliveries, mut bytes) = (Vec::new(), 0);
    for (number, order) in view.orders(child, cursor.number, ORDERS_PER_PAGE)? {
        if bytes >= PAGE_BYTES {
            break;
        }
        let delivery = delivery(view, order)?;
        bytes += delivery.as_ref().map_or(0, Message::encoded_len);
        deliveries.extend(delivery);
        cursor.number = number;
    }
    let files = view.current_revision(Tree::Files)?.unwrap_or_default().manifest;
    Ok(Pulled { cursor: Some(cursor), deliveries, directory: None, files })
}

/// `None` if the job has left the cache, or its targets have all ended.
fn delivery(view: &View, Order { jid, targets: names }: Order) -> io::Result<Option<Delivery>> {
    let (Some(mut job), Some(progress), Some(passage)) =
        (view.job(jid)?, view.progress(jid)?, view.passage_of(jid)?)
    else {
        return Ok(None);
    };
    let mut targets = Vec::new();
    for name in names {
        if let Some(way) =
            view.target(jid, &name)?.filter(|target| target.status().is_open()).and_then(|it| it.passage)
        {
            targets.push(Addressee { name, withdrawn: way.withdrawn, shown_with_site: way.shown_with_site });
        }
    }
    // The pillar's hash would let a child test guesses at it.
    job.pins.get_or_insert_default().pillar.clear();
    let now = Jid::now().0;
    let (remaining_us, age_us) =
        (progress.deadline.saturating_sub(now), now.saturating_sub(view.birth_of(&passage)?));
    Ok((!targets.is_empty()).then(|| Delivery {
        passage,
        job: Some(job),
        remaining_us,
        age_us,
        targets,
        refusal: String::new(),
    }))
}

pub async fn holdings(node: &Node, child: &Site, request: HoldingsRequest) -> Result<Holdings, Status> {
    let child = child.name.clone();
    let held = node.read(move |view| view.holdings(&child, &request.after, HOLDINGS_PER_PAGE)).await?;
    let agents = held.into_iter().map(|(name, at)| AgentNews { name, whereabouts: Some(at), facts: None });
    Ok(Holdings { agents: agents.collect() })
}

pub async fn absorb(node: &Node, child: &Site, upward: Upward) -> Result<Empty, Status> {
    let Upward { sites, mut agents, mut targets, epoch } = upward;
    let key = accepted_key(&node.view(), child)?;
    if !agents.is_empty() || targets.iter().any(|target| matches!(target.news, Some(News::Part(_)))) {
        node.check_disk()?;
    }
    let sent = agents.len() + targets.len();
    agents.retain_mut(|agent| {
        names::is_remote(&agent.name) && agent.encoded_len() <= NEWS_BYTES_MAX && tame_agent(agent)
    });
    targets.retain(|target| names::is_remote(&target.name) && target.encoded_len() <= NEWS_BYTES_MAX);
    for target in &mut targets {
        match &mut target.news {
            Some(News::Declined(reason)) => *reason = names::tame(reason),
            Some(News::Ending(ending)) => ending.reason = names::tame(&ending.reason),
            _ => {}
        }
    }
    node.sites.count(Fault::Forged, (sent - agents.len() - targets.len()) as u64);
    let mut routes = sites.map(|sites| routes(node, child, sites)).transpose()?;
    let _turn = node.sites.intake.turn(agents.len() + targets.len()).await?;
    let (mut agents, mut targets) = (agents.into_iter(), targets.into_iter());
    loop {
        let some_agents = Vec::from_iter(agents.by_ref().take(PIECE));
        let piece = Absorb {
            key: Some(key.clone()),
            all_routes: routes.is_some(),
            routes: routes.take().unwrap_or_default(),
            targets: targets.by_ref().take(PIECE - some_agents.len()).collect(),
            agents: some_agents,
            epoch,
        };
        match commit(node, Change::Absorb(piece)).await? {
            Some(Answer::Dropped(count)) => node.sites.count(Fault::Forged, count),
            _ => return Err(unexpected_outcome()),
        }
        if agents.len() + targets.len() == 0 {
            return Ok(Empty {});
        }
    }
}

/// Makes its texts fit to show, and says whether its grains can be read.
fn tame_agent(agent: &mut AgentNews) -> bool {
    if let Some(whereabouts) = &mut agent.whereabouts {
        whereabouts.address = names::tame(&whereabouts.address);
    }
    agent.facts.as_mut().is_none_or(|facts| {
        facts.version = names::tame(&facts.version);
        Map::decode(&facts.grains).is_ok()
    })
}

/// The routes to a child, and to the sites that have signed that they are below it.
fn routes(node: &Node, child: &Site, Directory { sites }: Directory) -> Result<Vec<Route>, Status> {
    let listed = sites.len();
    if listed > SITES_MAX {
        return Err(Status::out_of_range(format!("a mesh has at most {SITES_MAX} sites")));
    }
    let mut sites = sites.into_iter().filter_map(Site::check);
    let is_the_child =
        |site: &Site| site.name == child.name && site.lineage.descends_from(&child.lineage.current());
    let own = sites
        .next()
        .filter(is_the_child)
        .ok_or_else(|| forged(node, "the first profile is not the caller's"))?;
    if own.version < child.version {
        node.sites.count(Fault::Replayed, 1);
        return Err(Status::failed_precondition("the caller has signed a later profile"));
    }
    // A child cannot take the name of this site or of a parent. A parent that really is below it is listed, so
    // that the loop is seen.
    let atlas = atlas(node)?;
    let upper =
        Vec::from_iter(atlas.own.iter().chain(atlas.parents.iter().filter_map(|parent| parent.site())));
    let is_credible = |site: &Site| {
        let known =
            atlas.below.get(&site.name).map(|below| &below.site).filter(|known| known.tag == site.tag);
        known.is_none_or(|known| site.agrees_with(known))
            && (upper.iter().all(|upper| upper.name != site.name) || atlas.parent(site.tag).is_some())
    };
    let found = subtree(own, sites.filter(is_credible).collect());
    node.sites.count(Fault::Forged, (listed - found.len()) as u64);
    Ok(found.iter().map(|site| site.route_through(&child.name)).collect())
}

//! Entering the mesh, and keeping this master's and this site's entries in it current.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_mesh::{Config, Event, Mesh, PeerId, Plan};
use brine_proto::net::PrivateKey;
use brine_proto::wire::site_command::Change;
use brine_proto::wire::{Card, Globs, Post, Profile};
use brine_proto::{Hash, Jid};
use brine_store::{Read, ReadSites};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tonic::Status;

use super::atlas::{Atlas, atlas};
use super::profile::{self, ADDRESSES_MAX, Site, peer_of};
use super::{LEVEL, beacons, commit};
use crate::node::Node;

const KEY_FILE: &str = "mesh.key";
const REVIEW_INTERVAL: Duration = Duration::from_millis(250);

/// Returns once this site has, or wants, a parent or a child.
pub async fn await_need(node: &Node) -> Result<()> {
    let (mut changes, mut has_warned) = (node.hub.sites.subscribe(), false);
    loop {
        let (view, wants_parent) = (node.view(), !node.sites.options.parents.is_empty());
        let has_kin = !view.child_names()?.is_empty() || !atlas(node)?.parents.is_empty();
        if view.level()? >= LEVEL && (wants_parent || has_kin) {
            return Ok(());
        }
        if wants_parent && node.cluster.has_quorum() && !std::mem::replace(&mut has_warned, true) {
            tracing::warn!("`syndic_master` has no effect until `brine cluster upgrade finalize`");
        }
        _ = timeout(REVIEW_INTERVAL, changes.changed()).await;
    }
}

pub async fn start_mesh(node: &Node) -> Result<(mpsc::Receiver<Event>, impl Future<Output = ()> + use<>)> {
    if std::env::var_os("SSLKEYLOGFILE").is_some() {
        tracing::warn!("SSLKEYLOGFILE is set, so the mesh writes its TLS secrets there; unset it");
    }
    let path = node.options.pki_dir.join(KEY_FILE);
    let key = match PrivateKey::load(&path)? {
        Some(key) => key,
        None => {
            let key = PrivateKey::generate();
            key.save(&path)?;
            key
        }
    };
    let (host, options) = (node.options.agent_address().host, &node.sites.options);
    let mut found = tokio::net::lookup_host((host.as_str(), options.port)).await?;
    let listen = found.next().with_context(|| format!("`interface` {host} has no address"))?;
    let start = |listen| {
        Mesh::start(Config { secret: Hash::of(key.pem().as_bytes()).0, listen, silence: options.silence })
    };
    // This may happen long after the start, so it must not stop the master. Other sites are told the port.
    let (mesh, events, driver) = start(listen).or_else(|error| {
        tracing::warn!(
            "cannot listen for other sites on {listen} ({error}), so a free port is used; set `mesh_port`"
        );
        start(SocketAddr::new(listen.ip(), 0))
    })?;
    _ = node.sites.mesh.set(mesh);
    Ok((events, driver))
}

/// Tells the mesh whom to admit and to dial, and commits this master's post. The leader signs the site's profile.
pub async fn stay_listed(node: Arc<Node>) -> Result<()> {
    let mesh = node.sites.mesh()?;
    let steer = async {
        let mut changes = node.hub.sites.subscribe();
        loop {
            mesh.follow(plan(&node, &*atlas(&node)?, mesh.me()));
            _ = timeout(REVIEW_INTERVAL, changes.changed()).await;
        }
    };
    let list = async {
        let mut changes = node.hub.sites.subscribe();
        loop {
            if let Err(status) = list(&node, mesh).await {
                tracing::debug!("this master is not listed in the mesh yet: {}", status.message());
            }
            _ = timeout(REVIEW_INTERVAL, changes.changed()).await;
        }
    };
    tokio::select! {
        failed = steer => failed,
        never = list => never,
    }
}

async fn list(node: &Node, mesh: &Mesh) -> Result<(), Status> {
    let (atlas, post) = (atlas(node)?, own_post(node, mesh));
    if !node.cluster.has_quorum() || mesh.listening().borrow().is_empty() {
        return Ok(());
    }
    let change = if !atlas.posts.contains(&post) && node.cluster.roster().members.contains_key(&post.master) {
        Change::Post(post)
    } else if let Some(profile) = next_profile(node, &atlas).filter(|_| node.cluster.is_leader()) {
        Change::SetProfile(profile::sign(&profile, &node.cluster.identity().root()))
    } else {
        return Ok(());
    };
    commit(node, change).await?;
    node.barrier().await
}

fn own_post(node: &Node, mesh: &Mesh) -> Post {
    let (options, mut listening) = (&node.sites.options, mesh.listening().borrow().clone());
    // On all interfaces, loopback is of use only when there is no other.
    if listening.iter().any(|address| !address.ip().is_loopback()) {
        listening.retain(|address| !address.ip().is_loopback());
    }
    listening.sort();
    let addresses = match options.advertised.as_slice() {
        [] => listening.iter().take(ADDRESSES_MAX).map(ToString::to_string).collect(),
        advertised => advertised.iter().map(ToString::to_string).collect(),
    };
    Post {
        master: node.cluster.me().id,
        card: Some(Card { name: node.options.id.clone(), peer: mesh.me().to_bytes().into(), addresses }),
        parent_addresses: options.parents.iter().map(ToString::to_string).collect(),
        parent_fingerprints: options.fingerprints.clone(),
        functions: options.functions.clone().map(|globs| Globs { globs }),
    }
}

/// The profile to sign, if the present one is out of date.
fn next_profile(node: &Node, atlas: &Atlas) -> Option<Profile> {
    let (name, lineage) = (node.sites.name().to_owned(), node.cluster.identity().root().lineage.clone());
    let parents = Vec::from_iter(atlas.parents.iter().map(|parent| parent.tag));
    let masters = Vec::from_iter(atlas.posts.iter().filter_map(|post| post.card.clone()));
    let is_current = |own: &Site| {
        (&own.name, &own.lineage, &own.parents, &own.masters) == (&name, &lineage, &parents, &masters)
    };
    // A restored site may have signed later ones that it has forgotten.
    let epoch = node.cluster.identity().epoch();
    if atlas.own.as_ref().is_some_and(|own| is_current(own) && own.version >= epoch) {
        return None;
    }
    let version = Jid::now().0.max(epoch).max(atlas.own.as_ref().map_or(0, |own| own.version + 1));
    Some(Profile { name, lineage: Some(lineage), version, parents, masters })
}

fn plan(node: &Node, atlas: &Atlas, me: PeerId) -> Plan {
    let mut plan = Plan::default();
    let mut know = |peer: Option<PeerId>, addresses: &[String]| {
        if let Some(peer) = peer.filter(|peer| *peer != me) {
            plan.known.entry(peer).or_default().extend_from_slice(addresses);
        }
    };
    let parents = || atlas.parents.iter().filter_map(|parent| parent.site());
    for card in atlas.directory.iter().chain(atlas.subtree()).chain(parents()).flat_map(|site| &site.masters)
    {
        know(peer_of(card), &card.addresses);
    }
    for parent in &atlas.parents {
        for door in &parent.doors {
            let peer = PeerId::from_bytes(&door.peer).ok();
            let is_listed = |peer: &PeerId| parent.site().is_some_and(|site| site.has_peer(*peer));
            know(peer.filter(is_listed), std::slice::from_ref(&door.mesh_address));
        }
    }
    let missing: BTreeSet<_> =
        node.sites.tidings.lock().missing_siblings(node.sites.options.silence).collect();
    let siblings = atlas.directory.iter().filter(|site| missing.contains(&site.name));
    let colleagues = atlas.own.iter().flat_map(Site::peers).filter(|peer| *peer < me);
    plan.wanted = parents()
        .chain(siblings)
        .flat_map(Site::peers)
        .chain(colleagues)
        .filter(|peer| *peer != me)
        .collect();
    plan.topics = atlas.own.iter().chain(parents()).map(|site| beacons::topic(site.tag)).collect();
    plan
}

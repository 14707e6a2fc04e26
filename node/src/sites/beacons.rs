//! Gossip: each site's leader says every second how its links stand. It holds no jobs, results or agents.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_mesh::PeerId;
use brine_proto::names;
use brine_proto::wire::{Beacon, LinkState};
use brine_store::{Read, ReadSites};
use bytes::Bytes;
use prost::Message;
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::Fault;
use super::atlas::{Atlas, atlas};
use super::profile::Site;
use super::tidings::{self, Reach};
use super::uplink::Uplink;
use crate::node::Node;

const INTERVAL: Duration = Duration::from_secs(1);
/// How soon a link that has come up or gone down is made known.
const REVIEW_INTERVAL: Duration = Duration::from_millis(100);
/// With the longest names, this many still fit a message.
const LINKS_PER_BEACON: usize = 24;
/// How many silent children their siblings are asked to reach out to.
const MISSING_NAMED_MAX: usize = 4;
const SILENCES_BORNE: u32 = 3;

/// A site's masters and its children's masters share one topic.
pub fn topic(site: u64) -> String {
    format!("brine/site/{site:016x}")
}

pub async fn send_forever(node: Arc<Node>) -> anyhow::Result<()> {
    let (mut number, mut sent_at, mut said) = (0, Instant::now(), Vec::new());
    loop {
        sleep(REVIEW_INTERVAL).await;
        let atlas = atlas(&node)?;
        node.sites.tidings.lock().keep_to(&atlas, node.sites.name());
        let leads = node.cluster.is_leader() && node.cluster.has_quorum();
        let Some(beacons) = leads.then(|| compose(&node, &atlas).ok()).flatten() else { continue };
        let links = beacons.iter().flat_map(|(_, beacon)| &beacon.links);
        let which_are_up = Vec::from_iter(links.map(|link| link.silent_ms == Some(0)));
        if sent_at.elapsed() < INTERVAL && which_are_up == said {
            continue;
        }
        (sent_at, said) = (Instant::now(), which_are_up);
        let (site, epoch, term) =
            (node.sites.name().to_owned(), node.view().epoch()?, node.cluster.roster().term);
        for (tag, beacon) in beacons {
            number += 1;
            let beacon = Beacon { site: site.clone(), epoch, term, number, ..beacon };
            node.sites.mesh()?.gossip(topic(tag), beacon.encode_to_vec().into()).await;
        }
    }
}

/// Gossipsub can fall silent for good on a connection that still carries calls. A new connection mends that.
pub async fn mend_silence(node: &Node, uplink: &Uplink) -> Result<(), Status> {
    let (sites, silence) = (&node.sites, node.sites.options.silence);
    for _ in 0..SILENCES_BORNE {
        sleep(silence).await;
        if uplink.failure().is_some() || sites.tidings.lock().is_heard_by(uplink.tag, sites.name(), silence) {
            return Ok(());
        }
    }
    let parent = uplink.parent(node)?;
    tracing::info!("gossip with site {} has fallen silent; connecting anew", parent.name);
    for peer in parent.peers() {
        sites.mesh()?.hang_up(peer).await;
    }
    Ok(())
}

/// Each with the tag of its topic.
fn compose(node: &Node, atlas: &Atlas) -> Result<Vec<(u64, Beacon)>, Status> {
    let (mut beacons, mut own_links) = (Vec::new(), Vec::new());
    let below: Vec<_> = links_below(node, atlas)?.into_iter().map(|(link, _)| link).collect();
    let uplinks = Vec::from_iter(node.sites.uplinks.lock().values().cloned());
    for uplink in uplinks {
        let state = uplink.state(node)?;
        let links = [&[LinkState { parent: String::new(), ..state.clone() }], &below[..]].concat();
        let pieces =
            links.chunks(LINKS_PER_BEACON).map(|links| Beacon { links: links.to_vec(), ..Beacon::default() });
        beacons.extend(pieces.map(|beacon| (uplink.tag, beacon)));
        own_links.push(state);
    }
    let is_missing =
        |name: &&String| atlas.child(name).is_some() && tidings::reach(node, name) != Some(Reach::Up);
    let mut missing = Vec::from_iter(atlas.below.keys().filter(is_missing).cloned());
    // The choice changes every half minute, so that dead sites do not keep others from their turn.
    fastrand::Rng::with_seed(brine_proto::Jid::now().0 / 30_000_000).shuffle(&mut missing);
    missing.truncate(MISSING_NAMED_MAX);
    beacons.extend(atlas.own.iter().map(|own| {
        (own.tag, Beacon { links: own_links.clone(), missing: missing.clone(), ..Beacon::default() })
    }));
    Ok(beacons)
}

/// Every link below this site, as it stands from here.
pub fn links_below(node: &Node, atlas: &Atlas) -> io::Result<Vec<(LinkState, Reach)>> {
    let (mut links, by_tag) = (Vec::new(), BTreeMap::from_iter(atlas.subtree().map(|site| (site.tag, site))));
    for (name, below) in &atlas.below {
        // A child's key is proof enough, even before its profile names this site.
        let own = atlas.own.as_ref().filter(|_| atlas.child(name).is_some()).map(|own| own.tag);
        for parent in BTreeSet::from_iter(below.site.parents.iter().chain(&own))
            .into_iter()
            .filter_map(|tag| by_tag.get(tag))
        {
            let is_own = parent.name == node.sites.name();
            let reports = below.children.iter().filter(|child| !is_own || *child == name).map(|child| {
                let tidings = node.sites.tidings.lock();
                let report = tidings.links_of(child, name).find(|(link, _)| link.parent == parent.name);
                let silence = report
                    .and_then(|(_, silence)| Some(silence?.max(tidings.silence_through(child, child)?)));
                (child, report.map(|(link, _)| link.clone()), silence)
            });
            let best = reports.min_by_key(|(.., silence)| silence.unwrap_or(Duration::MAX));
            let Some((child, report, silence)) = best else { continue };
            let (reach, mut link) = (tidings::judge(node, child, silence), report.unwrap_or_default());
            let silence = if reach == Reach::Up { Some(Duration::ZERO) } else { silence };
            (link.site, link.parent) = (name.clone(), parent.name.clone());
            link.silent_ms = silence.map(|silence| u64::try_from(silence.as_millis()).unwrap_or(u64::MAX));
            if is_own {
                link.backlog_down = node.view().child(name)?.orders;
            }
            links.push((link, reach));
        }
    }
    Ok(links)
}

/// Takes in a beacon, and returns whether it is fit to be passed on.
pub fn hear(node: &Node, author: PeerId, on: &str, body: Bytes) -> io::Result<bool> {
    let (atlas, sites) = (atlas(node)?, &node.sites);
    let beacon = Beacon::decode(body).unwrap_or_default();
    let Some((site, place)) = speaker(&atlas, on, &beacon.site).filter(|(site, _)| site.has_peer(author))
    else {
        sites.count(Fault::Forged, 1);
        return Ok(false);
    };
    let mut tidings = sites.tidings.lock();
    if !tidings.is_news(site.tag, place.tag, &beacon) {
        sites.count(Fault::Replayed, 1);
        return Ok(false);
    }
    let is_own_topic = atlas.own.as_ref().is_some_and(|own| own.tag == place.tag);
    if !is_own_topic {
        if site.tag == place.tag {
            tidings.note_missing(site.tag, beacon.missing.into_iter().take(MISSING_NAMED_MAX).collect());
        }
        return Ok(true);
    }
    for mut link in beacon.links {
        link.relay = names::tame(&link.relay);
        if site.tag != place.tag && link.site == site.name {
            link.parent.clone_from(&place.name);
        } else if site.tag != place.tag
            && !(atlas.leads_to(&site.name, &link.site) && atlas.leads_to(&site.name, &link.parent))
        {
            continue;
        }
        tidings.note_link(&site.name, link);
    }
    Ok(true)
}

/// The site of this name that may speak on a topic, and the site whose topic it is.
fn speaker<'a>(atlas: &'a Atlas, on: &str, name: &str) -> Option<(&'a Site, &'a Site)> {
    if let Some(own) = atlas.own.as_ref().filter(|own| topic(own.tag) == on) {
        return Some((Some(own).filter(|own| own.name == name).or_else(|| atlas.child(name))?, own));
    }
    let parent = atlas.parents.iter().find(|parent| topic(parent.tag) == on)?;
    let may_speak =
        |site: &&Site| site.name == name && (site.tag == parent.tag || site.parents.contains(&parent.tag));
    Some((atlas.own.iter().chain(&parent.directory).find(may_speak)?, parent.site()?))
}

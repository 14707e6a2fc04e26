//! The agents of this site and of all below it, as one list.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use brine_proto::names;
use brine_proto::wire::{Facts, Whereabouts};
use brine_store::{Read, ReadSites, View};
use tonic::Status;

use super::atlas::{Atlas, atlas};
use super::tidings::{self, Reach};
use crate::node::Node;

pub struct Listed {
    /// Its id, or `SITE/ID` in another site.
    pub name: String,
    /// The child that lists it, if it is in another site.
    pub source: Option<String>,
    /// More than one site has an agent with its id.
    pub is_contested: bool,
}

impl Listed {
    /// The name that operators see. This site's own agents always go by their ids.
    pub fn shown(&self) -> &str {
        if self.is_contested { &self.name } else { names::id_of(&self.name) }
    }

    pub fn facts(&self, view: &View) -> io::Result<Facts> {
        let facts = match &self.source {
            Some(child) => view.remote_facts(child, &self.name)?,
            None => view.facts(&self.name)?,
        };
        Ok(facts.unwrap_or_default())
    }
}

/// For each site below, the child whose list of its agents is used: one that is in contact, if any is.
pub fn sources(node: &Node, atlas: &Atlas) -> BTreeMap<String, String> {
    let source = |site: &String| Some((site.clone(), tidings::best_way(node, atlas, site)?.0.to_owned()));
    atlas.below.keys().filter_map(source).collect()
}

/// Sorted by the names that operators see.
pub async fn everyone(node: &Arc<Node>) -> Result<Vec<Listed>, Status> {
    among(node, None).await
}

/// Those of [`everyone`] with one of these ids. It takes no longer in a large fleet.
pub async fn among(node: &Arc<Node>, ids: Option<BTreeSet<String>>) -> Result<Vec<Listed>, Status> {
    let sources = sources(node, &*atlas(node)?);
    node.read(move |view| {
        let own = |id| Listed { name: id, source: None, is_contested: false };
        let own_ids = match &ids {
            Some(ids) => those_that(ids, |id| view.has_agent(id))?,
            None => view.accepted_ids()?,
        };
        let mut all = Vec::from_iter(own_ids.into_iter().map(own));
        if sources.is_empty() {
            return Ok(all);
        }
        for (site, child) in sources {
            let name = |id: &str| names::at_site(&site, id);
            let listed = match &ids {
                Some(ids) => those_that(ids, |id| Ok(view.whereabouts(&child, &name(id))?.is_some()))?,
                None => view.agents_of(&child, &site)?.into_iter().map(|(id, _)| id).collect(),
            };
            all.extend(listed.iter().map(|id| Listed { source: Some(child.clone()), ..own(name(id)) }));
        }
        let mut claims = HashMap::<_, usize>::new();
        all.iter().for_each(|listed| *claims.entry(names::id_of(&listed.name).to_owned()).or_default() += 1);
        all.iter_mut().for_each(|listed| listed.is_contested = claims[names::id_of(&listed.name)] > 1);
        all.sort_by(|a, b| a.shown().cmp(b.shown()));
        Ok(all)
    })
    .await
}

fn those_that(ids: &BTreeSet<String>, exist: impl Fn(&str) -> io::Result<bool>) -> io::Result<Vec<String>> {
    ids.iter().filter_map(|id| exist(id).map(|exists| exists.then(|| id.clone())).transpose()).collect()
}

pub fn own_whereabouts(node: &Node, id: &str) -> Whereabouts {
    let Some(seen) = node.presence.last_session(id) else { return Whereabouts::default() };
    let (connected, last_seen) = (seen.sighting.connected, seen.time());
    Whereabouts {
        connected,
        last_seen: if connected { 0 } else { last_seen },
        address: seen.sighting.address,
        facts_hash: 0,
    }
}

/// An agent of any site. One whose site is out of contact is not connected, and was last seen when the site was.
pub fn whereabouts(node: &Node, name: &str) -> Whereabouts {
    let Some(site) = names::site_of(name) else { return own_whereabouts(node, name) };
    let look = || {
        let atlas = atlas(node).ok()?;
        let (child, reach) = tidings::best_way(node, &atlas, site)?;
        let listed = node.view().whereabouts(child, name).ok()??;
        Some(match reach {
            Reach::Down { since, .. } if listed.connected => {
                Whereabouts { connected: false, last_seen: since, ..listed }
            }
            _ => listed,
        })
    };
    look().unwrap_or_default()
}

//! The sites that this one knows, as the state has them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use brine_mesh::PeerId;
use brine_proto::Hash;
use brine_proto::wire::{Directory, Door, Parent, Post};
use brine_sls::python::fnmatch;
use brine_store::{ReadSites, View};
use prost::Message;

use super::profile::{SITES_MAX, Site, tag_of};
use crate::node::Node;

const DIRECTORY_BYTES_MAX: usize = 4 << 20;

#[derive(Default)]
pub struct Atlas {
    /// The count of changes, and the masters, that it was made from.
    made_from: Option<(u64, Vec<u64>)>,
    pub own: Option<Site>,
    /// Those of the present masters.
    pub posts: Vec<Post>,
    pub below: BTreeMap<String, Below>,
    /// How many sites below are past the limit.
    pub left_out: usize,
    /// Those that some master's settings name.
    pub parents: Vec<Above>,
    /// What children are told: this site, and then every other that it knows.
    pub directory: Vec<Site>,
    pub directory_hash: Option<Hash>,
}

pub struct Below {
    pub site: Site,
    /// The children through which it is reached.
    pub children: Vec<String>,
}

pub struct Above {
    pub tag: u64,
    pub doors: Vec<Door>,
    /// The parent, and then every site that it knows. Empty until it has accepted this one.
    pub directory: Vec<Site>,
}

impl Above {
    pub fn site(&self) -> Option<&Site> {
        self.directory.first()
    }
}

/// Current as of this master's state.
pub fn atlas(node: &Node) -> io::Result<Arc<Atlas>> {
    let made_from = (*node.hub.sites.borrow(), Vec::from_iter(node.cluster.roster().members.into_keys()));
    let mut atlas = node.sites.atlas.lock();
    if atlas.made_from.as_ref() != Some(&made_from) {
        *atlas = Arc::new(Atlas::read(&node.view(), made_from)?);
    }
    Ok(atlas.clone())
}

pub fn directory_of<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Directory {
    Directory { sites: sites.into_iter().map(|site| site.signed.clone()).collect() }
}

pub fn hash_of(sites: &[Site]) -> Hash {
    Hash::of(&directory_of(sites).encode_to_vec())
}

/// Whether a master's settings name this parent, and trust its key.
pub fn names_parent(post: &Post, parent: &Parent) -> bool {
    let has =
        |fingerprint: &String| parent.lineage.as_ref().is_some_and(|keys| keys.has_fingerprint(fingerprint));
    parent.doors.iter().any(|door| post.parent_addresses.contains(&door.configured))
        && (post.parent_fingerprints.is_empty() || post.parent_fingerprints.iter().any(has))
}

/// The children first, and then a site from each in turn, so that none can crowd out the others'.
fn read_below(view: &View) -> io::Result<Vec<Below>> {
    let (mut ranked, mut counts) = (Vec::new(), BTreeMap::<_, usize>::new());
    for name in BTreeSet::from_iter(view.all_routes()?.into_iter().map(|route| route.site)) {
        let routes = view.routes_to(&name)?;
        // A child's own word on itself goes before any that its siblings pass on.
        let Some(best) = routes.iter().max_by_key(|route| (route.child == name, route.version)) else {
            continue;
        };
        let count = counts.entry(best.child.clone()).or_default();
        *count += 1;
        let (rank, site) =
            (if best.child == name { 0 } else { *count }, best.profile.clone().and_then(Site::decode));
        ranked.extend(site.map(|site| {
            (rank, Below { site, children: routes.into_iter().map(|route| route.child).collect() })
        }));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.into_iter().map(|(_, below)| below).collect())
}

/// How many of these sites, from the first, fit one message.
fn fitting<'a>(sites: impl Iterator<Item = &'a Site>, most: usize) -> usize {
    let sizes = sites.scan(0, |bytes, site| {
        *bytes += site.signed.encoded_len();
        Some(*bytes)
    });
    sizes.take(most).take_while(|bytes| *bytes <= DIRECTORY_BYTES_MAX).count()
}

impl Atlas {
    fn read(view: &View, made_from: (u64, Vec<u64>)) -> io::Result<Self> {
        let mut atlas = Self { own: view.own_profile()?.and_then(Site::decode), ..Self::default() };
        atlas.posts = view.posts()?.into_iter().filter(|post| made_from.1.contains(&post.master)).collect();
        let below = read_below(view)?;
        let kept = fitting(below.iter().map(|below| &below.site), SITES_MAX - 1);
        atlas.left_out = below.len() - kept;
        atlas.below = below.into_iter().take(kept).map(|below| (below.site.name.clone(), below)).collect();
        for parent in view.parents()? {
            if atlas.posts.iter().any(|post| names_parent(post, &parent)) {
                let Parent { lineage, doors, directory, .. } = parent;
                let directory =
                    directory.unwrap_or_default().sites.into_iter().filter_map(Site::decode).collect();
                atlas.parents.push(Above { tag: tag_of(&lineage.unwrap_or_default()), doors, directory });
            }
        }
        let (parents, mut listed) = (atlas.parents.iter().filter_map(Above::site), BTreeSet::new());
        let from_above = atlas.parents.iter().flat_map(|parent| &parent.directory);
        let all = atlas.own.iter().chain(parents).chain(atlas.subtree()).chain(from_above);
        let all = Vec::from_iter(all.filter(|site| listed.insert(site.tag)));
        atlas.directory =
            all.iter().copied().take(fitting(all.iter().copied(), SITES_MAX)).cloned().collect();
        atlas.directory_hash = atlas.own.as_ref().map(|_| hash_of(&atlas.directory));
        Ok(Self { made_from: Some(made_from), ..atlas })
    }

    /// This site, and then those below it.
    pub fn subtree(&self) -> impl Iterator<Item = &Site> {
        self.own.iter().chain(self.below.values().map(|below| &below.site))
    }

    pub fn child(&self, name: &str) -> Option<&Site> {
        self.below
            .get(name)
            .filter(|below| below.children.iter().any(|child| child == name))
            .map(|below| &below.site)
    }

    pub fn leads_to(&self, child: &str, site: &str) -> bool {
        self.below.get(site).is_some_and(|below| below.children.iter().any(|way| way == child))
    }

    pub fn parent(&self, tag: u64) -> Option<&Above> {
        self.parents.iter().find(|parent| parent.tag == tag)
    }

    /// Why this site takes no orders from the one with this tag, if that would close a loop.
    pub fn loop_with(&self, tag: u64) -> Option<String> {
        let name = &self.subtree().find(|site| site.tag == tag)?.name;
        Some(format!(
            "that would make a loop, as {name} is this site or below it; correct `syndic_master`, or delete the key \
             that leads to it"
        ))
    }

    /// Why parents may not run a function here, if any master's settings say so.
    pub fn refusal_of(&self, function: &str) -> Option<String> {
        let mut limits = self.posts.iter().filter_map(|post| post.functions.as_ref());
        let name = self.own.as_ref().map_or("", |own| &own.name);
        (!limits.all(|allowed| allowed.globs.iter().any(|glob| fnmatch(glob, function)))).then(|| {
            format!("site {name} does not let its parents run {function}; see `syndic_functions` there")
        })
    }

    /// As `SITE/MASTER`.
    pub fn name_of(&self, peer: PeerId) -> String {
        let mut masters =
            self.directory.iter().flat_map(|site| site.masters.iter().map(move |card| (site, card)));
        let found = masters.find(|(_, card)| card.peer == peer.to_bytes());
        found.map_or_else(|| peer.to_string(), |(site, card)| format!("{}/{}", site.name, card.name))
    }
}

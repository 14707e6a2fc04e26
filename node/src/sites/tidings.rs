//! Which sites are in contact, by their beacons. It is soft state, and each master hears for itself.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::{Beacon, LinkState};
use brine_store::ReadSites;
use tokio::time::Instant;

use super::atlas::{Atlas, atlas};
use crate::node::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Up,
    /// `since` is a time. `overdue` is for how long it has counted as down, if this master saw it go.
    Down {
        since: u64,
        overdue: Option<Duration>,
    },
}

/// A link as it was last reported.
struct Heard {
    state: LinkState,
    /// When the last report came that knew how long it had been silent, and how long that was.
    silent: Option<(Instant, Duration)>,
}

impl Heard {
    fn silence(&self) -> Option<Duration> {
        self.silent.map(|(at, then)| then.saturating_add(at.elapsed()))
    }
}

#[derive(Default)]
pub struct Tidings {
    /// By the reporting site, the site at the link's lower end, and its parent.
    links: BTreeMap<(String, String, String), Heard>,
    /// Where each site's beacons have got to on each topic, by their tags.
    latest: HashMap<(u64, u64), (u64, u64, u64)>,
    /// By the parents' tags.
    missing: HashMap<u64, (Instant, Vec<String>)>,
}

impl Tidings {
    /// Whether a beacon is later than all that this site has sent on this topic.
    pub fn is_news(&mut self, site: u64, topic: u64, beacon: &Beacon) -> bool {
        let (order, latest) =
            ((beacon.epoch, beacon.term, beacon.number), self.latest.entry((site, topic)).or_default());
        order > *latest && std::mem::replace(latest, order) < order
    }

    pub fn note_link(&mut self, reporter: &str, state: LinkState) {
        let key = (reporter.to_owned(), state.site.clone(), state.parent.clone());
        let silent = state.silent_ms.map(|silent| (Instant::now(), Duration::from_millis(silent)));
        let silent = silent.or_else(|| self.links.get(&key)?.silent);
        self.links.insert(key, Heard { state, silent });
    }

    pub fn note_missing(&mut self, parent: u64, siblings: Vec<String>) {
        self.missing.insert(parent, (Instant::now(), siblings));
    }

    /// The sites that a parent has lately said it cannot hear.
    pub fn missing_siblings(&self, lately: Duration) -> impl Iterator<Item = String> {
        self.missing
            .values()
            .filter(move |(at, _)| at.elapsed() < lately)
            .flat_map(|(_, names)| names.clone())
    }

    /// Whether a parent has lately been heard, and did not count this site among the silent.
    pub fn is_heard_by(&self, parent: u64, own: &str, lately: Duration) -> bool {
        self.missing
            .get(&parent)
            .is_some_and(|(at, names)| at.elapsed() < lately && !names.iter().any(|name| name == own))
    }

    /// Forgets the sites that have gone.
    pub fn keep_to(&mut self, atlas: &Atlas, own: &str) {
        self.links.retain(|(reporter, site, _), _| reporter == own || atlas.leads_to(reporter, site));
        self.latest.retain(|(tag, _), _| atlas.directory.iter().any(|site| site.tag == *tag));
    }

    /// What `reporter` says of a site's links to its parents, each with how long it has been silent by now.
    pub fn links_of(
        &self,
        reporter: &str,
        site: &str,
    ) -> impl Iterator<Item = (&LinkState, Option<Duration>)> {
        let from = (reporter.to_owned(), site.to_owned(), String::new());
        let links = self
            .links
            .range(from.clone()..)
            .take_while(move |(key, _)| (&key.0, &key.1) == (&from.0, &from.1));
        links.map(|(_, heard)| (&heard.state, heard.silence()))
    }

    fn silence_of(&self, reporter: &str, site: &str) -> Option<Duration> {
        self.links_of(reporter, site).filter_map(|(_, silence)| silence).min()
    }

    /// A site is no nearer than the child that leads to it.
    pub fn silence_through(&self, child: &str, site: &str) -> Option<Duration> {
        Some(self.silence_of(child, child)?.max(self.silence_of(child, site)?))
    }
}

/// How a way stands that has been silent for this long. `child` is where it starts.
pub fn judge(node: &Node, child: &str, silence: Option<Duration>) -> Reach {
    let limit = node.sites.options.silence;
    match silence {
        Some(silence) if silence < limit => Reach::Up,
        Some(silence) => Reach::Down {
            since: Jid::now().0.saturating_sub(u64::try_from(silence.as_micros()).unwrap_or(u64::MAX)),
            overdue: Some(silence - limit),
        },
        None => Reach::Down { since: node.view().child(child).map_or(0, |child| child.heard), overdue: None },
    }
}

/// The first child through which a site is in contact, or else the one through which it was last.
pub fn best_way<'a>(node: &Node, atlas: &'a Atlas, site: &str) -> Option<(&'a str, Reach)> {
    let judged = atlas.below.get(site)?.children.iter().map(|child| {
        let silence = node.sites.tidings.lock().silence_through(child, site);
        (child.as_str(), judge(node, child, silence))
    });
    // In seconds, so that two ways that went down together keep their order.
    judged.min_by_key(|(_, reach)| match reach {
        Reach::Up => 0,
        Reach::Down { since, .. } => u64::MAX - since / 1_000_000,
    })
}

/// `None` if it is not below this site.
pub fn reach(node: &Node, site: &str) -> Option<Reach> {
    best_way(node, &*atlas(node).ok()?, site).map(|(_, reach)| reach)
}

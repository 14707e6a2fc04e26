//! `brine mesh status`: the tree as this master sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use brine_proto::names;
use brine_proto::wire::{LinkReport, LinkState, MeshReport, SiteReport};
use brine_store::ReadSites;
use tonic::Status;

use super::atlas::{Above, Atlas, atlas};
use super::beacons::links_below;
use super::profile::SITES_MAX;
use super::roll;
use super::tidings::{self, Reach};
use crate::node::Node;

pub async fn report(node: &Arc<Node>) -> Result<MeshReport, Status> {
    let (atlas, everyone, own) = (atlas(node)?, roll::everyone(node).await?, node.sites.name());
    let links = links_below(node, &atlas)?;
    let (masters, reachable) =
        (node.cluster.roster().members.len() as u32, node.presence.reachable_masters());
    let mut sites = vec![SiteReport {
        name: own.to_owned(),
        masters,
        masters_up: reachable.len() as u32,
        ..SiteReport::default()
    }];
    for (name, below) in &atlas.below {
        let links =
            Vec::from_iter(links.iter().filter(|(link, _)| link.site == *name).cloned().map(link_report));
        let up = links.iter().filter(|link| link.up).filter_map(|link| link.state.as_ref());
        let (masters, masters_up) =
            (below.site.masters.len() as u32, up.map(|link| link.masters_up).max().unwrap_or(0));
        sites.push(SiteReport { name: name.clone(), masters, masters_up, links, ..SiteReport::default() });
    }
    let (counter, warnings) = (node.clone(), contested_ids(own, &everyone));
    let sites = node.read(move |_| Ok(with_agents(&counter, sites, &everyone))).await?;

    let mut report = MeshReport { sites, parents: parents(node, &atlas)?, warnings, ..MeshReport::default() };
    let others = reachable.into_iter().filter_map(|master| node.presence.master_state(master));
    for (kind, count) in others.flat_map(|state| state.mesh_dropped).chain(node.sites.dropped()) {
        *report.dropped.entry(kind).or_default() += count;
    }
    if atlas.left_out > 0 {
        report
            .warnings
            .push(format!("{} sites are left out, as a tree has at most {SITES_MAX}", atlas.left_out));
    }
    for child in node.view().child_names()? {
        if atlas.child(&child).is_none() {
            report.warnings.push(format!("site {child} is accepted, and has not been heard from since"));
        }
        report.warnings.extend(node.view().child(&child)?.clashes.into_iter().map(|name| {
            format!(
                "a site {name} below {child} is left out, as another has that name; change its `cluster_id`"
            )
        }));
    }
    Ok(report)
}

/// A warning for each id that agents of several sites have.
fn contested_ids(own: &str, everyone: &[roll::Listed]) -> Vec<String> {
    let mut contested = BTreeMap::<_, Vec<_>>::new();
    for listed in everyone.iter().filter(|listed| listed.is_contested) {
        let site = names::site_of(&listed.name).unwrap_or(own);
        contested.entry(names::id_of(&listed.name)).or_default().push(site);
    }
    let warnings = contested.into_iter().map(|(id, sites)| {
        format!("sites {} each have an agent {id}; name it with its site, as SITE/{id}", sites.join(" and "))
    });
    warnings.collect()
}

fn with_agents(node: &Node, mut sites: Vec<SiteReport>, everyone: &[roll::Listed]) -> Vec<SiteReport> {
    let places: BTreeMap<_, _> =
        sites.iter().enumerate().skip(1).map(|(place, site)| (site.name.clone(), place)).collect();
    for listed in everyone {
        if let Some(place) = names::site_of(&listed.name).map_or(Some(&0), |site| places.get(site)) {
            sites[*place].agents += 1;
            sites[*place].agents_connected += u64::from(roll::whereabouts(node, &listed.name).connected);
        }
    }
    sites
}

fn link_report((state, reach): (LinkState, Reach)) -> LinkReport {
    let since = if let Reach::Down { since, .. } = reach { since } else { 0 };
    LinkReport { state: Some(state), up: reach == Reach::Up, since, problem: String::new() }
}

/// Each parent, and each entry of `syndic_master` that has not led to one.
fn parents(node: &Node, atlas: &Atlas) -> Result<Vec<LinkReport>, Status> {
    let (mut troubles, mut reports) = (node.sites.troubles.lock().clone(), Vec::new());
    for parent in atlas.parents.iter().filter(|parent| parent.site().is_some()) {
        let (mut report, failure) = parent_link(node, parent)?;
        let at_doors =
            Vec::from_iter(parent.doors.iter().filter_map(|door| troubles.remove(&door.configured)));
        if !report.up {
            let problem = atlas.loop_with(parent.tag).or(at_doors.into_iter().next()).or(failure);
            report.problem = problem.unwrap_or_default();
        }
        reports.push(report);
    }
    reports.extend(troubles.into_iter().map(|(address, problem)| LinkReport {
        state: Some(LinkState {
            site: node.sites.name().to_owned(),
            parent: address,
            ..LinkState::default()
        }),
        problem,
        ..LinkReport::default()
    }));
    Ok(reports)
}

/// The leader knows at first hand, and the others from its beacons.
fn parent_link(node: &Node, parent: &Above) -> Result<(LinkReport, Option<String>), Status> {
    let (own, name) = (node.sites.name(), parent.site().map_or("", |site| &site.name));
    let uplink = node.sites.uplinks.lock().get(&parent.tag).cloned();
    if let Some(uplink) = &uplink {
        let state = uplink.state(node)?;
        node.sites.tidings.lock().note_link(own, state);
    }
    let heard = node
        .sites
        .tidings
        .lock()
        .links_of(own, own)
        .find(|(link, _)| link.parent == name)
        .map(|(link, silence)| (link.clone(), silence));
    let (link, silence) = heard.unwrap_or_default();
    let link = LinkState { site: own.to_owned(), parent: name.to_owned(), ..link };
    Ok((link_report((link, tidings::judge(node, own, silence))), uplink.and_then(|uplink| uplink.failure())))
}

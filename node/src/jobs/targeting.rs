//! Which accepted agents a target names, in this site and those below it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use brine_modules::PillarQuery;
use brine_proto::wire::{Match, MatchRequest, Matches, Resolved, Targeting, Tree};
use brine_proto::{Map, names};
use brine_sls::matcher::{Subject, Target};
use brine_sls::python::fnmatch;
use brine_store::View;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::Status;

use crate::node::Node;
use crate::sites::roll::{self, Listed};
use crate::{content, pillar, sites};

/// One target leaves most of the pillar pool to the agents.
const COMPILES_AT_ONCE: usize = pillar::COMPILES_MAX / 4;
/// How long lower sites have to look in their pillar. Each gives those below it three quarters of its own time.
const SITES_ANSWER_WITHIN_MS: u64 = 20_000;

/// An agent that matches.
pub struct Found {
    /// Its id, or `SITE/ID` in another site.
    pub name: String,
    /// As the operator is to see it.
    pub shown: String,
}

impl AsRef<str> for Found {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

#[derive(Default)]
pub struct Finding {
    pub found: Vec<Found>,
    /// Those in other sites whose id is not theirs alone, and which the target does not name with their site.
    pub ambiguous: Vec<String>,
    pub warnings: Vec<String>,
}

impl Finding {
    /// Every match, the ambiguous ones too.
    pub fn names(&self) -> Vec<&str> {
        self.found.iter().map(AsRef::as_ref).chain(self.ambiguous.iter().map(String::as_str)).collect()
    }
}

pub const AMBIGUOUS: &str =
    "more than one site has an agent with this id; name it with --site, or as SITE/ID";

pub async fn resolve(node: &Arc<Node>, targeting: &Targeting) -> Result<Resolved, Status> {
    let Finding { found, ambiguous, mut warnings } = find(node, targeting).await?;
    warnings.extend(ambiguous.iter().map(|name| format!("{name} is left out: {AMBIGUOUS}")));
    let absent = found.iter().filter(|found| !roll::whereabouts(node, &found.name).connected);
    let absent = absent.map(|found| found.shown.clone()).collect();
    Ok(Resolved { agents: found.into_iter().map(|found| found.shown).collect(), absent, warnings })
}

/// Sorted as shown. The caller has passed a barrier.
pub async fn find(node: &Arc<Node>, targeting: &Targeting) -> Result<Finding, Status> {
    let chosen = chosen_sites(node, &targeting.sites)?;
    let target = parse(targeting, &node.options.nodegroups)?;
    let mut candidates = roll::among(node, target.named_ids()).await?;
    if let Some(chosen) = &chosen {
        candidates.retain(|listed| chosen.contains(site_of(node, listed)));
    }
    let contested = candidates.iter().filter(|listed| listed.is_contested);
    let contested: BTreeSet<_> = contested.map(|listed| listed.name.clone()).collect();
    let Matches { matches, warnings } =
        match_all(node, targeting, target, &node.options.nodegroups, candidates, SITES_ANSWER_WITHIN_MS)
            .await?;

    // Commands list the names that they were shown, so in a list each name stands for one agent.
    let (is_list, is_one_site) =
        (targeting.kind == "list", chosen.as_ref().is_some_and(|chosen| chosen.len() == 1));
    let mut finding = Finding { warnings, ..Finding::default() };
    for Match { name, by_site } in matches {
        let id = names::id_of(&name).to_owned();
        match () {
            () if id == name || is_one_site || !contested.contains(&name) => {
                finding.found.push(Found { name, shown: id })
            }
            () if by_site || (chosen.is_some() && !is_list) => {
                finding.found.push(Found { shown: name.clone(), name })
            }
            () if is_list && contested.contains(&id) => {}
            () => finding.ambiguous.push(name),
        }
    }
    finding.found.sort_by(|a, b| a.shown.cmp(&b.shown));
    Ok(finding)
}

pub async fn matches_for_parent(node: &Arc<Node>, request: MatchRequest) -> Result<Matches, Status> {
    let nodegroups =
        Map::decode(&request.nodegroups).map_err(|error| Status::invalid_argument(error.to_string()))?;
    let (sites, mut candidates) = (BTreeSet::from_iter(request.sites), roll::everyone(node).await?);
    candidates.retain(|listed| sites.contains(site_of(node, listed)));
    let (targeting, within_ms) = (request.targeting.unwrap_or_default(), request.within_ms / 4 * 3);
    let target = parse(&targeting, &nodegroups)?;
    let mut all = match_all(node, &targeting, target, &nodegroups, candidates, within_ms).await?;
    all.matches.iter_mut().for_each(|found| found.name = names::from_above(node.sites.name(), &found.name));
    Ok(all)
}

fn site_of<'a>(node: &'a Node, listed: &'a Listed) -> &'a str {
    names::site_of(&listed.name).unwrap_or(node.sites.name())
}

/// The sites that `--site` names. `None` if it was not given.
fn chosen_sites(node: &Node, globs: &[String]) -> Result<Option<BTreeSet<String>>, Status> {
    if globs.is_empty() {
        return Ok(None);
    }
    let mut all: BTreeSet<_> = sites::atlas(node)?.below.keys().cloned().collect();
    all.insert(node.sites.name().to_owned());
    if let Some(glob) = globs.iter().find(|glob| !all.iter().any(|site| fnmatch(glob, site))) {
        let all = Vec::from_iter(all).join(", ");
        return Err(Status::not_found(format!("there is no site `{glob}`; the sites are {all}")));
    }
    all.retain(|site| globs.iter().any(|glob| fnmatch(glob, site)));
    Ok(Some(all))
}

fn parse(targeting: &Targeting, nodegroups: &Map) -> Result<Target, Status> {
    Target::parse(&targeting.kind, &targeting.expression(), targeting.delimiter(), nodegroups)
        .map_err(|error| Status::invalid_argument(error.to_string()))
}

async fn match_all(
    node: &Arc<Node>,
    targeting: &Targeting,
    target: Target,
    nodegroups: &Map,
    candidates: Vec<Listed>,
    within_ms: u64,
) -> Result<Matches, Status> {
    if !target.uses_pillar() {
        return match_without_pillar(node, target, candidates).await;
    }
    let (below, own): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|listed| listed.source.is_some());
    let request = MatchRequest {
        targeting: Some(targeting.clone()),
        nodegroups: nodegroups.encode().into(),
        sites: vec![],
        within_ms,
    };
    let (own, below) =
        tokio::join!(match_with_pillar(node, &target, own), ask_children(node, &request, &below));
    let mut all = own?;
    all.matches.extend(below.matches);
    all.warnings.extend(below.warnings);
    Ok(all)
}

fn judge(node: &Node, target: &Target, listed: &Listed, grains: &Map, pillar: &Map) -> Option<Match> {
    let subject = Subject { id: names::id_of(&listed.name), grains, pillar };
    let by_site = || !target.matches(&subject);
    target
        .matches_at(site_of(node, listed), &subject)
        .then(|| Match { name: listed.name.clone(), by_site: by_site() })
}

async fn match_without_pillar(
    node: &Arc<Node>,
    target: Target,
    candidates: Vec<Listed>,
) -> Result<Matches, Status> {
    let reader = node.clone();
    node.read(move |view| {
        let (mut all, nothing) = (Matches::default(), Map::new());
        for listed in &candidates {
            let grains = if target.uses_grains() { grains_of(&view, listed)? } else { Map::new() };
            all.matches.extend(judge(&reader, &target, listed, &grains, &nothing));
        }
        Ok(all)
    })
    .await
}

/// Compiles every agent's pillar afresh, so that all masters give the same answer.
async fn match_with_pillar(node: &Arc<Node>, target: &Target, own: Vec<Listed>) -> Result<Matches, Status> {
    let warnings = Vec::from_iter(content::prepare(node, Tree::Pillar).await?);
    let pins = &content::current_pins(node)?;
    let check = |listed: Listed| async move {
        let (id, grains) = (&listed.name, grains_of(&node.view(), &listed)?);
        let query = PillarQuery { grains: grains.clone(), ..PillarQuery::default() };
        let pillar = pillar::compile(node, id, query, pins).await?;
        // With half a pillar, `not I@...` would match agents that it is meant to spare.
        Ok::<_, Status>(match pillar.contains_key("_errors") {
            true => {
                Err(format!("{id} is left out, since its pillar has errors; see `salt {id} pillar.items`"))
            }
            false => Ok(judge(node, target, &listed, &grains, &pillar)),
        })
    };
    let (mut checks, mut all) =
        (stream::iter(own).map(check).buffered(COMPILES_AT_ONCE), Matches { warnings, ..Matches::default() });
    while let Some(checked) = checks.try_next().await? {
        match checked {
            Ok(found) => all.matches.extend(found),
            Err(warning) => all.warnings.push(warning),
        }
    }
    Ok(all)
}

/// Pillar never leaves its site, so each site is asked.
async fn ask_children(node: &Node, request: &MatchRequest, candidates: &[Listed]) -> Matches {
    let mut by_child = BTreeMap::<_, HashMap<_, _>>::new();
    for listed in candidates {
        by_child
            .entry(listed.source.as_deref().unwrap_or_default())
            .or_default()
            .insert(&listed.name, site_of(node, listed));
    }
    let ask = async |(child, asked): (&&str, &HashMap<&String, &str>)| {
        let sites = Vec::from_iter(BTreeSet::from_iter(asked.values().map(|site| (*site).to_owned())));
        let left_out = format!("the {} agents of site {} are left out", asked.len(), sites.join(", "));
        match sites::ask_for_matches(node, child, MatchRequest { sites, ..request.clone() }).await {
            Ok(mut found) => {
                let mut unmatched = asked.clone();
                found.matches.retain(|found| unmatched.remove(&found.name).is_some());
                found
            }
            Err(status) => {
                Matches { warnings: vec![format!("{left_out}: {}", status.message())], matches: Vec::new() }
            }
        }
    };
    let mut all = Matches::default();
    for Matches { matches, warnings } in join_all(Vec::from_iter(by_child.iter().map(ask))).await {
        all.matches.extend(matches);
        all.warnings.extend(warnings);
    }
    all
}

fn grains_of(view: &View, listed: &Listed) -> io::Result<Map> {
    Map::decode(&listed.facts(view)?.grains).map_err(io::Error::other)
}

//! The reactions and the schedule of the whole cluster. Each master posts its settings, and the leader acts on all.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_modules::FromValue;
use brine_proto::wire::Duties;
use brine_proto::wire::automation::Change;
use brine_proto::{Map, Value};
use brine_sls::{python, yaml};
use brine_store::{ReadAutomation, View};
use bytes::Bytes;
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::{RETRY_PAUSE, persist, reactor, schedule};
use crate::node::Node;

/// How often a master that has duties looks whether its cluster has reached the level for them.
const LEVEL_CHECK: Duration = Duration::from_secs(2);
/// Agents may connect before a starting master has posted its reactions. Their events count, if that took no longer.
const REACH_MAX: Duration = Duration::from_secs(60);

/// No bytes for an empty dictionary.
fn encoded(map: &Map) -> Bytes {
    if map.is_empty() { Bytes::new() } else { map.encode().into() }
}

/// What this master's settings ask for.
pub fn own(node: &Node) -> Result<Duties> {
    let setting = |name| node.settings.get(name).cloned().unwrap_or_default();
    let reactor = files_by_tag(setting("reactor")).context(
        "the setting `reactor` is wrong; it takes a list such as `- 'salt/minion/*/start': [salt://start.sls]`",
    )?;
    let schedule = setting("schedule").into_map().unwrap_or_default();
    schedule::tasks(&schedule).1.iter().for_each(|problem| tracing::warn!("{problem}"));
    let (reactor, schedule) = (encoded(&reactor), encoded(&schedule));
    Ok(Duties { master: node.cluster.me().id, reactor, schedule, ..Duties::default() })
}

fn files_by_tag(mut setting: Value) -> Result<Map> {
    if let Value::Str(path) = &setting {
        setting =
            yaml::load(&std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?, path)?;
    }
    let mut by_tag = Map::new();
    for (tag, files) in Vec::<Map>::from_value(setting)?.into_iter().flatten() {
        let tag = python::str(&tag);
        let mut all = Vec::<String>::from_value(by_tag.get(tag.as_str()).cloned().unwrap_or_default())?;
        all.extend(Vec::<String>::from_value(files).with_context(|| format!("the files for {tag}"))?);
        by_tag.insert(tag, all);
    }
    Ok(by_tag)
}

pub async fn post(node: &Node, own: Duties) -> Result<()> {
    let (began, is_empty) = (Instant::now(), own.reactor.is_empty() && own.schedule.is_empty());
    persist(|| node.barrier()).await?;
    if is_empty && node.view().duties()?.iter().all(|posted| posted.master != own.master) {
        return Ok(());
    }
    if !node.has_events() {
        tracing::warn!("`reactor` and `schedule` have no effect until `brine cluster upgrade finalize`");
    }
    while !node.has_events() {
        sleep(LEVEL_CHECK).await;
    }
    let own =
        Duties { reaches_back_us: began.elapsed().min(REACH_MAX).as_micros() as u64 + 1_000_000, ..own };
    Ok(persist(|| set(node, own.clone())).await?)
}

async fn set(node: &Node, duties: Duties) -> Result<(), Status> {
    node.automate(Bytes::new(), Change::SetDuties(duties)).await.map(drop)
}

/// Gives a tag these files in place of any that it has. None means no reaction.
pub async fn set_reaction(node: &Node, tag: &str, files: Vec<String>) -> Result<(), Status> {
    let in_settings = |duties: &Duties| {
        duties.master != 0 && Map::decode(&duties.reactor).is_ok_and(|posted| posted.contains_key(tag))
    };
    let is_needed = !files.is_empty() || node.view().duties()?.iter().any(in_settings);
    let reactor = encoded(&Map::from_iter(is_needed.then_some((tag, files))));
    set(node, Duties { tag: tag.to_owned(), reactor, ..Duties::default() }).await
}

/// The entries of all sources. Of two with the same key, the one that was posted last counts.
fn merged(view: &View, part: fn(&Duties) -> &Bytes) -> Result<Map, Status> {
    Ok(view.duties()?.iter().flat_map(|duties| Map::decode(part(duties)).unwrap_or_default()).collect())
}

/// Each glob for tags, with its files.
pub fn reactions(view: &View) -> Result<Vec<(String, Vec<String>)>, Status> {
    let listed = merged(view, |duties| &duties.reactor)?.into_iter();
    let listed = listed.map(|(tag, files)| (python::str(&tag), Vec::from_value(files).unwrap_or_default()));
    Ok(listed.filter(|(_, files): &(_, Vec<_>)| !files.is_empty()).collect())
}

/// Does the duties for as long as this master leads. A master that only thinks it does can commit nothing twice.
pub async fn lead(node: &Arc<Node>) -> Result<()> {
    let (mut rosters, mut posts) = (node.cluster.rosters(), node.hub.duties.subscribe());
    loop {
        let is_on_duty = node.cluster.is_leader() && !node.view().duties()?.is_empty();
        tokio::select! {
            changed = rosters.changed() => changed?,
            changed = posts.changed() => changed?,
            Err(status) = do_duties(node), if is_on_duty => {
                tracing::info!("the reactor and the schedule start again: {}", status.message());
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

async fn do_duties(node: &Arc<Node>) -> Result<(), Status> {
    node.barrier().await?;
    let (view, members) = (node.view(), node.cluster.roster().members);
    for Duties { master, .. } in view.duties()? {
        if master != 0 && !members.contains_key(&master) {
            set(node, Duties { master, ..Duties::default() }).await?;
        }
    }
    let (tasks, _) = schedule::tasks(&merged(&view, |duties| &duties.schedule)?);
    let (reactions, has_reactor) = (reactions(&view)?, view.has_reactor()?);
    drop(view);
    let react = async { if has_reactor { reactor::react(node, reactions).await } else { Ok(()) } };
    tokio::try_join!(react, schedule::keep(node, &tasks)).map(drop)
}

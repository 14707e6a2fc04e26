//! Fetching the part of the pillar that holds duties. The rest stays on the master.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use brine_modules::{LocalUpstream, PillarQuery, Upstream};
use brine_proto::Map;
use brine_proto::net::describe;
use brine_proto::wire::{Empty, PillarRequest, UNHURRIED_HEADER};
use tokio::time::timeout;

use crate::link::{Link, Master};
use crate::runner::Runner;

const KEYS: [&str; 5] = ["schedule", "beacons", "whens", "mine_functions", "_errors"];
const RETRY_PAUSE: Duration = Duration::from_secs(30);

/// `None` is a failure, and comes when it is time to try again.
pub async fn fetch(runner: Runner, master: Option<Master>) -> Option<Map> {
    let mut session = runner.link.session.subscribe();
    let fetched = match master.filter(|_| !runner.link.is_masterless()) {
        Some(master) => from_master(&runner, master).await,
        None => from_own_roots(runner).await,
    };
    match fetched {
        Ok(pillar) => Some(KEYS.iter().filter_map(|key| Some((*key, pillar.get(*key)?.clone()))).collect()),
        Err(error) => {
            tracing::info!("the pillar's schedule and beacons have to wait: {error:#}");
            _ = timeout(RETRY_PAUSE, session.changed()).await;
            None
        }
    }
}

/// Tells the master that a fetch under way is awaited after all.
pub fn hurry(link: &Link) {
    if let Some(master) = &*link.session.borrow() {
        let mut agents = link.agents(master);
        tokio::spawn(async move { agents.content(Empty {}).await });
    }
}

/// The reply is small, so it comes over the session's connection, and a fleet that starts makes no second ones.
async fn from_master(runner: &Runner, master: Master) -> Result<Map> {
    let PillarQuery { saltenv, pillarenv, .. } = PillarQuery::new(&runner.link.settings, &Map::new());
    let (grains, only) = (runner.grains.encode().into(), KEYS.map(str::to_owned).into());
    let request = PillarRequest { grains, saltenv, pillarenv, only, ..PillarRequest::default() };
    let mut agents = runner.link.agents(&master);
    // This has the master commit its folders first.
    let mut unhurried = tonic::Request::new(Empty {});
    unhurried.metadata_mut().insert(UNHURRIED_HEADER, 1.into());
    let reply = async {
        agents.content(unhurried).await?;
        agents.pillar(request).await
    }
    .await;
    Ok(Map::decode(&reply.map_err(|status| anyhow!(describe(&status)))?.into_inner().cbor)?)
}

async fn from_own_roots(runner: Runner) -> Result<Map> {
    let compile =
        move || Ok(LocalUpstream::new(runner.link.settings.clone())?.current_pillar(&runner.grains)?);
    tokio::task::spawn_blocking(compile).await?.map(Arc::unwrap_or_clone)
}

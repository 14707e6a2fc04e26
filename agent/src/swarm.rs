//! Many agents in one process, to size a cluster with. Each has its own key, folders and connection.
//!
//! They share one machine, so they run nothing that could change it or start a program.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use brine_proto::{Map, Settings};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::task::{LocalSet, spawn_local};

use crate::daemon::{self, until_stopped};
use crate::runner::Runner;
use crate::{Options, THREAD_STACK_BYTES};

/// One for the session, and some to spare for failovers and pillar.
const DESCRIPTORS_PER_AGENT: u64 = 3;
const FUNCTIONS_AT_ONCE: usize = 4;

/// Why a simulated agent does not run this function, if it does not.
pub fn refusal(function: &str) -> Option<String> {
    let is_harmless = brine_modules::is_quick(function) && brine_modules::is_read_only(function)
        || matches!(function, "pillar.get" | "pillar.item" | "pillar.items" | "saltutil.refresh_pillar");
    (!is_harmless).then(|| format!("This agent is simulated, by `swarm_size`, and does not run {function}."))
}

pub fn run(settings: Arc<Settings>, options: &Options, grains: &Map) -> Result<()> {
    let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, descriptors, descriptors)?;
    let size_max = descriptors / DESCRIPTORS_PER_AGENT;
    ensure!(
        u64::from(options.swarm_size) <= size_max,
        "`swarm_size` can be {size_max} at most, as this process may open {descriptors} files; start several"
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(THREAD_STACK_BYTES)
        .max_blocking_threads(FUNCTIONS_AT_ONCE)
        .build()?;
    let swarm = async {
        let mut agents = FuturesUnordered::new();
        for number in 1..=options.swarm_size {
            let runner = member(&settings, options, grains, number)?;
            agents.push(spawn_local(daemon::attend(runner)?));
        }
        until_stopped(async { agents.next().await.context("the swarm is empty")?? }).await
    };
    let ended = LocalSet::new().block_on(&runtime, swarm);
    crate::abandon(runtime);
    ended
}

fn member(settings: &Arc<Settings>, options: &Options, grains: &Map, number: u32) -> Result<Runner> {
    let home = options.data_dir.join("swarm").join(number.to_string());
    let id = format!("{}-{number}", options.id);
    let mut grains = grains.clone();
    grains.insert("id", id.as_str());
    let options = Options { id: id.parse()?, pki_dir: home.clone(), data_dir: home, ..options.clone() };
    Runner::new(settings.clone(), options, grains)
}

//! The master's start and stop.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use brine_proto::{Settings, disk, net};
use brine_raft::Cluster;
use brine_store::Store;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::content::Content;
use crate::hub::Hub;
use crate::node::Node;
use crate::operator::Desk;
use crate::options::Options;
use crate::{agents, content, jobs, level, masters, monitoring, repair, sites};

const CLUSTER_THREADS: usize = 2;

/// Runs the master until it is told to stop, or cannot go on without risking its data.
///
/// The process must end straight afterwards.
pub fn run(settings: Settings) -> Result<()> {
    let options: Options = settings.view()?;
    level::check_cap(&options)?;
    crate::access::review(&settings)?.iter().for_each(|warning| tracing::warn!("{warning}"));
    let lock = disk::claim_data_dir(&options.data_dir, options.level())?;
    repair::finish_swap(&options.data_dir).context("cannot finish a restore or recovery")?;
    // Each agent takes a descriptor or two.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);

    // Queued behind thousands of sessions, Raft would lose its quorum, and the agents would all move at once.
    let for_cluster = Builder::new_multi_thread()
        .worker_threads(CLUSTER_THREADS)
        .thread_name("cluster")
        .enable_all()
        .build()?;
    let runtime = Runtime::new()?;
    let data_dir = options.data_dir.clone();
    let ended = runtime.block_on(serve(Arc::new(settings), options, for_cluster.handle()));
    // Nothing needs flushing: what was acknowledged is synced, and the rest is replayed or retried.
    // Shutting down would panic each template and runner that is waiting for the cluster.
    std::mem::forget((runtime, for_cluster, lock));
    // RocksDB's errors are text. The free space tells nothing now, as closing it gave back what it had reserved.
    ended.map_err(|error| match format!("{error:#}").contains(nix::errno::Errno::ENOSPC.desc()) {
        true => error.context(format!(
            "the disk of {} is full; free some space and start the master again",
            data_dir.display()
        )),
        false if repair::speaks_of_damage(&error) => {
            anyhow!(
                "the data in {} is damaged: {error:#}\nhint: {}",
                data_dir.display(),
                repair::REBUILD_HINT
            )
        }
        false => error,
    })
}

async fn serve(settings: Arc<Settings>, options: Options, for_cluster: &Handle) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut told_to_stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let (config, address) = (options.cluster()?, options.agent_address());
    let sites = sites::Sites::new(sites::Options::read(&settings)?);
    let content = Content::open(&settings, &options.data_dir)?;
    let listener = net::bind(&address).await.with_context(|| {
        format!("cannot listen for agents on {address}; check `interface` and `ret_port`")
    })?;

    let mut tasks = JoinSet::new();
    let desk = Desk::new(settings.clone(), &options);
    tasks.spawn(desk.clone().listen(&options.sock_dir)?);
    if let Some(address) = options.metrics_address() {
        tasks.spawn(monitoring::listen(address, desk.clone()).await?);
    }
    let hub = Arc::new(Hub::default());
    let listening = hub.clone();
    let store = Store::open(&options.state_dir(), move |change| listening.announce(change))?;
    let (data_dir, spoken) = (options.data_dir.clone(), options.level());
    let store = Arc::new(store.guarding_level(move |level| level::mark_data(&data_dir, spoken, level))?);
    // Before the cluster is formed, or the first of its masters could not be started.
    _ = sd_notify::notify(false, &[sd_notify::NotifyState::Ready]);
    let (state, waiting) = (store.clone(), desk.waiting.clone());
    let cluster = tokio::select! {
        cluster = for_cluster.spawn(async move { Cluster::start(config, state, &waiting).await }) => cluster??,
        () = told_to_stop() => return Ok(()),
    };
    let node = Node::new(settings, options, cluster, store, hub, content, sites);
    desk.open(node.clone());

    tasks.spawn_on(masters::take_part(node.clone()), for_cluster);
    tasks.spawn_on(masters::observe_others(node.clone()), for_cluster);
    tasks.spawn(masters::spread_news(node.clone()));
    tasks.spawn(masters::drain::keep_drained(node.clone()));
    tasks.spawn(masters::rebalance_forever(node.clone()));
    tasks.spawn(jobs::outage::record_forever(node.clone()));
    tasks.spawn(agents::serve(node.clone(), listener, desk));
    tasks.spawn(crate::api::serve(node.clone()));
    tasks.spawn(sites::take_part(node.clone()));
    tasks.spawn(crate::automation::take_part(node.clone())?);
    tasks.spawn(jobs::sweep_forever(node.clone()));
    tasks.spawn(crate::events::tell_of_presence(node.clone()));
    tasks.spawn(agents::stock::serve(node.clone()));
    tasks.spawn(agents::preseed::take_in_forever(node.clone()));
    tasks.spawn(repair::follow_credentials(node.clone()));
    tasks.spawn(repair::scrub_forever(node.clone()));
    for tree in brine_proto::wire::TREES {
        tasks.spawn(content::watch_folders(node.clone(), tree));
        tasks.spawn(content::git::fetch_forever(node.clone(), tree));
        tasks.spawn(content::keep_bodies(node.clone(), tree));
    }
    tokio::select! {
        Some(ended) = tasks.join_next() => return ended?.context("the master has to stop"),
        () = told_to_stop() => {}
    }
    // Whoever says it twice will not wait.
    tokio::select! {
        _ = masters::drain::start(&node) => {}
        () = told_to_stop() => {}
    }
    Ok(())
}

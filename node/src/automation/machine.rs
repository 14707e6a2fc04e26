//! The master as a machine on which templates and states run.

use std::io;
use std::sync::{Arc, OnceLock};

use brine_modules::conductor::Conductor;
use brine_modules::fleet::Fleet;
use brine_modules::{Job, Machine, PillarQuery, Upstream};
use brine_proto::wire::{Pins, Tree, request_id};
use brine_proto::{Args, Event, Jid, Map, Return, Settings};
use brine_sls::{Files, python};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tonic::Status;

use super::conductor::RunConductor;
use super::{Journal, in_words, persist};
use crate::mine::OnMaster;
use crate::node::Node;
use crate::{content, events, pillar};

/// How many orchestrations and renders may be at work on one master, each with a thread.
const THREADS_MAX: usize = 512;
static THREADS: Semaphore = Semaphore::const_new(THREADS_MAX);
/// Templates and data nest deeply. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 64 << 20;

/// Does blocking work that may render templates.
pub async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Status> {
    let turn = THREADS.try_acquire().map_err(|_| {
        Status::resource_exhausted(format!("{THREADS_MAX} orchestrations are running on this master"))
    })?;
    let (done, result) = oneshot::channel();
    std::thread::Builder::new().name("automation".into()).stack_size(STACK_BYTES).spawn(move || {
        _ = done.send(work());
        drop(turn);
    })?;
    result.await.map_err(|_| Status::internal("this met a bug in Brine; see the master's log"))
}

/// Calls an execution function on this master, as a part of a run.
pub async fn perform(journal: &Arc<Journal>, function: &str, args: Args) -> Result<Return, Status> {
    let run = &journal.job;
    let (pins, target) = (run.pins.clone().unwrap_or_default(), run.targeting.clone().unwrap_or_default());
    let (id, user) = (python::str(&target.expression()), run.user.clone());
    let machine = machine(&journal.node, &id, &user, pins, Some(journal.clone())).await?;
    let job = Job {
        jid: Jid(run.jid),
        function: function.to_owned(),
        args,
        target: id.into(),
        target_type: target.kind,
        user,
    };
    on_thread(move || brine_modules::run(&machine, &job)).await
}

/// Its methods block, so they must be called off the runtime.
pub async fn machine(
    node: &Arc<Node>,
    id: &str,
    user: &str,
    pins: Pins,
    journal: Option<Arc<Journal>>,
) -> Result<Machine, Status> {
    static GRAINS: OnceLock<Map> = OnceLock::new();
    let mut settings = Settings::clone(&node.settings);
    settings.0.insert("id", id);
    let mut grains = GRAINS.get_or_init(|| brine_modules::grains::built_in(&settings)).clone();
    grains.insert("id", id);
    let upstream = OwnCluster {
        files: content::open(node, Tree::Files, &pins.files).await?,
        fleet: OnMaster::fleet(node.clone(), None, user.to_owned()),
        conductor: journal.map(|journal| Arc::new(RunConductor::new(journal))),
        runtime: Handle::current(),
        node: node.clone(),
        id: id.to_owned(),
        pins,
    };
    Ok(Machine { settings: Arc::new(settings), grains: Arc::new(grains), upstream: Arc::new(upstream) })
}

struct OwnCluster {
    node: Arc<Node>,
    runtime: Handle,
    id: String,
    pins: Pins,
    files: Arc<dyn Files>,
    fleet: Arc<dyn Fleet>,
    conductor: Option<Arc<RunConductor>>,
}

impl Upstream for OwnCluster {
    fn files(&self) -> io::Result<Arc<dyn Files>> {
        Ok(self.files.clone())
    }

    fn pillar(&self, query: &PillarQuery) -> io::Result<Map> {
        let compiled = persist(|| pillar::compile(&self.node, &self.id, query.clone(), &self.pins));
        self.runtime.block_on(compiled).map_err(in_words)
    }

    /// As in Salt, a master has pillar only in a state run.
    fn current_pillar(&self, _: &Map) -> io::Result<Arc<Map>> {
        Ok(Arc::default())
    }

    fn master_settings(&self) -> io::Result<Map> {
        Ok(Map::new())
    }

    fn send_events(&self, sent: Vec<Event>) -> io::Result<()> {
        let (mut sent, request_id) = (sent, request_id());
        for event in sent.iter_mut().filter(|event| event.data.contains_key("cmd")) {
            event.data.entry("id".into()).or_insert(self.id.as_str().into());
        }
        let fired = persist(|| events::fire_once(&self.node, request_id.clone(), &sent));
        self.runtime.block_on(fired).map_err(in_words)
    }

    fn fleet(&self) -> io::Result<Arc<dyn Fleet>> {
        Ok(self.fleet.clone())
    }

    fn conductor(&self) -> Option<Arc<dyn Conductor>> {
        Some(self.conductor.clone()?)
    }

    fn grains_changed(&self, _: &Map) -> io::Result<()> {
        Ok(())
    }

    fn refresh_pillar(&self) -> io::Result<()> {
        Ok(())
    }
}

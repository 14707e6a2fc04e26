//! The master as a machine on which templates and states run.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use brine_modules::conductor::{Answer, Conductor, Order};
use brine_modules::fleet::Fleet;
use brine_modules::{Job, Machine, PillarQuery, Upstream};
use brine_proto::wire::{Pins, Tree, request_id};
use brine_proto::{Args, Event, Jid, Map, Return, Settings, Value, map};
use brine_sls::{Files, python};
use futures_util::TryStreamExt;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;
use tonic::Status;

use super::runs::{self, Call};
use super::{Journal, batches, persist};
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
    let podium = Podium {
        files: content::open(node, Tree::Files, &pins.files).await?,
        fleet: OnMaster::fleet(node.clone(), None, user.to_owned()),
        baton: journal.map(|journal| Arc::new(Baton { journal, runtime: Handle::current() })),
        runtime: Handle::current(),
        node: node.clone(),
        id: id.to_owned(),
        pins,
    };
    Ok(Machine { settings: Arc::new(settings), grains: Arc::new(grains), upstream: Arc::new(podium) })
}

struct Podium {
    node: Arc<Node>,
    runtime: Handle,
    id: String,
    pins: Pins,
    files: Arc<dyn Files>,
    fleet: Arc<dyn Fleet>,
    baton: Option<Arc<Baton>>,
}

fn in_words(status: Status) -> io::Error {
    io::Error::other(status.message().to_owned())
}

impl Upstream for Podium {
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
        Some(self.baton.clone()?)
    }

    fn grains_changed(&self, _: &Map) -> io::Result<()> {
        Ok(())
    }

    fn refresh_pillar(&self) -> io::Result<()> {
        Ok(())
    }
}

struct Baton {
    journal: Arc<Journal>,
    runtime: Handle,
}

impl Baton {
    fn wait_for<T>(&self, work: impl Future<Output = Result<T, Status>>) -> crate::Result<T> {
        Ok(self.runtime.block_on(super::unattended(self.journal.while_own(work))).map_err(in_words)?)
    }

    async fn call_once(&self, key: &str, function: &str, args: &Args) -> Result<(Jid, Return), Status> {
        let Journal { node, job, depth, .. } = &*self.journal;
        let call = Call { depth: depth + 1, ..Call::new(&job.user, function, args) };
        let jid = self.journal.start_once(key, |request_id| runs::start(node, request_id, &call)).await?;
        Ok((Jid(jid), runs::result(node, jid).await?))
    }

    async fn hear(
        &self,
        key: &str,
        tags: &str,
        limit: Duration,
        is_enough: &mut dyn FnMut(&Map) -> bool,
    ) -> Result<bool, Status> {
        let (journal, now) = (&self.journal, Jid::now().0);
        let terms = vec![journal.event_cursor()?, now.saturating_add(limit.as_micros() as u64)];
        let terms = journal.settle(key, async { Ok(terms.into()) }).await?;
        let (mut cursor, deadline): (u64, u64) =
            terms.parse().map_err(|it| Status::data_loss(it.to_string()))?;
        let mut is_settled = false;
        // A master that takes over late still gets a moment to read what came in time.
        let left = Duration::from_micros(deadline.saturating_sub(now)).max(limit.min(Duration::from_secs(2)));
        let listening = async {
            while !is_settled {
                let follow = || {
                    let tags = tags.to_owned();
                    events::follow_tags(journal.node.clone(), Some(cursor), move |tag| {
                        python::fnmatch(&tags, tag)
                    })
                };
                let mut events = persist(follow).await?;
                while !is_settled && let Ok(Some(event)) = events.try_next().await {
                    (cursor, is_settled) = (event.cursor, is_enough(&event.data));
                }
            }
            Ok(true)
        };
        let heard = timeout(left, listening).await.unwrap_or(Ok(false));
        journal.pass_events(is_settled.then_some(cursor));
        heard
    }
}

impl Conductor for Baton {
    fn next_key(&self, name: &str) -> String {
        self.journal.next_key(name)
    }

    fn recall(&self, key: &str) -> crate::Result<Option<Value>> {
        self.wait_for(async { self.journal.recall(key) })
    }

    fn note(&self, key: &str, value: Value) -> crate::Result<()> {
        self.wait_for(self.journal.note(key, value))
    }

    fn orders(&self) -> crate::Result<Map> {
        if !self.journal.is_own() {
            return Ok(map! { brine_modules::conductor::ALL_STATES => map! { "kill" => true } });
        }
        self.wait_for(async { Ok(self.journal.orders()?.0) })
    }

    fn command(&self, key: &str, order: &Order) -> crate::Result<Vec<Answer>> {
        self.wait_for(batches::command(&self.journal, key, order))
    }

    fn call(&self, key: &str, function: &str, args: &Args) -> crate::Result<(Jid, Return)> {
        self.wait_for(self.call_once(key, function, args))
    }

    fn listen(
        &self,
        key: &str,
        tags: &str,
        timeout: Duration,
        is_enough: &mut dyn FnMut(&Map) -> bool,
    ) -> crate::Result<bool> {
        self.wait_for(self.hear(key, tags, timeout, is_enough))
    }
}

//! The runners in the file roots' `_runners`, and the `saltutil.sync_*` runners that Salt's users call first.

use std::sync::Arc;

use brine_modules::Arguments;
use brine_modules::runners::{Cluster, Publication, Runners};
use brine_proto::wire::{Targeting, Tree};
use brine_proto::{Args, Map, Return, Value, map};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, entries, runner};
use crate::content;

pub const RUNNERS: &[Entry] = &[
    runner::<Synced<0>>(&["saltutil.sync_modules"]),
    runner::<Synced<1>>(&["saltutil.sync_pillar"]),
    runner::<Synced<2>>(&["saltutil.sync_renderers"]),
    runner::<Synced<3>>(&["saltutil.sync_runners"]),
    runner::<Synced<4>>(&["saltutil.sync_utils"]),
    runner::<NothingToSync>(&[
        "saltutil.sync_cache",
        "saltutil.sync_clouds",
        "saltutil.sync_eauth_tokens",
        "saltutil.sync_engines",
        "saltutil.sync_executors",
        "saltutil.sync_fileserver",
        "saltutil.sync_grains",
        "saltutil.sync_output",
        "saltutil.sync_proxymodules",
        "saltutil.sync_queues",
        "saltutil.sync_returners",
        "saltutil.sync_roster",
        "saltutil.sync_sdb",
        "saltutil.sync_serializers",
        "saltutil.sync_states",
        "saltutil.sync_thorium",
        "saltutil.sync_tops",
        "saltutil.sync_wheel",
        "saltutil.sync_wrapper",
    ]),
    runner::<SyncAll>(&["saltutil.sync_all"]),
];

/// The kinds of module that a master runs, in the order of `RUNNERS`.
const KINDS: [&str; 5] = ["modules", "pillar", "renderers", "runners", "utils"];

/// How many runners may be in Python at once, each with a thread and a process.
const RUNNING_MAX: usize = 32;
static TURNS: Semaphore = Semaphore::const_new(RUNNING_MAX);
/// A runner may render templates.
const STACK_BYTES: usize = 8 << 20;

impl Context {
    /// Does blocking work with the runners of the current file roots.
    pub(super) async fn in_python<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Runners) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let turn = TURNS.try_acquire().map_err(|_| {
            Status::resource_exhausted(format!("{RUNNING_MAX} Python runners are running; try again later"))
        })?;
        let files = content::open(&self.node, Tree::Files, &content::current_pins(&self.node)?.files).await?;
        let master = Arc::new(Master { context: self.clone(), runtime: Handle::current() });
        let (settings, (done, result)) = (self.node.settings.clone(), oneshot::channel());
        std::thread::Builder::new().name("runner".into()).stack_size(STACK_BYTES).spawn(move || {
            _ = done.send(work(&Runners::new(settings, files, master)));
            drop(turn);
        })?;
        result.await.map_err(|_| Status::internal("the runner failed; see the master's log"))
    }

    /// Like [`Context::in_python`], after committing any edits to this master's folders.
    pub(super) async fn in_fresh_python<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Runners) -> T + Send + 'static,
    ) -> Result<T, Status> {
        content::prepare(&self.node, Tree::Files).await?;
        self.in_python(work).await
    }

    async fn news(&self, kinds: &'static [&'static str]) -> Result<Map, Status> {
        let list = move |runners: &Runners| -> crate::Result<Map> {
            kinds.iter().map(|kind| Ok((*kind, runners.news(kind)?))).collect()
        };
        self.in_fresh_python(list).await?.map_err(|error| Status::internal(format!("{error:#}")))
    }
}

struct Master {
    context: Context,
    runtime: Handle,
}

impl Master {
    fn wait_for<T>(&self, work: impl Future<Output = Result<T, Status>>) -> crate::Result<T> {
        self.runtime.block_on(work).map_err(|status| anyhow::anyhow!(status.message().to_owned()))
    }
}

impl Cluster for Master {
    fn runners(&self) -> Vec<String> {
        entries().map(|(name, _)| name.to_owned()).collect()
    }

    fn run(&self, runner: &str, args: Args) -> crate::Result<Value> {
        Ok(self.wait_for(self.context.call(runner, args))?.value)
    }

    fn publish(&self, job: Publication) -> crate::Result<Map> {
        let targeting = Targeting::new(&job.target_type, &job.target);
        let timeouts = Timeouts { timeout: job.timeout, ..Timeouts::default() };
        let endings = self.wait_for(self.context.command(targeting, job.function, &job.args, &timeouts))?;
        let describe = |returned: Option<Return>| match returned {
            Some(Return { value, retcode, .. }) => map! { "ret" => value, "retcode" => retcode }.into(),
            None => Value::Bool(false),
        };
        Ok(endings.into_iter().map(|(agent, returned)| (agent, describe(returned))).collect())
    }
}

/// Lists the modules of this kind that are new or changed since this master was last asked. Masters need no sync.
#[derive(Arguments)]
struct Sync {}

struct Synced<const KIND: usize>;

impl<const KIND: usize> Arguments for Synced<KIND> {
    const SIGNATURE: brine_modules::arguments::Signature = Sync::SIGNATURE;

    fn bind(given: &mut brine_modules::arguments::Given) -> crate::Result<Self> {
        Sync::bind(given).map(|_| Self)
    }
}

impl<const KIND: usize> Runner for Synced<KIND> {
    async fn run(self, context: Context) -> Result<Return, Status> {
        Ok(Return::ok(context.news(&KINDS[KIND..=KIND]).await?.remove(KINDS[KIND])))
    }
}

/// Lists the modules of each kind that are new or changed since this master was last asked. Masters need no sync.
#[derive(Arguments)]
struct SyncAll {}

impl Runner for SyncAll {
    async fn run(self, context: Context) -> Result<Return, Status> {
        Ok(Return::ok(context.news(&KINDS).await?))
    }
}

/// Lists nothing, as masters run no modules of this kind.
#[derive(Arguments)]
#[arguments(lenient)]
struct NothingToSync {}

impl Runner for NothingToSync {
    async fn run(self, _: Context) -> Result<Return, Status> {
        Ok(Return::ok(Value::List(Vec::new())))
    }
}

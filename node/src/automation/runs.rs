//! Runs: calls of a runner that outlive their master. Each master works on its own, and the leader adopts orphans.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::automation::Change;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{Job, OpenRun, Owner, StartRun, TREES, TakeRun, Targeting, Tick};
use brine_proto::{Args, Jid, Return};
use brine_store::{Read, ReadAutomation};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::{Journal, perform, persist, reactor};
use crate::access::User;
use crate::node::{Node, unexpected_outcome};
use crate::{content, masters, runners, wheel};

/// How deep orchestrations may call each other.
const DEPTH_MAX: u32 = 16;
/// How often the owners are looked over while there are runs.
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);
/// For how many heartbeats an owner must have been missed before its runs are taken from it.
const ORPHANED_AFTER: u32 = 6;
/// The longest that [`look_in`] waits.
const LOOK_IN_TIME: Duration = Duration::from_secs(3);

/// What a run is to do.
#[derive(Default)]
pub struct Call {
    pub user: String,
    /// It starts with `runner.`, `wheel.` or `caller.`.
    pub function: String,
    pub args: Bytes,
    pub metadata: Bytes,
    pub depth: u32,
    pub tick: Option<Tick>,
}

impl Call {
    pub fn new(user: &str, function: &str, args: &Args) -> Self {
        Self { user: user.to_owned(), function: function.to_owned(), args: args.encode(), ..Self::default() }
    }
}

fn me(node: &Node) -> Owner {
    Owner { master: node.cluster.me().id, process: *masters::RUN }
}

/// Commits a run for this master to work on, and returns its job id.
pub async fn start(node: &Arc<Node>, request_id: Bytes, call: &Call) -> Result<u64, Status> {
    let Call { user, function, args, metadata, depth, tick } = call;
    if let Some(Answer::Jid(jid)) = node.view().past_outcome(&request_id)? {
        return Ok(jid);
    } else if *depth > DEPTH_MAX {
        return Err(Status::out_of_range(format!(
            "orchestrations call each other more than {DEPTH_MAX} deep"
        )));
    }
    node.check_disk()?;
    if function.starts_with("caller.")
        || function.strip_prefix("runner.").is_some_and(runners::is_orchestration)
    {
        for tree in TREES {
            content::prepare(node, tree).await?;
        }
    }
    let job = Job {
        jid: Jid::now().0,
        user: user.clone(),
        function: function.clone(),
        args: args.clone(),
        metadata: metadata.clone(),
        targeting: Some(Targeting::new("list", &node.options.id.as_str().into())),
        pins: Some(content::current_pins(node)?),
        ..Job::default()
    };
    let schedule = tick.iter().map(|tick| tick.name.as_str()).collect();
    let run = OpenRun { job: Some(job), owner: Some(me(node)), turn: 0, depth: *depth, schedule };
    match node.automate(request_id, Change::StartRun(StartRun { run: Some(run), tick: tick.clone() })).await?
    {
        Some(Answer::Jid(jid)) => Ok(jid),
        _ => Err(unexpected_outcome()),
    }
}

/// Waits for a run's end, on whichever master that comes.
pub async fn result(node: &Node, jid: u64) -> Result<Return, Status> {
    loop {
        if let Some(returned) = persist(|| look_in(node, jid)).await? {
            return Ok(returned);
        }
    }
}

/// Like [`result`], but gives nothing if the run has not ended in a moment.
pub async fn look_in(node: &Node, jid: u64) -> Result<Option<Return>, Status> {
    let mut changes = node.hub.runs.subscribe();
    node.barrier().await?;
    let is_open = || node.view().open_run(jid).is_ok_and(|run| run.is_some());
    if timeout(LOOK_IN_TIME, async { while is_open() && changes.changed().await.is_ok() {} }).await.is_err() {
        return Ok(None);
    }
    let ending =
        node.read(move |view| view.nth_ended(jid, 0)?.map_or(Ok(None), |name| view.ending(jid, &name)));
    let returned = ending.await?.and_then(|ending| ending.to_return());
    returned.map(Some).ok_or_else(|| Status::not_found(format!("job {} is not in the job cache", Jid(jid))))
}

/// Works on the runs that the state gives this process, however they came to it.
pub async fn tend(node: &Arc<Node>) -> anyhow::Result<()> {
    let reactions =
        Arc::new(Semaphore::new(node.options.reactor_worker_threads.clamp(1, Semaphore::MAX_PERMITS)));
    let (mut changes, mut at_work, mut missed) = (node.hub.runs.subscribe(), HashMap::new(), HashMap::new());
    loop {
        let runs = node.read(|view| view.open_runs()).await?;
        let (own, others): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.owner == Some(me(node)));
        let own = HashMap::<_, _>::from_iter(own.into_iter().map(|run| ((jid_of(&run), run.turn), run)));
        at_work.retain(|key, _| own.contains_key(key));
        for (key, run) in own {
            let work = || work_on(node.clone(), run, reactions.clone());
            at_work
                .entry(key)
                .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(super::unattended(work()))));
        }
        if others.is_empty() {
            missed.clear();
            changes.changed().await?;
        } else {
            adopt_orphans(node, &others, &mut missed).await;
            _ = timeout(REVIEW_INTERVAL, changes.changed()).await;
        }
    }
}

fn jid_of(run: &OpenRun) -> u64 {
    run.job.as_ref().map_or(0, |job| job.jid)
}

/// `missed` has, for each owner's process, since when it has not been heard of.
async fn adopt_orphans(node: &Node, runs: &[OpenRun], missed: &mut HashMap<u64, Instant>) {
    let (before, mut adoptions) = (std::mem::take(missed), Vec::new());
    for run in runs {
        let Owner { master, process } = run.owner.unwrap_or_default();
        if node.presence.master_state(master).is_some_and(|state| state.run == process) {
            continue;
        }
        let since = *missed.entry(process).or_insert(before.get(&process).copied().unwrap_or(Instant::now()));
        if node.cluster.is_leader() && since.elapsed() > node.cluster.heartbeats(ORPHANED_AFTER) {
            let take = TakeRun { jid: jid_of(run), turn: run.turn, owner: Some(me(node)) };
            adoptions.push(async move {
                if node.automate(Bytes::new(), Change::TakeRun(take)).await.is_ok() {
                    node.metrics.runs_adopted.inc();
                    tracing::warn!("this master goes on with run {}, whose master was lost", Jid(take.jid));
                }
            });
        }
    }
    join_all(adoptions).await;
}

/// Boxed, since a run may start runs.
fn work_on(node: Arc<Node>, run: OpenRun, reactions: Arc<Semaphore>) -> BoxFuture<'static, ()> {
    async move {
        let journal = Journal::of(node.clone(), &run);
        let Job { jid, user, function, .. } = &journal.job;
        let is_reaction = user == reactor::USER && run.depth == 0;
        let _turn = if is_reaction { reactions.acquire().await.ok() } else { None };
        // Each try replays the notes of the one before, as another master would.
        let called = persist(|| async {
            node.barrier().await?;
            call(&Journal::of(node.clone(), &run)).await
        });
        let returned = called.await.unwrap_or_else(|status| Return::failed(status.message()));
        if returned.retcode != 0 && (is_reaction || !run.schedule.is_empty()) {
            tracing::error!("{function} failed for {user}; see `salt-run jobs.lookup_jid {}`", Jid(*jid));
        }
        if let Err(status) = journal.end(&returned).await {
            tracing::info!("run {} was not ended here: {}", Jid(*jid), status.message());
        }
    }
    .boxed()
}

async fn call(journal: &Arc<Journal>) -> Result<Return, Status> {
    let (node, Job { user, function, args, .. }) = (&journal.node, &journal.job);
    let args = Args::decode(args).map_err(|error| Status::invalid_argument(error.to_string()))?;
    let (kind, name) = function.split_once('.').unwrap_or_default();
    let is_replayable = match kind {
        "runner" => runners::is_replayable(name),
        // The others lead to the same keys however often they are called.
        "wheel" => name != "key.gen_accept",
        _ => false,
    };
    if !is_replayable {
        if journal.recall("begun")?.is_some() {
            return Err(runners::not_repeated(name));
        }
        journal.note("begun", true.into()).await?;
    }
    match kind {
        "runner" => runners::call_in(journal.clone(), name, args).await,
        "wheel" => wheel::call(node, &User::trusted(user), name, args).await.map(Return::ok),
        _ => perform(journal, name, args).await,
    }
}

//! Jobs that the agent starts by itself. They run like any other, and enter the job cache once they have ended.

use std::sync::Arc;
use std::time::Duration;

use brine_modules::schedule::Task;
use brine_proto::wire::{Ending, Job, RecordRequest, Targeting, request_id};
use brine_proto::{Args, Jid, Map, Value};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinSet;

use crate::jobs::{PROCESSES_MAX, SESSION_RETURN_BYTES};
use crate::journal::Journal;
use crate::runner::Runner;

/// While this many results wait for a master, further ones are dropped, with a warning.
const RESULTS_WAITING_MAX: usize = 1000;
const RETRY_PAUSE: Duration = Duration::from_secs(10);

pub struct OwnJob<'a> {
    pub name: &'a str,
    pub function: &'a str,
    pub args: &'a Args,
    pub metadata: &'a Map,
    pub is_returned: bool,
}

pub struct OwnJobs {
    journal: Journal,
    /// The id and name of each job that is running.
    running: Vec<(u64, String)>,
    /// Each ends with its job, and gives the id.
    runs: JoinSet<u64>,
    outbox: Arc<Outbox>,
    last_jid: u64,
}

struct Outbox {
    room: Semaphore,
    /// Results go one at a time, oldest first.
    turn: Mutex<()>,
}

impl OwnJobs {
    /// Adopts the jobs and results that an earlier run of the agent left.
    pub fn recover(runner: &Runner) -> std::io::Result<Self> {
        let journal = Journal::of_own_jobs(&runner.link.options)?;
        let outbox = Arc::new(Outbox { room: Semaphore::new(RESULTS_WAITING_MAX), turn: Mutex::default() });
        let mut jobs = Self { journal, running: Vec::new(), runs: JoinSet::new(), outbox, last_jid: 0 };
        let runner = Runner { journal: jobs.journal.clone(), ..runner.clone() };
        for jid in jobs.journal.jobs()? {
            let record = jobs.journal.record(jid).unwrap_or_default();
            jobs.follow(runner.clone(), jid, record, runner.clone().adopt(jid));
        }
        Ok(jobs)
    }

    /// Says whether the task had room to start.
    pub fn start_task(&mut self, runner: &Runner, task: &Task, function: &str) -> bool {
        let Task { name, args, metadata, .. } = task;
        let alike = self.running.iter().filter(|(_, running)| running == name).count();
        if alike >= task.max_running || self.running.len() >= PROCESSES_MAX {
            tracing::info!("the scheduled job `{name}` is left out, as {alike} of its runs are still going");
            return false;
        }
        self.start(runner, OwnJob { name, function, args, metadata, is_returned: task.return_job });
        true
    }

    pub fn start(&mut self, runner: &Runner, own: OwnJob) {
        let runner = Runner { journal: self.journal.clone(), ..runner.clone() };
        let (link, jid) = (runner.link.clone(), Jid::now().0.max(self.last_jid + 1));
        let job = Job {
            jid,
            user: link.settings.get("user").and_then(Value::as_str).unwrap_or_default().to_owned(),
            function: own.function.to_owned(),
            args: own.args.encode(),
            targeting: Some(Targeting::new("glob", &link.options.id.as_str().into())),
            schedule: own.name.to_owned(),
            ..Job::default()
        };
        // One that stays out of the job cache has no request, and is noted only so that it can be counted.
        let mut record = RecordRequest { schedule: job.schedule.clone(), ..RecordRequest::default() };
        if own.is_returned && !link.is_masterless() {
            (record.user, record.function, record.args) =
                (job.user.clone(), job.function.clone(), job.args.clone());
            record.request_id = request_id();
            record.metadata = if own.metadata.is_empty() { Vec::new() } else { own.metadata.encode() }.into();
        }
        tracing::info!(function = own.function, "running the scheduled job `{}`", own.name);
        if brine_modules::is_quick(own.function) {
            return self.follow(runner.clone(), jid, record, runner.run_here(job));
        }
        if let Err(error) = self.journal.note(jid, &record) {
            tracing::warn!("the result of `{}` will not outlast a restart: {error}", own.name);
        }
        self.follow(runner.clone(), jid, record, runner.run_apart(job));
    }

    fn follow(
        &mut self,
        runner: Runner,
        jid: u64,
        record: RecordRequest,
        ending: impl Future<Output = Ending> + Send + 'static,
    ) {
        self.last_jid = self.last_jid.max(jid);
        self.running.push((jid, record.schedule.clone()));
        let outbox = self.outbox.clone();
        self.runs.spawn(async move {
            let ending = ending.await;
            if !ending.success {
                tracing::warn!("the scheduled job `{}` failed", record.schedule);
            }
            tokio::spawn(async move {
                if !record.request_id.is_empty() {
                    outbox.hand_in(&runner, jid, record, ending).await;
                }
                runner.journal.forget(jid);
            });
            jid
        });
    }

    /// Returns when a job has ended.
    pub async fn tend(&mut self) {
        match self.runs.join_next().await {
            Some(Ok(ended)) => self.running.retain(|(jid, _)| *jid != ended),
            Some(Err(panic)) => tracing::error!("a scheduled job was lost: {panic}"),
            None => std::future::pending().await,
        }
    }
}

impl Outbox {
    async fn hand_in(&self, runner: &Runner, jid: u64, record: RecordRequest, ending: Ending) {
        let Ok(_room) = self.room.try_acquire() else {
            let name = &record.schedule;
            return tracing::warn!(
                "a result of `{name}` is dropped: {RESULTS_WAITING_MAX} are waiting for a master"
            );
        };
        // A large result waits on the disk alone.
        let is_on_disk = !brine_modules::is_quick(&record.function);
        let kept = Some(ending).filter(|ending| !is_on_disk || ending.value.len() <= SESSION_RETURN_BYTES);
        let _turn = self.turn.lock().await;
        let ending = match kept {
            Some(ending) => ending,
            None => runner.clone().adopt(jid).await,
        };
        let mut session = runner.link.session.subscribe();
        loop {
            _ = session.wait_for(Option::is_some).await;
            match runner.client().enter_in_job_cache(record.clone(), ending.clone()).await {
                Ok(()) => return,
                Err(error) => tracing::warn!("a result of `{}` is waiting: {error}", record.schedule),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

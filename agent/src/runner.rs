//! Running a granted job: on a thread if it is quick, and otherwise in a process that outlives the agent.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use brine_modules::{LocalUpstream, Machine};
use brine_proto::wire::{Ending, Job, RETURN_BYTES_MAX};
use brine_proto::{Args, Jid, Map, Return, Settings, Value};
use brine_sls::matcher::{Subject, Target};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use crate::client::Client;
use crate::job_process::Brief;
use crate::jobs::SESSION_RETURN_BYTES;
use crate::journal::Journal;
use crate::link::Link;
use crate::remote::{JOB_PATIENCE, PillarCache, Remote};
use crate::{Options, swarm};

/// Room for the mark on a return that was cut.
const MARK_BYTES: usize = 256;
const READ_RETRY_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Runner {
    pub grains: Arc<Map>,
    pub pillar: PillarCache,
    pub link: Arc<Link>,
    pub journal: Journal,
}

impl Runner {
    pub fn new(settings: Arc<Settings>, options: Options, grains: Map) -> anyhow::Result<Self> {
        Ok(Self {
            journal: Journal::open(&options).context("cannot open the job journal")?,
            link: Arc::new(Link::with_options(settings, options, &grains)?),
            grains: Arc::new(grains),
            pillar: Arc::default(),
        })
    }

    pub fn client(&self) -> Arc<Client> {
        Arc::new(Client::new(self.link.clone(), JOB_PATIENCE))
    }

    fn machine(&self, job: &Job) -> Machine {
        // A job that the agent starts by itself asks for the current content.
        let pins = job.schedule.is_empty().then(|| job.pins.clone().unwrap_or_default());
        // Whoever sends a job in an outage cannot wait for the outage to end.
        let client = if job.no_quorum {
            Arc::new(Client::new(self.link.clone(), Duration::ZERO))
        } else {
            self.client()
        };
        let upstream = Arc::new(Remote::new(client, job.jid, pins, self.pillar.clone()));
        Machine { settings: self.link.settings.clone(), grains: self.grains.clone(), upstream }
    }

    /// Checks a target that depends on grains or pillar, which may have changed since the master looked.
    pub async fn objection(self, job: Job) -> Option<String> {
        let (machine, id) = (self.machine(&job), self.link.options.id.clone());
        let check = move || {
            let targeting = job.targeting.unwrap_or_default();
            let nodegroups = Map::decode(&job.nodegroups)?;
            let target =
                Target::parse(&targeting.kind, &targeting.expression(), targeting.delimiter(), &nodegroups)?;
            let pillar = match target.uses_pillar() {
                true => machine.upstream.current_pillar(&machine.grains)?,
                false => Arc::default(),
            };
            anyhow::Ok(target.matches_at(
                &job.site,
                &Subject { id: id.as_str(), grains: &machine.grains, pillar: &pillar },
            ))
        };
        match spawn_blocking(check).await.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(true) => None,
            Ok(false) => Some("it no longer matches the target".to_owned()),
            Err(error) => Some(format!("it cannot tell whether it matches the target: {error:#}")),
        }
    }

    pub async fn run_here(self, job: Job) -> Ending {
        if self.link.options.is_simulated()
            && let Some(refusal) = swarm::refusal(&job.function)
        {
            return failure(refusal);
        }
        let (machine, limit) = (self.machine(&job), self.link.options.max_return_bytes);
        // Without a quorum, the session is the only way to a master.
        let (limit, limit_name) = match job.no_quorum && limit > SESSION_RETURN_BYTES {
            true => (SESSION_RETURN_BYTES, "the limit without a quorum"),
            false => (limit, "`max_return_bytes`"),
        };
        let is_masterless = !job.schedule.is_empty() && self.link.is_masterless();
        let run = move || {
            let result = match Args::decode(&job.args) {
                Ok(args) if is_masterless => run_masterless(machine, &describe(job, args)),
                Ok(args) => brine_modules::run(&machine, &describe(job, args)),
                Err(error) => Return::failed(format!("The job's arguments cannot be read: {error}")),
            };
            ending_within(result, limit, limit_name)
        };
        spawn_blocking(run).await.unwrap_or_else(|panic| failure(format!("The job failed: {panic}")))
    }

    pub async fn run_apart(self, job: Job) -> Ending {
        if self.link.options.is_simulated() {
            return self.run_here(job).await;
        }
        let jid = job.jid;
        match self.spawn_and_wait(job).await {
            Ok(status) => self.collect(jid, describe_death(status)).await,
            Err(error) => {
                failure(format!("The job was not run, as its process could not be started: {error}"))
            }
        }
    }

    async fn spawn_and_wait(&self, job: Job) -> io::Result<ExitStatus> {
        // This very program, even if an upgrade has replaced its file.
        let mut child = tokio::process::Command::new("/proc/self/exe")
            .arg0("brine-agent")
            .args(["--job", &Jid(job.jid).to_string()])
            // What a job starts must not speak to systemd in the agent's name.
            .env_remove("NOTIFY_SOCKET")
            .stdin(Stdio::piped())
            .stdout(self.journal.begin(job.jid)?)
            .spawn()?;
        if let Some(mut pipe) = child.stdin.take() {
            // A process that died before it read this shows in its status.
            _ = pipe.write_all(&Brief::encode(self, &job)).await;
        }
        child.wait().await
    }

    /// Waits for a job that an earlier run of the agent started.
    pub async fn adopt(self, jid: u64) -> Ending {
        let journal = self.journal.clone();
        _ = spawn_blocking(move || journal.wait(jid)).await;
        self.collect(jid, "its process ended without a result, after the agent had stopped".to_owned()).await
    }

    /// A result that cannot be read just now, for want of descriptors say, is not given up.
    async fn collect(self, jid: u64, death: String) -> Ending {
        loop {
            let (journal, death) = (self.journal.clone(), death.clone());
            match spawn_blocking(move || journal.ending(jid, &death)).await.map_err(io::Error::from).flatten()
            {
                Ok(ending) => return ending,
                Err(error) => tracing::warn!("cannot read the result of job {}: {error}", Jid(jid)),
            }
            tokio::time::sleep(READ_RETRY_PAUSE).await;
        }
    }
}

fn run_masterless(machine: Machine, job: &brine_modules::Job) -> Return {
    match LocalUpstream::new(machine.settings.clone()) {
        Ok(roots) => brine_modules::run(&Machine { upstream: Arc::new(roots), ..machine }, job),
        Err(error) => Return::failed(error.to_string()),
    }
}

fn describe(job: Job, args: Args) -> brine_modules::Job {
    let targeting = job.targeting.unwrap_or_default();
    let (jid, target) = (Jid(job.jid), targeting.expression());
    brine_modules::Job {
        jid,
        function: job.function,
        args,
        target,
        target_type: targeting.kind,
        user: job.user,
    }
}

fn describe_death(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("its process was killed by signal {signal}"),
        None => format!("its process ended without a result ({status})"),
    }
}

fn failure(message: String) -> Ending {
    Ending::returned(&Return::failed(message))
}

/// A return past the limit becomes text that is cut and marked. It counts as failed, so no script trusts it.
pub fn ending_within(result: Return, limit: usize, limit_name: &str) -> Ending {
    let (ending, limit) = (Ending::returned(&result), limit.min(RETURN_BYTES_MAX));
    let size = ending.value.len();
    if size <= limit {
        return ending;
    }
    let mut text = match result.value {
        Value::Str(text) => text,
        other => brine_sls::python::repr(&other),
    };
    text.truncate(text.floor_char_boundary(limit.saturating_sub(MARK_BYTES)));
    failure(format!("{text}\n[cut: the return was {size} bytes, and {limit_name} is {limit}]"))
}

//! The process of one job. It needs nothing of the agent once it has read its brief.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_proto::net::Address;
use brine_proto::wire::Job;
use brine_proto::{Map, Settings, Value, map};
use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use serde::Deserialize;

use crate::journal::Journal;
use crate::link::Link;
use crate::runner::Runner;

const STORE_RETRY_PAUSE: Duration = Duration::from_secs(5);

/// What the agent tells the process. It goes through a pipe, so pillar never touches the disk.
#[derive(Deserialize)]
pub struct Brief<'a> {
    settings: Map,
    grains: Map,
    pillar: Option<Map>,
    master: Option<&'a str>,
    job: &'a [u8],
}

impl Brief<'_> {
    pub fn encode(runner: &Runner, job: &Job) -> Vec<u8> {
        let cached = runner.pillar.lock().clone().filter(|(source, _)| *source == pillar_source(job));
        let brief = map! {
            "settings" => runner.link.settings.0.clone(),
            "grains" => (*runner.grains).clone(),
            "pillar" => cached.map(|(_, pillar)| (*pillar).clone()),
            "master" => runner.link.preferred.lock().as_ref().map(Address::to_string),
            "job" => Value::Bytes(job.encode_to_vec()),
        };
        brief.encode()
    }
}

fn pillar_source(job: &Job) -> Bytes {
    job.pins.as_ref().map(|pins| pins.pillar.clone()).unwrap_or_default()
}

/// The `main` of a job's process. Its standard input is the brief, and its standard output the journal's lock.
pub fn run_job(start_logging: fn(&Settings)) -> Result<()> {
    nix::unistd::setsid().context("cannot leave the agent's session")?;
    // The copy closes on `exec`, so a daemon that the job starts does not keep the job alive.
    let _lock = io::stdout().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdout(File::options().write(true).open("/dev/null")?)?;

    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let brief = Value::decode(&bytes).context("`--job` is for the agent's own use")?;
    let brief: Brief = brief.parse()?;
    let (settings, job) = (Settings(brief.settings), Job::decode(brief.job)?);
    start_logging(&settings);

    let link = Arc::new(Link::new(settings, &brief.grains)?);
    *link.preferred.lock() = brief.master.and_then(|address| Address::parse(address, 0).ok());
    let runner = Runner {
        grains: Arc::new(brief.grains),
        pillar: Arc::new(Mutex::new(brief.pillar.map(|pillar| (pillar_source(&job), Arc::new(pillar))))),
        journal: if job.schedule.is_empty() { Journal::open } else { Journal::of_own_jobs }(&link.options)?,
        link,
    };
    let runtime = crate::runtime()?;
    runtime.block_on(run_and_store(runner, job));
    crate::abandon(runtime);
    Ok(())
}

/// On a full disk the result goes straight to the cluster. The process stays until one or the other has it.
async fn run_and_store(runner: Runner, job: Job) {
    let (jid, is_known) = (job.jid, job.schedule.is_empty());
    let ending = runner.clone().run_here(job).await;
    while let Err(error) = runner.journal.finish(jid, &ending) {
        tracing::warn!("cannot save the result of job {}: {error}", brine_proto::Jid(jid));
        // No master knows a scheduled job yet, and its process must not hold up the next run for ever.
        if !is_known || runner.client().deliver(jid, ending.clone()).await.is_ok() {
            return;
        }
        tokio::time::sleep(STORE_RETRY_PAUSE).await;
    }
}

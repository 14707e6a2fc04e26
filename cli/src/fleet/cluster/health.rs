//! Whether the masters are well, and `brine cluster wait`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use brine_proto::wire::{ClusterReport, MasterReport};

use super::status;
use crate::exit::Exit;
use crate::fleet::Session;
use crate::fleet::words::{counted, parse_span};
use crate::output::say;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct WaitFlags {
    /// Until every master is running, in step, not drained and has room on its disk
    #[arg(long, required = true)]
    healthy: bool,
    /// Until the cluster also has exactly this many masters
    #[arg(long, value_name = "COUNT")]
    masters: Option<usize>,
    /// Give up after this long, and exit with 1
    #[arg(short, long, value_name = "SPAN", default_value = "5m", value_parser = parse_span)]
    timeout: Duration,
}

pub enum Verdict<T> {
    Done(T),
    /// With what is still amiss.
    NotYet(String),
}

impl Verdict<()> {
    pub fn unless(troubles: impl IntoIterator<Item = String>) -> Self {
        troubles.into_iter().reduce(|all, next| format!("{all}; {next}")).map_or(Self::Done(()), Self::NotYet)
    }
}

/// Looks again and again. When the time is up, the error is what was last amiss.
pub async fn until<T>(limit: Duration, mut look: impl AsyncFnMut() -> Result<Verdict<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        match look().await? {
            Verdict::Done(value) => return Ok(value),
            Verdict::NotYet(trouble) if began.elapsed() >= limit => bail!(trouble),
            Verdict::NotYet(_) => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

pub fn votes(master: &MasterReport) -> bool {
    matches!(master.role.as_str(), "leader" | "follower")
}

/// Why a master cannot stand in for another just now.
pub fn ailment(master: &MasterReport) -> Option<String> {
    let what = match &master.state {
        None => "does not answer",
        Some(state) if state.behind || master.role == "learner" => "is catching up",
        Some(state) if state.draining => "is drained",
        Some(state) if state.disk_low => "is short of disk space",
        Some(_) => return None,
    };
    Some(format!("{} {what}", master.name))
}

/// The last log entry that any master has applied.
pub fn furthest(report: &ClusterReport) -> u64 {
    report.masters.iter().filter_map(|master| Some(master.state.as_ref()?.applied)).max().unwrap_or(0)
}

pub async fn wait(session: &Session, flags: WaitFlags) -> Result<Exit> {
    // Under load somebody is always an entry behind, so the masters have to reach a mark that stands still.
    let mut mark = None;
    let look = async || {
        let report = match status::fetch(&session.operator).await {
            Ok(report) if report.problem.is_empty() => report,
            Ok(report) => return Ok(Verdict::NotYet(report.problem)),
            Err(error) => return Ok(Verdict::NotYet(format!("{error:#}"))),
        };
        let mark = *mark.get_or_insert(furthest(&report));
        let lags = |master: &MasterReport| {
            (master.state.as_ref()?.applied < mark).then(|| format!("{} is catching up", master.name))
        };
        let ailments = report.masters.iter().filter_map(|master| ailment(master).or_else(|| lags(master)));
        let miscount = flags.masters.filter(|wanted| *wanted != report.masters.len());
        let miscount = miscount.map(|_| format!("it has {}", counted(report.masters.len() as u64, "master")));
        Ok(Verdict::unless(ailments.chain(miscount)))
    };
    until(flags.timeout, look)
        .await
        .with_context(|| format!("the cluster is not healthy after {:?}", flags.timeout))?;
    say("The cluster is healthy.").map(|()| Exit::OK)
}

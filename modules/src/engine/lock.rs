//! One state run at a time, and the others in order of arrival.
//!
//! Each run claims a numbered ticket, and goes once the earlier ones are released. A ticket is a lock that the
//! kernel holds for its process, so no crash leaves one behind.

use std::fs::File;

use anyhow::Context as _;
use brine_proto::Jid;
use brine_proto::disk::create_private_dir;

use crate::registry::{Claim, live_claims};
use crate::{Context, Result};

const FOLDER: &str = "state_runs";

/// The most runs that can wait on one machine.
pub const QUEUE_MAX: usize = 500;

pub enum Turn {
    /// The run may go. One that was started from within another holds no ticket of its own.
    Taken(Option<Claim>),
    /// Salt's description of each run that is in the way.
    Refused(Vec<String>),
}

/// All of it is in the file's name, so that a run can start on a full disk.
struct Ticket {
    number: u64,
    jid: Jid,
    pid: u32,
    function: String,
}

impl Ticket {
    fn file_name(&self) -> String {
        format!("{:020} {} {} {}", self.number, self.jid, self.pid, self.function)
    }

    fn parse(file_name: &str) -> Option<Self> {
        let [number, jid, pid, function] = file_name.splitn(4, ' ').collect::<Vec<_>>().try_into().ok()?;
        let (number, jid, pid) = (number.parse().ok()?, jid.parse().ok()?, pid.parse().ok()?);
        Some(Self { number, jid, pid, function: function.to_owned() })
    }

    fn describe(&self) -> String {
        let Self { jid, pid, function, .. } = self;
        let started = jid.time().format("%Y, %b %d %H:%M:%S%.6f");
        format!(
            "The function \"{function}\" is running as PID {pid} and was started at {started} with jid {jid}"
        )
    }

    fn is_of(&self, context: &Context) -> bool {
        context.job().is_some_and(|job| job.jid == self.jid)
    }
}

fn tickets(context: &Context) -> Result<Vec<(Ticket, File)>> {
    let claims = live_claims(&context.cache_path(FOLDER)?)?;
    Ok(claims.into_iter().filter_map(|(name, file)| Some((Ticket::parse(&name)?, file))).collect())
}

/// The other jobs' runs that are going or waiting.
pub fn others(context: &Context) -> Result<Vec<String>> {
    Ok(tickets(context)?
        .iter()
        .filter(|(ticket, _)| !ticket.is_of(context))
        .map(|(ticket, _)| ticket.describe())
        .collect())
}

/// When a run last began or ended.
pub fn last_activity(context: &Context) -> Option<std::time::SystemTime> {
    context.cache_path(FOLDER).ok()?.metadata().ok()?.modified().ok()
}

/// Waits for this job's turn, unless more than `patience` runs are ahead of it.
pub fn take_turn(context: &Context, patience: usize) -> Result<Turn> {
    let job = context.job().context("only a job can run states")?;
    let folder = context.cache_path(FOLDER)?;
    let counter = create_private_dir(&folder).and_then(|()| File::open(&folder));
    let counter = counter.with_context(|| format!("cannot take the run lock in {}", folder.display()))?;
    counter.lock()?;
    let ahead = tickets(context)?;
    if ahead.iter().any(|(ticket, _)| ticket.is_of(context)) {
        return Ok(Turn::Taken(None));
    }
    if ahead.len() > patience.min(QUEUE_MAX) {
        return Ok(Turn::Refused(ahead.iter().map(|(ticket, _)| ticket.describe()).collect()));
    }
    let number = ahead.last().map_or(0, |(last, _)| last.number + 1);
    let ticket = Ticket { number, jid: job.jid, pid: std::process::id(), function: job.function.clone() };
    let claim = Claim::new(&folder, &ticket.file_name(), &[])?;
    drop(counter);
    for (earlier, file) in ahead {
        tracing::info!("waiting for job {}", earlier.jid);
        file.lock_shared()?;
    }
    Ok(Turn::Taken(Some(claim)))
}

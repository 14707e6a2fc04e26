//! A stock minion's returns, which it does not keep once it has sent them.

use std::time::Duration;

use brine_compat::wire::command::{Origin, Returned};
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{
    Command, Ending, Job, ProbeAnswer, RETURN_BYTES_MAX, RETURN_PART_BYTES, Report, ReturnPart, Targeting,
    random_id,
};
use brine_proto::{Hash, Jid, Return};
use brine_store::Read;
use tokio::time::Instant;
use tonic::{Code, Status};

use super::super::Agent;
use super::probes;
use crate::node::{Node, unexpected_outcome};

/// How long a master without a quorum holds a return in memory.
const HELD_FOR: Duration = Duration::from_secs(600);

pub async fn take(node: &Node, agent: &Agent, nonce: &str, returned: Returned) -> Result<(), Status> {
    let Returned { origin, function, args, schedule, result } = returned;
    let own_job = || Job { function, args: args.encode(), schedule, ..Job::default() };
    let jid = match origin {
        Origin::Probe(probe) => {
            let value = result.value.encode().into();
            probes::pass_on(node, ProbeAnswer { id: agent.id.to_string(), probe, value }).await;
            return Ok(());
        }
        Origin::Job(jid) if is_known(node, jid.0).await? => jid.0,
        // The Salt master may have started it. Salt 3006 also gives a queued state run an id of its own.
        Origin::Job(jid) => record(node, agent, &jid.to_string(), own_job()).await?,
        Origin::Minion => record(node, agent, nonce, own_job()).await?,
    };
    let mut ending = Ending::returned(&result);
    if ending.value.len() > RETURN_BYTES_MAX {
        ending =
            Ending::returned(&Return::failed(format!("The return takes more than {RETURN_BYTES_MAX} bytes")));
    }
    node.metrics.job_reports.inc();
    match node.outage.job(jid) {
        Some(offered) => offered.report(node, agent.id.as_str(), ending).await,
        None => report(node, agent, 0, jid, ending).await,
    }
}

async fn is_known(node: &Node, jid: u64) -> Result<bool, Status> {
    if node.outage.job(jid).is_some() || node.view().progress(jid)?.is_some() {
        return Ok(true);
    }
    node.barrier().await?;
    Ok(node.view().progress(jid)?.is_some())
}

/// Enters a job that the cluster did not start, once for each `mark`.
async fn record(node: &Node, agent: &Agent, mark: &str, job: Job) -> Result<u64, Status> {
    node.check_disk()?;
    if prost::Message::encoded_len(&job) > RETURN_PART_BYTES {
        return Err(Status::out_of_range("the arguments of its own job are too large for the job cache"));
    }
    let targeting = Some(Targeting::new("glob", &agent.id.as_str().into()));
    let job = Job { jid: Jid::now().0, user: format!("minion@{}", agent.id), targeting, ..job };
    let request_id = Hash::of(&[&agent.public_key[..], mark.as_bytes()].concat()).into();
    match commit(node, &Command { request_id, ..agent.says(random_id(), Action::Record(job)) }).await? {
        Some(Answer::Jid(jid)) => Ok(jid),
        _ => Err(unexpected_outcome()),
    }
}

pub async fn report(
    node: &Node,
    agent: &Agent,
    claimant: u64,
    jid: u64,
    mut ending: Ending,
) -> Result<(), Status> {
    while ending.value.len() > RETURN_PART_BYTES {
        node.check_disk()?;
        let part = ReturnPart { jid, number: ending.parts, data: ending.value.split_to(RETURN_PART_BYTES) };
        commit(node, &agent.says(claimant, Action::StorePart(part))).await?;
        ending.parts += 1;
    }
    commit(node, &agent.says(claimant, Action::Report(Report { jid, ending: Some(ending) }))).await.map(drop)
}

/// Commits through an election, or a short outage.
pub async fn commit(node: &Node, command: &Command) -> Result<Option<Answer>, Status> {
    let began = Instant::now();
    loop {
        match node.commit(command).await {
            Err(status) if status.code() == Code::Unavailable && began.elapsed() < HELD_FOR => {}
            answer => return answer,
        }
    }
}

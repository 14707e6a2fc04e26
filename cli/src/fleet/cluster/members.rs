//! `brine cluster drain`, `transfer-leader` and `remove`: what is asked of one master.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use brine_proto::net::{describe, is_transient};
use brine_proto::wire::{DrainRequest, Drained, Empty, MasterName, RemoveMasterRequest};
use tonic::{Code, Response, Status};

use super::health::{self, Verdict};
use super::status;
use crate::exit::Exit;
use crate::fleet::Session;
use crate::fleet::words::counted;
use crate::operator::{Client, Direct, Operator};
use crate::output::{complain, say};

/// How long a change waits for an election, or for another change, to end.
const LEADER_WAIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct DrainFlags {
    /// The master's name [default: this machine's master]
    master: Option<String>,
    /// Let it take agents and lead again, as a restart does
    #[arg(long)]
    undo: bool,
}

pub async fn drain(session: &Session, flags: DrainFlags) -> Result<Exit> {
    let operator = &session.operator;
    let name = match flags.master {
        Some(name) => name,
        None => {
            operator
                .call_local(|mut client| async move { client.cluster_status(Empty {}).await })
                .await?
                .asked
        }
    };
    let mut master = reach(operator, &name).await?;
    let drained = set_drain(&mut master, !flags.undo).await.map_err(|status| anyhow!(describe(&status)))?;
    if flags.undo {
        say(&format!("{name} takes agents again."))?;
        return Ok(Exit::OK);
    }
    let remains = remains(&drained);
    say(&match &remains {
        None => format!(
            "{name} is drained. It stays so until it restarts, or until `brine cluster drain {name} --undo`."
        ),
        Some(remains) => format!("{name} is draining, but {remains}. It goes on trying."),
    })?;
    Ok(Exit::failed_if(remains.is_some()))
}

pub async fn set_drain(master: &mut Direct, drain: bool) -> Result<Drained, Status> {
    master.client.drain(DrainRequest { drain }).await.map(Response::into_inner)
}

/// What a master could not pass on, if anything.
pub fn remains(drained: &Drained) -> Option<String> {
    let agents = (drained.agents_left > 0)
        .then(|| format!("{} found no other master", counted(drained.agents_left, "agent")));
    let lead = drained.still_leads.then(|| "no other master could take the lead".to_owned());
    agents.into_iter().chain(lead).reduce(|first, second| format!("{first}, and {second}"))
}

pub async fn transfer_leader(session: &Session, to: Option<String>) -> Result<Exit> {
    let request = &MasterName { name: to.unwrap_or_default() };
    let transfer = |mut leader: Client| async move { leader.transfer_leader(request.clone()).await };
    let leader = on_leader(&session.operator, transfer).await?.name;
    ensure!(
        request.name.is_empty() || request.name == leader,
        "{leader} won the election instead; try again"
    );
    say(&format!("{leader} leads.")).map(|()| Exit::OK)
}

pub async fn remove(session: &Session, name: String) -> Result<Exit> {
    let (operator, name) = (&session.operator, &name);
    let ask = async |check_only| {
        let request = &RemoveMasterRequest { name: name.clone(), check_only };
        let remove = |mut leader: Client| async move {
            match leader.remove_master(request.clone()).await {
                // The check found it, so an attempt whose answer was lost has removed it.
                Err(status) if status.code() == Code::NotFound && !check_only => {
                    Ok(Response::new(MasterName::default()))
                }
                answer => answer,
            }
        };
        on_leader(operator, remove).await
    };
    let leaver = ask(true).await?.name;
    let before = status::fetch(operator).await?;
    let listed = before.masters.iter().find(|master| master.name == *name || master.address == *name);
    let mut running = match listed {
        Some(master) if master.reachable => operator.reach(&leaver).await,
        _ => None,
    };
    if let Some(master) = &mut running {
        _ = set_drain(master, true).await;
    }
    if let Err(error) = ask(false).await {
        if let Some(master) = &mut running {
            _ = set_drain(master, false).await;
        }
        return Err(error);
    }
    say(&format!("{leaver} is removed. Take it out of `cluster_peers` on the others."))?;
    let voters = before.masters.iter().filter(|master| health::votes(master) && Some(*master) != listed);
    if voters.count() == 2 {
        complain(&format!("warning: {}", brine_proto::wire::TWO_VOTERS));
    }
    Ok(Exit::OK)
}

async fn reach(operator: &Operator, name: &str) -> Result<Direct> {
    if let Some(master) = operator.reach(name).await {
        return Ok(master);
    }
    let report = status::fetch(operator).await?;
    let master = status::named(&report, name)?;
    bail!("{name} does not answer at {}; see `brine cluster status`", master.agent_address)
}

/// Makes a call that only the leader can take, again if the lead changes meanwhile.
async fn on_leader<T, F>(operator: &Operator, call: impl Fn(Client) -> F) -> Result<T>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let attempt = async || {
        let report = status::fetch(operator).await?;
        if !report.problem.is_empty() {
            return Ok(Verdict::NotYet(report.problem));
        }
        let Some(leader) = operator.reach(&report.leader).await else {
            return Ok(Verdict::NotYet(format!(
                "the leader, {}, does not answer on its `ret_port`",
                report.leader
            )));
        };
        match call(leader.client).await {
            Ok(reply) => Ok(Verdict::Done(reply.into_inner())),
            Err(status) if is_transient(&status) => Ok(Verdict::NotYet(describe(&status))),
            Err(status) => Err(anyhow!(describe(&status))),
        }
    };
    health::until(LEADER_WAIT, attempt).await
}

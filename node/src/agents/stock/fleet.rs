//! Events, the mine and peer publishing, under the same rules as an agent's.

use std::sync::Arc;
use std::time::Duration;

use brine_compat::wire::command::{Call, Target};
use brine_modules::fleet::{MineChange, MineQuery, PeerJob};
use brine_proto::wire::{NewEvent, Speaker, random_id};
use brine_proto::{Event, Jid, Map, Value, map};
use brine_sls::arguments::parse_mixed;
use tonic::Status;

use super::super::Agent;
use crate::node::Node;
use crate::{events, mine, peers};

pub async fn fire(node: &Node, agent: &Agent, nonce: &str, sent: Vec<(String, Map)>) -> Result<(), Status> {
    let speaker =
        Speaker { id: agent.id.to_string(), public_key: agent.public_key.clone(), claimant: random_id() };
    match &sent[..] {
        // The masters tell of a start themselves.
        [(tag, _)] if *tag == format!("salt/minion/{}/start", agent.id) => {
            node.throttle.charge(&speaker.id, &[NewEvent::default()], node.options.agent_event_rate)?;
            node.check_disk()?;
            events::started(node, speaker).await
        }
        [(tag, _)] if tag == "minion_start" => Ok(()),
        _ => {
            let sent = sent.into_iter().map(|(tag, data)| Event { tag, data }).collect();
            events::from_agent(node, speaker, nonce.to_owned().into(), sent).await
        }
    }
}

pub async fn read_mine(
    node: &Arc<Node>,
    agent: &Agent,
    target: Target,
    functions: Value,
) -> Result<Value, Status> {
    let query = MineQuery { target: target.expression, target_type: target.kind, functions };
    Ok(mine::read(node, Some(agent.id.as_str()), &query).await?.into())
}

pub async fn change_mine(
    node: &Arc<Node>,
    agent: &Agent,
    clear: bool,
    forget: Vec<String>,
    entries: Map,
) -> Result<Value, Status> {
    mine::change(node, agent.id.as_str(), MineChange { clear, forget, entries }).await.map(|()| true.into())
}

pub async fn publish(
    node: &Arc<Node>,
    agent: &Agent,
    nonce: &str,
    target: Target,
    call: Call,
    timeout: f64,
) -> Result<Value, Status> {
    let (args, function) = (parse_mixed(call.words), call.function);
    let job = PeerJob { target: target.expression, target_type: target.kind, function, args, timeout };
    let published =
        peers::publish(node, agent.id.as_str(), nonce.as_bytes(), &job).await?.filter(|job| job.jid != 0);
    let reply = published.map(|job| map! { "jid" => Jid(job.jid).to_string(), "minions" => job.targets });
    Ok(reply.unwrap_or_default().into())
}

pub async fn returns(node: &Arc<Node>, agent: &Agent, jid: Jid) -> Result<Value, Status> {
    Ok(peers::returns(node, agent.id.as_str(), jid.0, Duration::ZERO).await?.into())
}

pub async fn run(node: &Arc<Node>, agent: &Agent, call: Call) -> Result<Value, Status> {
    peers::run(node, agent.id.as_str(), &call.function, parse_mixed(call.words)).await
}

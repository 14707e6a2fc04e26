//! A stock minion's requests: who is asking, and what it gets.
//!
//! A minion cannot be told to try later. Whatever fails for now gets no reply, so that the minion times out and
//! asks again, or goes to another master.

use std::sync::Arc;

use brine_compat::keys::{Minion, Request};
use brine_compat::stock_version;
use brine_compat::wire::Fields;
use brine_compat::wire::command::{Command, Pillar};
use brine_compat::wire::envelope::{Envelope, Sealed};
use brine_compat::wire::framing::Port;
use brine_modules::PillarQuery;
use brine_proto::net::Plain;
use brine_proto::wire::command::Action;
use brine_proto::wire::{FROM_AGENT_BYTES_MAX, Facts, TREES};
use brine_proto::{Map, Value, map};
use brine_store::Read;
use tokio::sync::Semaphore;
use tonic::{Code, Status};

use super::super::Agent;
use super::super::enrolment::tame_version;
use super::line::Line;
use super::{accepted, as_agent, files, fleet, identity, now, refused, returns, sign_in};
use crate::node::{Node, blocking, not_accepted};
use crate::{content, pillar};

/// It makes a minion sign in again, and then repeat its request.
const BAD_LOAD: &str = "bad load";

pub async fn serve(node: &Arc<Node>, connection: Plain) -> Result<(), Status> {
    identity(node)?;
    let mut line = Line::open(connection, Port::Requests, node.stock.room.clone()).await?;
    while let Some(message) = line.next().await? {
        let (head, message) = line.transport.unwrap(&message).map_err(refused)?;
        let reply = match answer(node, &mut line, message).await {
            Ok(reply) => reply,
            Err(status) if is_refusal(&status) => {
                tracing::info!("refused a request from {}: {}", line.address(), status.message());
                BAD_LOAD.into()
            }
            Err(status) => {
                tracing::info!("left a request from {} unanswered: {}", line.address(), status.message());
                continue;
            }
        };
        line.send(&line.transport.reply(head, reply)).await?;
    }
    Ok(())
}

/// Whether asking again would be of no use.
fn is_refusal(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::PermissionDenied | Code::OutOfRange)
}

async fn answer(node: &Arc<Node>, line: &mut Line, message: Value) -> Result<Value, Status> {
    match Envelope::of(message).map_err(refused)? {
        Envelope::SignIn(asked) => sign_in::answer(node, asked, &line.address()).await,
        Envelope::Ping => node.barrier().await.map(|()| map! { "cmd" => "ping" }.into()),
        Envelope::Sealed(sealed) => {
            let (minion, request, load) = open(node, sealed, line.is_admitted()).await?;
            line.admit(&minion.id);
            let asked = Asked { node, agent: as_agent(&minion, &line.address()), minion, request };
            asked.answer(load).await
        }
    }
}

async fn open(node: &Node, sealed: Sealed, is_admitted: bool) -> Result<(Minion, Request, Fields), Status> {
    // Anyone can send something to be opened, on threads that the log needs too.
    static STRANGERS_TURNS: Semaphore = Semaphore::const_new(4);
    if accepted(node, &sealed.id)?.is_none() {
        node.barrier().await?;
    }
    let (minion, identity) = (accepted(node, &sealed.id)?.ok_or_else(not_accepted)?, identity(node)?);
    let _turn = if is_admitted { None } else { STRANGERS_TURNS.acquire().await.ok() };
    let open = move || Ok(identity.host.open(&minion, &sealed, now()).map(|opened| (minion, opened)));
    let (minion, (request, load)) = blocking(open).await?.map_err(refused)?;
    let ttl = node.options.request_server_ttl;
    if ttl > 0 && now().abs_diff(request.sent) > ttl {
        return Err(Status::invalid_argument("its time is further off than `request_server_ttl`"));
    }
    Ok((minion, request, load))
}

/// A request whose sender has been proved.
struct Asked<'a> {
    node: &'a Arc<Node>,
    agent: Agent,
    minion: Minion,
    request: Request,
}

impl Asked<'_> {
    async fn answer(&self, load: Fields) -> Result<Value, Status> {
        let command = match Command::of(&self.minion.id, load) {
            Ok(command) => command,
            Err(why) => return Ok(self.refusal(&refused(why))),
        };
        // The state machine checks the key of a return, which is worth keeping through an election.
        if !matches!(command, Command::Return(_)) {
            self.node.barrier().await?;
            self.agent.check(self.node)?;
        }
        let is_new =
            !command.has_effects() || self.node.stock.replays.is_new(&self.minion.id, &self.request.nonce);
        // Its retry would have a new nonce, and the first job may yet run.
        let starts_job = matches!(command, Command::PeerPublish { .. } | Command::PeerRun(_));
        match command {
            // A minion does repeat this one as it is. Only the first copy changes anything.
            Command::Pillar(asked) => self.pillar(asked, is_new).await,
            _ if !is_new => Err(Status::invalid_argument("its nonce has been used before")),
            command => match self.perform(command).await {
                Err(status) if starts_job || status.code() != Code::Unavailable => Ok(self.refusal(&status)),
                done => Ok(self.request.reply(&done?)),
            },
        }
    }

    fn refusal(&self, why: &Status) -> Value {
        tracing::warn!("refused a request of {}: {}", self.minion.id, why.message());
        self.request.reply(&false.into())
    }

    async fn perform(&self, command: Command) -> Result<Value, Status> {
        let (node, agent, nonce) = (self.node, &self.agent, self.request.nonce.as_str());
        match command {
            Command::Return(returned) => {
                returns::take(node, agent, nonce, returned).await.map(|()| true.into())
            }
            Command::Events(events) => fleet::fire(node, agent, nonce, events).await.map(|()| true.into()),
            Command::Files(query) => files::answer(node, query).await,
            Command::Settings => files::settings(node).await,
            Command::ReadMine { target, functions } => fleet::read_mine(node, agent, target, functions).await,
            Command::ChangeMine { clear, forget, entries } => {
                fleet::change_mine(node, agent, clear, forget, entries).await
            }
            Command::PeerPublish { target, call, timeout } => {
                fleet::publish(node, agent, nonce, target, call, timeout).await
            }
            Command::PeerReturns(jid) => fleet::returns(node, agent, jid).await,
            Command::PeerRun(call) => fleet::run(node, agent, call).await,
            Command::Nothing | Command::Pillar(_) => Ok(Map::new().into()),
        }
    }

    async fn pillar(&self, asked: Pillar, is_new: bool) -> Result<Value, Status> {
        let (node, id) = (self.node, self.minion.id.as_str());
        let Pillar { grains, saltenv, pillarenv, overrides, external } = asked;
        if is_new {
            keep_grains(node, &self.agent, grains.clone()).await?;
        }
        // This is how `salt-call` starts. A job's edits were committed as it was published.
        if node.view().open_jobs_of(id)?.is_empty() {
            for tree in TREES {
                content::sync_for_agent(node, tree).await?;
            }
        }
        let query = PillarQuery { grains, saltenv, pillarenv, overrides, external };
        let pillar = pillar::compile(node, id, query, &content::current_pins(node)?).await?;
        identity(node)?.host.pillar_reply(&self.minion, &self.request, pillar).map_err(refused)
    }
}

/// The facts of a stock minion.
fn facts(grains: &Map) -> Facts {
    Facts { version: tame_version(&stock_version(grains)), grains: grains.encode().into(), level: 0 }
}

pub async fn keep_grains(node: &Node, agent: &Agent, mut grains: Map) -> Result<(), Status> {
    let id = agent.id.as_str();
    grains.insert("id", id);
    let facts = facts(&grains);
    if facts.grains.len() > FROM_AGENT_BYTES_MAX {
        return Err(Status::out_of_range(format!("its grains take more than {FROM_AGENT_BYTES_MAX} bytes")));
    }
    // Salt's own `salt-call` may outlive a machine's change to `brine-agent`.
    let has_agent =
        node.presence.sessions(id).iter().any(|seen| seen.sighting.connected && seen.sighting.level > 0);
    if !has_agent && node.view().facts(id)?.as_ref() != Some(&facts) {
        node.commit(&agent.says(0, Action::SetFacts(facts))).await?;
    }
    Ok(())
}

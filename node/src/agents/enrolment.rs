//! Asking for acceptance: the one call that anyone may make.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::command::Action;
use brine_proto::wire::enrolment_server::Enrolment;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{Enrol, EnrolReply, EnrolRequest, Key, KeyState, PROTOCOL, Sighting};
use brine_proto::{Jid, Map, level};
use brine_store::Read;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};

use super::{Agent, autosign, preseed, vouching};
use crate::Reply;
use crate::node::{Node, blocking, too_many_pending, unexpected_outcome};

pub const WAIT_MAX: Duration = Duration::from_secs(20);
const VERSION_CHARS_MAX: usize = 64;

pub struct Service(pub Arc<Node>);

/// A version as a peer gave it, made fit to keep and to show.
pub fn tame_version(version: &str) -> String {
    version.chars().filter(char::is_ascii_graphic).take(VERSION_CHARS_MAX).collect()
}

#[tonic::async_trait]
impl Enrolment for Service {
    async fn enrol(&self, request: Request<EnrolRequest>) -> Reply<EnrolReply> {
        let (node, agent, request) = (&self.0, Agent::of(&request)?, request.get_ref());
        if request.protocol < PROTOCOL {
            return Err(Status::failed_precondition("this agent is too old for this master; upgrade it"));
        }
        if request.wants_voucher {
            return Ok(Response::new(EnrolReply { voucher: node.stock.voucher(), ..EnrolReply::default() }));
        }
        let knock = Sighting {
            id: agent.id.to_string(),
            address: agent.address.clone(),
            version: tame_version(&request.version),
            wrong_cluster: request.wrong_cluster,
            ..Sighting::default()
        };
        if request.wrong_cluster {
            node.presence.saw(knock);
            return Ok(Response::new(EnrolReply::default()));
        }
        if request.only_asking {
            return reply(node, &agent, request, standing(node, &agent, request).await?);
        }
        crate::masters::drain::answer_last(node).await;
        let mail = node.hub.subscribe(agent.id.as_str());
        let mut state = register(node, &agent, request).await?;
        // A follower hears the outcome of a command before it has applied it, and would refuse the session.
        if state == KeyState::Accepted && agent.check(node).is_err() {
            node.barrier().await?;
        }
        if state != KeyState::Accepted {
            node.presence.saw(knock);
            let accepted = async {
                while agent.check(node).is_err() {
                    mail.next().await;
                }
            };
            if tokio::time::timeout(WAIT_MAX.min(Duration::from_millis(request.wait_ms.into())), accepted)
                .await
                .is_ok()
            {
                state = KeyState::Accepted;
            }
        }
        reply(node, &agent, request, state)
    }
}

fn reply(node: &Node, agent: &Agent, request: &EnrolRequest, state: KeyState) -> Reply<EnrolReply> {
    let token = request.token.as_ref().filter(|_| state != KeyState::Accepted);
    let trouble = token.map(|proof| vouching::token_trouble(node, agent, proof)).transpose()?;
    Ok(Response::new(EnrolReply {
        state: state.into(),
        time: Jid::now().0,
        takes_successors: node.view().level()? > level::FIRST,
        token_trouble: trouble.flatten().unwrap_or_default(),
        voucher: None,
    }))
}

pub fn key_of(agent: &Agent, state: KeyState) -> Key {
    let (id, public_key, address) = (agent.id.to_string(), agent.public_key.clone(), agent.address.clone());
    Key { id, state: state.into(), public_key, address, ..Key::default() }
}

/// The state that a key is in, or would be in if it asked with nothing to speak for it.
async fn standing(node: &Node, agent: &Agent, request: &EnrolRequest) -> Result<KeyState, Status> {
    node.barrier().await?;
    Ok(match vouching::succession(node, agent, request)? {
        Some(_) => KeyState::Accepted,
        None => brine_store::enrolment(&node.view(), &key_of(agent, KeyState::Pending))?.0,
    })
}

pub async fn policy(node: &Arc<Node>, agent: &Agent, request: &EnrolRequest) -> std::io::Result<KeyState> {
    // It reads files, on threads that the log needs too.
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let (node, id, grains) = (node.clone(), agent.id.clone(), request.autosign_grains.clone());
    blocking(move || {
        let _turn = turn;
        Ok(autosign::policy(&node.options, &id, &Map::decode(&grains).unwrap_or_default()))
    })
    .await
}

/// Lists the key if it is new. Asking again writes nothing to the log.
async fn register(node: &Arc<Node>, agent: &Agent, request: &EnrolRequest) -> Result<KeyState, Status> {
    node.barrier().await?;
    if agent.check(node).is_err() && preseed::awaits(node, &agent.id) {
        preseed::take_in(node).await;
    }
    if agent.check(node).is_ok() {
        return Ok(KeyState::Accepted);
    }
    if let Some(lineage) = vouching::succession(node, agent, request)? {
        return vouching::replace_key(node, agent, lineage).await.map(|()| KeyState::Accepted);
    }
    let key = key_of(agent, policy(node, agent, request).await?);
    if let Some(proof) = request.token.as_ref().filter(|_| key.state() == KeyState::Pending)
        && vouching::token_trouble(node, agent, proof)?.is_none()
        && vouching::redeem(node, proof, &key).await?
    {
        return Ok(KeyState::Accepted);
    }
    list(node, agent, key).await
}

pub async fn list(node: &Node, agent: &Agent, key: Key) -> Result<KeyState, Status> {
    let (view, max_pending) = (node.view(), node.options.max_pending_keys);
    match brine_store::enrolment(&view, &key)? {
        (state, false) => return Ok(state),
        (KeyState::Pending | KeyState::Denied, true) if view.totals()?.unaccepted_keys >= max_pending => {
            return Err(too_many_pending());
        }
        _ => node.check_disk()?,
    }
    let Some(Answer::KeyState(state)) =
        node.act(Action::Enrol(Enrol { key: Some(key), max_pending })).await?
    else {
        return Err(unexpected_outcome());
    };
    let (state, Agent { id, address, .. }) = (KeyState::try_from(state).unwrap_or_default(), agent);
    match state {
        KeyState::Denied => tracing::warn!("denied a key for {id} from {address}: another key has that id"),
        KeyState::Accepted => {
            autosign::use_up_stub(&node.options, id);
            tracing::info!("accepted the key of {id}, from {address}, automatically");
        }
        _ => tracing::info!("the key of {id}, from {address}, is {state}"),
    }
    Ok(state)
}

//! Keys that something vouches for: a join token, or the accepted key that they succeed.

use brine_proto::Jid;
use brine_proto::net::PublicKey;
use brine_proto::wire::custody::Change;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{EnrolRequest, Key, KeyState, Lineage, Redeem, ReplaceKey, TokenProof};
use brine_sls::python;
use brine_store::Read;
use tonic::{Code, Status};

use super::Agent;
use crate::node::Node;

/// The caller's lineage, if it leads from the key that is accepted under its id to the one that it has proved.
pub fn succession<'a>(
    node: &Node,
    agent: &Agent,
    request: &'a EnrolRequest,
) -> Result<Option<&'a Lineage>, Status> {
    let accepted =
        node.view().key(KeyState::Accepted, agent.id.as_str())?.map(|key| PublicKey(key.public_key));
    let leads_here = |lineage: &&Lineage| {
        lineage.current().0 == agent.public_key
            && accepted.as_ref().is_some_and(|old| lineage.descends_from(old))
    };
    Ok(request.lineage.as_ref().filter(leads_here))
}

pub async fn replace_key(node: &Node, agent: &Agent, lineage: &Lineage) -> Result<(), Status> {
    let replace = ReplaceKey { id: agent.id.to_string(), lineage: Some(lineage.clone()) };
    node.change_custody("", Default::default(), Change::ReplaceKey(replace)).await?;
    tracing::info!("{} has rotated its key", agent.id);
    // The agent's next call is checked against this master's own state.
    node.barrier().await
}

/// Why a token does not admit the caller, if it does not.
pub fn token_trouble(node: &Node, agent: &Agent, proof: &TokenProof) -> Result<Option<String>, Status> {
    let (name, id, key) = (proof.token_name(), agent.id.as_str(), PublicKey(agent.public_key.clone()));
    let Some(token) = node.view().token(&name)?.filter(|token| proof.is_for(token, id, &key)) else {
        return Ok(Some(format!("the cluster has no token {name}; it may have been revoked")));
    };
    Ok(match token.lapse(Jid::now().0) {
        Some(lapse) => Some(format!("token {name} is {lapse}")),
        None if python::fnmatch(&token.pattern, id) => None,
        None => Some(format!("token {name} is for ids that match `{}`", token.pattern)),
    })
}

/// Spends a use of the token, if that gets the key accepted.
pub async fn redeem(node: &Node, proof: &TokenProof, key: &Key) -> Result<bool, Status> {
    let key = Key { state: KeyState::Accepted.into(), ..key.clone() };
    if brine_store::enrolment(&node.view(), &key)? != (KeyState::Accepted, true) {
        return Ok(false);
    }
    node.check_disk()?;
    let (id, token) = (key.id.clone(), proof.token_name());
    let redeem = Redeem { token: token.clone(), key: Some(key) };
    match node.change_custody("", Default::default(), Change::Redeem(redeem)).await {
        Ok(Some(Answer::KeyState(state))) if state == KeyState::Accepted as i32 => {
            tracing::info!("accepted the key of {id} by token {token}");
            node.barrier().await.map(|()| true)
        }
        Err(status) if status.code() != Code::NotFound => Err(status),
        _ => Ok(false),
    }
}

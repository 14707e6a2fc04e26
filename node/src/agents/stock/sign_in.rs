//! A stock minion's sign-in, which is also how it asks for acceptance.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use brine_compat::STOCK_MARK;
use brine_compat::keys::{Minion, Rsa, Verdict};
use brine_compat::wire::envelope::SignIn;
use brine_proto::Value;
use brine_proto::net::PublicKey;
use brine_proto::wire::{EnrolRequest, KeyState, Sighting};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::super::{Agent, enrolment};
use super::{as_agent, identity, now, refused};
use crate::node::{Node, blocking};

/// A minion gives up on a sign-in after five seconds, and then tries again.
pub const WAIT_MAX: Duration = Duration::from_secs(4);
const ADDRESSES_MAX: usize = 32_768;

/// Turns at the master's RSA key. Strangers queue apart, so that they cannot keep the fleet out.
#[derive(Default)]
pub struct Doors {
    for_known: Door,
    for_strangers: Door,
}

#[derive(Default)]
struct Door {
    next_turn: Mutex<Option<Instant>>,
}

/// Who has signed in from each address. `None` if several have.
#[derive(Default)]
pub struct Tenants(Mutex<HashMap<String, Option<Minion>>>);

impl Doors {
    /// Waits for a turn, unless too many are waiting.
    pub async fn pass(&self, is_known: bool, rate: u64) -> bool {
        let door = if is_known { &self.for_known } else { &self.for_strangers };
        let Some(turn) = door.turn(rate, Instant::now()) else { return false };
        sleep_until(turn).await;
        true
    }
}

impl Door {
    fn turn(&self, rate: u64, now: Instant) -> Option<Instant> {
        let mut next = self.next_turn.lock();
        let turn = Some(next.map_or(now, |next| next.max(now))).filter(|turn| *turn <= now + WAIT_MAX)?;
        *next = Some(turn + Duration::from_secs_f64(1.0 / rate.max(1) as f64));
        Some(turn)
    }
}

impl Tenants {
    fn note(&self, address: &str, minion: &Minion) {
        let mut tenants = self.0.lock();
        if tenants.len() >= ADDRESSES_MAX {
            tenants.clear();
        }
        tenants
            .entry(address.to_owned())
            .or_insert_with(|| Some(minion.clone()))
            .take_if(|other| other.id != minion.id);
    }

    /// Only a guess at who is at an address.
    pub fn guess(&self, address: &str) -> Option<Minion> {
        self.0.lock().get(address)?.clone()
    }
}

/// A rejection makes a minion exit, so every verdict is the whole cluster's, from behind a barrier.
pub async fn answer(node: &Arc<Node>, asked: SignIn, address: &str) -> Result<Value, Status> {
    let key = PublicKey::from_salt(&asked.public_key).unwrap_or_default();
    Rsa::public(&key).map_err(refused)?;
    let minion = Minion { id: asked.id.clone(), key };
    let agent = as_agent(&minion, address);
    if !node.stock.doors.pass(agent.check(node).is_ok(), node.options.stock_sign_in_rate).await {
        return Err(Status::unavailable("sign-ins are arriving faster than `stock_sign_in_rate`"));
    }
    node.barrier().await?;
    let verdict = match register(node, &agent, &asked).await? {
        KeyState::Accepted => {
            node.stock.tenants.note(address, &minion);
            Verdict::Accepted { publish_port: node.options.publish_port }
        }
        KeyState::Pending => Verdict::Pending,
        KeyState::Rejected | KeyState::Denied => Verdict::Rejected,
    };
    let identity = identity(node)?;
    blocking(move || Ok(identity.host.answer(&asked, &minion, verdict, now()))).await?.map_err(refused)
}

async fn register(node: &Arc<Node>, agent: &Agent, asked: &SignIn) -> Result<KeyState, Status> {
    if agent.check(node).is_ok() {
        return Ok(KeyState::Accepted);
    }
    let request =
        EnrolRequest { autosign_grains: asked.autosign_grains.encode().into(), ..EnrolRequest::default() };
    let key = enrolment::key_of(agent, enrolment::policy(node, agent, &request).await?);
    let state = enrolment::list(node, agent, key).await?;
    if state != KeyState::Accepted {
        let (id, address) = (agent.id.to_string(), agent.address.clone());
        node.presence.saw(Sighting { id, address, version: STOCK_MARK.to_owned(), ..Sighting::default() });
    }
    Ok(state)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_of_sign_ins_is_spaced_out_and_the_excess_is_turned_away() {
        let (door, start) = (Door::default(), Instant::now());
        let turns = Vec::from_iter((0..1000).filter_map(|_| door.turn(8, start)));
        assert_eq!(turns, Vec::from_iter((0..=32).map(|place| start + Duration::from_millis(125) * place)));
        assert_eq!(door.turn(8, start + 2 * WAIT_MAX), Some(start + 2 * WAIT_MAX));
    }
}

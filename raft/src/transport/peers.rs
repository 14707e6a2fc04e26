//! The connections to the other masters.

use std::collections::HashMap;
use std::time::Duration;

use brine_proto::net::{self, Address, Identity, Keepalive};
use brine_proto::wire::consensus_client::ConsensusClient;
use brine_proto::wire::{Empty, FROM_MASTER_BYTES_MAX, Member};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use super::TARGET_HEADER;
use crate::Roster;

const IDENTIFY_TIMEOUT: Duration = Duration::from_secs(3);

/// Each lane is a connection of its own, so that nothing large queues ahead of a heartbeat.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Control,
    Log,
    Transfer,
}

pub type Client = ConsensusClient<InterceptedService<Channel, Target>>;

pub struct Peers {
    identity: Identity,
    /// The one that the cluster was started on. It drives every connection, whoever first asks for it.
    runtime: Handle,
    channels: Mutex<HashMap<(Address, Lane), Channel>>,
    /// Who answers at each of `cluster_peers`. These addresses come before the ones that members gave,
    /// which may be behind NAT or out of date.
    configured: Mutex<HashMap<Address, u64>>,
    /// Each member's address as the roster has it now. openraft keeps the one that it saw first.
    listed: Mutex<HashMap<u64, String>>,
}

impl Peers {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            runtime: Handle::current(),
            channels: Mutex::default(),
            configured: Mutex::default(),
            listed: Mutex::default(),
        }
    }

    /// Has later calls connect anew, with this master's present certificate.
    pub fn redial(&self) {
        self.channels.lock().clear();
    }

    /// A member that has moved is no longer at the address that the settings give for it.
    pub fn follow(&self, roster: &Roster) {
        let now: HashMap<_, _> =
            roster.members.iter().map(|(id, member)| (*id, member.peer_address.clone())).collect();
        let before = std::mem::replace(&mut *self.listed.lock(), now.clone());
        self.configured
            .lock()
            .retain(|_, id| before.get(id).zip(now.get(id)).is_none_or(|(old, new)| old == new));
    }

    fn channel_at(&self, address: Address, lane: Lane) -> Channel {
        let keepalive = if lane == Lane::Control { Keepalive::PROMPT } else { Keepalive::PATIENT };
        let _runtime = self.runtime.enter();
        let connect = || net::master_channel(address.clone(), self.identity.clone(), keepalive);
        self.channels.lock().entry((address.clone(), lane)).or_insert_with(connect).clone()
    }

    fn address_of(&self, member: &Member) -> Result<Address, Status> {
        let configured = self.configured.lock();
        (configured.iter().find(|(_, id)| **id == member.id).map(|(address, _)| address.clone()))
            .or_else(|| {
                Address::parse(self.listed.lock().get(&member.id).unwrap_or(&member.peer_address), 0).ok()
            })
            .ok_or_else(|| Status::unavailable(format!("master {} has no known address", member.name)))
    }

    pub fn channel(&self, member: &Member, lane: Lane) -> Result<Channel, Status> {
        Ok(self.channel_at(self.address_of(member)?, lane))
    }

    pub fn client(&self, member: &Member, lane: Lane) -> Result<Client, Status> {
        let client = ConsensusClient::with_interceptor(self.channel(member, lane)?, Target(member.id));
        Ok(client.max_decoding_message_size(FROM_MASTER_BYTES_MAX))
    }

    pub async fn identify(&self, address: Address) -> Result<u64, Status> {
        let mut client = ConsensusClient::new(self.channel_at(address, Lane::Control));
        let reply = tokio::time::timeout(IDENTIFY_TIMEOUT, client.identify(Empty {})).await;
        Ok(reply.map_err(|_| Status::unavailable("it does not answer"))??.into_inner().id)
    }

    /// Finds out who answers at an address from the settings.
    pub async fn discover(&self, address: &Address) -> Result<(), Status> {
        let id = self.identify(address.clone()).await?;
        let mut configured = self.configured.lock();
        configured.retain(|_, known| *known != id);
        configured.insert(address.clone(), id);
        Ok(())
    }

    /// The masters that have answered at addresses from the settings.
    pub fn discovered(&self) -> Vec<Member> {
        self.configured.lock().values().map(|id| Member { id: *id, ..Member::default() }).collect()
    }

    pub async fn answers(&self, member: &Member) -> bool {
        let Ok(address) = self.address_of(member) else { return false };
        self.identify(address).await.is_ok_and(|id| id == member.id)
    }
}

#[derive(Clone)]
pub struct Target(u64);

impl Interceptor for Target {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(TARGET_HEADER, self.0.into());
        Ok(request)
    }
}

//! The libp2p protocols in use, and their limits.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use libp2p::allow_block_list::{self, AllowedPeers};
use libp2p::connection_limits::{self, ConnectionLimits};
use libp2p::core::upgrade::Version;
use libp2p::identity::Keypair;
use libp2p::request_response::{self, ProtocolSupport};
use libp2p::swarm::NetworkBehaviour;
use libp2p::{StreamProtocol, Swarm, SwarmBuilder, gossipsub, ping, relay, tcp, tls, yamux};

use crate::codec::Codec;
use crate::{REPLY_BYTES_MAX, REQUEST_BYTES_MAX};

const CALLS: &str = "/brine/sites/1";
const DETOURS: &str = "/brine/detour/1";
const DETOUR_BYTES_MAX: usize = 128;

pub const PING_INTERVAL: Duration = Duration::from_secs(1);
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const REQUESTS_PER_CONNECTION_MAX: usize = 32;
const HANDSHAKES_MAX: u32 = 512;
/// Room for both ends dialling at once, for a relayed connection, and for ones that are about to time out.
const CONNECTIONS_PER_PEER_MAX: u32 = 8;
const CIRCUITS_MAX: usize = 4096;
/// Pings decide when a connection goes. This is the longest time that the relay protocol can state.
const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(NetworkBehaviour)]
pub struct Behaviour {
    pub allowed: allow_block_list::Behaviour<AllowedPeers>,
    limits: connection_limits::Behaviour,
    ping: ping::Behaviour,
    pub gossip: gossipsub::Behaviour,
    pub calls: request_response::Behaviour<Codec>,
    pub detours: request_response::Behaviour<Codec>,
    relay: relay::Behaviour,
    relayed: relay::client::Behaviour,
}

pub fn swarm(
    key: Keypair,
    silence: Duration,
    oversized: &Arc<AtomicU64>,
) -> anyhow::Result<Swarm<Behaviour>> {
    let gossip = gossipsub::ConfigBuilder::default()
        .validation_mode(gossipsub::ValidationMode::Strict)
        .validate_messages()
        .build()?;
    let gossip = gossipsub::Behaviour::new(gossipsub::MessageAuthenticity::Signed(key.clone()), gossip)
        .map_err(anyhow::Error::msg)?;
    let limits = ConnectionLimits::default()
        .with_max_pending_incoming(Some(HANDSHAKES_MAX))
        .with_max_established_per_peer(Some(CONNECTIONS_PER_PEER_MAX));
    let codec = |request_bytes_max, reply_bytes_max| Codec {
        request_bytes_max,
        reply_bytes_max,
        oversized: oversized.clone(),
    };
    let behaviour = |key: &Keypair, relayed| Behaviour {
        allowed: allow_block_list::Behaviour::default(),
        limits: connection_limits::Behaviour::new(limits),
        ping: ping::Behaviour::new(ping::Config::new().with_interval(PING_INTERVAL).with_timeout(silence)),
        gossip,
        calls: exchange(CALLS, codec(REQUEST_BYTES_MAX, REPLY_BYTES_MAX)),
        detours: exchange(DETOURS, codec(DETOUR_BYTES_MAX, DETOUR_BYTES_MAX)),
        relay: relay(key),
        relayed,
    };
    Ok(SwarmBuilder::with_existing_identity(key)
        .with_tokio()
        .with_tcp(tcp::Config::default().nodelay(true), tls::Config::new, yamux::Config::default)?
        .with_relay_client(tls::Config::new, yamux::Config::default)?
        .with_behaviour(behaviour)?
        // Lazy negotiation saves each request a round trip.
        .with_swarm_config(|config| {
            config
                .with_idle_connection_timeout(FOREVER)
                .with_substream_upgrade_protocol_override(Version::V1Lazy)
        })
        .with_connection_timeout(HANDSHAKE_TIMEOUT)
        .build())
}

fn exchange(protocol: &'static str, codec: Codec) -> request_response::Behaviour<Codec> {
    let config = request_response::Config::default()
        .with_request_timeout(REQUEST_TIMEOUT)
        .with_max_concurrent_streams(REQUESTS_PER_CONNECTION_MAX);
    let protocols = [(StreamProtocol::new(protocol), ProtocolSupport::Full)];
    request_response::Behaviour::with_codec(codec, protocols, config)
}

/// Only known peers can connect, so circuits are rationed by number alone.
fn relay(key: &Keypair) -> relay::Behaviour {
    let config = relay::Config {
        max_reservations: CIRCUITS_MAX,
        reservation_rate_limiters: Vec::new(),
        max_circuits: CIRCUITS_MAX,
        max_circuits_per_peer: CIRCUITS_MAX / 16,
        max_circuit_duration: FOREVER,
        max_circuit_bytes: 0,
        circuit_src_rate_limiters: Vec::new(),
        ..relay::Config::default()
    };
    let mut relay = relay::Behaviour::new(key.public().to_peer_id(), config);
    relay.set_status(Some(relay::Status::Enable));
    relay
}

//! Opening the connections that the plan wants, and closing those that are dead or not needed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use libp2p::core::ConnectedPoint;
use libp2p::core::transport::ListenerId;
use libp2p::gossipsub::IdentTopic;
use libp2p::multiaddr::Protocol;
use libp2p::swarm::dial_opts::{DialOpts, PeerCondition};
use libp2p::swarm::{ConnectionId, ListenError, SwarmEvent};
use libp2p::{Multiaddr, PeerId, ping, relay};

use super::{Driver, Reply};
use crate::behaviour::{BehaviourEvent, PING_INTERVAL};
use crate::dialler::Dialler;
use crate::{Error, Link};

/// How long a connection that was opened for a detour is kept before a circuit uses it.
const DETOUR_GRACE: Duration = Duration::from_secs(30);

struct Connection {
    peer: PeerId,
    relay: Option<PeerId>,
    /// The peer's address, if it is direct.
    address: Multiaddr,
    dialled_here: bool,
    opened: Instant,
    answered: Instant,
}

/// This peer's place at a relay.
struct Reservation {
    listener: ListenerId,
    /// Who waits for it to be granted. `None` once it is.
    waiting: Option<Vec<Reply<()>>>,
}

pub struct Connections {
    silence: Duration,
    open: BTreeMap<ConnectionId, Connection>,
    dialler: Dialler,
    /// Peers whose names are being looked up. A slow resolver is asked once at a time.
    resolving: BTreeSet<PeerId>,
    dials: HashMap<ConnectionId, Reply<()>>,
    reservations: HashMap<PeerId, Reservation>,
    /// The two ends of each circuit that this peer carries.
    carried: Vec<[PeerId; 2]>,
    /// Gossipsub names its topics on a peer's first connection only. If that one was dying, the peer never heard.
    must_name_topics: bool,
}

impl Connections {
    pub fn new(silence: Duration) -> Self {
        Self {
            silence,
            open: BTreeMap::new(),
            dialler: Dialler::default(),
            resolving: BTreeSet::new(),
            dials: HashMap::new(),
            reservations: HashMap::new(),
            carried: Vec::new(),
            must_name_topics: false,
        }
    }

    fn direct(&self) -> impl Iterator<Item = &Connection> {
        self.open.values().filter(|connection| connection.relay.is_none())
    }

    /// The address of a circuit through a relay that is connected.
    fn circuit(&self, relay: PeerId) -> Result<Multiaddr, Error> {
        let connection = self.direct().find(|connection| connection.peer == relay);
        let address = connection.ok_or_else(|| Error::new("the relay is not connected"))?.address.clone();
        Ok(address.with_p2p(relay).map_err(Error::new)?.with(Protocol::P2pCircuit))
    }

    /// Those that have gone silent and, of those dialled here, the spare ones.
    fn unwanted(&self, wanted: &BTreeSet<PeerId>) -> Vec<ConnectionId> {
        let direct: BTreeSet<_> = self.direct().map(|connection| connection.peer).collect();
        let relays = self.open.values().filter_map(|connection| connection.relay);
        let in_circuits: BTreeSet<_> = relays.chain(self.carried.iter().flatten().copied()).collect();
        let mut kept = BTreeSet::new();
        let mut is_spare = |Connection { peer, relay, opened, .. }: &Connection| {
            let is_needed =
                wanted.contains(peer) || in_circuits.contains(peer) || opened.elapsed() < DETOUR_GRACE;
            !is_needed || (relay.is_some() && direct.contains(peer)) || !kept.insert(*peer)
        };
        let unwanted = self.open.iter().filter(|(_, connection)| {
            connection.answered.elapsed() > self.silence + PING_INTERVAL
                || (connection.dialled_here && is_spare(connection))
        });
        unwanted.map(|(id, _)| *id).collect()
    }

    fn track_circuits(&mut self, event: &relay::Event) {
        match event {
            relay::Event::CircuitReqAccepted { src_peer_id, dst_peer_id } => {
                self.carried.push([*src_peer_id, *dst_peer_id]);
            }
            relay::Event::CircuitClosed { src_peer_id, dst_peer_id, .. } => {
                let place = self.carried.iter().position(|ends| *ends == [*src_peer_id, *dst_peer_id]);
                _ = place.map(|place| self.carried.swap_remove(place));
            }
            _ => {}
        }
    }
}

pub fn multiaddr(address: SocketAddr) -> Multiaddr {
    Multiaddr::from(address.ip()).with(Protocol::Tcp(address.port()))
}

fn socket_address(address: &Multiaddr) -> Option<SocketAddr> {
    match Vec::from_iter(address).as_slice() {
        [Protocol::Ip4(ip), Protocol::Tcp(port)] => Some((IpAddr::from(*ip), *port).into()),
        [Protocol::Ip6(ip), Protocol::Tcp(port)] => Some((IpAddr::from(*ip), *port).into()),
        _ => None,
    }
}

fn relay_in(address: &Multiaddr) -> Option<PeerId> {
    Vec::from_iter(address).windows(2).find_map(|pair| match pair {
        [Protocol::P2p(relay), Protocol::P2pCircuit] => Some(*relay),
        _ => None,
    })
}

impl Driver {
    pub(super) fn keep_connections(&mut self) {
        if std::mem::take(&mut self.connections.must_name_topics) {
            let gossip = &mut self.swarm.behaviour_mut().gossip;
            for topic in self.plan.topics.iter().map(IdentTopic::new) {
                gossip.unsubscribe(&topic);
                _ = gossip.subscribe(&topic);
            }
        }
        self.connections
            .unwanted(&self.plan.wanted)
            .into_iter()
            .for_each(|id| _ = self.swarm.close_connection(id));
        let direct: BTreeSet<_> = self.connections.direct().map(|connection| connection.peer).collect();
        let missing = self.plan.wanted.difference(&direct).copied();
        for peer in self.connections.dialler.due(missing, Instant::now()) {
            if self.connections.resolving.insert(peer) {
                self.dial(peer, None);
            }
        }
    }

    pub(super) fn dial(&mut self, peer: PeerId, reply: Option<Reply<()>>) {
        let names = self.plan.known.get(&peer).cloned().unwrap_or_default();
        self.after(join_all(names.into_iter().map(tokio::net::lookup_host)), move |driver, found| {
            driver.connections.resolving.remove(&peer);
            let found: BTreeSet<_> = found.into_iter().flatten().flatten().collect();
            driver.dial_at(peer, found.into_iter().map(multiaddr).collect(), reply);
        });
    }

    pub(super) fn dial_through(&mut self, peer: PeerId, relay: PeerId, reply: Reply<()>) {
        match self.connections.circuit(relay) {
            Ok(circuit) => self.dial_at(peer, vec![circuit], Some(reply)),
            Err(error) => _ = reply.send(Err(error)),
        }
    }

    fn dial_at(&mut self, peer: PeerId, addresses: Vec<Multiaddr>, reply: Option<Reply<()>>) {
        // A port of its own, so that the connection looks like any other to a NAT.
        let dial = DialOpts::peer_id(peer)
            .condition(PeerCondition::Always)
            .addresses(addresses)
            .allocate_new_port()
            .build();
        let id = dial.connection_id();
        match (self.swarm.dial(dial), reply) {
            (Ok(()), Some(reply)) => _ = self.connections.dials.insert(id, reply),
            (Err(error), Some(reply)) => _ = reply.send(Err(Error::new(error))),
            (_, None) => {}
        }
    }

    pub(super) fn reserve(&mut self, relay: PeerId, reply: Reply<()>) {
        match self.connections.reservations.get_mut(&relay) {
            Some(Reservation { waiting: Some(waiting), .. }) => {
                waiting.retain(|reply| !reply.is_closed());
                waiting.push(reply);
            }
            Some(_) => _ = reply.send(Ok(())),
            None => match self
                .connections
                .circuit(relay)
                .and_then(|at| self.swarm.listen_on(at).map_err(Error::new))
            {
                Ok(listener) => {
                    self.connections
                        .reservations
                        .insert(relay, Reservation { listener, waiting: Some(vec![reply]) });
                }
                Err(error) => _ = reply.send(Err(error)),
            },
        }
    }

    pub(super) fn track(&mut self, event: SwarmEvent<BehaviourEvent>) {
        match event {
            SwarmEvent::ConnectionEstablished { peer_id, connection_id, endpoint, .. } => {
                self.opened(connection_id, peer_id, &endpoint);
            }
            SwarmEvent::ConnectionClosed { connection_id, num_established, .. } => {
                self.connections.must_name_topics |= num_established > 0;
                self.connections.open.remove(&connection_id);
                self.publish_links();
            }
            SwarmEvent::OutgoingConnectionError { connection_id, peer_id, error } => {
                peer_id.into_iter().for_each(|peer| self.connections.dialler.failed(peer, Instant::now()));
                tracing::debug!("the mesh: {error}");
                _ = self
                    .connections
                    .dials
                    .remove(&connection_id)
                    .map(|reply| reply.send(Err(Error::new(error))));
            }
            SwarmEvent::IncomingConnectionError { error: ListenError::Denied { .. }, .. } => {
                self.seen.drops.strangers.fetch_add(1, Ordering::Relaxed);
            }
            SwarmEvent::Behaviour(BehaviourEvent::Ping(ping::Event {
                peer,
                connection,
                result: Ok(time),
            })) => {
                self.connections.open.entry(connection).and_modify(|open| open.answered = Instant::now());
                self.seen.round_trips.lock().insert(peer, time);
            }
            SwarmEvent::Behaviour(BehaviourEvent::Relay(event)) => self.connections.track_circuits(&event),
            SwarmEvent::NewListenAddr { listener_id, address } => {
                let granted =
                    self.connections.reservations.values_mut().filter(|held| held.listener == listener_id);
                granted
                    .filter_map(|held| held.waiting.take())
                    .flatten()
                    .for_each(|reply| _ = reply.send(Ok(())));
                if let Some(address) = socket_address(&address) {
                    self.seen.listening.send_modify(|all| all.push(address));
                }
            }
            SwarmEvent::ExpiredListenAddr { address, .. } => {
                self.seen
                    .listening
                    .send_modify(|all| all.retain(|held| Some(*held) != socket_address(&address)));
            }
            SwarmEvent::ListenerClosed { listener_id, .. } => {
                self.connections.reservations.retain(|_, held| held.listener != listener_id);
            }
            _ => {}
        }
    }

    fn opened(&mut self, id: ConnectionId, peer: PeerId, endpoint: &ConnectedPoint) {
        let relay = match endpoint {
            ConnectedPoint::Dialer { address, .. } | ConnectedPoint::Listener { local_addr: address, .. } => {
                relay_in(address)
            }
        };
        let (address, dialled_here) = (endpoint.get_remote_address().clone(), endpoint.is_dialer());
        let opened = Instant::now();
        self.connections
            .open
            .insert(id, Connection { peer, relay, address, dialled_here, opened, answered: opened });
        self.publish_links();
        _ = self.connections.dials.remove(&id).map(|reply| reply.send(Ok(())));
    }

    fn publish_links(&self) {
        let all = self.connections.open.values().chain(self.connections.direct());
        let links: BTreeMap<_, _> = all.map(|open| (open.peer, Link { relay: open.relay })).collect();
        self.seen.round_trips.lock().retain(|peer, _| links.contains_key(peer));
        self.seen.links.send_replace(links);
    }
}

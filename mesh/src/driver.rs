//! The task that owns the swarm: it carries out orders, and passes on what peers say.

mod connections;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use libp2p::gossipsub::{self, IdentTopic, MessageAcceptance};
use libp2p::identity::Keypair;
use libp2p::request_response::{self, Message, OutboundRequestId};
use libp2p::swarm::SwarmEvent;
use libp2p::{PeerId, Swarm};
use tokio::sync::{mpsc, oneshot, watch};

use crate::behaviour::{self, Behaviour, BehaviourEvent};
use crate::{Config, Error, Event, GOSSIP_BYTES_MAX, Mesh, Plan, Seen};
use connections::Connections;

const UPKEEP_INTERVAL: Duration = Duration::from_millis(100);

pub type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub enum Order {
    Request { peer: PeerId, body: Bytes, reply: Reply<Bytes> },
    Gossip { topic: String, body: Bytes },
    HangUp(PeerId),
    Arrange { peer: PeerId, body: Bytes, reply: Reply<Bytes> },
    Dial { peer: PeerId, relay: Option<PeerId>, reply: Reply<()> },
    Reserve { relay: PeerId, reply: Reply<()> },
}

/// What is left to do on the swarm once some wait is over.
type Sequel = Box<dyn FnOnce(&mut Driver) + Send>;

pub struct Driver {
    swarm: Swarm<Behaviour>,
    plan: Plan,
    connections: Connections,
    calls: HashMap<OutboundRequestId, Reply<Bytes>>,
    arrangements: HashMap<OutboundRequestId, Reply<Bytes>>,
    waits: FuturesUnordered<BoxFuture<'static, Sequel>>,
    events: mpsc::Sender<Event>,
    seen: Arc<Seen>,
}

impl Driver {
    pub fn new(
        key: Keypair,
        config: &Config,
        events: mpsc::Sender<Event>,
        seen: Arc<Seen>,
    ) -> anyhow::Result<Self> {
        let mut swarm = behaviour::swarm(key, config.silence, &seen.drops.oversized)?;
        // libp2p would share a port that is in use, and then get only some of its connections.
        let address = connections::multiaddr(std::net::TcpListener::bind(config.listen)?.local_addr()?);
        swarm.listen_on(address.clone())?;
        // A relay must state some address in its reservations. Nobody dials this one.
        swarm.add_external_address(address);
        Ok(Self {
            swarm,
            plan: Plan::default(),
            connections: Connections::new(config.silence),
            calls: HashMap::new(),
            arrangements: HashMap::new(),
            waits: FuturesUnordered::new(),
            events,
            seen,
        })
    }

    /// `mesh` is how the driver gives itself orders.
    pub async fn run(
        mut self,
        mesh: Mesh,
        mut orders: mpsc::Receiver<Order>,
        mut plans: watch::Receiver<Plan>,
    ) {
        let mut upkeep = tokio::time::interval(UPKEEP_INTERVAL);
        upkeep.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                event = self.swarm.select_next_some() => self.handle(event, &mesh),
                Some(order) = orders.recv() => self.obey(order),
                Some(sequel) = self.waits.next() => sequel(&mut self),
                Ok(()) = plans.changed() => {
                    let plan = plans.borrow_and_update().clone();
                    self.adopt(plan);
                }
                _ = upkeep.tick() => self.keep_connections(),
            }
        }
    }

    fn after<T: Send + 'static>(
        &mut self,
        wait: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.waits
            .push(wait.map(|waited| Box::new(|driver: &mut Self| then(driver, waited)) as Sequel).boxed());
    }

    fn adopt(&mut self, plan: Plan) {
        let (old, behaviour) = (&self.plan, self.swarm.behaviour_mut());
        for peer in old.known.keys().filter(|peer| !plan.known.contains_key(peer)) {
            behaviour.allowed.disallow_peer(*peer);
        }
        plan.known.keys().for_each(|peer| _ = behaviour.allowed.allow_peer(*peer));
        old.topics
            .difference(&plan.topics)
            .for_each(|topic| _ = behaviour.gossip.unsubscribe(&IdentTopic::new(topic)));
        plan.topics
            .difference(&old.topics)
            .for_each(|topic| _ = behaviour.gossip.subscribe(&IdentTopic::new(topic)));
        self.plan = plan;
        self.keep_connections();
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Request { peer, reply, .. } | Order::Arrange { peer, reply, .. }
                if !self.swarm.is_connected(&peer) =>
            {
                _ = reply.send(Err(Error::new("it is not connected")));
            }
            Order::Request { peer, body, reply } => {
                self.calls.insert(self.swarm.behaviour_mut().calls.send_request(&peer, body), reply);
            }
            Order::Arrange { peer, body, reply } => {
                self.arrangements.insert(self.swarm.behaviour_mut().detours.send_request(&peer, body), reply);
            }
            Order::Gossip { topic, body } => {
                _ = self.swarm.behaviour_mut().gossip.publish(IdentTopic::new(topic), body);
            }
            Order::HangUp(peer) => _ = self.swarm.disconnect_peer_id(peer),
            Order::Dial { peer, relay: None, reply } => self.dial(peer, Some(reply)),
            Order::Dial { peer, relay: Some(relay), reply } => self.dial_through(peer, relay, reply),
            Order::Reserve { relay, reply } => self.reserve(relay, reply),
        }
    }

    fn handle(&mut self, event: SwarmEvent<BehaviourEvent>, mesh: &Mesh) {
        match event {
            SwarmEvent::Behaviour(BehaviourEvent::Calls(event)) => {
                if let Some((peer, body, channel)) = settle(event, &mut self.calls) {
                    let (reply, answer) = oneshot::channel();
                    _ = self.events.try_send(Event::Request { peer, body, reply });
                    self.after(answer, |driver, answer| {
                        _ = answer
                            .map(|body| driver.swarm.behaviour_mut().calls.send_response(channel, body));
                    });
                }
            }
            SwarmEvent::Behaviour(BehaviourEvent::Detours(event)) => {
                if let Some((peer, body, channel)) = settle(event, &mut self.arrangements) {
                    self.after(mesh.clone().help_arrange(peer, body), |driver, arranged| {
                        let detours = &mut driver.swarm.behaviour_mut().detours;
                        _ = arranged.map(|()| detours.send_response(channel, Bytes::new()));
                    });
                }
            }
            SwarmEvent::Behaviour(BehaviourEvent::Gossip(gossipsub::Event::Message {
                propagation_source,
                message_id,
                message,
            })) => {
                let verdict = self.submit(message);
                self.after(verdict, move |driver, verdict| {
                    let acceptance = if verdict == Ok(true) {
                        MessageAcceptance::Accept
                    } else {
                        MessageAcceptance::Ignore
                    };
                    let gossip = &mut driver.swarm.behaviour_mut().gossip;
                    gossip.report_message_validation_result(&message_id, &propagation_source, acceptance);
                });
            }
            event => self.track(event),
        }
    }

    fn submit(&self, message: gossipsub::Message) -> oneshot::Receiver<bool> {
        let (verdict, judged) = oneshot::channel();
        if message.data.len() > GOSSIP_BYTES_MAX {
            self.seen.drops.oversized.fetch_add(1, Ordering::Relaxed);
        } else if let Some(author) = message.source {
            let (topic, body) = (message.topic.into_string(), message.data.into());
            _ = self.events.try_send(Event::Gossip { author, topic, body, verdict });
        }
        judged
    }
}

/// Hands a reply or a failure to whoever waits for it, and returns a request.
fn settle(
    event: request_response::Event<Bytes, Bytes>,
    waiting: &mut HashMap<OutboundRequestId, Reply<Bytes>>,
) -> Option<(PeerId, Bytes, request_response::ResponseChannel<Bytes>)> {
    use request_response::Event;
    let (id, result) = match event {
        Event::Message { peer, message: Message::Request { request, channel, .. }, .. } => {
            return Some((peer, request, channel));
        }
        Event::Message { message: Message::Response { request_id, response }, .. } => {
            (request_id, Ok(response))
        }
        Event::OutboundFailure { request_id, error, .. } => (request_id, Err(Error::new(error))),
        Event::InboundFailure { .. } | Event::ResponseSent { .. } => return None,
    };
    _ = waiting.remove(&id)?.send(result);
    None
}

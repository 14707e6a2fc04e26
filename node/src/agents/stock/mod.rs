//! Serving stock salt-minions: when it is on, and the identity under which all masters do it.

mod files;
mod fleet;
mod line;
pub mod migration;
mod probes;
mod replays;
mod requests;
mod returns;
mod room;
mod session;
mod sign_in;
mod subscriber;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_compat::Refused;
use brine_compat::keys::{self, Host, Minion};
use brine_proto::Jid;
use brine_proto::net::{self, Address, Lineage, Plain, SaltKey, Strangers};
use brine_proto::wire::command::Action;
use brine_proto::wire::{KeyState, SetStockIdentity, StockIdentity};
use brine_store::{Read, View};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::Agent;
use crate::node::{Node, blocking};

const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// How long a minion's connection is held by a master that does not serve it yet.
const READY_WITHIN: Duration = Duration::from_secs(20);
/// A minion subscribes early in its start, and starts over if it is cut off. A whole fleet may do so at once.
const SUBSCRIBERS: Strangers = Strangers { count_max: 32_768, time_max: Duration::from_secs(900) };

#[derive(Default)]
pub struct Stock {
    identity: watch::Sender<Option<Arc<Identity>>>,
    pub probes: probes::Probes,
    doors: sign_in::Doors,
    /// Apart from sign-ins, so that idle subscribers cannot starve those.
    probe_doors: sign_in::Doors,
    tenants: sign_in::Tenants,
    room: Arc<room::Room>,
    replays: replays::Replays,
}

struct Identity {
    stored: StockIdentity,
    host: Host,
    /// The Salt key's word for the cluster's founding root.
    voucher: Lineage,
}

impl Stock {
    /// What lets an agent's `master_finger` go on naming the Salt master's key.
    pub fn voucher(&self) -> Option<Lineage> {
        self.identity.borrow().as_ref().map(|identity| identity.voucher.clone())
    }
}

/// The identity to serve under, if stock minions are served.
fn identity(node: &Node) -> Result<Arc<Identity>, Status> {
    let is_wanted =
        |identity: &Arc<Identity>| node.options.stock_minions.unwrap_or(!identity.stored.generated);
    node.stock.identity.borrow().clone().filter(is_wanted).ok_or_else(|| {
        Status::unavailable(
            "stock minions are not served; run `brine import salt`, or set `stock_minions: True`",
        )
    })
}

async fn until_served(node: &Node) {
    let mut changes = node.stock.identity.subscribe();
    while identity(node).is_err() && changes.changed().await.is_ok() {}
}

/// Takes the connections to the agents' port that are not TLS.
pub fn serve_requests(node: Arc<Node>, connection: Plain) {
    tokio::spawn(async move {
        let address = connection.caller.address;
        // Hanging up would only bring the minion back at once.
        _ = timeout(READY_WITHIN, until_served(&node)).await;
        if let Err(status) = requests::serve(&node, connection).await {
            tracing::info!("dropped a connection from {address}: {}", status.message());
        }
    });
}

pub async fn serve(node: Arc<Node>) -> Result<()> {
    tokio::select! {
        ended = follow_identity(&node) => ended,
        () = async { tokio::join!(make_identity(&node), serve_subscribers(&node)).1 } => Ok(()),
    }
}

async fn follow_identity(node: &Node) -> Result<()> {
    let mut changes = node.hub.credentials.subscribe();
    loop {
        let known = node.stock.identity.borrow().clone();
        if let Some(stored) = node.view().stock_identity()?
            && known.is_none_or(|known| known.stored != stored)
        {
            let key = SaltKey::from_pem(&stored.private_key)
                .context("the state is damaged: its Salt key is none")?;
            let voucher = key.endorse(node.cluster.identity().root().lineage.first());
            let host = Host::new(&key, &stored)?;
            node.stock.identity.send_replace(Some(Arc::new(Identity { stored, host, voucher })));
        }
        changes.changed().await?;
    }
}

/// Gives the cluster an identity if it is to serve stock minions and has imported none. The first to commit wins.
async fn make_identity(node: &Node) {
    let make = async || {
        node.barrier().await?;
        node.require_level(2).await?;
        if node.view().stock_identity()?.is_none() {
            let key = blocking(|| Ok(SaltKey::generate())).await?;
            let identity =
                Some(StockIdentity { generated: true, ..keys::identity(&key, &key.public().pem()) });
            node.act(Action::SetStockIdentity(SetStockIdentity { identity, ..Default::default() })).await?;
        }
        Ok(())
    };
    if node.options.stock_minions == Some(true) {
        persist("stock minions cannot be served yet", make).await;
    }
}

async fn serve_subscribers(node: &Arc<Node>) {
    until_served(node).await;
    let address = Address { port: node.options.publish_port, ..node.options.agent_address() };
    let trouble = format!("cannot listen for stock minions on {address}; check `publish_port`");
    let listener = persist(&trouble, async || Ok(net::bind(&address).await?)).await;
    let mut connections = net::accept_plain(listener, SUBSCRIBERS);
    while let Some(connection) = connections.next().await {
        let node = node.clone();
        tokio::spawn(async move {
            let address = connection.caller.address;
            if let Err(status) = subscriber::serve(node, connection).await {
                tracing::info!("dropped a subscriber at {address}: {}", status.message());
            }
        });
    }
}

/// Tries until it works, and says each new trouble once. Agents are served meanwhile.
async fn persist<T, F: Future<Output = Result<T, Status>>>(trouble: &str, attempt: impl Fn() -> F) -> T {
    let mut said = String::new();
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(status) if status.message() == said => {}
            Err(status) => {
                said = status.message().to_owned();
                tracing::warn!("{trouble}: {said}");
            }
        }
        sleep(RETRY_INTERVAL).await;
    }
}

/// The minion that has this id, by this master's state as it is now.
fn accepted(node: &Node, id: &brine_proto::AgentId) -> Result<Option<Minion>, Status> {
    let key = node.view().key(KeyState::Accepted, id.as_str())?.and_then(|key| key.rsa());
    Ok(key.map(|key| Minion { id: id.clone(), key }))
}

/// Whether a stock minion was the last to say what runs under this id.
pub fn is_stock(view: &View, id: &str) -> std::io::Result<bool> {
    Ok(view.facts(id)?.is_some_and(|facts| facts.version.starts_with(brine_compat::STOCK_MARK)))
}

fn as_agent(minion: &Minion, address: &str) -> Agent {
    Agent { id: minion.id.clone(), public_key: minion.key.0.clone(), address: address.to_owned() }
}

fn refused(Refused(why): Refused) -> Status {
    Status::invalid_argument(why)
}

/// In seconds since 1970.
fn now() -> u64 {
    Jid::now().0 / 1_000_000
}

//! The masters' port: greetings for anyone with the secret, Raft for certified masters.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use brine_proto::net::{self, Address, Connection, Credential, GRPC, Identity, JOIN, Rank};
use brine_proto::wire::Greeting;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_rustls::rustls::ServerConfig;

use super::greeting;
use crate::Config;

pub const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// A refused master tries again and again, so each refusal is logged once, up to this many different ones.
const REFUSALS_LOGGED_MAX: usize = 1000;

/// What the port says and whom it lets through.
pub struct Door {
    pub greeting: Mutex<Greeting>,
    /// What a master must prove to be greeted.
    pub secret: Mutex<String>,
    identity: OnceLock<Identity>,
    tls: watch::Sender<Arc<ServerConfig>>,
    refusals: Mutex<HashSet<String>>,
}

impl Door {
    /// Opens the port, if this master has a secret. Certified masters' connections come out of the receiver.
    pub async fn open(
        config: &Config,
        credential: &Credential,
        greeting: Greeting,
    ) -> Result<(Arc<Self>, mpsc::Receiver<Connection>)> {
        let door = Arc::new(Self {
            greeting: Mutex::new(greeting),
            secret: Mutex::new(config.secret.clone().unwrap_or_default()),
            identity: OnceLock::new(),
            tls: watch::Sender::new(credential.server_config(&[GRPC, JOIN])),
            refusals: Mutex::default(),
        });
        let (masters, connections) = mpsc::channel(16);
        if config.secret.is_none() {
            tokio::spawn(async move { masters.closed().await });
            return Ok((door, connections));
        }
        let listener = net::bind(&config.listen).await.with_context(|| {
            format!(
                "cannot listen for masters on {}; check `interface` and `cluster_pool_port`",
                config.listen
            )
        })?;
        let (mut incoming, keeper) = (net::accept(listener, door.tls.subscribe()), door.clone());
        tokio::spawn(async move {
            while let Some(mut connection) = incoming.next().await {
                if connection.stream.get_ref().1.alpn_protocol() == Some(JOIN) {
                    tokio::spawn(keeper.clone().answer(connection));
                } else if let Some(identity) = keeper.identity.get()
                    && identity.judge(&connection.caller.peer, Rank::Master).is_ok()
                {
                    let peer = connection.caller.peer.clone();
                    connection.close_when(identity.clone().loses_trust(peer, Rank::Master));
                    connection.caller.admit();
                    _ = masters.send(connection).await;
                }
            }
        });
        Ok((door, connections))
    }

    /// Shows this master's certificate from now on, and hands the root's key to whoever proves the secret.
    pub fn certify(&self, identity: &Identity) {
        self.identity.get_or_init(|| identity.clone());
        self.tls.send_replace(identity.credential().server_config(&[GRPC, JOIN]));
        let mut greeting = self.greeting.lock();
        (greeting.founded, greeting.root_key, greeting.epoch) =
            (true, identity.root().pem(), identity.epoch());
    }

    /// Greets the master at `address`, and gives it no root key.
    pub async fn greet(&self, address: &Address, credential: &Credential, secret: &str) -> Result<Greeting> {
        let (stream, _) = net::dial(address, credential, JOIN).await?;
        let mine = Greeting { root_key: String::new(), ..self.greeting.lock().clone() };
        timeout(GREETING_TIMEOUT, greeting::greet(stream, secret, &mine)).await.context("it went silent")?
    }

    async fn answer(self: Arc<Self>, connection: Connection) {
        let secret = self.secret.lock().clone();
        let exchange = greeting::answer(connection.stream, &secret, || self.greeting.lock().clone());
        if let Ok(Err(error)) = timeout(GREETING_TIMEOUT, exchange).await {
            let refusal = format!("refused a master at {}: {error:#}", connection.caller.address.ip());
            let mut logged = self.refusals.lock();
            if logged.len() < REFUSALS_LOGGED_MAX && logged.insert(refusal.clone()) {
                tracing::warn!("{refusal}");
            }
        }
    }
}

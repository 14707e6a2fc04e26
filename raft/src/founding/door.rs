//! The masters' port: greetings for anyone with the secret, Raft for certified masters.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_proto::net::{self, Connection, Credential, GRPC, JOIN, PublicKey, Rank};
use brine_proto::wire::Greeting;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_rustls::rustls::ServerConfig;

use super::greeting;
use crate::Config;

pub const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// A refused master tries again and again, so each refusal is logged once, up to this many different ones.
const REFUSALS_LOGGED_MAX: usize = 1000;

/// What the port says and whom it lets through.
pub struct Door {
    pub greeting: Mutex<Greeting>,
    root: Mutex<Option<PublicKey>>,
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
            root: Mutex::default(),
            tls: watch::Sender::new(credential.server_config(&[GRPC, JOIN])),
            refusals: Mutex::default(),
        });
        let (masters, connections) = mpsc::channel(16);
        let Some(secret) = config.secret.clone() else {
            tokio::spawn(async move { masters.closed().await });
            return Ok((door, connections));
        };
        let listener = net::bind(&config.listen).await.with_context(|| {
            format!(
                "cannot listen for masters on {}; check `interface` and `cluster_pool_port`",
                config.listen
            )
        })?;
        let (mut incoming, keeper) = (net::accept(listener, door.tls.subscribe()), door.clone());
        tokio::spawn(async move {
            while let Some(connection) = incoming.next().await {
                if connection.stream.get_ref().1.alpn_protocol() == Some(JOIN) {
                    tokio::spawn(keeper.clone().answer(connection, secret.clone()));
                } else if keeper.is_fellow(&connection) {
                    connection.caller.admit();
                    _ = masters.send(connection).await;
                }
            }
        });
        Ok((door, connections))
    }

    pub fn certify(&self, root: PublicKey, credential: &Credential) {
        *self.root.lock() = Some(root);
        self.tls.send_replace(credential.server_config(&[GRPC, JOIN]));
    }

    fn is_fellow(&self, connection: &Connection) -> bool {
        let theirs = connection.caller.peer.root_as(Rank::Master);
        theirs.is_some() && theirs == self.root.lock().as_ref()
    }

    async fn answer(self: Arc<Self>, connection: Connection, secret: String) {
        let exchange = greeting::answer(connection.stream, &secret, || self.greeting.lock().clone());
        if let Ok(Err(error)) = tokio::time::timeout(GREETING_TIMEOUT, exchange).await {
            let refusal = format!("refused a master at {}: {error:#}", connection.caller.address.ip());
            let mut logged = self.refusals.lock();
            if logged.len() < REFUSALS_LOGGED_MAX && logged.insert(refusal.clone()) {
                tracing::warn!("{refusal}");
            }
        }
    }
}

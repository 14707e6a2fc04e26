//! A connection on which a stock minion may be waiting for jobs.
//!
//! A ZeroMQ subscriber does not say who it is, and `salt-call` subscribes too but never reads. So each is sent a
//! probe, and belongs to the minion that answers it.

use std::sync::Arc;
use std::time::Duration;

use brine_compat::keys::Minion;
use brine_compat::wire::command::probe_jid;
use brine_compat::wire::framing::{Port, Transport};
use brine_proto::net::Plain;
use brine_proto::{Map, Value, map};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use super::line::Line;
use super::probes::Asker;
use super::session::Session;
use super::sign_in::WAIT_MAX;
use super::{accepted, identity, now, refused};
use crate::node::Node;

/// Each probe costs the minion a process, so the pause between two grows.
pub const FIRST_PAUSE: Duration = Duration::from_secs(10);
pub const PAUSE_MAX: Duration = Duration::from_secs(60);

pub async fn serve(node: Arc<Node>, connection: Plain) -> Result<(), Status> {
    let mut line = Line::open(connection, Port::Publishes, node.stock.room.clone()).await?;
    // On ZeroMQ the first message is a 1, and then the start of the topics that are wanted.
    let filters =
        line.next().await?.is_some_and(|wanted| line.transport == Transport::Zmq && wanted.len() > 1);
    let mut subscriber = Subscriber { asker: Asker::new(node.clone()), node, line, filters };
    loop {
        let (minion, wants_signatures) = subscriber.identify().await?;
        subscriber.line.admit(&minion.id);
        let id = minion.id.clone();
        match Session::open(&mut subscriber, minion, wants_signatures)?.run().await {
            // Its key is gone, or it is silent. The connection may yet serve again.
            Err(status) if matches!(status.code(), Code::PermissionDenied | Code::DeadlineExceeded) => {
                tracing::info!("the session of {id} ended: {}", status.message());
            }
            ended => return ended,
        }
        subscriber.asker.drop_question();
        subscriber.pause(FIRST_PAUSE).await?;
    }
}

pub struct Subscriber {
    pub node: Arc<Node>,
    pub line: Line,
    pub asker: Asker,
    /// It has `zmq_filtering`.
    filters: bool,
}

impl Subscriber {
    pub async fn send(&mut self, payload: &Value) -> Result<(), Status> {
        self.line.send(&self.line.transport.publish(payload, self.filters)).await
    }

    pub fn probe(&mut self, function: &str, args: &[&str]) -> Map {
        load(probe_jid(self.asker.next_probe()), "root", function, args.to_vec().into())
    }

    async fn pause(&mut self, time: Duration) -> Result<(), Status> {
        timeout(time, self.line.hung_up()).await.map_or(Ok(()), Err)
    }

    /// The minion, and whether it has `sign_pub_messages`.
    async fn identify(&mut self) -> Result<(Minion, bool), Status> {
        let (mut pause, mut guess) = (FIRST_PAUSE, self.node.stock.tenants.guess(&self.line.address()));
        loop {
            pause = PAUSE_MAX.min(2 * pause);
            self.ask(guess.take()).await?;
            let (id, setting) = tokio::select! {
                answer = self.asker.answer() => answer,
                ended = self.line.hung_up() => return Err(ended),
                () = sleep(pause) => continue,
            };
            if let Ok(id) = id.parse()
                && self.node.barrier().await.is_ok()
                && let Some(minion) = accepted(&self.node, &id)?
            {
                return Ok((minion, setting.is_truthy()));
            }
        }
    }

    /// A minion logs an error for a copy that it cannot open, which a good guess spares it.
    async fn ask(&mut self, guess: Option<Minion>) -> Result<(), Status> {
        // The minion will have to sign in.
        while !self.node.cluster.has_quorum() {
            self.pause(Duration::from_secs(1)).await?;
        }
        let (node, address) = (self.node.clone(), self.line.address());
        let is_known = || guess.is_some() || node.stock.room.is_familiar(&address);
        while !node.stock.probe_doors.pass(is_known(), node.options.stock_sign_in_rate).await {
            self.pause(WAIT_MAX.mul_f64(fastrand::f64())).await?;
        }
        let probe = self.probe("config.get", &["sign_pub_messages"]);
        let identity = identity(&self.node)?;
        let copies = match guess {
            Some(minion) => identity.host.publish(&minion, probe, true, now()).map(|copy| vec![copy]),
            None => identity.host.publish_to_anyone(&probe, now()),
        };
        for payload in copies.map_err(refused)? {
            self.send(&payload).await?;
        }
        Ok(())
    }
}

/// A job for whoever gets it.
pub fn load(jid: String, user: &str, function: &str, args: Value) -> Map {
    map! { "fun" => function, "arg" => args, "jid" => jid, "user" => user, "ret" => "", "tgt" => "*", "tgt_type" => "glob" }
}

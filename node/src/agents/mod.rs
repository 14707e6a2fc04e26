//! The port for agents and remote operators, and who may call what on it.

mod autosign;
mod enrolment;
pub mod preseed;
mod service;
mod session;
mod site_enrolment;
pub mod stock;
mod vouching;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use brine_proto::AgentId;
use brine_proto::net::{self, Caller, Rank};
use brine_proto::wire::agents_server::AgentsServer;
use brine_proto::wire::command::Action;
use brine_proto::wire::enrolment_server::EnrolmentServer;
use brine_proto::wire::site_enrolment_server::SiteEnrolmentServer;
use brine_proto::wire::{AGENT_HEADER, Command, ENROL_BYTES_MAX, FROM_AGENT_BYTES_MAX, Speaker};
use brine_store::Read;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::{Request, Status};

use crate::node::{Node, not_accepted};
use crate::operator::Desk;

const STREAMS_MAX: u32 = 32;
/// Small enough that one unread stream leaves the connection's window room for the others.
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
const PING_INTERVAL: Duration = Duration::from_secs(4);
const PING_TIMEOUT: Duration = Duration::from_secs(6);

pub async fn serve(node: Arc<Node>, listener: TcpListener, desk: Desk) -> Result<()> {
    let enrolment =
        EnrolmentServer::new(enrolment::Service(node.clone())).max_decoding_message_size(ENROL_BYTES_MAX);
    let sites = SiteEnrolmentServer::new(site_enrolment::Service(node.clone()))
        .max_decoding_message_size(ENROL_BYTES_MAX);
    let agents =
        AgentsServer::new(service::Service(node.clone())).max_decoding_message_size(FROM_AGENT_BYTES_MAX);
    let gate = node.clone();
    let (tls, config) = watch::channel(node.cluster.credential().server_config(&[net::GRPC]));
    let identity = node.cluster.identity();
    let for_stock = node.clone();
    let not_tls = move |connection| stock::serve_requests(for_stock.clone(), connection);
    let connections = net::accept_mixed(listener, config, not_tls).map(|mut connection| {
        let peer = connection.caller.peer.clone();
        if identity.judge(&peer, Rank::Operator).is_ok() {
            connection.close_when(identity.clone().loses_trust(peer, Rank::Operator));
        }
        Ok::<_, std::io::Error>(connection)
    });
    // Interceptors run before a message is read, so a stranger cannot make the master hold a large one.
    let server = Server::builder()
        .max_concurrent_streams(STREAMS_MAX)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .add_service(InterceptedService::new(enrolment, one_at_a_time))
        .add_service(InterceptedService::new(sites, one_at_a_time))
        .add_service(InterceptedService::new(agents, move |request| only_accepted(&gate, request)))
        .add_service(InterceptedService::new(desk.logins(), one_at_a_time))
        .add_service(desk.guard(desk.clone().repairs()))
        .add_service(desk.guard(desk.clone().service()))
        .serve_with_incoming(connections);
    tokio::select! {
        served = server => Ok(served?),
        () = identity.certify_forever(&tls, &[net::GRPC]) => Ok(()),
    }
}

/// The turn ends when the request is dropped.
fn one_at_a_time(mut request: Request<()>) -> Result<Request<()>, Status> {
    let turn = caller(&request)?.take_turn().ok_or_else(|| Status::unavailable("ask once at a time"))?;
    request.extensions_mut().insert(Arc::new(turn));
    Ok(request)
}

fn only_accepted(node: &Node, request: Request<()>) -> Result<Request<()>, Status> {
    Agent::of(&request)?.check(node)?;
    caller(&request)?.admit();
    Ok(request)
}

fn caller<T>(request: &Request<T>) -> Result<&Caller, Status> {
    request.extensions().get().ok_or_else(|| Status::unauthenticated("the connection has no key"))
}

/// The id that a caller gives, and the key that it has proved. Only [`Agent::check`] says that they belong together.
#[derive(Clone)]
struct Agent {
    id: AgentId,
    public_key: Bytes,
    address: String,
}

impl Agent {
    fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        let caller = caller(request)?;
        let named =
            request.metadata().get_bin(AGENT_HEADER).and_then(|id| id.to_bytes().ok()).unwrap_or_default();
        let id =
            String::from_utf8(named.into()).map_err(|_| Status::invalid_argument("the id is not UTF-8"))?;
        Ok(Self {
            id: id.parse::<AgentId>().map_err(|error| Status::invalid_argument(error.to_string()))?,
            public_key: caller.peer.key.0.clone(),
            address: caller.address.ip().to_canonical().to_string(),
        })
    }

    /// Checks against this master's state as it is now.
    fn check(&self, node: &Node) -> Result<(), Status> {
        if node.view().is_accepted(self.id.as_str(), &self.public_key)? {
            Ok(())
        } else {
            Err(not_accepted())
        }
    }

    /// The caller, if its key is accepted as of this moment in the whole cluster.
    async fn confirmed<T>(node: &Node, request: &Request<T>) -> Result<Self, Status>
    where
        T: Sync,
    {
        let agent = Self::of(request)?;
        node.barrier().await?;
        agent.check(node)?;
        Ok(agent)
    }

    /// A command in this agent's name. The state machine checks its key once more.
    fn says(&self, claimant: u64, action: Action) -> Command {
        Command { speaker: Some(self.speaker(claimant)), action: Some(action), ..Command::default() }
    }

    fn speaker(&self, claimant: u64) -> Speaker {
        Speaker { id: self.id.to_string(), public_key: self.public_key.clone(), claimant }
    }
}

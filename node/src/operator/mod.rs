//! The operators' desk. It opens before the master has a cluster, so that it can say what the master waits for.

mod agent_list;
mod service;
mod status;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brine_proto::wire::JOB_BYTES_MAX;
use brine_proto::wire::operations_server::OperationsServer;
use brine_proto::wire::repairs_server::RepairsServer;
use brine_proto::{disk, net};
use nix::unistd::Uid;
use tokio::net::UnixListener;
use tokio::sync::watch;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Status};

use crate::node::Node;
use crate::options::Options;
pub use service::user;

/// How long a command waits for a master that is starting.
const STARTING_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Desk {
    name: String,
    cluster_id: String,
    node: watch::Sender<Option<Arc<Node>>>,
    /// What keeps the master from starting.
    pub waiting: watch::Sender<String>,
}

impl Desk {
    pub fn new(options: &Options) -> Self {
        Self {
            name: options.id.clone(),
            cluster_id: options.cluster_id().to_owned(),
            node: watch::Sender::default(),
            waiting: watch::Sender::new("this master is starting".to_owned()),
        }
    }

    pub fn open(&self, node: Arc<Node>) {
        self.node.send_replace(Some(node));
    }

    pub fn service(self) -> OperationsServer<Self> {
        OperationsServer::new(self).max_decoding_message_size(JOB_BYTES_MAX)
    }

    pub fn repairs(self) -> RepairsServer<Self> {
        RepairsServer::new(self)
    }

    /// Binds the local socket now, and returns the task that serves it.
    pub fn listen(self, sock_dir: &Path) -> Result<impl Future<Output = Result<()>> + use<>> {
        let path = sock_dir.join(net::OPERATOR_SOCKET);
        let bind = || {
            disk::create_private_dir(sock_dir)?;
            ensure!(std::os::unix::net::UnixStream::connect(&path).is_err(), "another master is using it");
            _ = fs::remove_file(&path);
            Ok(UnixListener::bind(&path)?)
        };
        let listener =
            bind().with_context(|| format!("cannot listen on {}; check `sock_dir`", path.display()))?;
        let server = Server::builder()
            .add_service(InterceptedService::new(self.clone().repairs(), only_own_user))
            .add_service(InterceptedService::new(self.service(), only_own_user));
        Ok(async move { Ok(server.serve_with_incoming(UnixListenerStream::new(listener)).await?) })
    }

    pub async fn node(&self) -> Result<Arc<Node>, Status> {
        let mut node = self.node.subscribe();
        _ = tokio::time::timeout(STARTING_TIMEOUT, node.wait_for(Option::is_some)).await;
        self.started().map_err(Status::unavailable)
    }

    /// The master, or what keeps it from starting.
    pub fn started(&self) -> Result<Arc<Node>, String> {
        self.node.borrow().clone().ok_or_else(|| self.waiting.borrow().clone())
    }

    /// The master, once its state has every acknowledged write.
    pub async fn current_node(&self) -> Result<Arc<Node>, Status> {
        let node = self.node().await?;
        node.barrier().await?;
        Ok(node)
    }
}

fn only_own_user(request: Request<()>) -> Result<Request<()>, Status> {
    let credentials = request.extensions().get::<UdsConnectInfo>().and_then(|info| info.peer_cred);
    match credentials.map(|credentials| Uid::from_raw(credentials.uid())) {
        Some(uid) if uid.is_root() || uid == Uid::effective() => Ok(request),
        _ => Err(Status::permission_denied("only root and the user that runs the master may command it")),
    }
}

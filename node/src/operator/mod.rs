//! The operators' desk. It opens before the master has a cluster, so that it can say what the master waits for.

pub mod agent_list;
mod guard;
mod logins;
mod service;
pub mod status;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brine_proto::wire::JOB_BYTES_MAX;
use brine_proto::wire::operations_server::OperationsServer;
use brine_proto::wire::repairs_server::RepairsServer;
use brine_proto::{Settings, disk, net};
use tokio::net::UnixListener;
use tokio::sync::watch;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::Status;
use tonic::transport::Server;

use crate::access;
use crate::node::Node;
use crate::options::Options;
pub use guard::{asker, user};

/// How long a command waits for a master that is starting.
const STARTING_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Desk {
    settings: Arc<Settings>,
    name: String,
    cluster_id: String,
    node: watch::Sender<Option<Arc<Node>>>,
    /// What keeps the master from starting.
    pub waiting: watch::Sender<String>,
}

impl Desk {
    pub fn new(settings: Arc<Settings>, options: &Options) -> Self {
        Self {
            settings,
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
            let listener = UnixListener::bind(&path)?;
            // Other users then reach the guard, which holds them to their rules.
            if ["publisher_acl", "external_auth"].iter().any(|setting| access::is_on(&self.settings, setting))
            {
                fs::set_permissions(&path, Permissions::from_mode(0o666))?;
                fs::set_permissions(sock_dir, Permissions::from_mode(0o755))?;
            }
            Ok(listener)
        };
        let listener =
            bind().with_context(|| format!("cannot listen on {}; check `sock_dir`", path.display()))?;
        let server = Server::builder()
            .add_service(self.logins())
            .add_service(self.guard(self.clone().repairs()))
            .add_service(self.guard(self.clone().service()));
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

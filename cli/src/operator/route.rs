//! The ways to a master: the local socket, or TLS with a certificate from the cluster's root.

use std::fmt;
use std::path::PathBuf;

use brine_proto::Settings;
use brine_proto::net::{self, Address, Credential, EndorsedKey, Keepalive, Rank};
use brine_proto::wire::operations_client::OperationsClient;
use brine_proto::wire::repairs_client::RepairsClient;
use brine_proto::wire::{TO_OPERATOR_BYTES_MAX, USER_HEADER};
use nix::unistd::{Uid, User};
use serde::Deserialize;
use tokio::net::UnixStream;
use tonic::metadata::MetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

pub type Client = OperationsClient<InterceptedService<Channel, UserName>>;
pub type Repairs = RepairsClient<InterceptedService<Channel, UserName>>;

#[derive(Clone, PartialEq)]
pub enum Route {
    Local,
    Remote(Address),
}

#[derive(Clone)]
pub struct Line {
    pub route: Route,
    pub client: Client,
    pub repairs: Repairs,
}

#[derive(Deserialize)]
pub struct Routes {
    sock_dir: PathBuf,
    pki_dir: PathBuf,
    data_dir: PathBuf,
}

impl Routes {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        Ok(settings.view()?)
    }

    pub async fn local(&self) -> Result<Line, String> {
        let path = self.sock_dir.join(net::OPERATOR_SOCKET);
        let connect = async { net::channel_over(UnixStream::connect(&path).await?, Keepalive::PROMPT).await };
        let channel = connect.await.map_err(|error| {
            let hint = match error.kind() {
                std::io::ErrorKind::PermissionDenied => "run this as the user that runs the master",
                _ => "start the master, or point `-c` at the settings of one that runs",
            };
            format!("the master does not answer at {}: {error}\nhint: {hint}", path.display())
        })?;
        Ok(line(Route::Local, channel))
    }

    /// The local master if it has not been tried, or else the first other one to answer.
    pub async fn any_but(&self, tried: &[Route]) -> Result<Line, String> {
        let trouble = match tried.contains(&Route::Local) {
            true => "no master answers".to_owned(),
            false => match self.local().await {
                Ok(line) => return Ok(line),
                Err(trouble) => trouble,
            },
        };
        let others = self.all().into_iter().filter(|route| *route != Route::Local && !tried.contains(route));
        let attempts = others.map(async |route| self.open(route).await.ok_or(()));
        let line = net::first_to_succeed(attempts).await.map_err(|_| trouble)?;
        tracing::warn!("this machine's master cannot take the command; using {}", line.route);
        Ok(line)
    }

    /// The local master, and the others as it last listed them.
    pub fn all(&self) -> Vec<Route> {
        let listed = std::fs::read_to_string(self.data_dir.join(net::MASTERS_FILE)).unwrap_or_default();
        [Route::Local]
            .into_iter()
            .chain(Address::parse_lines(&listed).into_iter().map(Route::Remote))
            .collect()
    }

    pub async fn open(&self, route: Route) -> Option<Line> {
        let Route::Remote(address) = &route else { return self.local().await.ok() };
        // Whoever can read the root's key commands the cluster anyway.
        let root = EndorsedKey::load(&self.pki_dir.join(net::ROOT_KEY_FILE)).ok()??;
        let (stream, peer) =
            net::dial(address, &Credential::descended(&root, Rank::Operator, 0), net::GRPC).await.ok()?;
        if peer.root_as(Rank::Master) != Some(root.public()) {
            return None;
        }
        Some(line(route, net::channel_over(stream, Keepalive::PROMPT).await.ok()?))
    }
}

fn line(route: Route, channel: Channel) -> Line {
    let named = InterceptedService::new(channel, UserName(user_name()));
    Line {
        route,
        client: OperationsClient::new(named.clone()).max_decoding_message_size(TO_OPERATOR_BYTES_MAX),
        repairs: RepairsClient::new(named).max_decoding_message_size(TO_OPERATOR_BYTES_MAX),
    }
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local => formatter.write_str("this machine's master"),
            Self::Remote(address) => write!(formatter, "the master at {address}"),
        }
    }
}

/// Names the user in each request, for the job cache.
#[derive(Clone)]
pub struct UserName(String);

/// Who runs this command.
pub fn user_name() -> String {
    let uid = Uid::effective();
    let own = || User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    std::env::var("SUDO_USER").map_or_else(|_| own(), |user| format!("sudo_{user}"))
}

impl Interceptor for UserName {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert_bin(USER_HEADER, MetadataValue::from_bytes(self.0.as_bytes()));
        Ok(request)
    }
}

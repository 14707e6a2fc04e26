//! The ways to a master: the local socket, or TLS with a certificate from the cluster's root or with a login.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Context;
use brine_proto::Settings;
use brine_proto::net::{self, Address, Credential, EndorsedKey, Keepalive, PrivateKey, Rank};
use brine_proto::wire::logins_client::LoginsClient;
use brine_proto::wire::operations_client::OperationsClient;
use brine_proto::wire::repairs_client::RepairsClient;
use brine_proto::wire::{TO_OPERATOR_BYTES_MAX, TOKEN_HEADER, USER_HEADER};
use nix::unistd::{Uid, User};
use serde::Deserialize;
use tokio::net::UnixStream;
use tonic::metadata::MetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use super::TokenFile;

pub type Logins = LoginsClient<Channel>;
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
    pub logins: Logins,
}

#[derive(Deserialize)]
pub struct Routes {
    sock_dir: PathBuf,
    pki_dir: PathBuf,
    data_dir: PathBuf,
    ret_port: u16,
    remote_masters: Vec<String>,
    remote_finger: Option<String>,
    token_expire: u64,
    /// `remote_masters`. Where there are any, this machine's own master is not looked for.
    #[serde(skip)]
    named: Vec<Address>,
    #[serde(skip)]
    token: Option<String>,
}

impl Routes {
    pub fn new(settings: &Settings, token: Option<String>) -> anyhow::Result<Self> {
        let routes: Self = settings.view()?;
        let named = routes.remote_masters.iter().map(|master| Address::parse(master, routes.ret_port));
        let named = named.collect::<Result<_, _>>().context("--master or `remote_masters` is wrong")?;
        Ok(Self { named, token, ..routes })
    }

    /// As in Salt, root and the master's user never use it on a master, and others only while it can be live.
    pub fn kept_token(&self, file: &TokenFile) -> Option<String> {
        let (me, socket) = (Uid::effective(), std::fs::metadata(self.sock_dir.join(net::OPERATOR_SOCKET)));
        let is_trusted = me.is_root() || socket.is_ok_and(|socket| socket.uid() == me.as_raw());
        let has_lapsed = file.age().is_some_and(|age| age.as_secs() > self.token_expire);
        if self.named.is_empty() && (is_trusted || has_lapsed) { None } else { file.read() }
    }

    /// This machine's master, or the only one that is named.
    pub async fn local(&self) -> Result<Line, String> {
        match &self.named[..] {
            [] => {}
            [only] => return self.named_line(only).await,
            _ => return Err("this concerns a single master; name just that one with --master".to_owned()),
        }
        let path = self.sock_dir.join(net::OPERATOR_SOCKET);
        let connect = async { net::channel_over(UnixStream::connect(&path).await?, Keepalive::PROMPT).await };
        let channel = connect.await.map_err(|error| {
            let hint = match error.kind() {
                std::io::ErrorKind::PermissionDenied => "run this as the user that runs the master",
                _ => "start the master, or point `-c` at the settings of one that runs",
            };
            format!("the master does not answer at {}: {error}\nhint: {hint}", path.display())
        })?;
        Ok(self.line(Route::Local, channel))
    }

    /// The local master if it has not been tried, or else the first other one to answer.
    pub async fn any_but(&self, tried: &[Route]) -> Result<Line, String> {
        if !self.named.is_empty() {
            let left =
                self.named.iter().filter(|address| !tried.contains(&Route::Remote((*address).clone())));
            let line =
                net::first_to_succeed(net::HEAD_START, left.map(|address| self.named_line(address))).await;
            return line.map_err(|troubles| troubles.join("\n"));
        }
        let trouble = match tried.contains(&Route::Local) {
            true => "no master answers".to_owned(),
            false => match self.local().await {
                Ok(line) => return Ok(line),
                Err(trouble) => trouble,
            },
        };
        let others = self.all().into_iter().filter(|route| *route != Route::Local && !tried.contains(route));
        let attempts = others.map(async |route| self.open(route).await.ok_or(()));
        let line = net::first_to_succeed(net::HEAD_START, attempts).await.map_err(|_| trouble)?;
        tracing::warn!("this machine's master cannot take the command; using {}", line.route);
        Ok(line)
    }

    /// The local master, and the others as it last listed them.
    pub fn all(&self) -> Vec<Route> {
        if !self.named.is_empty() {
            return self.named.iter().cloned().map(Route::Remote).collect();
        }
        let listed = std::fs::read_to_string(self.data_dir.join(net::MASTERS_FILE)).unwrap_or_default();
        [Route::Local]
            .into_iter()
            .chain(Address::parse_lines(&listed).into_iter().map(Route::Remote))
            .collect()
    }

    pub async fn open(&self, route: Route) -> Option<Line> {
        let Route::Remote(address) = &route else { return self.local().await.ok() };
        if !self.named.is_empty() {
            return self.named_line(address).await.ok();
        }
        // Whoever can read the root's key commands the cluster anyway.
        let root = EndorsedKey::load(&self.pki_dir.join(net::ROOT_KEY_FILE)).ok()??;
        let (stream, peer) =
            net::dial(address, &Credential::descended(&root, Rank::Operator, 0), net::GRPC).await.ok()?;
        if peer.root_as(Rank::Master) != Some(root.public()) {
            return None;
        }
        Some(self.line(route, net::channel_over(stream, Keepalive::PROMPT).await.ok()?))
    }

    /// No password or token goes to a master before it has shown the root key of `remote_finger`.
    async fn named_line(&self, address: &Address) -> Result<Line, String> {
        let silent = |error| format!("the master at {address} does not answer: {error}");
        let stranger = Credential::self_signed(&PrivateKey::generate());
        let (stream, peer) = net::dial(address, &stranger, net::GRPC).await.map_err(silent)?;
        let roots =
            peer.lineage_as(Rank::Master).ok_or(format!("{address} is not a master of any cluster"))?;
        if !self.remote_finger.as_ref().is_some_and(|finger| roots.has_fingerprint(finger)) {
            return Err(format!(
                "the master at {address} is not trusted: its root key is {}\nhint: if `salt-key -F master` shows \
                 the same on a master, give that with --master-finger, or as `remote_finger`",
                roots.current().fingerprint()
            ));
        }
        let channel = net::channel_over(stream, Keepalive::PROMPT).await.map_err(silent)?;
        Ok(self.line(Route::Remote(address.clone()), channel))
    }

    fn line(&self, route: Route, channel: Channel) -> Line {
        let user = UserName { name: user_name(), token: self.token.clone() };
        let named = InterceptedService::new(channel.clone(), user);
        Line {
            route,
            client: OperationsClient::new(named.clone()).max_decoding_message_size(TO_OPERATOR_BYTES_MAX),
            repairs: RepairsClient::new(named).max_decoding_message_size(TO_OPERATOR_BYTES_MAX),
            logins: LoginsClient::new(channel),
        }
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
pub struct UserName {
    name: String,
    /// With a login, the master goes by this instead.
    token: Option<String>,
}

/// Who runs this command.
pub fn user_name() -> String {
    let uid = Uid::effective();
    let own = || User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    std::env::var("SUDO_USER").map_or_else(|_| own(), |user| format!("sudo_{user}"))
}

impl Interceptor for UserName {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert_bin(USER_HEADER, MetadataValue::from_bytes(self.name.as_bytes()));
        if let Some(token) = &self.token {
            request.metadata_mut().insert_bin(TOKEN_HEADER, MetadataValue::from_bytes(token.as_bytes()));
        }
        Ok(request)
    }
}

//! Outgoing connections.

use std::error::Error;
use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use super::{Address, Connection, Credential, GRPC, Identity, Peer, Rank};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long one master has to answer before the next is tried as well.
pub const HEAD_START: Duration = Duration::from_millis(300);

/// How quickly a silent connection is given up.
#[derive(Clone, Copy)]
pub struct Keepalive {
    /// The silence after which a ping is sent.
    pub interval: Duration,
    timeout: Duration,
}

impl Keepalive {
    /// For small messages. It notices a frozen master within four seconds.
    pub const PROMPT: Self =
        Self { interval: Duration::from_millis(1500), timeout: Duration::from_millis(2500) };
    /// For an agent's session. The agent looks for another master long before, so a slow one is not dropped.
    pub const SESSION: Self = Self { timeout: Duration::from_secs(6), ..Self::PROMPT };
    /// For transfers, behind which a ping has to queue.
    pub const PATIENT: Self = Self { interval: Duration::from_secs(2), timeout: Duration::from_secs(10) };

    fn endpoint(self) -> Endpoint {
        Endpoint::from_static("http://brine")
            .http2_keep_alive_interval(self.interval)
            .keep_alive_timeout(self.timeout)
            .keep_alive_while_idle(true)
    }
}

/// Connects, and says who answered. The caller decides whether to trust them.
pub async fn dial(
    address: &Address,
    credential: &Credential,
    protocol: &[u8],
) -> io::Result<(TlsStream<TcpStream>, Peer)> {
    let connect = async {
        let tcp = TcpStream::connect((address.host.as_str(), address.port)).await?;
        tcp.set_nodelay(true)?;
        let name = ServerName::try_from("brine").map_err(io::Error::other)?;
        let stream = TlsConnector::from(credential.client_config(protocol))
            .connect(name, tcp)
            .await
            .map_err(|error| io::Error::other(format!("it does not answer as a Brine master ({error})")))?;
        let peer =
            Peer::of(stream.get_ref().1).ok_or_else(|| io::Error::other("it showed no certificate"))?;
        Ok((stream, peer))
    };
    tokio::time::timeout(DIAL_TIMEOUT, connect)
        .await
        .map_err(|_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {DIAL_TIMEOUT:?}")))?
}

/// A gRPC channel over one connection. It does not reconnect, since the next peer might be another.
pub async fn channel_over<S>(stream: S, keepalive: Keepalive) -> io::Result<Channel>
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let mut stream = Some(stream);
    let once = tower::service_fn(move |_| {
        std::future::ready(
            stream.take().map(TokioIo::new).ok_or_else(|| io::Error::other("the connection closed")),
        )
    });
    keepalive.endpoint().connect_with_connector(once).await.map_err(io::Error::other)
}

/// A channel that connects when needed, and only to a master of this master's cluster.
pub fn master_channel(address: Address, identity: Identity, keepalive: Keepalive) -> Channel {
    keepalive.endpoint().connect_with_connector_lazy(tower::service_fn(move |_| {
        let (address, identity) = (address.clone(), identity.clone());
        async move {
            let (stream, peer) = dial(&address, &identity.credential(), GRPC).await?;
            identity.judge(&peer, Rank::Master).map_err(io::Error::other)?;
            io::Result::Ok(TokioIo::new(Connection::outgoing(
                stream,
                identity.loses_trust(peer, Rank::Master),
            )))
        }
    }))
}

/// Runs attempts in order, each as soon as the one before has failed or had its head start.
pub async fn first_to_succeed<T, E>(
    head_start: Duration,
    attempts: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>,
) -> Result<T, Vec<E>> {
    let mut waiting = attempts.into_iter().collect::<Vec<_>>().into_iter();
    let (mut running, mut errors) = (FuturesUnordered::new(), Vec::new());
    loop {
        running.extend(waiting.next());
        tokio::select! {
            ended = running.next() => match ended {
                Some(Ok(value)) => return Ok(value),
                Some(Err(error)) => errors.push(error),
                None => return Err(errors),
            },
            () = tokio::time::sleep(head_start), if waiting.len() > 0 => {}
        }
    }
}

/// Whether a call failed for a reason that another try or another master may not have.
pub fn is_transient(status: &Status) -> bool {
    // Only failures of the transport have a source.
    status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::Unknown)
}

/// A failed call's root cause, in words.
pub fn describe(status: &Status) -> String {
    if status.code() == Code::Unimplemented && status.message().is_empty() {
        return "the master runs an earlier release, which cannot do this; upgrade it".to_owned();
    }
    let cause = std::iter::successors(status.source(), |&error| error.source()).last();
    let words = cause.map_or_else(|| status.message().to_owned(), ToString::to_string);
    // rustls's words for a peer that died, which h2 passes on as text alone.
    if words.contains("close_notify") { "it closed the connection".to_owned() } else { words }
}

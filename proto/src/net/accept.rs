//! Incoming connections, and the limits that keep strangers from crowding out everyone else.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::select;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::Connected;

use super::{Address, Peer};

const BACKLOG: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How many connections may be open that have not been admitted. Past it the oldest is closed.
const STRANGERS_MAX: usize = 2048;
/// The least and the most time that a stranger is given.
const STRANGER_TIME_MIN: Duration = Duration::from_secs(2);
const STRANGER_TIME_MAX: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// The time in which a connection has to show that it is entitled to stay.
#[derive(Default)]
struct Probation {
    passed: AtomicBool,
    evicted: Notify,
    calling: Arc<Mutex<()>>,
}

impl Probation {
    /// Completes if the connection has to go.
    async fn failed(self: Arc<Self>) {
        _ = timeout(STRANGER_TIME_MAX, self.evicted.notified()).await;
        if self.passed.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    }
}

/// What a request handler knows about its connection.
#[derive(Clone)]
pub struct Caller {
    pub peer: Peer,
    pub address: SocketAddr,
    probation: Arc<Probation>,
}

impl Caller {
    /// A stranger makes one call at a time. `None` while it has another open.
    pub fn take_turn(&self) -> Option<OwnedMutexGuard<()>> {
        self.probation.calling.clone().try_lock_owned().ok()
    }

    /// Lifts the limits on strangers from this connection.
    pub fn admit(&self) {
        self.probation.passed.store(true, Ordering::Relaxed);
    }
}

/// A stream that fails from the moment at which its other end may no longer stay.
pub struct Connection<S = TlsStream<TcpStream>, C = Caller> {
    pub stream: S,
    pub caller: C,
    /// `None` once it has completed.
    dismissal: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

pub async fn bind(address: &Address) -> io::Result<TcpListener> {
    let mut found = tokio::net::lookup_host((address.host.as_str(), address.port)).await?;
    let address = found.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The connections that complete a handshake. The port closes when the stream is dropped.
pub fn accept(
    listener: TcpListener,
    config: watch::Receiver<Arc<ServerConfig>>,
) -> ReceiverStream<Connection> {
    let (ready, connections) = mpsc::channel(64);
    tokio::spawn(async move {
        tokio::select! {
            () = ready.closed() => {}
            () = accept_forever(&listener, &config, &ready) => {}
        }
    });
    ReceiverStream::new(connections)
}

async fn accept_forever(
    listener: &TcpListener,
    config: &watch::Receiver<Arc<ServerConfig>>,
    ready: &mpsc::Sender<Connection>,
) {
    let mut strangers = VecDeque::new();
    loop {
        make_room(&mut strangers).await;
        let (tcp, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        let probation = Arc::new(Probation::default());
        strangers.push_back((Instant::now(), probation.clone()));
        let (acceptor, ready) = (TlsAcceptor::from(config.borrow().clone()), ready.clone());
        tokio::spawn(async move {
            match handshake(acceptor, tcp, address, probation).await {
                Ok(connection) => _ = ready.send(connection).await,
                Err(error) => tracing::info!("dropped a connection from {address}: {error}"),
            }
        });
    }
}

async fn make_room(strangers: &mut VecDeque<(Instant, Arc<Probation>)>) {
    if strangers.len() >= STRANGERS_MAX {
        strangers.retain(|(_, open)| Arc::strong_count(open) > 1 && !open.passed.load(Ordering::Relaxed));
    }
    if strangers.len() >= STRANGERS_MAX
        && let Some((arrived, oldest)) = strangers.pop_front()
    {
        // In a storm of honest agents, waiting lets handshakes finish.
        sleep_until(arrived + STRANGER_TIME_MIN).await;
        oldest.evicted.notify_one();
    }
}

async fn handshake(
    acceptor: TlsAcceptor,
    tcp: TcpStream,
    address: SocketAddr,
    probation: Arc<Probation>,
) -> io::Result<Connection> {
    tcp.set_nodelay(true)?;
    let mut failed = Box::pin(probation.clone().failed());
    let stream = tokio::select! {
        stream = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(tcp)) => stream??,
        () = &mut failed => return Err(io::Error::other("too many connections are waiting")),
    };
    let peer = Peer::of(stream.get_ref().1).ok_or_else(|| io::Error::other("it showed no certificate"))?;
    Ok(Connection { stream, caller: Caller { peer, address, probation }, dismissal: Some(failed) })
}

impl<S> Connection<S, ()> {
    pub(super) fn outgoing(stream: S, dismissal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { stream, caller: (), dismissal: Some(Box::pin(dismissal)) }
    }
}

impl<S: Unpin, C> Connection<S, C> {
    /// Adds a reason to close the connection.
    pub fn close_when(&mut self, reason: impl Future<Output = ()> + Send + 'static) {
        if let Some(earlier) = self.dismissal.take() {
            self.dismissal = Some(Box::pin(async { _ = select(earlier, std::pin::pin!(reason)).await }));
        }
    }

    /// Runs `operation` on the stream, unless the connection has to go.
    fn guarded<T>(
        &mut self,
        context: &mut Context,
        operation: impl FnOnce(Pin<&mut S>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if self.dismissal.as_mut().is_none_or(|failed| failed.as_mut().poll(context).is_ready()) {
            self.dismissal = None;
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        operation(Pin::new(&mut self.stream), context)
    }
}

impl Connected for Connection {
    type ConnectInfo = Caller;

    fn connect_info(&self) -> Caller {
        self.caller.clone()
    }
}

impl<S: AsyncRead + Unpin, C: Unpin> AsyncRead for Connection<S, C> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.guarded(context, |stream, context| stream.poll_read(context, buffer))
    }
}

impl<S: AsyncWrite + Unpin, C: Unpin> AsyncWrite for Connection<S, C> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.guarded(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.guarded(context, AsyncWrite::poll_flush)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.guarded(context, AsyncWrite::poll_shutdown)
    }
}

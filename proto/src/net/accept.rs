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
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::Connected;

use super::{Address, Peer};

const BACKLOG: u32 = 4096;
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The least time that a stranger is given.
const STRANGER_TIME_MIN: Duration = Duration::from_secs(2);
const FOR_TLS: Strangers = Strangers { count_max: 2048, time_max: Duration::from_secs(30) };
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// The limits on connections that have not been admitted.
#[derive(Clone, Copy)]
pub struct Strangers {
    /// Past it the oldest is closed.
    pub count_max: usize,
    pub time_max: Duration,
}

/// The time in which a connection has to show that it is entitled to stay.
#[derive(Default)]
struct Probation {
    passed: AtomicBool,
    evicted: Notify,
    calling: Arc<Mutex<()>>,
}

impl Probation {
    /// Completes if the connection has to go.
    async fn failed(self: Arc<Self>, time_max: Duration) {
        _ = timeout(time_max, self.evicted.notified()).await;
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

/// The other end of a connection without TLS.
pub struct Guest {
    pub address: SocketAddr,
    probation: Arc<Probation>,
}

impl Guest {
    /// See [`Caller::admit`].
    pub fn admit(&self) {
        self.probation.passed.store(true, Ordering::Relaxed);
    }
}

pub type Plain = Connection<TcpStream, Guest>;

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
    accept_mixed(listener, config, drop)
}

/// The same, but a connection that does not start as TLS does goes to `other`.
pub fn accept_mixed(
    listener: TcpListener,
    config: watch::Receiver<Arc<ServerConfig>>,
    other: impl Fn(Plain) + Clone + Send + Sync + 'static,
) -> ReceiverStream<Connection> {
    listen(listener, FOR_TLS, move |mut plain: Plain| {
        let (acceptor, other) = (TlsAcceptor::from(config.borrow().clone()), other.clone());
        async move {
            if plain.first_byte().await? == TLS_HANDSHAKE {
                return handshake(acceptor, plain).await.map(Some);
            }
            other(plain);
            Ok(None)
        }
    })
}

/// For a port without TLS.
pub fn accept_plain(listener: TcpListener, limits: Strangers) -> ReceiverStream<Plain> {
    listen(listener, limits, |plain| std::future::ready(Ok(Some(plain))))
}

fn listen<T: Send + 'static, F: Future<Output = io::Result<Option<T>>> + Send + 'static>(
    listener: TcpListener,
    limits: Strangers,
    greet: impl Fn(Plain) -> F + Send + Sync + 'static,
) -> ReceiverStream<T> {
    let (ready, connections) = mpsc::channel(64);
    tokio::spawn(async move {
        let take = |plain: Plain| {
            let (address, greeted, ready) = (plain.caller.address, greet(plain), ready.clone());
            tokio::spawn(async move {
                match greeted.await {
                    Ok(Some(connection)) => _ = ready.send(connection).await,
                    Ok(None) => {}
                    Err(error) => tracing::info!("dropped a connection from {address}: {error}"),
                }
            });
        };
        tokio::select! {
            () = ready.closed() => {}
            () = accept_forever(&listener, limits, take) => {}
        }
    });
    ReceiverStream::new(connections)
}

async fn accept_forever(listener: &TcpListener, limits: Strangers, take: impl Fn(Plain)) {
    let mut strangers = VecDeque::new();
    loop {
        make_room(&mut strangers, limits.count_max).await;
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
        _ = tcp.set_nodelay(true);
        let dismissal = Box::pin(probation.clone().failed(limits.time_max));
        take(Connection { stream: tcp, caller: Guest { address, probation }, dismissal: Some(dismissal) });
    }
}

async fn make_room(strangers: &mut VecDeque<(Instant, Arc<Probation>)>, count_max: usize) {
    if strangers.len() >= count_max {
        strangers.retain(|(_, open)| Arc::strong_count(open) > 1 && !open.passed.load(Ordering::Relaxed));
    }
    if strangers.len() >= count_max
        && let Some((arrived, oldest)) = strangers.pop_front()
    {
        // In a storm of honest agents, waiting lets handshakes finish.
        sleep_until(arrived + STRANGER_TIME_MIN).await;
        oldest.evicted.notify_one();
    }
}

fn crowded() -> io::Error {
    io::Error::other("too many connections are waiting")
}

impl Plain {
    async fn first_byte(&mut self) -> io::Result<u8> {
        let (mut first, failed) = ([0], self.dismissal.as_mut().ok_or_else(crowded)?);
        let count = tokio::select! {
            count = timeout(HANDSHAKE_TIMEOUT, self.stream.peek(&mut first)) => count??,
            () = failed => return Err(crowded()),
        };
        if count == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(first[0]) }
    }
}

async fn handshake(acceptor: TlsAcceptor, plain: Plain) -> io::Result<Connection> {
    let Connection { stream: tcp, caller: Guest { address, probation }, dismissal } = plain;
    // In a storm most callers have moved on by their turn, and answering them would keep the queue long.
    if tcp.ready(Interest::READABLE).await?.is_read_closed() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut failed = dismissal.ok_or_else(crowded)?;
    let stream = tokio::select! {
        stream = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(tcp)) => stream??,
        () = &mut failed => return Err(crowded()),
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

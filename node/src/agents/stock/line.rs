//! One connection of a stock minion's, as a stream of messages.

use std::time::Duration;

use brine_compat::wire::framing::{Decoder, Port, Transport};
use brine_proto::net::Plain;
use bytes::{Bytes, BytesMut};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tonic::Status;

use super::refused;

/// A message says who sent it only once all of it is here. So each connection may hold this much of its own...
const SHARE_BYTES: usize = 64 << 10;
/// ... and all of them together this many more shares: 512 MiB.
static SHARES: Semaphore = Semaphore::const_new(8192);
const READ_BYTES: usize = 2048;
/// For a message that holds shares.
const STALL_MAX: Duration = Duration::from_secs(20);
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// Salt's transports have no pings, so TCP has to notice a machine that has gone.
const KEEPALIVE_SECONDS: u32 = 10;
const UNANSWERED_MS_MAX: u32 = 30_000;

pub struct Line {
    connection: Plain,
    pub transport: Transport,
    port: Port,
    decoder: Decoder,
    arrived: BytesMut,
    shares: Vec<SemaphorePermit<'static>>,
}

impl Line {
    pub async fn open(mut connection: Plain, port: Port) -> Result<Self, Status> {
        keep_alive(&connection).map_err(std::io::Error::from)?;
        let first = connection.read_u8().await?;
        let transport = Transport::of(first)
            .ok_or_else(|| Status::invalid_argument("it speaks neither TLS nor as Salt does"))?;
        let (decoder, arrived) = (Decoder::new(transport), BytesMut::from(&[first][..]));
        let mut line = Self { connection, transport, port, decoder, arrived, shares: Vec::new() };
        line.send(&transport.greeting(port)).await?;
        Ok(line)
    }

    pub fn address(&self) -> String {
        self.connection.caller.address.ip().to_canonical().to_string()
    }

    /// Lifts the time limit on strangers.
    pub fn admit(&self) {
        self.connection.caller.admit();
    }

    /// `None` once the minion has hung up. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        if self.arrived.is_empty() {
            (self.arrived, self.shares) = Default::default();
        }
        loop {
            if let Some(message) = self.decoder.next(&mut self.arrived).map_err(refused)? {
                return Ok(Some(message));
            }
            while self.shares.len() < self.arrived.len() / SHARE_BYTES {
                if self.port == Port::Publishes {
                    return Err(Status::invalid_argument("it has more to say than any subscriber"));
                }
                let crowded = |_| Status::resource_exhausted("too many large messages are arriving at once");
                self.shares.push(SHARES.try_acquire().map_err(crowded)?);
            }
            self.arrived.reserve(READ_BYTES);
            let reading = self.connection.read_buf(&mut self.arrived);
            let count = match self.shares.len() {
                0 => reading.await?,
                _ => timeout(STALL_MAX, reading)
                    .await
                    .map_err(|_| Status::aborted("its message has stalled"))??,
            };
            if count == 0 {
                return Ok(None);
            }
        }
    }

    /// Completes when a subscriber goes. It has nothing to say.
    pub async fn hung_up(&mut self) -> Status {
        loop {
            match self.next().await {
                Ok(Some(_)) => {}
                Ok(None) => return Status::aborted("it hung up"),
                Err(status) => return status,
            }
        }
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<(), Status> {
        for piece in bytes.chunks(SHARE_BYTES) {
            let sent = timeout(SEND_TIMEOUT, self.connection.write_all(piece)).await;
            sent.map_err(|_| Status::unavailable("it has stopped reading"))??;
        }
        Ok(())
    }
}

fn keep_alive(connection: &Plain) -> nix::Result<()> {
    setsockopt(&connection.stream, sockopt::KeepAlive, &true)?;
    setsockopt(&connection.stream, sockopt::TcpKeepIdle, &KEEPALIVE_SECONDS)?;
    setsockopt(&connection.stream, sockopt::TcpKeepInterval, &KEEPALIVE_SECONDS)?;
    setsockopt(&connection.stream, sockopt::TcpUserTimeout, &UNANSWERED_MS_MAX)
}

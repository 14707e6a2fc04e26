//! One connection of a stock minion's, as a stream of messages.

use std::sync::Arc;
use std::time::Duration;

use brine_compat::wire::framing::{Decoder, Port, Transport};
use brine_proto::AgentId;
use brine_proto::net::Plain;
use bytes::{BufMut, Bytes, BytesMut};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tonic::Status;

use super::refused;
use super::room::{Claim, Room, SHARE_BYTES, Sender};

/// A subscriber says one short thing, and there may be very many of them.
const SUBSCRIBER_BYTES_MAX: usize = 4 << 10;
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
    room: Arc<Room>,
    /// For what has arrived beyond one share.
    claim: Option<Claim>,
    /// The first minion that has proved its key here.
    owner: Option<AgentId>,
}

impl Line {
    pub async fn open(mut connection: Plain, port: Port, room: Arc<Room>) -> Result<Self, Status> {
        keep_alive(&connection).map_err(std::io::Error::from)?;
        let first = connection.read_u8().await?;
        let transport = Transport::of(first)
            .ok_or_else(|| Status::invalid_argument("it speaks neither TLS nor as Salt does"))?;
        let (decoder, arrived) = (Decoder::new(transport), BytesMut::from(&[first][..]));
        let mut line = Self { connection, transport, port, decoder, arrived, room, claim: None, owner: None };
        line.send(&transport.greeting(port)).await?;
        Ok(line)
    }

    pub fn address(&self) -> String {
        self.connection.caller.address.ip().to_canonical().to_string()
    }

    /// Lifts the limits on strangers.
    pub fn admit(&mut self, id: &AgentId) {
        if self.owner.is_none() {
            self.connection.caller.admit();
            self.room.note(self.address());
            self.owner = Some(id.clone());
        }
    }

    pub fn is_admitted(&self) -> bool {
        self.owner.is_some()
    }

    fn sender(&self) -> Sender {
        match &self.owner {
            Some(id) => Sender::Minion(id.clone()),
            None if self.room.is_familiar(&self.address()) => Sender::Neighbours,
            None => Sender::Strangers,
        }
    }

    /// How much more may be read.
    fn make_room(&mut self) -> Result<usize, Status> {
        let own = if self.port == Port::Requests { SHARE_BYTES } else { SUBSCRIBER_BYTES_MAX };
        let free = own + self.claim.as_ref().map_or(0, Claim::bytes) - self.arrived.len();
        if free > 0 {
            return Ok(free);
        }
        if self.port == Port::Publishes {
            return Err(Status::invalid_argument("it has more to say than any subscriber"));
        }
        let claim = self.claim.take().unwrap_or_else(|| self.room.claim(self.sender()));
        if !self.claim.insert(claim).grow() {
            return Err(Status::resource_exhausted("too many large messages are arriving at once"));
        }
        Ok(SHARE_BYTES)
    }

    /// `None` once the minion has hung up. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        if self.arrived.is_empty() {
            (self.arrived, self.claim) = Default::default();
        }
        loop {
            if let Some(message) = self.decoder.next(&mut self.arrived).map_err(refused)? {
                return Ok(Some(message));
            }
            let free = self.make_room()?;
            self.arrived.reserve(READ_BYTES.min(free));
            let mut space = (&mut self.arrived).limit(free);
            let reading = self.connection.read_buf(&mut space);
            let count = match self.claim {
                None => reading.await?,
                Some(_) => timeout(STALL_MAX, reading)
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

//! Where messages begin and end, on ZeroMQ (ZMTP 3.0) and on Salt's TCP transport.
//!
//! A master needs only to answer one REQ socket, or write to one SUB socket, on a connection that it already
//! holds. ZMTP libraries own their listeners, and send to all subscribers alike.

use brine_proto::{Value, map};
use bytes::{Buf, Bytes, BytesMut};

use super::Fields;
use super::pack::{self, Measure, STRANGER_ITEMS_MAX};
use crate::Refused;

/// The largest return, and room for its wrapping.
pub const MESSAGE_BYTES_MAX: usize = 65 << 20;
const TOO_LARGE: Refused = Refused("the message is too large");

const GREETING_BYTES: usize = 64;
/// The signature, version 3.0, and the mechanism.
const GREETING: &[u8] = b"\xff\0\0\0\0\0\0\0\x01\x7f\x03\0NULL";
const READY: &[u8] = b"\x05READY";
const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Zmq,
    Tcp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Requests,
    Publishes,
}

impl Transport {
    /// ZeroMQ starts with its signature, and Salt's own transport with a map of `head` and `body`.
    pub fn of(first_byte: u8) -> Option<Self> {
        match first_byte {
            0xff => Some(Self::Zmq),
            0x82 => Some(Self::Tcp),
            _ => None,
        }
    }

    /// What the master says before anything else.
    pub fn greeting(self, port: Port) -> Vec<u8> {
        let socket_type: &[u8] = match (self, port) {
            (Self::Tcp, _) => return Vec::new(),
            (Self::Zmq, Port::Requests) => b"\0\0\0\x06ROUTER",
            (Self::Zmq, Port::Publishes) => b"\0\0\0\x03PUB",
        };
        let mut greeting = GREETING.to_vec();
        greeting.resize(GREETING_BYTES, 0);
        greeting.extend(zmq_frame(COMMAND, &[READY, b"\x0bSocket-Type", socket_type].concat()));
        greeting
    }

    /// What a reply has to repeat, and the message itself.
    pub fn unwrap(self, message: &[u8]) -> Result<(Value, Value), Refused> {
        match self {
            Self::Zmq => Ok((Value::Null, pack::decode(message, STRANGER_ITEMS_MAX)?)),
            Self::Tcp => {
                let mut frame = Fields::decode(message, STRANGER_ITEMS_MAX)?;
                Ok((frame.take("head"), frame.take("body")))
            }
        }
    }

    pub fn reply(self, head: Value, body: Value) -> Vec<u8> {
        match self {
            Self::Zmq => [zmq_frame(MORE, &[]), zmq_frame(0, &pack::encode(&body))].concat(),
            Self::Tcp => pack::encode(&map! { "head" => head, "body" => body }.into()),
        }
    }

    /// `filters` is whether the subscriber has `zmq_filtering`, and so wants a topic first.
    pub fn publish(self, payload: &Value, filters: bool) -> Vec<u8> {
        match self {
            Self::Zmq if filters => [zmq_frame(MORE, b"broadcast"), self.publish(payload, false)].concat(),
            Self::Zmq => zmq_frame(0, &pack::encode(payload)),
            Self::Tcp => self.reply(map! {}.into(), Value::Bytes(pack::encode(payload))),
        }
    }
}

fn zmq_frame(flags: u8, body: &[u8]) -> Vec<u8> {
    match u8::try_from(body.len()) {
        Ok(size) => [&[flags, size], body].concat(),
        Err(_) => [&[flags | LONG][..], &(body.len() as u64).to_be_bytes(), body].concat(),
    }
}

/// Takes messages off the front of what has arrived on one connection.
pub struct Decoder {
    transport: Transport,
    is_greeted: bool,
    measure: Measure,
}

impl Decoder {
    pub fn new(transport: Transport) -> Self {
        Self { transport, is_greeted: false, measure: Measure::default() }
    }

    pub fn next(&mut self, arrived: &mut BytesMut) -> Result<Option<Bytes>, Refused> {
        match self.transport {
            Transport::Zmq => self.next_of_zmq(arrived),
            Transport::Tcp => match self.measure.of(arrived)? {
                Some(length) => Ok(Some(arrived.split_to(length).freeze())),
                None if arrived.len() > MESSAGE_BYTES_MAX => Err(TOO_LARGE),
                None => Ok(None),
            },
        }
    }

    fn next_of_zmq(&mut self, arrived: &mut BytesMut) -> Result<Option<Bytes>, Refused> {
        if !self.is_greeted {
            let Some(greeting) = arrived.get(..GREETING_BYTES) else { return Ok(None) };
            if greeting[9] != 0x7f || greeting[10] < 3 || !greeting[12..].starts_with(b"NULL\0") {
                return Err(Refused("it does not speak ZMTP 3 as Salt does"));
            }
            arrived.advance(GREETING_BYTES);
            self.is_greeted = true;
        }
        while let Some((flags, body)) = split_zmq_frame(arrived)? {
            match flags & (COMMAND | MORE) {
                0 => return Ok(Some(body)),
                // The delimiter that a REQ socket puts first.
                MORE if body.is_empty() => {}
                COMMAND if body.starts_with(READY) => {}
                _ => return Err(Refused("it sent a frame that Salt does not use")),
            }
        }
        Ok(None)
    }
}

fn split_zmq_frame(arrived: &mut BytesMut) -> Result<Option<(u8, Bytes)>, Refused> {
    let mut rest = &arrived[..];
    let Ok(flags) = rest.try_get_u8() else { return Ok(None) };
    let Ok(size) = rest.try_get_uint(if flags & LONG == 0 { 1 } else { 8 }) else { return Ok(None) };
    let size = usize::try_from(size).ok().filter(|size| *size <= MESSAGE_BYTES_MAX).ok_or(TOO_LARGE)?;
    if rest.len() < size {
        return Ok(None);
    }
    let header = arrived.len() - rest.len();
    arrived.advance(header);
    Ok(Some((flags, arrived.split_to(size).freeze())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(transport: Transport, stream: &[u8]) -> Result<Vec<Bytes>, Refused> {
        let (mut decoder, mut arrived, mut frames) = (Decoder::new(transport), BytesMut::new(), Vec::new());
        for byte in stream {
            arrived.extend([*byte]);
            frames.extend(decoder.next(&mut arrived)?);
        }
        Ok(frames)
    }

    #[test]
    fn zmq_frames_are_found_byte_by_byte() {
        let ready = zmq_frame(COMMAND, b"\x05READY\x0bSocket-Type\0\0\0\x03SUB");
        let (greeting, body) = (Transport::Zmq.greeting(Port::Requests), Value::from("x".repeat(300)));
        let stream = [&greeting[..GREETING_BYTES], &ready, &Transport::Zmq.reply(Value::Null, body.clone())];
        let expected = [pack::encode(&body)];
        assert_eq!(frames(Transport::Zmq, &stream.concat()).unwrap(), expected);
    }

    #[test]
    fn an_oversized_frame_is_refused_by_its_header() {
        let stream = [Transport::Zmq.greeting(Port::Requests), vec![LONG, 0, 0, 0, 1, 0, 0, 0, 0]].concat();
        assert_eq!(frames(Transport::Zmq, &stream), Err(TOO_LARGE));
    }
}

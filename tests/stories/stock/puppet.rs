//! A stock minion that a test steers message by message.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use brine_compat::keys::{Rsa, Seal};
use brine_compat::wire::envelope::Digest;
use brine_compat::wire::framing::{Decoder, Port, Transport};
use brine_compat::wire::{Fields, pack};
use brine_proto::net::SaltKey;
use brine_proto::wire::request_id;
use brine_proto::{Jid, Map, Value, map};
use bytes::BytesMut;

use super::PUBLISH_PORT;
use crate::support::{AGENT_PORT, Fleet, eventually};

pub struct Wire {
    pub stream: TcpStream,
    transport: Transport,
    decoder: Decoder,
    arrived: BytesMut,
}

impl Wire {
    pub fn open(host: &str, port: u16, transport: Transport) -> Self {
        let stream = eventually("the port opens", || TcpStream::connect((host, port)), Result::is_ok);
        Self::over(stream.unwrap(), transport)
    }

    pub fn over(mut stream: TcpStream, transport: Transport) -> Self {
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream.write_all(&transport.greeting(Port::Requests)).unwrap();
        Self { stream, transport, decoder: Decoder::new(transport), arrived: BytesMut::new() }
    }

    pub fn send(&mut self, message: Map) {
        self.stream.write_all(&self.transport.reply(map! { "mid" => 1 }.into(), message.into())).unwrap();
    }

    /// After [`Puppet::try_sign_in`].
    pub fn was_answered(mut self) -> bool {
        self.receive().expect("the master stays") != "bad load".into()
    }

    /// `None` if the master hangs up.
    pub fn receive(&mut self) -> Option<Value> {
        loop {
            if let Some(message) = self.decoder.next(&mut self.arrived).unwrap() {
                return Some(self.transport.unwrap(&message).unwrap().1);
            }
            let mut piece = [0; 4096];
            match self.stream.read(&mut piece) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    panic!("the master says nothing")
                }
                Ok(0) | Err(_) => return None,
                Ok(count) => self.arrived.extend_from_slice(&piece[..count]),
            }
        }
    }
}

pub struct Puppet {
    pub id: &'static str,
    pub key: SaltKey,
    pub host: String,
    /// The keys for requests and for publishes, once it has signed in.
    seals: Vec<Seal>,
}

pub fn clear(load: Map) -> Map {
    map! { "enc" => "clear", "version" => 3, "load" => load }
}

fn algorithms() -> Map {
    map! { "enc_algo" => "OAEP-SHA224", "sig_algo" => "PKCS1v15-SHA224" }
}

pub fn with(mut map: Map, more: Map) -> Map {
    map.extend(more);
    map
}

impl Puppet {
    pub fn new(fleet: &Fleet, id: &'static str) -> Self {
        Self { id, key: SaltKey::generate(), host: fleet.host(0), seals: Vec::new() }
    }

    pub fn accepted(fleet: &Fleet, id: &'static str) -> Self {
        let mut puppet = Self::new(fleet, id);
        assert_eq!(puppet.sign_in(), Some(true.into()));
        fleet.master().run(&["key", "-y", "-a", id]).succeeded();
        assert_eq!(puppet.sign_in(), None);
        puppet
    }

    pub fn exchange(&self, message: Map) -> Value {
        let mut wire = Wire::open(&self.host, AGENT_PORT, Transport::Zmq);
        wire.send(message);
        wire.receive().expect("the master answers")
    }

    pub fn knock(&self) -> Map {
        let nonce = hex::encode(request_id());
        with(
            algorithms(),
            map! { "cmd" => "_auth", "id" => self.id, "pub" => self.key.public().pem(), "nonce" => nonce },
        )
    }

    /// Replies keep their order, so the refusal of a second request shows if the sign-in got none.
    pub fn try_sign_in(&self) -> Wire {
        let mut wire = Wire::open(&self.host, AGENT_PORT, Transport::Tcp);
        wire.send(clear(self.knock()));
        wire.send(clear(map! { "cmd" => "_file_envs" }));
        wire
    }

    /// The reply's `ret`, which an accepted minion does not get.
    pub fn sign_in(&mut self) -> Option<Value> {
        // This port opens once the master serves stock minions.
        Wire::open(&self.host, PUBLISH_PORT, Transport::Tcp);
        let knock = self.knock();
        let load = Fields::of(self.exchange(clear(knock.clone()))).unwrap().octets("load").unwrap();
        let (mut load, key) =
            (Fields::decode(&load, pack::ITEMS_MAX).unwrap(), Rsa::private(&self.key).unwrap());
        assert_eq!(load.0.get("nonce"), knock.get("nonce"));
        let seal = |name| Seal::from_text(&key.decrypt(Digest::Sha224, &load.octets(name)?).unwrap());
        self.seals = ["session", "aes"].into_iter().filter_map(seal).collect();
        load.0.remove("ret")
    }

    pub fn token(&self) -> Value {
        Value::Bytes(Rsa::private(&self.key).unwrap().stamp(b"salt").unwrap())
    }

    /// A request as a minion would send it, but for what `load` overrides.
    pub fn sealed(&self, load: Map) -> Map {
        let (nonce, now) = (hex::encode(request_id()), Jid::now().0 / 1_000_000);
        let load = with(map! { "id" => self.id, "nonce" => nonce, "ts" => now, "tok" => self.token() }, load);
        let load = Value::Bytes(self.seals[0].close("", &load.into()));
        with(algorithms(), map! { "enc" => "aes", "version" => 3, "id" => self.id, "load" => load })
    }

    /// The reply, opened if it is sealed.
    pub fn deliver(&self, request: Map) -> Value {
        self.deliver_on(&mut Wire::open(&self.host, AGENT_PORT, Transport::Zmq), request)
    }

    pub fn deliver_on(&self, wire: &mut Wire, request: Map) -> Value {
        wire.send(request);
        match wire.receive().expect("the master answers") {
            Value::Bytes(sealed) => {
                pack::decode(&self.seals[0].open(&sealed).unwrap()[32..], pack::ITEMS_MAX).unwrap()
            }
            other => other,
        }
    }

    pub fn ask(&self, load: Map) -> Value {
        self.deliver(self.sealed(load))
    }

    pub fn subscribe(&self, host: &str) -> Wire {
        let mut wire = Wire::open(host, PUBLISH_PORT, Transport::Tcp);
        let hello = self.seals[1].close("", &map! { "id" => self.id, "tok" => self.token() }.into());
        wire.send(map! { "enc" => "aes", "version" => 3, "load" => Value::Bytes(hello) });
        wire
    }

    /// The next publish that this minion's key opens.
    pub fn read(&self, wire: &mut Wire) -> Value {
        loop {
            let Some(Value::Bytes(payload)) = wire.receive() else { panic!("no publish came") };
            let sealed = Fields::decode(&payload, pack::ITEMS_MAX).unwrap().octets("load").unwrap();
            if let Some(job) = self.seals[1].open(&sealed) {
                return pack::decode(&job, pack::ITEMS_MAX).unwrap();
            }
        }
    }

    pub fn answer(&self, job: &Value, result: impl Into<Value>) -> Value {
        self.ask(
            map! { "cmd" => "_return", "jid" => job.get("jid").unwrap().clone(), "return" => result.into() },
        )
    }

    /// Subscribes, and answers the master's first probes.
    pub fn listen(&self, fleet: &Fleet, host: &str) -> Wire {
        self.ask(map! { "cmd" => "_pillar", "grains" => map! { "saltversion" => "3006.99" } });
        let mut wire = self.subscribe(host);
        self.answer(&self.read(&mut wire), false);
        fleet.await_agent(self.id, "connected");
        wire
    }

    /// The next job that is no probe. Asked what it runs, the minion says nothing.
    pub fn next_job(&self, wire: &mut Wire) -> Value {
        let is_probe = |job: &Value| job.get("jid").and_then(Value::as_str).unwrap().starts_with('0');
        std::iter::repeat_with(|| self.read(wire)).find(|job| !is_probe(job)).unwrap()
    }
}

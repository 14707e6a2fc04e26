//! The one master that a stock minion believes it is talking to. Times are seconds since 1970.

use std::time::Duration;

use brine_proto::net::{PublicKey, SaltKey};
use brine_proto::wire::StockIdentity;
use brine_proto::{AgentId, Hash, Map, Value, map};
use bytes::Bytes;

use super::keyring::Keyring;
use super::{Rsa, Seal, random};
use crate::Refused;
use crate::wire::envelope::{self, Digest, Digests, Sealed, SignIn};
use crate::wire::{Fields, pack};

/// What a minion stamps to show that it holds its key.
const TOKEN: &[u8] = b"salt";

/// An id, and the RSA key that is accepted for it.
#[derive(Clone, Debug)]
pub struct Minion {
    pub id: AgentId,
    pub key: PublicKey,
}

pub enum Verdict {
    Accepted {
        publish_port: u16,
    },
    Pending,
    /// It makes the minion exit.
    Rejected,
}

/// What a request needs for its reply, once its sender has been proved.
pub struct Request {
    pub nonce: String,
    /// By the minion's clock.
    pub sent: u64,
    seal: Seal,
    digests: Digests,
}

pub struct Host {
    key: Rsa,
    public_text: String,
    keyring: Keyring,
}

/// `public_text` is Salt's `master.pub`, which minions compare letter by letter.
pub fn identity(key: &SaltKey, public_text: &str) -> StockIdentity {
    StockIdentity {
        private_key: key.pem(),
        public_key: Vec::from_iter(public_text.trim_start_matches('\u{feff}').trim().lines()).join("\n"),
        secret: Bytes::copy_from_slice(&random::<32>()),
        generated: false,
    }
}

impl Host {
    pub fn new(key: &SaltKey, identity: &StockIdentity) -> Result<Self, Refused> {
        let (public_text, keyring) = (identity.public_key.clone(), Keyring::new(&identity.secret));
        Ok(Self { key: Rsa::private(key)?, public_text, keyring })
    }

    /// The reply to a sign-in. Every one is signed, and repeats the nonce.
    pub fn answer(
        &self,
        asked: &SignIn,
        minion: &Minion,
        verdict: Verdict,
        now: u64,
    ) -> Result<Value, Refused> {
        let mut load = match verdict {
            Verdict::Accepted { publish_port } => self.welcome(asked, minion, publish_port, now)?,
            Verdict::Pending => map! { "ret" => true },
            Verdict::Rejected => map! { "ret" => false },
        };
        load.insert("nonce", &asked.nonce);
        let (load, signature) = self.signed(asked.digests.signing, load)?;
        Ok(map! { "enc" => "clear", "load" => load, "sig" => signature }.into())
    }

    fn welcome(&self, asked: &SignIn, minion: &Minion, publish_port: u16, now: u64) -> Result<Map, Refused> {
        let (theirs, digest) = (Rsa::public(&minion.key)?, asked.digests.encryption);
        let for_minion = |secret: &[u8]| theirs.encrypt(digest, secret).map(Value::Bytes);
        let publishes = self.keyring.for_publishes(minion, now).text();
        let requests = self.keyring.for_requests(minion, now)[0].text();
        let mut load = map! {
            "enc" => "pub",
            "pub_key" => &self.public_text,
            "publish_port" => u32::from(publish_port),
            "aes" => for_minion(publishes.as_bytes())?,
            "session" => for_minion(requests.as_bytes())?,
            "sig" => Value::Bytes(self.key.stamp(Hash::of(publishes.as_bytes()).to_string().as_bytes())?),
        };
        // A token for another master's key gets no echo, and the minion then says what is wrong.
        if let Some(token) = asked.token.as_ref().and_then(|token| self.key.decrypt(digest, token).ok()) {
            load.insert("token", for_minion(&token)?);
        }
        Ok(load)
    }

    fn signed(&self, digest: Digest, load: Map) -> Result<(Value, Value), Refused> {
        let load = pack::encode(&load.into());
        let signature = self.key.sign(digest, &load)?;
        Ok((Value::Bytes(load), Value::Bytes(signature)))
    }

    /// Opens a request, which must be sealed with this minion's key, name it, and bear its stamp.
    pub fn open(&self, minion: &Minion, sealed: &Sealed, now: u64) -> Result<(Request, Fields), Refused> {
        let mut seals = self.keyring.for_requests(minion, now).into_iter();
        let opened = seals.find_map(|seal| Some((seal.open(&sealed.load)?, seal)));
        let (text, seal) = opened.ok_or(Refused("it is not sealed with a current session key"))?;
        let mut load = Fields::decode(&text, pack::ITEMS_MAX)?;
        if load.id()? != minion.id {
            return Err(Refused("it speaks for another id"));
        }
        if !Rsa::public(&minion.key)?.has_stamped(TOKEN, &load.octets("tok").unwrap_or_default()) {
            return Err(Refused("its token is missing, or not of its key"));
        }
        let sent = load.take("ts").as_i64().and_then(|time| time.try_into().ok()).unwrap_or(0);
        Ok((Request { nonce: envelope::nonce(&mut load)?, sent, seal, digests: sealed.digests }, load))
    }

    /// Pillar goes under a fresh key for the minion's RSA key, signed together with the nonce.
    pub fn pillar_reply(&self, minion: &Minion, request: &Request, pillar: Map) -> Result<Value, Refused> {
        let seal = Seal(random());
        let key = Value::Bytes(
            Rsa::public(&minion.key)?.encrypt(request.digests.encryption, seal.text().as_bytes())?,
        );
        let load = map! { "key" => key.clone(), "pillar" => pillar, "nonce" => &request.nonce };
        let (data, signature) = self.signed(request.digests.signing, load)?;
        let sealed = seal.close("", &map! { "data" => data, "sig" => signature }.into());
        Ok(map! { "key" => key, "pillar" => Value::Bytes(sealed) }.into())
    }

    /// A minion with `sign_pub_messages` wants its jobs signed.
    pub fn publish(&self, minion: &Minion, job: Map, is_signed: bool, now: u64) -> Result<Value, Refused> {
        self.payload(&self.keyring.for_publishes(minion, now), job, is_signed)
    }

    /// Copies of a job for a subscriber that may be any minion. It can read one, after signing in if need be.
    pub fn publish_to_anyone(&self, job: &Map, now: u64) -> Result<Vec<Value>, Refused> {
        self.keyring
            .for_any_subscriber(now)
            .iter()
            .map(|seal| self.payload(seal, job.clone(), true))
            .collect()
    }

    fn payload(&self, seal: &Seal, job: Map, is_signed: bool) -> Result<Value, Refused> {
        let sealed = seal.close("", &job.into());
        let mut payload = map! { "enc" => "aes" };
        if is_signed {
            payload.insert("sig", Value::Bytes(self.key.sign(Digest::Sha224, &sealed)?));
            payload.insert("sig_algo", "PKCS1v15-SHA224");
        }
        payload.insert("load", Value::Bytes(sealed));
        Ok(payload.into())
    }

    /// How long to wait before [`Host::publish`], for all masters to agree on this minion's key.
    pub fn unsettled_for(&self, minion: &Minion, now: u64) -> Duration {
        self.keyring.unsettled_for(minion, now)
    }
}

impl Request {
    pub fn reply(&self, value: &Value) -> Value {
        Value::Bytes(self.seal.close(&self.nonce, value))
    }
}

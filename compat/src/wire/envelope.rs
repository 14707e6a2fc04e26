//! The outside of a request: all that can be read before its sender is known.

use brine_proto::{AgentId, Map, Value};

use super::Fields;
use crate::Refused;

/// Earlier versions seal requests with a key that the whole fleet has.
const VERSION_MIN: i64 = 3;
const NONCE_BYTES: usize = 32;

#[derive(Debug)]
pub enum Envelope {
    SignIn(SignIn),
    /// A minion asks whether its first master is back.
    Ping,
    Sealed(Sealed),
}

#[derive(Debug)]
pub struct SignIn {
    pub id: AgentId,
    /// PEM.
    pub public_key: String,
    pub nonce: String,
    /// A secret that only the master whom the minion has pinned can read.
    pub token: Option<Vec<u8>>,
    pub autosign_grains: Map,
    pub digests: Digests,
}

#[derive(Debug)]
pub struct Sealed {
    pub id: AgentId,
    pub load: Vec<u8>,
    pub digests: Digests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    Sha1,
    Sha224,
}

/// What the minion has chosen for RSA.
#[derive(Clone, Copy, Debug)]
pub struct Digests {
    pub encryption: Digest,
    pub signing: Digest,
}

impl Digests {
    fn take_from(fields: &mut Fields) -> Result<Self, Refused> {
        let mut digest = |name, scheme| match fields.text(name)?.strip_prefix(scheme) {
            Some("SHA1") => Ok(Digest::Sha1),
            Some("SHA224") => Ok(Digest::Sha224),
            _ => Err(Refused("it asks for an algorithm that Salt does not have")),
        };
        Ok(Self { encryption: digest("enc_algo", "OAEP-")?, signing: digest("sig_algo", "PKCS1v15-")? })
    }
}

impl Envelope {
    pub fn of(message: Value) -> Result<Self, Refused> {
        let mut outer = Fields::of(message)?;
        if outer.take("version").as_i64() < Some(VERSION_MIN) {
            return Err(Refused(
                "its protocol is older than version 3; upgrade it to Salt 3006.12 or 3007.4",
            ));
        }
        match outer.text("enc")?.as_str() {
            "clear" => Self::of_clear(Fields::of(outer.take("load"))?),
            "aes" => Ok(Self::Sealed(Sealed {
                id: outer.id()?,
                load: outer.octets("load").ok_or(Refused("its load is not sealed"))?,
                digests: Digests::take_from(&mut outer)?,
            })),
            _ => Err(Refused("it is neither clear nor sealed")),
        }
    }

    fn of_clear(mut load: Fields) -> Result<Self, Refused> {
        match load.text("cmd")?.as_str() {
            "ping" => Ok(Self::Ping),
            "_auth" => Ok(Self::SignIn(SignIn {
                id: load.id()?,
                public_key: load.text("pub")?,
                nonce: nonce(&mut load)?,
                token: load.octets("token"),
                autosign_grains: load.map("autosign_grains"),
                digests: Digests::take_from(&mut load)?,
            })),
            _ => Err(Refused("only sign-ins are served in the clear, and no operator commands")),
        }
    }
}

pub fn nonce(load: &mut Fields) -> Result<String, Refused> {
    load.optional_text("nonce").filter(|nonce| nonce.len() == NONCE_BYTES).ok_or(Refused("it has no nonce"))
}

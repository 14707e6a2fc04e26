//! Join tokens. A token is a private key: the cluster holds its public half, and an agent never sends it.

use std::fmt;
use std::str::FromStr;

use super::{PrivateKey, PublicKey};
use crate::Hash;
use crate::wire::{self, JoinToken, TokenProof};

const PREFIX: &str = "brine-join-";
const PURPOSE: &str = "join token";

pub struct Token([u8; 32]);

#[derive(Debug, thiserror::Error)]
#[error("a join token is `{PREFIX}` and 64 hex digits, as `brine key token create` prints it")]
pub struct BadToken;

impl Token {
    pub fn generate() -> Self {
        Self(wire::random())
    }

    pub fn public(&self) -> PublicKey {
        PrivateKey::from_seed(&self.0).public()
    }

    pub fn name(&self) -> String {
        name_of(&self.public().0)
    }

    pub fn prove(&self, id: &str, key: &PublicKey) -> TokenProof {
        let signature = PrivateKey::from_seed(&self.0).sign(PURPOSE, &claim(id, key));
        TokenProof { public_key: self.public().0, signature }
    }
}

fn claim(id: &str, key: &PublicKey) -> Vec<u8> {
    [&key.0, id.as_bytes()].concat()
}

/// The short name under which a token is listed. It tells nothing of the token.
fn name_of(public_key: &[u8]) -> String {
    format!("{:.16}", Hash::of(public_key))
}

impl TokenProof {
    pub fn token_name(&self) -> String {
        name_of(&self.public_key)
    }

    pub fn is_for(&self, token: &JoinToken, id: &str, key: &PublicKey) -> bool {
        PublicKey(token.public_key.clone()).signed(PURPOSE, &claim(id, key), &self.signature)
    }
}

impl JoinToken {
    pub fn name(&self) -> String {
        name_of(&self.public_key)
    }

    /// Why it admits nobody any more, if it does not.
    pub fn lapse(&self, now: u64) -> Option<&'static str> {
        (self.used >= self.uses).then_some("used up").or((now >= self.expires).then_some("expired"))
    }
}

impl FromStr for Token {
    type Err = BadToken;

    fn from_str(text: &str) -> Result<Self, BadToken> {
        let digits = text.trim().strip_prefix(PREFIX).ok_or(BadToken)?;
        hex::FromHex::from_hex(digits).map(Self).map_err(|_| BadToken)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{PREFIX}{}", hex::encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_holds_for_one_id_and_key_only() {
        let (token, key) = (Token::generate(), PrivateKey::generate().public());
        let listed = JoinToken { public_key: token.public().0, ..JoinToken::default() };
        let proof = format!("{token}\r\n").parse::<Token>().unwrap().prove("web1", &key);
        assert!(proof.is_for(&listed, "web1", &key));
        assert!(!proof.is_for(&listed, "web2", &key));
        assert!(!proof.is_for(&listed, "web1", &PrivateKey::generate().public()));
    }
}

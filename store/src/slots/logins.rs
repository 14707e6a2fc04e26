//! The records of logins.

use brine_proto::wire::Login;
use bytes::Bytes;

use super::Slot;

pub fn login(token_hash: &[u8]) -> Slot<Login> {
    Slot::at([b"u", token_hash].concat())
}

/// The hashes of tokens, by the time at which they expire, then hash.
pub fn expiries() -> Slot<Bytes> {
    Slot::at(b"l")
}

pub fn expiry(login: &Login) -> Slot<Bytes> {
    Slot::at([&expiries().number(login.expires).key, &login.token_hash[..]].concat())
}

pub fn count() -> Slot<u64> {
    Slot::at(b"b")
}

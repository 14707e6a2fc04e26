//! Hashes and base64.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use minijinja::Value;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::Table;
use crate::jinja::error::{Result, error, fail};
use crate::jinja::values::Python;

/// The namespace of the ids that Salt's `uuid` filter makes.
const UUID_NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub const FILTERS: Table = &[
    (
        "md5 sha1 sha256 sha512",
        Plain(|value, args| args.bind([], []).and_then(|_| digest(args.callee, value.bytes()?))),
    ),
    (
        "hmac_compute",
        Plain(|message, args| Ok(hex::encode(sign(message, args.one("shared_secret")?)?).into())),
    ),
    (
        "hmac",
        Plain(|message, args| {
            let ([secret, challenge], []) = args.bind(["shared_secret", "challenge_hmac"], [])?;
            Ok((BASE64_STANDARD.encode(sign(message, secret)?).as_bytes() == challenge.bytes()?).into())
        }),
    ),
    ("base64_encode", Bare(|value| Ok(BASE64_STANDARD.encode(value.bytes()?).into()))),
    ("base64_decode", Bare(decode_base64)),
    ("uuid", Bare(uuid)),
];

pub(super) fn digest(name: &str, bytes: &[u8]) -> Result<Value> {
    Ok(Value::from(match name {
        "md5" => hex::encode(Md5::digest(bytes)),
        "sha1" => hex::encode(Sha1::digest(bytes)),
        "sha224" => hex::encode(Sha224::digest(bytes)),
        "sha256" => hex::encode(Sha256::digest(bytes)),
        "sha384" => hex::encode(Sha384::digest(bytes)),
        "sha512" => hex::encode(Sha512::digest(bytes)),
        _ => fail!("the hash '{name}' is not one of md5, sha1, sha224, sha256, sha384 and sha512"),
    }))
}

fn sign(message: &Value, secret: &Value) -> Result<Vec<u8>> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.bytes()?).map_err(|cause| error(cause.to_string()))?;
    Ok(mac.chain_update(message.bytes()?).finalize().into_bytes().to_vec())
}

/// As in Python, line breaks and other foreign characters are skipped. What is not UTF-8 stays bytes.
fn decode_base64(value: &Value) -> Result<Value> {
    let digits =
        value.bytes()?.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    let bytes = BASE64_STANDARD
        .decode(Vec::from_iter(digits))
        .map_err(|cause| error(format!("invalid base64: {cause}")))?;
    Ok(String::from_utf8(bytes).map_or_else(|invalid| Value::from_bytes(invalid.into_bytes()), Value::from))
}

/// A version 5 UUID.
fn uuid(name: &Value) -> Result<Value> {
    let mut bytes =
        Sha1::new().chain_update(UUID_NAMESPACE.to_be_bytes()).chain_update(name.bytes()?).finalize();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-").into())
}

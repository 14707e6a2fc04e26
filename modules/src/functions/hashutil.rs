//! `hashutil`: hashes, signatures and base64.

use std::path::PathBuf;

use anyhow::Context as _;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use brine_proto::Value;
use brine_sls::data::text_or_bytes;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::Sha256;

use crate::source::checksum::Algorithm;
use crate::{FromValue, Function, Result, disk, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    DIGEST, DIGEST_FILE, MD5_DIGEST, SHA256_DIGEST, SHA512_DIGEST, BASE64_B64ENCODE, BASE64_B64DECODE,
    BASE64_ENCODESTRING, BASE64_ENCODEFILE, BASE64_DECODEFILE, HMAC_COMPUTE, HMAC_SIGNATURE, GITHUB_SIGNATURE,
];

/// The bytes that make one line of 76 base64 characters.
const LINE_BYTES: usize = 57;

/// Bytes, or text as UTF-8.
struct Data(Vec<u8>);

impl FromValue for Data {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Bytes(bytes) => Ok(Self(bytes)),
            other => String::from_value(other).map(|text| Self(text.into_bytes())),
        }
    }
}

/// The hash of a string, in hexadecimal.
#[function(quick)]
fn digest(instr: Data, #[arg(default = "md5")] checksum: Algorithm) -> Result<String> {
    Ok(checksum.of_reader(&instr.0[..])?)
}

/// The hash of a file, in hexadecimal.
#[function(read_only)]
fn digest_file(infile: PathBuf, #[arg(default = "md5")] checksum: Algorithm) -> Result<String> {
    checksum.of_file(&infile)
}

/// The MD5 of a string.
#[function(quick)]
fn md5_digest(instr: Data) -> Result<String> {
    digest(instr, Algorithm::named("md5")?)
}

/// The SHA-256 of a string.
#[function(quick)]
fn sha256_digest(instr: Data) -> Result<String> {
    digest(instr, Algorithm::SHA256)
}

/// The SHA-512 of a string.
#[function(quick)]
fn sha512_digest(instr: Data) -> Result<String> {
    digest(instr, Algorithm::named("sha512")?)
}

/// A string in base64, on one line.
#[function(quick)]
fn base64_b64encode(instr: Data) -> String {
    STANDARD.encode(instr.0)
}

/// A string in base64, in lines of 76 characters.
#[function(quick)]
fn base64_encodestring(instr: Data) -> String {
    instr.0.chunks(LINE_BYTES).map(|line| STANDARD.encode(line) + "\n").collect()
}

/// A file in base64, in lines of 76 characters.
#[function(read_only)]
fn base64_encodefile(fname: PathBuf) -> Result<String> {
    crate::edit::read_whole(&fname).map(|bytes| base64_encodestring(Data(bytes)))
}

fn decoded(Data(mut text): Data) -> Result<Vec<u8>> {
    text.retain(|byte| !byte.is_ascii_whitespace());
    STANDARD.decode(text).context("that is not base64")
}

/// What base64 stands for: text, or bytes if it is not UTF-8.
#[function(quick, alias = "base64_decodestring")]
fn base64_b64decode(instr: Data) -> Result<Value> {
    decoded(instr).map(text_or_bytes)
}

/// Writes what base64 stands for to a file.
#[function]
fn base64_decodefile(instr: Data, outfile: PathBuf) -> Result<bool> {
    disk::write(&outfile, &decoded(instr)?).map(|()| true)
}

fn signed<M: Mac + KeyInit>(message: Data, secret: Data) -> Result<M> {
    Ok(M::new_from_slice(&secret.0)?.chain_update(message.0))
}

/// The HMAC-SHA256 of a string, in hexadecimal.
#[function(quick)]
fn hmac_compute(string: Data, shared_secret: Data) -> Result<String> {
    Ok(hex::encode(signed::<Hmac<Sha256>>(string, shared_secret)?.finalize().into_bytes()))
}

/// Whether an HMAC-SHA256 in base64 is right.
#[function(quick)]
fn hmac_signature(string: Data, shared_secret: Data, challenge_hmac: Data) -> Result<bool> {
    let expected = signed::<Hmac<Sha256>>(string, shared_secret)?;
    Ok(decoded(challenge_hmac).is_ok_and(|challenge| expected.verify_slice(&challenge).is_ok()))
}

/// Whether a webhook's signature, `sha1=HEX` or `sha256=HEX`, is right.
#[function(quick)]
fn github_signature(string: Data, shared_secret: Data, challenge_hmac: String) -> Result<bool> {
    let (algorithm, digits) = challenge_hmac.split_once('=').unwrap_or_default();
    let challenge = hex::decode(digits).unwrap_or_default();
    match algorithm {
        "sha1" => Ok(signed::<Hmac<Sha1>>(string, shared_secret)?.verify_slice(&challenge).is_ok()),
        "sha256" => Ok(signed::<Hmac<Sha256>>(string, shared_secret)?.verify_slice(&challenge).is_ok()),
        _ => anyhow::bail!("a signature starts with `sha1=` or `sha256=`"),
    }
}

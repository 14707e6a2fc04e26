//! The SHA-256 hashes that name content. AWS-LC is twice as fast as `sha2` on a processor without SHA instructions.

use std::fmt;
use std::io::{self, Read, Write};

use aws_lc_rs::digest::{self, Context, Digest, SHA256};
use serde::{Deserialize, Serialize};

const READ_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        digest::digest(&SHA256, bytes).into()
    }

    /// The hash and length of everything that `reader` gives.
    pub fn of_reader(reader: impl Read) -> io::Result<(Self, u64)> {
        let mut sink = HashingWriter::new(io::sink());
        let size = io::copy(&mut io::BufReader::with_capacity(READ_BYTES, reader), &mut sink)?;
        Ok((sink.finish().0, size))
    }

    /// Its first eight bytes, to tell a few things apart.
    pub fn short(self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|place| self.0[place]))
    }

    pub fn from_slice(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }
}

impl From<Digest> for Hash {
    fn from(digest: Digest) -> Self {
        Self::from_slice(digest.as_ref()).expect("the digest is SHA-256")
    }
}

impl std::str::FromStr for Hash {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// A key's fingerprint as Salt writes it: the SHA-256 of the lines between the PEM markers.
pub fn pem_fingerprint(pem: &str) -> String {
    let lines = pem.lines().filter(|line| !line.is_empty() && !line.contains("-----"));
    let body: String = lines.flat_map(|line| [line, "\n"]).collect();
    Hash::of(body.as_bytes()).0.map(|byte| format!("{byte:02x}")).join(":")
}

/// Hashes what passes through it.
pub struct HashingWriter<W> {
    inner: W,
    hasher: Context,
}

impl<W: Write> HashingWriter<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Context::new(&SHA256) }
    }

    pub fn finish(self) -> (Hash, W) {
        (self.hasher.finish().into(), self.inner)
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

//! The hashes that users give for their sources, and the files that list them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::Value;
use sha2::Digest;

use crate::disk::Doing;
use crate::{FromValue, Result};

#[derive(Clone, Copy, Debug)]
pub struct Algorithm {
    pub name: &'static str,
    /// The length of a hash, in hexadecimal digits.
    digits: usize,
    digest: fn(&mut dyn Read) -> io::Result<String>,
}

const ALGORITHMS: [Algorithm; 6] = [
    Algorithm { name: "md5", digits: 32, digest: digest::<md5::Md5> },
    Algorithm { name: "sha1", digits: 40, digest: digest::<sha1::Sha1> },
    Algorithm { name: "sha224", digits: 56, digest: digest::<sha2::Sha224> },
    Algorithm::SHA256,
    Algorithm { name: "sha384", digits: 96, digest: digest::<sha2::Sha384> },
    Algorithm { name: "sha512", digits: 128, digest: digest::<sha2::Sha512> },
];

fn digest<D: Digest>(reader: &mut dyn Read) -> io::Result<String> {
    let (mut hasher, mut reader) = (D::new(), BufReader::with_capacity(64 << 10, reader));
    loop {
        let count = reader.fill_buf().inspect(|block| hasher.update(block))?.len();
        if count == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        reader.consume(count);
    }
}

impl Algorithm {
    pub const SHA256: Self = Self { name: "sha256", digits: 64, digest: digest::<sha2::Sha256> };

    pub fn named(name: &str) -> Result<Self> {
        let found = ALGORITHMS.into_iter().find(|known| known.name.eq_ignore_ascii_case(name));
        let names = || ALGORITHMS.map(|known| known.name).join(", ");
        found.with_context(|| format!("Invalid hash type '{name}'. Supported hash types are: {}", names()))
    }

    /// The hash, in hexadecimal, of everything that `reader` gives.
    pub fn of_reader(self, mut reader: impl Read) -> io::Result<String> {
        (self.digest)(&mut reader)
    }

    pub fn of_file(self, path: &Path) -> Result<String> {
        File::open(path).and_then(|file| self.of_reader(file)).doing("read", path)
    }
}

impl FromValue for Algorithm {
    fn from_value(value: Value) -> Result<Self> {
        Self::named(&String::from_value(value)?)
    }
}

#[derive(Clone, Debug)]
pub struct Checksum {
    pub algorithm: Algorithm,
    /// In lower case.
    pub hex: String,
}

impl Checksum {
    /// Reads `sha256=HEX`, `sha256:HEX`, or bare digits whose count tells the algorithm.
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digits) =
            text.split_once(['=', ':']).map_or((None, text), |(name, hex)| (Some(name), hex));
        let checksum = Self::bare(digits.trim()).with_context(|| {
            format!(
                "Source hash {text} is invalid: give a hash, TYPE=HASH, or the address of a file of hashes"
            )
        })?;
        if let Some(name) = name {
            let (named, fitting) = (Algorithm::named(name.trim())?.name, checksum.algorithm.name);
            ensure!(
                named == fitting,
                "Invalid length for hash type '{named}': the hash has that of {fitting}"
            );
        }
        Ok(checksum)
    }

    fn bare(digits: &str) -> Option<Self> {
        let algorithm = ALGORITHMS.into_iter().find(|known| known.digits == digits.len())?;
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hex.then(|| Self { algorithm, hex: digits.to_ascii_lowercase() })
    }

    /// The hash on the line that has the earliest of `names`, or else the first hash of the listing.
    pub fn find_in(listing: &str, names: &[&str]) -> Option<Self> {
        let hash_on =
            |line: &str| line.split(|letter: char| !letter.is_ascii_alphanumeric()).find_map(Self::bare);
        let is_about = |line: &str, name: &str| {
            let before = |text: &str| text.is_empty() || text.ends_with([' ', '\t', '/', '\\', '*', '(']);
            let after = |text: &str| text.is_empty() || text.starts_with([' ', '\t', ')']);
            line.match_indices(name).any(|(at, _)| before(&line[..at]) && after(&line[at + name.len()..]))
        };
        let about = |name: &&str| listing.lines().filter(|line| is_about(line, name)).find_map(hash_on);
        names
            .iter()
            .filter(|name| !name.is_empty())
            .find_map(about)
            .or_else(|| listing.lines().find_map(hash_on))
    }

    pub fn matches(&self, path: &Path) -> Result<bool> {
        Ok(self.algorithm.of_file(path)? == self.hex)
    }

    /// Fails unless the file at `path`, which came from `source`, has this hash.
    pub fn verify(&self, path: &Path, source: &impl std::fmt::Display) -> Result<()> {
        let (Self { algorithm: Algorithm { name, .. }, hex }, actual) = (self, self.algorithm.of_file(path)?);
        ensure!(
            actual == *hex,
            "Specified {name} checksum for {source} ({hex}) does not match actual checksum ({actual})"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_searched_by_name_in_gnu_and_bsd_form() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(64));
        let listing = format!("{a}  old-tool.tgz\r\n{b} *dist/tool.tgz\r\nSHA256 (other.zip) = {c}\r\n");
        let found = |names: &[&str]| Checksum::find_in(&listing, names).unwrap().hex;
        assert_eq!(found(&["tool.tgz"]), b);
        assert_eq!(found(&["", "other.zip", "tool.tgz"]), c);
        assert_eq!(found(&["unlisted"]), a);
    }

    #[test]
    fn a_hash_must_fit_its_type() {
        assert_eq!(Checksum::parse(&"AB".repeat(16)).unwrap().algorithm.name, "md5");
        assert!(Checksum::parse(&format!("sha256={}", "ab".repeat(16))).is_err());
        assert!(Checksum::parse(&"zz".repeat(16)).is_err());
    }
}

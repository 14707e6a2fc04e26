//! `known_hosts`: the keys of other hosts.

use anyhow::{Context as _, ensure};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use brine_proto::{Map, Value, map};
use hmac::{Hmac, KeyInit, Mac};

use super::{KeyFile, fingerprint, key_type};
use crate::source::checksum::Algorithm;
use crate::system::{flags, one_word, tool, valued};
use crate::{Arguments, Result, edit};

const SSH_PORT: u16 = 22;

#[derive(Clone)]
pub struct HostKey {
    /// Names with commas between them, or the hash of one.
    hostname: String,
    enc: String,
    key: String,
}

fn hashed(name: &str, salt: &[u8]) -> Option<String> {
    let hash = Hmac::<sha1::Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes();
    Some(format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash)))
}

impl HostKey {
    /// Lines that revoke a key or name an authority are not hosts' keys.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(String::from);
        let entry = Self { hostname: words.next()?, enc: words.next()?, key: words.next()? };
        (!entry.hostname.starts_with(['#', '@'])).then_some(entry)
    }

    fn is_for(&self, name: &str) -> bool {
        let salt = self
            .hostname
            .strip_prefix("|1|")
            .and_then(|rest| BASE64_STANDARD.decode(rest.split('|').next()?).ok());
        match salt {
            Some(salt) => hashed(name, &salt).as_ref() == Some(&self.hostname),
            None => self.hostname.split(',').any(|known| known.eq_ignore_ascii_case(name)),
        }
    }

    /// It may be written as Salt writes it, or as OpenSSH does.
    fn has_fingerprint(&self, wanted: &str, algorithm: Algorithm) -> bool {
        let hex_of = |hash| BASE64_STANDARD_NO_PAD.decode(hash).map(hex::encode).unwrap_or_default();
        let (wanted, algorithm) = match wanted.strip_prefix("SHA256:") {
            Some(hash) => (hex_of(hash), Algorithm::SHA256),
            None => (wanted.replace(':', "").to_lowercase(), algorithm),
        };
        fingerprint(&self.key, algorithm).is_some_and(|own| own.replace(':', "") == wanted)
    }

    fn describe(&self) -> Map {
        map! { "hostname" => &self.hostname, "key" => &self.key, "enc" => &self.enc }
    }
}

/// Keys with their fingerprints, or `None` for no keys.
pub fn described(keys: &[HostKey], algorithm: Algorithm) -> Option<Value> {
    let describe = |entry: &HostKey| {
        let mut described = entry.describe();
        described.insert("fingerprint", fingerprint(&entry.key, algorithm));
        described
    };
    (!keys.is_empty()).then(|| keys.iter().map(describe).collect())
}

/// The keys that a server presents.
pub fn scan(
    hostname: &str,
    enc: Option<&String>,
    port: Option<u16>,
    hash: bool,
    timeout: u32,
) -> Result<Vec<HostKey>> {
    let port = port.map(|port| port.to_string());
    let options = valued([("-t", enc), ("-p", port.as_ref()), ("-T", Some(&timeout.to_string()))]);
    let found =
        tool("ssh-keyscan")?.args(options).args(flags([(hash, "-H")])).args(["--", hostname]).run()?;
    Ok(found.stdout_text().lines().filter_map(HostKey::parse).collect())
}

/// One host in a file.
pub struct Known {
    pub file: KeyFile,
    pub config: String,
    /// With its port, unless that is the usual one.
    name: String,
}

impl Known {
    pub fn open(
        user: Option<&String>,
        hostname: &str,
        config: Option<&String>,
        port: Option<u16>,
    ) -> Result<Self> {
        one_word("host name", hostname)?;
        let usual = if user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" };
        let config = config.map_or(usual, String::as_str).to_owned();
        let name = port
            .filter(|port| *port != SSH_PORT)
            .map_or(hostname.into(), |port| format!("[{hostname}]:{port}"));
        Ok(Self {
            file: KeyFile::open(user.map(String::as_str), &config)?,
            config,
            name: name.to_lowercase(),
        })
    }

    pub fn keys(&self) -> Vec<HostKey> {
        self.file.text.lines().filter_map(HostKey::parse).filter(|entry| entry.is_for(&self.name)).collect()
    }

    /// Removes the host's keys, or those of one type. Other hosts on the same line keep theirs.
    pub fn forget(&mut self, enc: Option<&str>) {
        let what_stays = |line: &str| match HostKey::parse(line) {
            Some(entry) if entry.is_for(&self.name) && enc.is_none_or(|enc| enc == entry.enc) => {
                let is_other = |name: &&str| !name.starts_with('|') && !name.eq_ignore_ascii_case(&self.name);
                let others = Vec::from_iter(entry.hostname.split(',').filter(is_other)).join(",");
                (!others.is_empty()).then(|| line.replacen(&entry.hostname, &others, 1) + "\n")
            }
            _ => Some(format!("{line}\n")),
        };
        self.file.text = self.file.text.lines().filter_map(what_stays).collect();
    }
}

/// The key that a host should have in a file.
#[derive(Arguments)]
pub struct Expectation {
    /// The host is asked for its keys, and the one with this fingerprint is saved.
    fingerprint: Option<String>,
    /// The key itself, which needs `enc`. With neither this nor `fingerprint`, whatever the host presents is saved.
    key: Option<String>,
    pub port: Option<u16>,
    /// The type of the key.
    enc: Option<String>,
    /// The file. The default is the user's `.ssh/known_hosts`, or without a user `/etc/ssh/ssh_known_hosts`.
    pub config: Option<String>,
    /// Saves a hash in place of the host's name.
    #[arg(default = true)]
    hash_known_hosts: bool,
    /// Seconds to wait for the host.
    #[arg(default = 5)]
    timeout: u32,
    #[arg(default = "sha256")]
    fingerprint_hash_type: Algorithm,
}

impl Expectation {
    fn enc(&self) -> Result<Option<&str>> {
        self.enc.as_deref().map(key_type).transpose()
    }

    fn keys_of(&self, hostname: &str) -> Result<Vec<HostKey>> {
        if let Some(key) = &self.key {
            let enc = self.enc()?.context("Required argument \"enc\" if using \"key\" argument.")?;
            ensure!(fingerprint(key, Algorithm::SHA256).is_some(), "`key` is not a public key");
            return Ok(vec![HostKey { hostname: hostname.into(), enc: enc.into(), key: key.clone() }]);
        }
        let mut keys = scan(hostname, self.enc.as_ref(), self.port, false, self.timeout)?;
        ensure!(!keys.is_empty(), "Unable to receive remote host keys");
        keys.retain(|key| {
            self.fingerprint
                .as_ref()
                .is_none_or(|wanted| key.has_fingerprint(wanted, self.fingerprint_hash_type))
        });
        ensure!(
            !keys.is_empty(),
            "Remote host public keys found but none of their fingerprints match the one you have provided"
        );
        Ok(keys)
    }

    pub fn is_met(&self, known: &Known, hostname: &str) -> Result<bool> {
        ensure!(
            self.key.is_none() || self.fingerprint.is_none(),
            "Specify either \"key\" or \"fingerprint\", not both."
        );
        let stored = known.keys();
        let is_stored = |wanted: &HostKey| stored.iter().any(|entry| entry.key == wanted.key);
        Ok(match &self.fingerprint {
            Some(wanted) => {
                stored.iter().any(|entry| entry.has_fingerprint(wanted, self.fingerprint_hash_type))
            }
            None if stored.is_empty() && self.key.is_none() => false,
            None => self.keys_of(hostname)?.iter().all(is_stored),
        })
    }

    /// Saves the host's keys, and gives the old ones and the new.
    pub fn meet(&self, mut known: Known, hostname: &str) -> Result<Map> {
        let (old, new) = (known.keys(), self.keys_of(hostname)?);
        known.forget(self.enc()?);
        for HostKey { enc, key, .. } in &new {
            let mut salt = [0; 20];
            getrandom::fill(&mut salt)?;
            let name = hashed(&known.name, &salt)
                .filter(|_| self.hash_known_hosts)
                .unwrap_or_else(|| known.name.clone());
            known.file.text = edit::appended(&known.file.text, &format!("{name} {enc} {key}\n"));
        }
        known.file.save()?;
        let new = match self.key {
            Some(_) => Some(new.iter().map(HostKey::describe).collect()),
            None => described(&new, self.fingerprint_hash_type),
        };
        Ok(crate::system::old_new(described(&old, self.fingerprint_hash_type), new))
    }
}

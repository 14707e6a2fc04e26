//! `ssh`: who may log in, and the keys of other hosts.

use std::path::Path;

use brine_proto::{Map, Value, map};

use crate::disk::path;
use crate::source::checksum::Algorithm;
use crate::system::read_table;
use crate::system::ssh::authorized::{self, Authorized, Key, Standing, Traits};
use crate::system::ssh::fingerprint;
use crate::system::ssh::known::{self, Expectation, Known};
use crate::{Arguments, Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    AUTH_KEYS, CHECK_KEY, SET_AUTH_KEY, SET_AUTH_KEY_FROM_FILE, RM_AUTH_KEY, RM_AUTH_KEY_FROM_FILE, HOST_KEYS,
    RECV_KNOWN_HOST_ENTRIES, GET_KNOWN_HOST_ENTRIES, SET_KNOWN_HOST, RM_KNOWN_HOST,
];

#[derive(Arguments)]
pub struct KeysFile {
    /// The file, under the user's home unless it is absolute. `%u` is the user and `%h` the home.
    #[arg(default = ".ssh/authorized_keys")]
    config: String,
    #[arg(default = "sha256")]
    fingerprint_hash_type: Algorithm,
}

impl KeysFile {
    pub fn open(&self, user: &str) -> Result<Authorized> {
        Authorized::open(user, &self.config)
    }

    fn set(&self, user: &str, keys: &[Key]) -> Result<&'static str> {
        let mut file = self.open(user)?;
        let worst = keys
            .iter()
            .try_fold(Standing::Same, |worst, key| file.set(key).map(|standing| worst.max(standing)))?;
        if worst != Standing::Same {
            file.0.save()?;
        }
        Ok(["no change", "new", "replace"][worst as usize])
    }

    fn remove(&self, user: &str, keys: impl IntoIterator<Item = String>) -> Result<&'static str> {
        let mut file = self.open(user)?;
        match keys.into_iter().filter(|key| file.remove(key)).count() {
            0 => Ok("Key not present"),
            _ => file.0.save().map(|()| "Key removed"),
        }
    }
}

/// The keys that may log in as a user.
#[function(read_only)]
fn auth_keys(user: String, #[arg(flatten)] file: KeysFile) -> Result<Map> {
    let describe = |Key { options, enc, key, comment }| {
        let options = Value::from_iter(options.split(',').filter(|option| !option.is_empty()));
        let fingerprint = fingerprint(&key, file.fingerprint_hash_type);
        (key, map! { "enc" => enc, "comment" => comment, "options" => options, "fingerprint" => fingerprint })
    };
    Ok(file.open(&user)?.keys().into_iter().map(describe).collect())
}

/// What a key needs: `add` or `update`, unless it `exists`.
#[function(read_only)]
fn check_key(
    user: String,
    key: String,
    #[arg(flatten)] traits: Traits,
    #[arg(flatten)] file: KeysFile,
) -> Result<&'static str> {
    Ok(["exists", "add", "update"][file.open(&user)?.standing(&traits.key(&key)?) as usize])
}

/// Lets a key log in as a user. Returns `new`, `replace` or `no change`.
#[function]
fn set_auth_key(
    user: String,
    key: String,
    #[arg(flatten)] traits: Traits,
    #[arg(flatten)] file: KeysFile,
) -> Result<&'static str> {
    file.set(&user, &[traits.key(&key)?])
}

/// The same for all the keys in a file.
#[function(reads_content)]
fn set_auth_key_from_file(
    context: &Context,
    user: String,
    source: String,
    #[arg(flatten)] file: KeysFile,
) -> Result<&'static str> {
    file.set(&user, &authorized::keys_in(context, &source)?)
}

/// Keeps a key from logging in as a user.
#[function]
fn rm_auth_key(user: String, key: String, #[arg(flatten)] file: KeysFile) -> Result<&'static str> {
    file.remove(&user, [key])
}

/// The same for all the keys in a file.
#[function(reads_content)]
fn rm_auth_key_from_file(
    context: &Context,
    user: String,
    source: String,
    #[arg(flatten)] file: KeysFile,
) -> Result<&'static str> {
    file.remove(&user, authorized::keys_in(context, &source)?.into_iter().map(|key| key.key))
}

/// This machine's own keys, by type.
#[function(read_only)]
fn host_keys(
    #[arg(default = "/etc/ssh")] keydir: String,
    /// Whether the private ones are among them.
    #[arg(default = true)]
    private: bool,
    #[arg(default = true)] certs: bool,
) -> Result<Map> {
    let mut keys = Map::new();
    for file in path::glob(&Path::new(&keydir).join("ssh_host_*_key*")) {
        let name = path::text(file.file_name().unwrap_or_default());
        let Some((kind, ending)) = name.trim_start_matches("ssh_host_").split_once("_key") else { continue };
        if [(true, ".pub"), (private, ""), (certs, "-cert.pub")].contains(&(true, ending)) {
            keys.insert(format!("{kind}{ending}"), read_table(&file)?.trim());
        }
    }
    Ok(keys)
}

/// The host keys that a server presents, or `None`. It takes the `ssh-keyscan` program.
#[function(read_only)]
fn recv_known_host_entries(
    hostname: String,
    /// Only keys of this type.
    enc: Option<String>,
    port: Option<u16>,
    #[arg(default = true)] hash_known_hosts: bool,
    /// In seconds.
    #[arg(default = 5)]
    timeout: u32,
    #[arg(default = "sha256")] fingerprint_hash_type: Algorithm,
) -> Result<Option<Value>> {
    Ok(known::described(
        &known::scan(&hostname, enc.as_ref(), port, hash_known_hosts, timeout)?,
        fingerprint_hash_type,
    ))
}

#[derive(Arguments)]
struct HostInFile {
    user: Option<String>,
    hostname: String,
    config: Option<String>,
    port: Option<u16>,
}

impl HostInFile {
    fn open(&self) -> Result<Known> {
        Known::open(self.user.as_ref(), &self.hostname, self.config.as_ref(), self.port)
    }
}

/// The keys that are saved for a host, or `None`.
#[function(read_only)]
fn get_known_host_entries(
    #[arg(flatten)] host: HostInFile,
    #[arg(default = "sha256")] fingerprint_hash_type: Algorithm,
) -> Result<Option<Value>> {
    Ok(known::described(&host.open()?.keys(), fingerprint_hash_type))
}

/// Saves a host's keys. The `status` is `updated` or `exists`.
#[function]
fn set_known_host(
    user: Option<String>,
    hostname: String,
    #[arg(flatten)] expected: Expectation,
) -> Result<Map> {
    let known = Known::open(user.as_ref(), &hostname, expected.config.as_ref(), expected.port)?;
    if expected.is_met(&known, &hostname)? {
        return Ok(map! { "status" => "exists" });
    }
    Ok(map! { "status" => "updated" }.into_iter().chain(expected.meet(known, &hostname)?).collect())
}

/// Removes a host's keys.
#[function]
fn rm_known_host(#[arg(flatten)] host: HostInFile) -> Result<Map> {
    let mut known = host.open()?;
    if !known.keys().is_empty() {
        known.forget(None);
        known.file.save()?;
    }
    Ok(map! { "status" => "removed", "comment" => format!("{} is not in {}", host.hostname, known.config) })
}

//! `ssh`: the keys of other hosts.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use brine_proto::{Map, map};

use crate::process::Command;
use crate::source::checksum::Algorithm;
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] = &[RECV_KNOWN_HOST_ENTRIES];

/// The host keys that a server presents, or `None`. It takes the `ssh-keyscan` program.
#[function(read_only)]
fn recv_known_host_entries(
    hostname: String,
    /// Only keys of this type.
    enc: Option<String>,
    port: Option<String>,
    #[arg(default = true)] hash_known_hosts: bool,
    /// In seconds.
    #[arg(default = "5")]
    timeout: String,
    #[arg(default = "sha256")] fingerprint_hash_type: Algorithm,
) -> Result<Option<Vec<Map>>> {
    let options = [("-t", enc), ("-p", port), ("-T", Some(timeout))];
    let options = options.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
    let scan = Command::new("ssh-keyscan").args(options).args(hash_known_hosts.then_some("-H"));
    let found = scan.args(["--", &hostname]).run()?.stdout_text();
    let entries: Vec<_> = found.lines().filter_map(|line| entry(line, fingerprint_hash_type)).collect();
    Ok(Some(entries).filter(|entries| !entries.is_empty()))
}

fn entry(line: &str, algorithm: Algorithm) -> Option<Map> {
    let [hostname, enc, key] = Vec::from_iter(line.split_whitespace())[..] else { return None };
    let digest =
        algorithm.of_reader(&BASE64_STANDARD.decode(key).ok().filter(|_| hostname != "#")?[..]).ok()?;
    let fingerprint = Vec::from_iter((0..digest.len()).step_by(2).map(|at| &digest[at..at + 2])).join(":");
    Some(map! { "hostname" => hostname, "key" => key, "enc" => enc, "fingerprint" => fingerprint })
}

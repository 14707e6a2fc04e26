//! The results of checks, and the checks that masters and agents both make of their machine.

use std::fmt::Display;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;

use crate::net::{self, Address, Credential, Peer};
use crate::wire::{Finding, Findings, Severity};
use crate::{Jid, disk};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Nothing breaks at this difference, but job ids and logs mislead.
const SKEW_MAX: Duration = Duration::from_secs(5);

impl Findings {
    pub fn ok(&mut self, topic: &str, detail: impl Display) {
        self.add(Severity::Ok, topic, detail, "");
    }

    pub fn warn(&mut self, topic: &str, detail: impl Display, fix: impl Display) {
        self.add(Severity::Warning, topic, detail, fix);
    }

    pub fn fail(&mut self, topic: &str, detail: impl Display, fix: impl Display) {
        self.add(Severity::Failed, topic, detail, fix);
    }

    fn add(&mut self, severity: Severity, topic: &str, detail: impl Display, fix: impl Display) {
        let (detail, fix) = (format!("{detail:#}"), fix.to_string());
        self.findings.push(Finding { topic: topic.to_owned(), severity: severity.into(), detail, fix });
    }

    /// The value, or nothing once the error has been entered as a failure.
    pub fn require<T>(&mut self, topic: &str, result: Result<T, impl Display>, fix: &str) -> Option<T> {
        result.map_err(|error| self.fail(topic, error, fix)).ok()
    }

    pub fn extend(&mut self, more: Self) {
        self.findings.extend(more.findings);
    }

    /// For failures that something else makes up for.
    pub fn into_warnings(mut self) -> Self {
        self.findings
            .iter_mut()
            .for_each(|finding| finding.set_severity(finding.severity().min(Severity::Warning)));
        self
    }

    pub fn has_failed(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity() == Severity::Failed)
    }

    /// Goes through name lookup, port and handshake in turn, and stops at the first that fails.
    pub async fn probe(
        &mut self,
        address: &Address,
        credential: &Credential,
        setting: &str,
    ) -> Option<(TlsStream<TcpStream>, Peer)> {
        let about = |error: io::Error| format!("{address}: {error}");
        let found = in_time(lookup_host((address.host.as_str(), address.port))).await.map_err(about);
        let fix = format!("correct `{setting}`, or add the name to DNS or /etc/hosts");
        let found: Vec<_> = self.require("lookup", found, &fix)?.collect();
        let shown: Vec<_> = found.iter().map(|socket| socket.ip().to_string()).collect();
        self.ok("lookup", format!("{} is {}", address.host, shown.join(", ")));

        let fix = format!("start the master there, and let port {} through the firewalls", address.port);
        self.require("port", in_time(TcpStream::connect(found.as_slice())).await.map_err(about), &fix)?;
        self.ok("port", format!("{address} is open"));

        let fix = format!("correct the port in `{setting}`; a proxy on the way must pass TLS through");
        self.require("tls", net::dial(address, credential, net::GRPC).await.map_err(about), &fix)
    }

    /// `theirs` was read on `master` at some moment since `asked`.
    pub fn compare_clock(&mut self, master: impl Display, asked: Jid, theirs: u64) {
        let nearest = theirs.max(asked.0).min(Jid::now().0);
        let skew = Duration::from_micros(theirs.abs_diff(nearest));
        if skew <= SKEW_MAX {
            return self.ok("clock", format!("it agrees with that of {master}"));
        }
        let side = if theirs > nearest { "behind" } else { "ahead of" };
        let detail = format!("it is {} s {side} that of {master}", skew.as_secs());
        self.warn("clock", detail, "run an NTP client on both machines");
    }

    /// Checks that `folder` can be written, and that its disk has `wanted` bytes free or else a tenth of its size.
    pub fn check_disk(&mut self, folder: &Path, wanted: u64, consequence: &str) {
        let (shown, nearest) =
            (folder.display(), folder.ancestors().find(|place| place.exists()).unwrap_or(folder));
        let space = access(nearest, AccessFlags::W_OK)
            .map_err(io::Error::from)
            .and_then(|()| disk::free_space(folder));
        let space = space.map_err(|error| format!("cannot write to {shown}: {error}"));
        let fix =
            "run this as the daemon's user, and see that the folder is that user's and on a writable disk";
        let Some((free, size)) = self.require("disk", space, fix) else { return };
        let detail = format!("{shown} has {} MiB free", free >> 20);
        if free < wanted.min(size / 10) {
            self.fail("disk", format!("{detail}, so {consequence}"), "free some space");
        } else if free < size / 20 {
            self.warn("disk", format!("{detail}, less than a twentieth of its disk"), "free some space");
        } else {
            self.ok("disk", detail);
        }
    }

    /// Whether this release reads the folder's format.
    pub fn check_format(&mut self, folder: &Path, format_max: u32) -> Option<()> {
        let checked = disk::check_data_format(folder, format_max);
        self.require("data", checked.map_err(|error| format!("cannot use {}: {error}", folder.display())), "")
    }

    pub fn check_privacy(&mut self, key_file: &Path) {
        if key_file.metadata().is_ok_and(|found| found.mode() & 0o006 != 0) {
            let file = key_file.display();
            self.warn("key", format!("{file} is open to all users"), format!("run `chmod 600 {file}`"));
        }
    }
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(PROBE_TIMEOUT, work)
        .await
        .map_err(|_| io::Error::other(format!("no answer in {PROBE_TIMEOUT:?}")))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_is_told_apart_from_a_slow_answer() {
        let (mut findings, minute) = (Findings::default(), 60_000_000);
        findings.compare_clock("m1", Jid(Jid::now().0 - 2 * minute), Jid::now().0 - minute);
        findings.compare_clock("m2", Jid::now(), Jid::now().0 + 60 * minute);
        assert_eq!(findings.findings[0].severity(), Severity::Ok);
        assert!(findings.findings[1].detail.ends_with("s behind that of m2"));
    }
}

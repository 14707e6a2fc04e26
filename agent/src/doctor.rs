//! `salt-minion --check` and `brine doctor` on an agent. Neither changes anything, here or on a master.

use std::fs::File;

use anyhow::Result;
use brine_proto::acceptance::Applicant;
use brine_proto::net::{self, Address, EndorsedKey, Keepalive, Rank};
use brine_proto::wire::{EnrolRequest, Findings};
use brine_proto::{Jid, Settings};
use futures_util::future::join_all;

use crate::own_key::{self, Held};
use crate::trust::Trust;
use crate::{Options, link};

/// Room for one return of the largest size.
const FREE_BYTES_WANTED: u64 = brine_proto::wire::RETURN_BYTES_MAX as u64;

/// What the agent starts from, once all of it has been found usable.
struct Papers {
    options: Options,
    masters: Vec<Address>,
    key: Option<Held>,
    trust: Trust,
}

/// Tries the settings, the key files and the data folder.
pub fn check(settings: &Settings) -> Result<Findings> {
    let mut findings = Findings::default();
    read_papers(settings.view()?, &mut findings);
    Ok(findings)
}

/// The same, and then the way to each master.
pub fn diagnose(settings: &Settings) -> Result<Findings> {
    let mut findings = Findings::default();
    let Some(papers) = read_papers(settings.view()?, &mut findings) else { return Ok(findings) };
    let data_dir = &papers.options.data_dir;
    match File::open(data_dir).is_ok_and(|folder| folder.try_lock_shared().is_err()) {
        true => findings.ok("daemon", "the agent is running"),
        false => findings.warn("daemon", "the agent is not running", "start `salt-minion`"),
    }
    let runtime = crate::runtime()?;
    let visits = runtime.block_on(join_all(papers.masters.iter().map(|address| papers.visit(address))));
    runtime.shutdown_background();
    // One master that takes the agent is enough for it to work.
    let gets_in = visits.iter().any(|visit| !visit.has_failed());
    visits.into_iter().for_each(|visit| findings.extend(if gets_in { visit.into_warnings() } else { visit }));
    Ok(findings)
}

fn read_papers(options: Options, findings: &mut Findings) -> Option<Papers> {
    let masters = findings.require("settings", options.token().and_then(|_| options.masters()), "");
    let key = findings.require("key", own_key::find(&options.pki_dir), "");
    match &key {
        Some(Some(key)) => findings.ok("key", format!("{} has {}", options.id, key.public().fingerprint())),
        Some(None) => findings.ok("key", "there is none yet; the agent makes one when it starts"),
        None => {}
    }
    findings.check_privacy(&options.pki_dir.join(own_key::KEY_FILE));
    let trust = findings.require("trust", Trust::load(&options), "");
    if let Some(root) = trust.as_ref().and_then(Trust::pinned) {
        findings.ok("trust", format!("the pinned root key is {}", root.fingerprint()));
    }
    findings.check_format(&options.data_dir, crate::daemon::DATA_FORMAT);
    findings.check_disk(&options.data_dir, FREE_BYTES_WANTED, "results may not outlast a restart");

    let mut masters = masters?;
    masters
        .extend(Vec::from_iter(options.learned_masters().into_iter().filter(|new| !masters.contains(new))));
    Some(Papers { masters, key: key?.map(Held::new), trust: trust?, options })
}

impl Papers {
    async fn visit(&self, address: &Address) -> Findings {
        let mut findings = Findings::default();
        self.walk(address, &mut findings).await;
        findings
    }

    /// Stops at the first step that fails.
    async fn walk(&self, address: &Address, findings: &mut Findings) -> Option<()> {
        let stand_in = Held::new(EndorsedKey::generate());
        let key = self.key.as_ref().unwrap_or(&stand_in);
        let (stream, peer) = findings.probe(address, &key.credential, "master").await?;
        let lineage =
            peer.lineage_as(Rank::Master).ok_or(format!("{address} is not a master of any cluster yet"));
        let lineage = findings.require("tls", lineage, "run `brine doctor` there")?;
        let channel = net::channel_over(stream, Keepalive::PATIENT).await;
        let channel = channel.map_err(|error| format!("{address}: {error}"));
        let channel = findings.require("tls", channel, "run `brine doctor` there")?;
        let lineage = &link::with_voucher(&self.options, &self.trust, &channel, lineage).await;
        if let Some(objection) = self.trust.objection(lineage) {
            findings.fail("tls", format!("{address}: {}", objection.reason), objection.fix);
            return None;
        }
        findings.ok("tls", format!("{address} has the root key {}", lineage.current().fingerprint()));

        let (asked, id) = (Jid::now(), &self.options.id);
        let token = self.options.token().ok()?.map(|token| token.prove(id.as_str(), &key.public()));
        let request = EnrolRequest { only_asking: true, token, ..key.request() };
        let reply = link::enrol(&self.options, channel, request);
        let reply = reply.await.map_err(|error| format!("{address}: {error:#}"));
        let reply = findings.require("acceptance", reply, "run `brine doctor` there")?;
        match Applicant::Agent(id.as_str()).objection(&key.public(), reply.state()) {
            _ if self.key.is_none() => {
                findings.fail("acceptance", "the agent has no key to ask with", "start it")
            }
            Some((what, fix)) => findings.fail("acceptance", format!("{address}: {what}"), fix),
            None => findings.ok("acceptance", format!("{address} accepts the key of {id}")),
        }
        if !reply.token_trouble.is_empty() {
            findings.warn(
                "token",
                reply.token_trouble,
                "set `join_token` to one from `brine key token create`",
            );
        }
        // A master of the first release does not tell its time.
        if reply.time != 0 {
            findings.compare_clock(address, asked, reply.time);
        }
        Some(())
    }
}

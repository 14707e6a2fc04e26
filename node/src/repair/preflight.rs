//! `brine master --check`, and the part of `brine doctor` that needs no running master. They change nothing.

use std::io;
use std::net::TcpListener;

use anyhow::{Result, ensure};
use brine_proto::Settings;
use brine_proto::bodies::Bodies;
use brine_proto::net::{Address, Credential, EndorsedKey, Identity, PrivateKey, PublicKey, Rank};
use brine_proto::wire::{Findings, TREES};
use brine_raft::Config;
use brine_raft::offline::StoredLog;
use brine_store::{Read, View};
use futures_util::future::join_all;

use super::REBUILD_HINT;
use super::rotation::{SECRET_DIFFERS, SECRET_FIX};
use crate::content::{self, Stock};
use crate::options::Options;

/// A running master may delete a file between its being listed and its being read.
const READ_TRIES: usize = 3;

/// What the databases say of themselves.
#[derive(Default)]
struct Data {
    root: Option<PublicKey>,
    epoch: u64,
    secret: String,
    summary: String,
}

/// Tries the settings and key files, and reads all the data.
pub fn check(settings: &Settings) -> Result<Findings> {
    let (options, mut findings) = (settings.view()?, Findings::default());
    if examine(settings, &options, true, &mut findings).is_some() {
        check_bodies(&options, &mut findings);
    }
    Ok(findings)
}

/// Opens the data without reading it through, and tries the way to this master and each of the others.
pub fn diagnose(settings: &Settings) -> Result<Findings> {
    let (options, mut findings) = (settings.view()?, Findings::default());
    let Some((config, identity)) = examine(settings, &options, false, &mut findings) else {
        return Ok(findings);
    };
    let mut own = options.agent_address();
    if own.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified()) {
        own.host = "localhost".to_owned();
    }
    let runtime = super::runtime()?;
    findings.extend(runtime.block_on(visit(&own, identity.as_ref(), "interface")));
    let visits = config.peers.iter().map(|peer| visit(peer, identity.as_ref(), "cluster_peers"));
    // Whether enough of them answer is for the quorum to show.
    runtime.block_on(join_all(visits)).into_iter().for_each(|visit| findings.extend(visit.into_warnings()));
    runtime.shutdown_background();
    Ok(findings)
}

async fn visit(address: &Address, identity: Option<&Identity>, setting: &str) -> Findings {
    let (mut findings, stranger) = (Findings::default(), Credential::self_signed(&PrivateKey::generate()));
    if let Some((_, peer)) = findings.probe(address, &stranger, setting).await {
        match identity.map(|identity| identity.judge(&peer, Rank::Master)) {
            Some(Err(why)) => findings.fail("tls", format!("{address}: {why}"), "run `brine doctor` there"),
            Some(Ok(())) => findings.ok("tls", format!("{address} is a master of this cluster")),
            None => findings.ok("tls", format!("{address} is a master")),
        }
    }
    findings
}

/// `None` if the settings or the data's format stand in the way of looking further.
fn examine(
    settings: &Settings,
    options: &Options,
    reads_through: bool,
    findings: &mut Findings,
) -> Option<(Config, Option<Identity>)> {
    let config =
        findings.require("settings", content::check_roots(settings).and_then(|()| options.cluster()), "")?;
    for warning in findings.require("access", crate::access::review(settings), "").unwrap_or_default() {
        findings.warn("access", warning, "");
    }
    if let Err(error) = crate::api::check(settings) {
        findings.warn("api", format!("the HTTP API cannot start: {error:#}"), "correct `rest_cherrypy`");
    }
    // Port 0 leaves the real ones to the master that is running.
    let bound = TcpListener::bind((config.listen.host.as_str(), 0));
    let bound = bound.map_err(|error| format!("cannot listen on {}: {error}", config.listen.host));
    findings.require("settings", bound, "set `interface` to one of this machine's addresses");
    findings.check_disk(&options.data_dir, options.min_free_disk_bytes, "this master refuses new jobs");

    findings.require("data", crate::level::check_cap(options), "")?;
    findings.check_format(&options.data_dir, options.level())?;
    let read = || read_data(options, &config, reads_through);
    let data = (1..READ_TRIES).fold(read(), |tried, _| tried.or_else(|_| read()));
    let data =
        findings.require("data", data, REBUILD_HINT).inspect(|data| findings.ok("data", &data.summary));
    let data = data.unwrap_or_default();
    if !data.secret.is_empty() && config.secret.as_ref() != Some(&data.secret) {
        findings.warn("secret", SECRET_DIFFERS, SECRET_FIX);
    }
    let root = check_key(&config, data.root.as_ref(), findings);
    Some((config, root.map(|root| Identity::new(root, data.epoch))))
}

fn read_data(options: &Options, config: &Config, reads_through: bool) -> Result<Data> {
    // The log is opened first, so that the state cannot seem to be behind it.
    let (log, state) = (StoredLog::open(&config.log_dir, false)?, View::read_only(&options.state_dir())?);
    let position = state.as_ref().map(View::position).transpose()?.unwrap_or_default();
    let Some((log, root)) =
        log.map(|log| io::Result::Ok(log.root()?.map(|root| (log, root)))).transpose()?.flatten()
    else {
        ensure!(
            position.applied.is_none(),
            "{} is missing or empty, and the state is not",
            config.log_dir.display()
        );
        return Ok(Data {
            summary: "there is none yet; the master will found or join a cluster".into(),
            ..Data::default()
        });
    };
    log.check_reaches(&position)?;
    let mut summary = format!("the state is at entry {}", position.applied.unwrap_or_default().index);
    if let Some(state) = state.as_ref().filter(|_| reads_through) {
        let ((_, records), last) = (state.digest()?, log.read_through()?.unwrap_or_default());
        summary +=
            &format!(", with {records} records; the log ends in term {}, at entry {}", last.term, last.index);
    }
    let secret = state.map(|state| state.credentials()).transpose()?.unwrap_or_default().secret;
    Ok(Data { root: Some(root), epoch: log.epoch()?, secret, summary })
}

fn check_key(config: &Config, bound_to: Option<&PublicKey>, findings: &mut Findings) -> Option<EndorsedKey> {
    let key = findings.require("key", EndorsedKey::load(&config.root_key_file), "")?;
    findings.check_privacy(&config.root_key_file);
    let fitting = key.filter(|key| bound_to.is_none_or(|root| key.lineage.descends_from(root)));
    let wrong = format!("{} is missing, or is not this cluster's root key", config.root_key_file.display());
    match (&fitting, bound_to) {
        (Some(key), _) => findings.ok("key", format!("the root key is {}", key.public().fingerprint())),
        (None, None) => findings.ok("key", "there is no root key yet"),
        (None, Some(_)) if config.peers.is_empty() => findings.fail("key", wrong, "restore it from a backup"),
        (None, Some(_)) => {
            findings.warn("key", wrong, "none, if another master runs: this one fetches it as it starts")
        }
    }
    fitting
}

fn check_bodies(options: &Options, findings: &mut Findings) {
    for tree in TREES {
        let flaws = Stock::at(&options.data_dir, tree).flaws(Bodies::is_intact).map(content::distinct);
        let Some(flaws) = findings.require("content", flaws, "run this as the master's user") else {
            continue;
        };
        if flaws.is_empty() {
            findings.ok("content", format!("the {tree} tree matches its hashes"));
        }
        for flaw in flaws {
            findings.fail(
                "content",
                format!("{flaw} is damaged or missing"),
                "`brine cluster verify` has it replaced",
            );
        }
    }
}

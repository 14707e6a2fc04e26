//! The fleet as a whole: its daemons last, it recovers, and its masters end alike.

use std::collections::BTreeSet;

use super::Finding;
use crate::faults::Kind;
use crate::history::{Exit, History};

pub fn equal_replicas(history: &History, finding: &mut Finding) {
    for replicas in &history.replicas {
        finding.checked += replicas.hashes.len();
        if BTreeSet::from_iter(replicas.hashes.values()).len() > 1 {
            let hashes: Vec<_> =
                replicas.hashes.iter().map(|(master, hash)| format!("{master} has {hash:.12}")).collect();
            finding
                .note(format!("the masters of {} differ: {}", replicas.site, hashes.join(", ")), replicas.at);
        }
    }
}

pub fn no_crash(history: &History, finding: &mut Finding) {
    finding.checked = history.faults.len();
    // A master that cannot write is meant to stop and say so.
    let is_excused = |exit: &&Exit| {
        let mut filled =
            history.faults.iter().filter(|fault| fault.kind == Kind::FullDisk && fault.began <= exit.at);
        exit.last_words.contains("is full") && filled.any(|fault| fault.hosts.contains(&exit.host))
    };
    for Exit { host, at, how, last_words } in history.exits.iter().filter(|exit| !is_excused(exit)) {
        finding.note(format!("{host} met its end with {how}: {last_words}"), *at);
    }
}

pub fn recovers(history: &History, finding: &mut Finding) {
    for fault in &history.faults {
        if let Some(why) = &fault.stuck {
            finding.note(format!("in the fault `{}`, {why}", fault.kind), fault.ended);
        }
    }
    let Some(recovery) = &history.recovery else { return };
    finding.checked = history.faults.len();
    if let Some(why) = &recovery.stuck {
        finding.note(format!("after the last fault, {why}"), history.end());
    }
}

//! `brine agents`: every agent that is known or has knocked, and why it is not working if it is not.

use std::collections::HashMap;
use std::io;

use brine_proto::wire::{AgentReport, Key, KeyState, Whereabouts};
use brine_proto::{Jid, names};
use brine_raft::Roster;
use brine_store::{Read, View};

use crate::node::Node;
use crate::presence::Seen;
use crate::sites::roll::{self, Listed};
use crate::sites::{self, Reach};

pub fn list(
    node: &Node,
    view: &View,
    everyone: &[Listed],
    with_grains: bool,
) -> io::Result<Vec<AgentReport>> {
    let (roster, strangers) = (node.cluster.roster(), node.presence.strangers());
    let (misdirected, knocking): (Vec<_>, Vec<_>) =
        strangers.iter().partition(|seen| seen.sighting.wrong_cluster);
    let knocking: HashMap<_, _> = knocking.into_iter().map(|seen| (&seen.sighting.id, seen)).collect();
    let mut reports = Vec::new();
    for key in view.all_keys()? {
        reports.push(match key.state() {
            KeyState::Accepted if key.site => continue,
            KeyState::Accepted => accepted(node, view, &roster, key, with_grains)?,
            _ => unaccepted(&roster, knocking.get(&key.id).copied(), key),
        });
    }
    for listed in everyone.iter().filter(|listed| listed.source.is_some()) {
        reports.push(in_lower_site(node, view, listed, with_grains)?);
    }
    for seen in misdirected.into_iter().filter(|seen| !node.presence.is_connected(&seen.sighting.id)) {
        let detail =
            "it trusts another cluster; correct its `master` or `master_finger`, or delete its cluster.pub";
        reports.push(AgentReport {
            status: "wrong cluster".into(),
            detail: detail.into(),
            ..sighted(&roster, seen)
        });
    }
    reports.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(reports)
}

fn sighted(roster: &Roster, seen: &Seen) -> AgentReport {
    let is_there = seen.sighting.connected || seen.is_stranger();
    let master = roster.members.get(&seen.master).filter(|_| is_there);
    AgentReport {
        id: seen.sighting.id.clone(),
        last_seen: seen.time(),
        master: master.map(|member| member.name.clone()).unwrap_or_default(),
        version: seen.sighting.version.clone(),
        address: seen.sighting.address.clone(),
        ..AgentReport::default()
    }
}

fn accepted(
    node: &Node,
    view: &View,
    roster: &Roster,
    key: Key,
    with_grains: bool,
) -> io::Result<AgentReport> {
    let (sessions, facts) = (node.presence.sessions(&key.id), view.facts(&key.id)?.unwrap_or_default());
    let sharing = sessions.iter().filter(|seen| seen.sighting.connected && seen.sighting.shared_key);
    let sharing: Vec<_> = sharing.map(|seen| seen.sighting.address.as_str()).collect();
    let (status, detail) = match sessions.first() {
        _ if sharing.len() > 1 => (
            "shared key",
            format!(
                "the machines at {} have the same key, and each job goes to only one of them; give one of them \
                 its own `id` and delete its agent.key",
                sharing.join(" and ")
            ),
        ),
        Some(seen) if seen.sighting.connected => ("connected", String::new()),
        Some(_) => ("disconnected", String::new()),
        None => ("disconnected", "no running master has seen it".to_owned()),
    };
    let seen = sessions.first().map(|seen| sighted(roster, seen));
    Ok(AgentReport {
        id: key.id,
        status: status.to_owned(),
        detail,
        version: facts.version,
        grains: if with_grains { facts.grains } else { bytes::Bytes::new() },
        ..seen.unwrap_or(AgentReport { address: key.address, ..AgentReport::default() })
    })
}

fn in_lower_site(node: &Node, view: &View, listed: &Listed, with_grains: bool) -> io::Result<AgentReport> {
    let (site, facts) = (names::site_of(&listed.name).unwrap_or_default(), listed.facts(view)?);
    let Whereabouts { connected, last_seen, address, .. } = roll::whereabouts(node, &listed.name);
    let detail = match sites::reach(node, site) {
        Some(Reach::Down { .. }) => "its site is out of contact; see `brine mesh status`",
        _ if listed.is_contested => "another site has an agent with this id too",
        _ => "",
    };
    Ok(AgentReport {
        id: listed.shown().to_owned(),
        site: site.to_owned(),
        status: if connected { "connected" } else { "disconnected" }.to_owned(),
        detail: detail.to_owned(),
        last_seen: if connected { Jid::now().0 } else { last_seen },
        version: facts.version,
        grains: if with_grains { facts.grains } else { bytes::Bytes::new() },
        address,
        ..AgentReport::default()
    })
}

fn unaccepted(roster: &Roster, knock: Option<&Seen>, key: Key) -> AgentReport {
    let id = &key.id;
    let detail = match key.state() {
        KeyState::Denied => {
            format!("another key has this id; if this machine replaces that one, run `salt-key -d {id}`")
        }
        KeyState::Rejected => format!("to let it in, run `salt-key -a {id} --include-rejected`"),
        _ if key.site => format!("it is a site; to let it in, run `salt-key -a {id}`"),
        _ => format!("to let it in, run `salt-key -a {id}`"),
    };
    let seen = knock.map(|seen| sighted(roster, seen));
    let seen = seen.unwrap_or(AgentReport { last_seen: key.since, ..AgentReport::default() });
    AgentReport { status: key.state().to_string(), detail, id: key.id, address: key.address, ..seen }
}

//! The data of the pages about masters, sites, agents, keys and the audit trail. Times are in microseconds.

use std::collections::HashSet;

use brine_proto::net::PublicKey;
use brine_proto::wire::{
    AgentReport, AuditRecord, ClusterReport, Key, KeyChange, KeyState, LinkReport, MasterReport, SiteReport,
    request_id,
};
use brine_proto::{Map, Value, map};
use brine_store::Read;

use super::Asker;
use crate::access::Form::{Runner, Wheel};
use crate::access::listed;
use crate::api::command::check_client;
use crate::api::exchange::{Answer, Failure};
use crate::operator::{agent_list, status};
use crate::sites::{self, roll};
use crate::wheel;

const AUDIT_RECORDS_MAX: usize = 1000;

impl Asker<'_> {
    pub async fn masters(&self) -> Answer<Value> {
        self.needs(Runner, "cluster.status")?;
        let report = status::cluster(self.node, ClusterReport::default()).await?;
        Ok(Value::Map(map! {
            "asked" => &self.node.options.id,
            "problem" => report.problem,
            "leader" => report.leader,
            "term" => report.term,
            "level" => report.level,
            "spare" => report.failures_tolerated,
            "warnings" => report.warnings,
            "masters" => report.masters.into_iter().map(master).collect::<Value>(),
        }))
    }

    pub async fn mesh(&self) -> Answer<Value> {
        self.needs(Runner, "mesh.status")?;
        let report = sites::report(self.node).await?;
        Ok(Value::Map(map! {
            "sites" => report.sites.into_iter().map(site).collect::<Value>(),
            "parents" => report.parents.into_iter().map(link).collect::<Value>(),
            "warnings" => report.warnings,
        }))
    }

    pub async fn agents(&self) -> Answer<Value> {
        self.needs(Runner, "manage.agents")?;
        let (node, everyone) = (self.node.clone(), roll::everyone(self.node).await?);
        let list = move |view| {
            Ok(agent_list::list(&node, &view, &everyone, false)?.into_iter().map(agent).collect())
        };
        Ok(self.node.read(list).await?)
    }

    /// Of the agent with this `name`, which is `SITE/ID` in a lower site.
    pub async fn grains(mut self) -> Answer<Value> {
        self.needs(Runner, "manage.agents")?;
        let (name, everyone) = (self.fields.text("name"), roll::everyone(self.node).await?);
        let Some(listed) = everyone.iter().find(|listed| Some(&listed.name) == name.as_ref()) else {
            return Ok(Value::Null);
        };
        Ok(Value::decode(&listed.facts(&self.node.view())?.grains).unwrap_or_default())
    }

    /// Those that are not accepted.
    pub async fn keys(&self) -> Answer<Value> {
        self.needs(Wheel, "key.list_all")?;
        Ok(self.unaccepted().await?.iter().map(key).collect())
    }

    async fn unaccepted(&self) -> Answer<Vec<Key>> {
        let mut keys = self.node.read(|view| view.all_keys()).await?;
        keys.retain(|key| key.state() != KeyState::Accepted);
        Ok(keys)
    }

    /// Keys go by their fingerprints too, so none is accepted but the one that the user saw.
    pub async fn change_keys(mut self) -> Answer<Value> {
        check_client(self.node, "wheel")?;
        let to = match self.fields.text("action").as_deref() {
            Some("accept") => Some(KeyState::Accepted.into()),
            Some("reject") => Some(KeyState::Rejected.into()),
            Some("delete") => None,
            _ => return Err(Failure::bad("`action` must be accept, reject or delete")),
        };
        let seen = self.fields.required("keys")?;
        let seen: HashSet<_> = listed(&seen).iter().filter_map(Value::as_str).collect();
        let chosen = self.unaccepted().await?.into_iter().filter(|key| seen.contains(handle(key).as_str()));
        let changes = Vec::from_iter(chosen.map(|key| KeyChange { key: Some(key), to }));
        wheel::check_changes(&self.user, &changes)?;
        let done = wheel::change_keys(self.node, &self.user, request_id(), changes).await?;
        Ok(done.iter().filter(|is_done| **is_done).count().into())
    }

    /// The newest records with the text `search` in them, newest first.
    pub async fn audit(mut self) -> Answer<Value> {
        self.needs(Runner, "audit.read")?;
        let search = self.fields.text("search").unwrap_or_default().to_lowercase();
        let is_wanted = move |record: &AuditRecord| {
            let texts = [&record.user, &record.event, &record.subject, &record.detail];
            texts.iter().any(|text| text.to_lowercase().contains(&search))
        };
        let records = self.node.read(|view| view.audit(AUDIT_RECORDS_MAX, is_wanted)).await?;
        let record = |AuditRecord { number, time, user, event, subject, detail }| {
            map! {
                "number" => number,
                "time" => time,
                "user" => user,
                "event" => event,
                "subject" => subject,
                "detail" => detail,
            }
        };
        Ok(records.into_iter().rev().map(record).collect())
    }
}

fn master(report: MasterReport) -> Map {
    let state = report.state.unwrap_or_default();
    map! {
        "name" => report.name,
        "address" => report.address,
        "role" => report.role,
        "reachable" => report.reachable,
        "version" => state.version,
        "level" => state.level,
        "applied" => state.applied,
        "agents" => state.agents,
        "free_bytes" => state.free_disk_bytes,
        "draining" => state.draining,
        "behind" => state.behind,
    }
}

fn site(report: SiteReport) -> Map {
    map! {
        "name" => report.name,
        "agents" => report.agents,
        "agents_connected" => report.agents_connected,
        "masters" => report.masters,
        "masters_up" => report.masters_up,
        "links" => report.links.into_iter().map(link).collect::<Value>(),
    }
}

fn link(report: LinkReport) -> Map {
    let state = report.state.unwrap_or_default();
    map! {
        "parent" => state.parent,
        "up" => report.up,
        "since" => report.since,
        "problem" => report.problem,
        "relay" => state.relay,
        "round_trip" => state.round_trip_us,
        "backlog" => state.backlog_down + state.backlog_up,
    }
}

/// A list, since there may be tens of thousands. It stays the same for as long as the agent stays connected.
fn agent(report: AgentReport) -> Value {
    let AgentReport { id, status, detail, last_seen, master, version, address, site, .. } = report;
    let last_seen = if status == "connected" { 0 } else { last_seen };
    [id, status, site, master, version, address, detail]
        .map(Value::from)
        .into_iter()
        .chain([last_seen.into()])
        .collect()
}

fn handle(key: &Key) -> String {
    format!("{} {} {}", PublicKey(key.public_key.clone()).fingerprint(), key.state(), key.id)
}

fn key(key: &Key) -> Map {
    map! {
        "handle" => handle(key),
        "id" => &key.id,
        "state" => key.state().to_string(),
        "fingerprint" => PublicKey(key.public_key.clone()).fingerprint(),
        "address" => &key.address,
        "since" => key.since,
        "is_site" => key.site,
    }
}

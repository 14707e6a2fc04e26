//! A cluster and its agents, on a loopback subnet of their own.

use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use super::{Daemon, eventually};

/// Not the defaults, which a real master on this machine may hold on every address.
pub const AGENT_PORT: u16 = 14506;
pub const PEER_PORT: u16 = 14520;

static FLEETS: AtomicU8 = AtomicU8::new(0);

pub struct Fleet {
    pub masters: Vec<Daemon>,
    pub agents: Vec<Daemon>,
    subnet: String,
    pub folder: TempDir,
}

impl Fleet {
    /// Lays out masters `m0`, `m1` and so on, each with its own `salt` and `pillar` folders, and starts nothing.
    pub fn plan(masters: usize, settings: &str) -> Self {
        let subnet =
            format!("127.{}.{}", 1 + std::process::id() % 254, FLEETS.fetch_add(1, Ordering::Relaxed));
        let mut fleet =
            Self { masters: Vec::new(), agents: Vec::new(), subnet, folder: TempDir::new().unwrap() };
        for number in 0..masters {
            let (name, host) = (format!("m{number}"), fleet.host(number));
            let home = fleet.folder.path().join(&name);
            let peers: Vec<_> =
                (0..masters).filter(|other| *other != number).map(|other| fleet.host(other)).collect();
            let all = format!(
                "id: {name}\ninterface: {host}\nret_port: {AGENT_PORT}\ncluster_pool_port: {PEER_PORT}\n\
                 cluster_id: test\ncluster_secret: brine-test-secret\ncluster_peers: {peers:?}\n\
                 file_roots: {{base: [{:?}]}}\npillar_roots: {{base: [{:?}]}}\n{settings}",
                home.join("salt"),
                home.join("pillar"),
            );
            fleet.masters.push(Daemon::new("master", &name, home, &all));
        }
        fleet
    }

    pub fn start(masters: usize, settings: &str) -> Self {
        let mut fleet = Self::plan(masters, settings);
        fleet.masters.iter_mut().for_each(Daemon::start);
        fleet.settle();
        fleet
    }

    pub fn host(&self, master: usize) -> String {
        format!("{}.{}", self.subnet, master + 1)
    }

    /// Waits until the running masters all vote, see each other and take commands, and returns the leader.
    pub fn settle(&self) -> usize {
        let running: Vec<_> = self.masters.iter().filter(|master| master.is_running()).collect();
        let is_settled = |status: &Value| {
            let members = status["masters"].as_array().cloned().unwrap_or_default();
            let voting =
                members.iter().filter(|member| member["reachable"] == true && member["role"] != "learner");
            status["available"] == true
                && voting.count() == running.len()
                && members.len() <= self.masters.len()
        };
        let status_of = |master: &&Daemon| {
            let asked_it = |status: &Value| status["asked"] == master.name;
            eventually(
                "the masters have settled",
                || master.json(&["cluster", "status"]),
                |seen| asked_it(seen) && is_settled(seen),
            )
        };
        let statuses: Vec<_> = running.iter().map(status_of).collect();
        let leader = &statuses[statuses.len() - 1]["leader"];
        self.masters.iter().position(|master| *leader == master.name).unwrap()
    }

    /// Some master that is running.
    pub fn master(&self) -> &Daemon {
        self.masters.iter().find(|master| master.is_running()).unwrap()
    }

    /// Lays out an agent that is configured with one master, and returns its place in `agents`.
    pub fn plan_agent(&mut self, id: &str, master: usize, settings: &str) -> usize {
        let (number, host) = (self.agents.len(), self.host(master));
        let all = format!("id: {id}\nmaster: {host}:{AGENT_PORT}\nacceptance_wait_time: 1\n{settings}");
        self.agents.push(Daemon::new("agent", id, self.folder.path().join(format!("a{number}")), &all));
        number
    }

    /// Starts an agent, accepts its key, and waits until it is connected.
    pub fn add_agent(&mut self, id: &str, master: usize, settings: &str) -> usize {
        let number = self.plan_agent(id, master, settings);
        self.agents[number].start();
        self.await_agent(id, "pending");
        self.master().run(&["key", "-y", "-a", id]).succeeded();
        self.await_agent(id, "connected");
        number
    }

    /// Waits until `brine agents` shows this id with this status, and returns its row.
    #[track_caller]
    pub fn await_agent(&self, id: &str, status: &str) -> Value {
        let row = |rows: &Value| {
            rows.as_array()?.iter().find(|row| row["id"] == id && row["status"] == status).cloned()
        };
        row(&eventually(
            &format!("{id} is {status}"),
            || self.master().json(&["agents"]),
            |rows| row(rows).is_some(),
        ))
        .unwrap()
    }
}

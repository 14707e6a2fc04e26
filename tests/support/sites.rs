//! Fleets as the sites of a tree.

use serde_json::Value;

use super::{AGENT_PORT, Fleet, eventually};

pub const MESH_PORT: u16 = 14521;
/// A setting with which a site can be reached only by the addresses that its children are given.
pub const HIDDEN: &str = "mesh_advertise: [127.0.0.1:1]\n";

impl Fleet {
    /// Starts a site that asks the masters at `parents` for acceptance.
    pub fn site(name: &str, masters: usize, parents: &[String], settings: &str) -> Self {
        let mut fleet = Self::plan(masters, "");
        fleet.make_site(name, parents, settings);
        fleet.masters.iter_mut().for_each(super::Daemon::start);
        fleet.settle();
        fleet
    }

    /// Takes effect when its masters next start.
    pub fn make_site(&self, name: &str, parents: &[String], settings: &str) {
        let all = format!(
            "cluster_id: {name}\nsyndic_master: {parents:?}\nsyndic_master_port: {AGENT_PORT}\n\
             mesh_port: {MESH_PORT}\n{settings}"
        );
        self.masters.iter().for_each(|master| master.configure(&all));
    }

    pub fn hosts(&self) -> Vec<String> {
        (0..self.masters.len()).map(|master| self.host(master)).collect()
    }

    /// Accepts a site's key once it is pending, and waits until the link is up.
    pub fn admit(&self, site: &str) {
        self.await_agent(site, "pending");
        self.master().run(&["key", "-y", "-a", site]).succeeded();
        self.await_link(site, "up");
    }

    pub fn mesh(&self) -> Value {
        self.master().json(&["mesh", "status"])
    }

    /// Waits until a site below has a link in this state, and returns the site's entry.
    #[track_caller]
    pub fn await_link(&self, site: &str, state: &str) -> Value {
        let entry = |mesh: &Value| {
            let entry = mesh["sites"].as_array()?.iter().find(|entry| entry["name"] == site)?;
            entry["links"].as_array()?.iter().any(|link| link["state"] == state).then(|| entry.clone())
        };
        entry(&eventually(
            &format!("the link to {site} is {state}"),
            || self.mesh(),
            |mesh| entry(mesh).is_some(),
        ))
        .unwrap()
    }
}

//! Waiting for a fleet to be well: at the start of a run, and after its faults.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::history::{Record, Replicas};
use crate::lab::{Host, Lab, members, names};
use crate::scenario::Role;

/// Starts the daemons, and accepts the keys of the agents and of the lower sites.
pub fn bring_up(lab: &Lab) -> Result<()> {
    lab.hosts.iter().filter(|host| host.role != Role::Spare).try_for_each(|host| host.start())?;
    await_masters(lab)?;
    let sites = &lab.plan.scenario.sites;
    // From the bottom up, since a site commands the agents of those below it.
    for site in sites.iter().rev() {
        let master = lab.of(&site.name, Role::Master)[0];
        let children = sites.iter().filter(|other| other.parents.contains(&site.name));
        let mut ids = names(&lab.of(&site.name, Role::Agent));
        ids.extend(children.map(|child| child.name.clone()));
        lab.until(&format!("every agent answers {}", master.name), || {
            master.run(&["key", "-y", "-a", &ids.join(",")])?;
            ping_all(lab, master)
        })?;
    }
    Ok(())
}

pub fn await_masters(lab: &Lab) -> Result<()> {
    for site in &lab.plan.scenario.sites {
        for master in lab.of(&site.name, Role::Master) {
            lab.note_leader(&site.name, &lab.await_vote(master, site.masters)?)?;
        }
    }
    Ok(())
}

/// Waits until every agent answers its own site and each site above it.
pub fn await_agents(lab: &Lab) -> Result<()> {
    lab.plan.scenario.sites.iter().try_for_each(|site| {
        let master = lab.of(&site.name, Role::Master)[0];
        lab.until(&format!("every agent answers {}", master.name), || ping_all(lab, master))
    })
}

/// The inner result says why some agent has not answered.
fn ping_all(lab: &Lab, master: &Host) -> Result<Result<(), String>> {
    let agents = names(&lab.commanded_by(&master.site));
    let output = master.run(&["exec", "--static", "-L", &agents.join(","), "test.ping"])?;
    let answers = output.json();
    let silent = agents.iter().find(|agent| answers[agent] != true);
    Ok(silent.map_or(Ok(()), |agent| Err(output.error.unwrap_or_else(|| format!("{agent} does not")))))
}

pub fn compare_replicas(lab: &Lab) -> Result<()> {
    for site in &lab.plan.scenario.sites {
        let master = lab.of(&site.name, Role::Master)[0];
        let hashes = lab.until(&format!("every master of {} has hashed its state", site.name), || {
            let output = master.run(&["cluster", "verify"])?;
            let report = output.json();
            let text = |value: &serde_json::Value| value.as_str().map(str::to_owned);
            let hashes =
                members(&report).iter().filter_map(|member| text(&member["name"]).zip(text(&member["hash"])));
            let hashes: BTreeMap<_, _> = hashes.collect();
            let problem = members(&report).iter().find_map(|member| text(&member["problem"]));
            Ok(match problem.or(output.error) {
                _ if hashes.len() == site.masters => Ok(hashes),
                // An older release has no such command, and the report then says that this was not tested.
                Some(error) if error.contains("unrecognized subcommand") => Ok(hashes),
                why => Err(why.unwrap_or_default()),
            })
        })?;
        lab.recorder.add(Record::Replicas(Replicas {
            site: site.name.clone(),
            at: lab.recorder.now(),
            hashes,
        }))?;
    }
    Ok(())
}

//! `salt --no-quorum`: remote execution through a master that has lost the others.

use serde_json::json;

use crate::props::*;
use crate::support::{Daemon, Fleet, Output, eventually};

/// Agents `here` and `old` are with m0, which is all that is left. Agent `away` is off.
fn fleet_in_an_outage(settings: &str) -> Fleet {
    let mut fleet = Fleet::start(3, &format!("cluster_rebalance_rate: 0\n{settings}"));
    for (id, settings) in [("here", ""), ("old", "feature_level_max: 1\n"), ("away", "")] {
        fleet.add_agent(id, 0, settings);
    }
    let with_a_quorum =
        fleet.masters[0].run(&["exec", "--no-quorum", "-t", "60", "*", "test.ping"]).succeeded();
    assert_eq!(with_a_quorum.stderr, "", "it waives nothing while there is a quorum");
    fleet.agents[2].kill();
    fleet.await_agent("away", "disconnected");
    fleet.masters[1..].iter_mut().for_each(Daemon::kill);
    fleet
}

fn start_alone(master: &Daemon, args: &[&str]) -> std::process::Child {
    master.spawn(&[&["exec", "--no-quorum", "-t", "60", "--static", "--out=json"], args].concat())
}

fn jobs_of(master: &Daemon, function: &str) -> Vec<String> {
    let jobs = master.json(&["run", "jobs.list_jobs", &format!("search_function={function}")]);
    jobs.as_object().map(|jobs| jobs.keys().cloned().collect()).unwrap_or_default()
}

#[test]
fn a_job_runs_once_without_a_quorum_and_enters_the_job_cache_after_it() {
    let mut fleet = fleet_in_an_outage("");
    let gate = Gate::opened(&fleet);
    assert_fails_saying(&fleet.masters[0].run(&["exec", "*", "cmd.run", &gate.command()]), &["no quorum"]);
    let refused = Output::of(start_alone(&fleet.masters[0], &["*", "state.apply"]));
    assert_fails_saying(&refused, &["no files or pillar are served"]);

    let output = Output::of(start_alone(&fleet.masters[0], &["*", "cmd.run", &gate.command()]));
    assert!(output.stderr.contains("warning: there is no quorum"), "{output:?}");
    assert!(
        output.json()["away"].as_str().unwrap().contains("not connected to the master that sent the job")
    );
    assert_eq!((&output.json()["here"], &output.json()["old"]), (&json!("through"), &json!("through")));

    fleet.masters[0].kill();
    fleet.masters.iter_mut().for_each(Daemon::start);
    fleet.agents[2].start();
    fleet.settle();
    let master = &fleet.masters[1];
    let jid =
        &eventually("the job is in the cache", || jobs_of(master, "cmd.run"), |jids| jids.len() == 1)[0];
    assert_eq!(await_return(master, jid, "here"), "through");
    assert_eq!(await_return(master, jid, "old"), "through");
    await_status(master, jid, "away", "expired");
    assert_eq!(master.salt(&["*", "test.ping"]), json!({"here": true, "old": true, "away": true}));
    assert_eq!(gate.entered().len(), 2);
}

#[test]
fn a_command_follows_its_job_from_the_outage_into_the_job_cache() {
    let mut fleet = fleet_in_an_outage("");
    let gate = Gate::closed(&fleet);
    let command = start_alone(&fleet.masters[0], &["here", "cmd.run", &gate.command()]);
    gate.await_entry();

    fleet.masters[1].start();
    eventually("the job is in the cache", || jobs_of(&fleet.masters[1], "cmd.run"), |jids| jids.len() == 1);
    gate.open();
    assert_eq!(Output::of(command).succeeded().json(), json!({"here": "through"}));
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn in_the_midst_of_an_upgrade_the_job_waits_in_the_journal_for_the_new_level() {
    let mut fleet = fleet_in_an_outage("feature_level_max: 1\n");
    let output = Output::of(start_alone(&fleet.masters[0], &["here", "test.echo", "kept"]));
    assert_eq!(output.succeeded().json(), json!({"here": "kept"}));

    fleet.masters[0].kill();
    for master in &mut fleet.masters {
        master.configure("feature_level_max: null\n");
        master.start();
    }
    fleet.settle();
    let master = &fleet.masters[1];
    assert!(jobs_of(master, "test.echo").is_empty());
    master.run(&["cluster", "upgrade", "finalize"]).succeeded();
    let jid =
        &eventually("the job is in the cache", || jobs_of(master, "test.echo"), |jids| jids.len() == 1)[0];
    assert_eq!(await_return(master, jid, "here"), "kept");
}

//! A master gets out of the way before it stops, and gets its share of agents back afterwards.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Fleet, eventually};

fn agents_per_master(fleet: &Fleet) -> Vec<u64> {
    let status = fleet.master().json(&["cluster", "status"]);
    let masters = status["masters"].as_array().cloned().unwrap_or_default();
    masters.iter().map(|master| master["agents"].as_u64().unwrap_or(0)).collect()
}

fn leader(fleet: &Fleet) -> Value {
    fleet.master().json(&["cluster", "status"])["leader"].clone()
}

#[test]
fn a_drained_master_has_no_agents_and_does_not_lead_until_that_is_undone() {
    let mut fleet = Fleet::start(3, "cluster_rebalance_rate: 0\n");
    fleet.add_agent("new", 1, "");
    fleet.add_agent("old", 1, "feature_level_max: 1\n");
    let cluster = |fleet: &Fleet, args: &[&str]| fleet.masters[0].run(&[&["cluster"], args].concat());
    cluster(&fleet, &["transfer-leader", "m1"]).succeeded();
    assert_eq!(leader(&fleet), "m1");

    eventually("m1 is drained", || cluster(&fleet, &["drain", "m1"]), |output| output.code == Some(0));
    assert_ne!(leader(&fleet), "m1");
    assert_eq!(fleet.masters[1].salt(&["*", "test.ping"]), json!({"new": true, "old": true}));
    assert_fails_saying(&cluster(&fleet, &["transfer-leader", "m1"]), &["m1 cannot take the lead"]);
    assert_fails_saying(&cluster(&fleet, &["wait", "--healthy", "-t", "0"]), &["m1 is drained"]);
    assert_fails_saying(&cluster(&fleet, &["drain", "m7"]), &["no master is called m7"]);
    fleet.agents[0].kill();
    fleet.agents[0].start();
    eventually(
        "both agents are elsewhere",
        || agents_per_master(&fleet),
        |seen| seen[1] == 0 && seen[0] + seen[2] == 2,
    );

    fleet.masters[1].run(&["cluster", "drain", "--undo"]).succeeded();
    cluster(&fleet, &["wait", "--healthy", "-t", "90"]).succeeded();
    eventually(
        "m1 may lead",
        || cluster(&fleet, &["transfer-leader", "m1"]),
        |output| output.code == Some(0),
    );
}

#[test]
fn a_lone_master_that_is_drained_keeps_serving_its_agents() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    assert_fails_saying(&fleet.master().run(&["cluster", "drain"]), &["1 agent found no other master"]);
    assert_eq!(fleet.master().salt(&["web1", "test.ping"]), json!({"web1": true}));
    assert_eq!(fleet.masters[0].stop(Signal::SIGTERM), Some(0));
}

#[test]
fn sigterm_moves_the_agents_first_and_they_spread_out_again_after_the_restart() {
    let mut fleet = Fleet::start(3, PATIENT);
    let leader = fleet.settle();
    for number in 0..3 {
        fleet.add_agent(&format!("web{number}"), leader, "");
    }
    under_a_stream_of_jobs(&mut fleet, |fleet| {
        assert_eq!(fleet.masters[leader].stop(Signal::SIGTERM), Some(0));
        fleet.masters[leader].start();
        eventually("each master has one agent", || agents_per_master(fleet), |seen| *seen == [1, 1, 1]);
    });
    for agent in &fleet.agents {
        assert!(!agent.log().contains("lost the master"), "{} left before its master stopped", agent.name);
    }
}

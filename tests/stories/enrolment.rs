//! An agent that cannot get in says why, in its log and at the master.

use std::fs;

use serde_json::json;

use crate::props::*;
use crate::support::{AGENT_PORT, Fleet};

#[test]
fn a_second_key_for_an_id_is_denied_and_a_rejected_one_is_told_so() {
    let mut fleet = Fleet::start(1, "");
    let (first, second) = (fleet.add_agent("web1", 0, ""), fleet.plan_agent("web1", 0, ""));
    await_log(&fleet.agents[first], "pending acceptance");
    fleet.agents[second].start();
    await_log(&fleet.agents[second], "another key has this id");
    fleet.await_agent("web1", "denied");
    let row = fleet.await_agent("web1", "connected");
    assert_eq!((&row["master"], &row["version"]), (&json!("m0"), &json!(brine_proto::VERSION)));

    fleet.master().run(&["key", "-y", "-r", "web1", "--include-accepted"]).succeeded();
    await_log(&fleet.agents[first], "was rejected");
}

#[test]
fn an_agent_refuses_another_cluster_and_both_sides_say_so() {
    let (mut home, other) = (Fleet::start(1, ""), Fleet::start(1, "auto_accept: true\n"));
    home.add_agent("web1", 0, "");
    home.agents[0].kill();
    home.masters[0].kill();
    home.agents[0].configure(&format!("master: {}:{AGENT_PORT}", other.host(0)));
    home.agents[0].start();

    await_log(&home.agents[0], "wrong cluster");
    other.await_agent("web1", "wrong cluster");
    assert_eq!(accepted_keys(other.master()), json!([]));
}

#[test]
fn master_finger_decides_whom_to_trust_on_first_contact() {
    let mut fleet = Fleet::start(1, "auto_accept: true\n");
    let finger = fleet.master().json(&["key", "-F"])["local"]["master.pub"].clone();
    fleet.plan_agent("right", 0, &format!("master_finger: {finger}"));
    fleet.plan_agent("wrong", 0, "master_finger: 'aa:bb'");
    fleet.agents.iter_mut().for_each(|agent| agent.start());

    fleet.await_agent("right", "connected");
    await_log(&fleet.agents[1], "`master_finger` is aa:bb");
    assert_eq!(accepted_keys(fleet.master()), json!(["right"]));
}

#[test]
fn autosign_and_autoreject_decide_new_keys() {
    let settings = "autosign_file: /sign\nautoreject_file: /reject\nautosign_grains_dir: /grains\n";
    let mut fleet = Fleet::start(1, settings);
    let master = fleet.master();
    master.write("root/sign", "\u{feff}web*\r\n# databases\r\ndb[0-9]+");
    master.write("root/reject", "web-test\n");
    master.write("root/grains/ticket", "golden\n");
    master.write("root/etc/salt/pki/master/minions_autosign/once", "");
    let stub = master.home.join("root/etc/salt/pki/master/minions_autosign/once");

    let ticket = |kind| format!("autosign_grains: [ticket]\ngrains: {{ticket: {kind}}}");
    for (id, settings, status) in [
        ("web1", String::new(), "connected"),
        ("db12", String::new(), "connected"),
        ("db12x", String::new(), "pending"),
        ("web-test", String::new(), "rejected"),
        ("once", String::new(), "connected"),
        ("holder", ticket("golden"), "connected"),
        ("guesser", ticket("silver"), "pending"),
    ] {
        let agent = fleet.plan_agent(id, 0, &settings);
        fleet.agents[agent].start();
        fleet.await_agent(id, status);
    }
    assert!(!stub.exists());
}

#[test]
fn pending_keys_are_capped_until_the_operator_makes_room() {
    let mut fleet = Fleet::start(1, "max_pending_keys: 1\n");
    let (first, second) = (fleet.plan_agent("first", 0, ""), fleet.plan_agent("second", 0, ""));
    fleet.agents[first].start();
    fleet.await_agent("first", "pending");
    fleet.agents[second].start();
    await_log(&fleet.agents[second], "max_pending_keys");

    fleet.master().run(&["key", "-y", "-A"]).succeeded();
    fleet.await_agent("second", "pending");
}

#[test]
fn a_damaged_key_file_is_named_and_left_alone() {
    let mut fleet = Fleet::plan(1, "");
    fleet.plan_agent("web1", 0, "");
    let agent = &fleet.agents[0];
    agent.write("root/etc/salt/pki/minion/agent.key", "-----BEGIN PRIV");
    assert_fails_saying(&agent.run(&["agent"]), &["agent.key", "damaged"]);
    assert_eq!(fs::read_to_string(key_dir(agent).join("agent.key")).unwrap(), "-----BEGIN PRIV");
}

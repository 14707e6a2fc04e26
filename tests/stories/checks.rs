//! `--check` and `brine doctor` name what is wrong and what to do, and change nothing.

use std::fs;

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{AGENT_PORT, Daemon, Fleet};

/// The checks that failed.
fn failures(daemon: &Daemon, role: &str) -> Vec<Value> {
    let output = daemon.run(&["doctor", "--out=json"]);
    let findings = output.json()[role].as_array().unwrap().clone();
    let failed: Vec<_> = findings
        .iter()
        .filter(|finding| finding["result"] == "failed")
        .map(|finding| finding["check"].clone())
        .collect();
    assert_eq!(output.code, Some(i32::from(!failed.is_empty())), "{output:#?}");
    failed
}

#[test]
fn a_check_changes_nothing_before_beside_or_after_the_master() {
    let mut fleet = Fleet::plan(1, "");
    fleet.masters[0].run(&["master", "--check"]).succeeded();
    assert!(!fleet.masters[0].home.join("root").exists());
    fleet.masters[0].start();
    fleet.add_agent("web1", 0, "");
    let (key_file, trusted) = (root_key_file(fleet.master()), root(fleet.master()));
    let key = fs::read_to_string(&key_file).unwrap();
    fs::write(&key_file, format!("\u{feff}{}", key.trim_end().replace('\n', "\r\n"))).unwrap();
    assert!(
        fleet.master().run(&["master", "--check"]).succeeded().stdout.contains(trusted.as_str().unwrap())
    );

    fleet.masters[0].kill();
    let (master, home) = (&fleet.masters[0], fleet.masters[0].home.join("root"));
    let before = files_under(&home);
    master.run(&["master", "--check"]).succeeded();
    assert_eq!(files_under(&home), before);

    for (settings, complaint) in [
        ("ret_port: many", "ret_port"),
        ("cluster_peers: ['a b']", "cluster_peers"),
        ("feature_level_max: 1", "feature level 2"),
    ] {
        master.configure(settings);
        assert_fails_saying(&master.run(&["master", "--check"]), &[complaint]);
    }
    master.configure("");
    fs::write(&key_file, &key[..40]).unwrap();
    for command in [&["master", "--check"][..], &["master"]] {
        assert_fails_saying(&master.run(command), &["cluster.key is damaged"]);
    }
    assert_eq!(fs::read_to_string(&key_file).unwrap(), key[..40]);
    fs::remove_file(&key_file).unwrap();
    assert_fails_saying(&master.run(&["master", "--check"]), &["cluster.key is missing"]);
}

#[test]
fn the_doctor_on_an_agent_stops_at_the_step_that_fails() {
    let mut fleet = Fleet::start(1, "");
    let (agent, host) = (fleet.plan_agent("web1", 0, ""), fleet.host(0));
    let faults = [
        (format!("master: {host}:{}", AGENT_PORT + 1), "port"),
        ("master_finger: aa:bb".to_owned(), "tls"),
        ("master: 'a b'".to_owned(), "settings"),
        (String::new(), "acceptance"),
    ];
    for (settings, step) in faults {
        fleet.agents[agent].configure(&settings);
        assert_eq!(failures(&fleet.agents[agent], "agent"), [step]);
    }
    assert!(!fleet.agents[agent].home.join("root").exists());
    assert_eq!(fleet.master().json(&["key", "-l", "pending"]), json!({"minions_pre": []}));

    fleet.agents[agent].start();
    fleet.await_agent("web1", "pending");
    assert_fails_saying(&fleet.agents[agent].run(&["doctor"]), &["salt-key -a web1"]);
    fleet.master().run(&["key", "-y", "-a", "web1"]).succeeded();
    let said = fleet.agents[agent].run(&["doctor"]).succeeded().stdout;
    assert!(
        ["lookup", "port", "tls", "acceptance", "clock", "disk"].iter().all(|step| said.contains(step)),
        "{said}"
    );

    fleet.agents[agent].write("root/etc/salt/pki/minion/cluster.pub", "-----BEGIN PUB");
    assert_fails_saying(&fleet.agents[agent].run(&["agent", "--check"]), &["cluster.pub is damaged"]);
}

#[test]
fn the_doctor_on_a_master_tells_a_missing_peer_from_a_lost_quorum() {
    let mut fleet = Fleet::start(3, "");
    assert!(fleet.masters[0].run(&["doctor"]).succeeded().stdout.contains("agrees with that of master m1"));
    fleet.masters[2].kill();
    fleet.settle();
    assert!(fleet.masters[0].run(&["doctor"]).succeeded().stdout.contains("start the master there"));
    fleet.masters[1].kill();
    assert_eq!(failures(&fleet.masters[0], "master"), ["quorum"]);
    assert_eq!(failures(&fleet.masters[1], "master"), ["port", "daemon"]);
}

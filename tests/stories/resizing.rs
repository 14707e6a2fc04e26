//! Growing and shrinking a cluster that is at work, and masters that do not vote, die or move.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::props::*;
use crate::support::{AGENT_PORT, Daemon, Fleet, Output, PEER_PORT, eventually};

fn status(master: &Daemon) -> Value {
    master.json(&["cluster", "status"])
}

fn remove(master: &Daemon, name: &str) -> Output {
    master.run(&["cluster", "remove", name])
}

#[track_caller]
fn await_healthy(master: &Daemon, masters: usize) {
    master.run(&["cluster", "wait", "--healthy", "--masters", &masters.to_string(), "-t", "90"]).succeeded();
}

fn await_known(agent: &Daemon, fleet: &Fleet, hosts: &[usize]) {
    let learned = || {
        let text = fs::read_to_string(data_dir(agent, "agent").join("masters")).unwrap_or_default();
        text.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>()
    };
    let wanted = hosts.iter().map(|host| format!("{}:{AGENT_PORT}", fleet.host(*host))).collect();
    eventually("the agent knows the masters", learned, |known| *known == wanted);
}

#[test]
fn a_cluster_grows_from_one_to_three_to_five_and_shrinks_again_while_it_works() {
    let mut fleet = Fleet::plan(5, PATIENT);
    fleet.masters[0].configure("cluster_peers: []\n");
    fleet.masters[0].start();
    fleet.add_agent("web1", 0, "");

    under_a_stream_of_jobs(&mut fleet, |fleet| {
        for (size, tolerated) in [(3, 1), (5, 2)] {
            fleet.masters[size - 2..size].iter_mut().for_each(Daemon::start);
            await_healthy(&fleet.masters[0], size);
            assert_eq!(status(&fleet.masters[0])["failures_tolerated"], tolerated);
        }
        await_known(&fleet.agents[0], fleet, &[0, 1, 2, 3, 4]);
        fleet.masters[0].run(&["cluster", "transfer-leader", "m4"]).succeeded();
        for leaver in [4, 3, 2, 1] {
            let warned = remove(&fleet.masters[0], &format!("m{leaver}")).succeeded().stderr;
            assert_eq!(warned.contains("with two voters"), leaver == 2);
            await_healthy(&fleet.masters[0], leaver);
            let exit = eventually(
                "the removed master has stopped",
                || fleet.masters[leaver].exit_code(),
                Option::is_some,
            );
            assert_eq!(exit, Some(1));
        }
    });
    await_known(&fleet.agents[0], &fleet, &[0]);
    assert_fails_saying(&remove(&fleet.masters[0], "m0"), &["m0 is the cluster's only voter"]);

    assert_fails_saying(&fleet.masters[1].run(&["master"]), &["was removed from its cluster"]);
    fs::remove_dir_all(data_dir(&fleet.masters[1], "master")).unwrap();
    fleet.masters[1].start();
    await_healthy(&fleet.masters[0], 2);
    assert!(status(&fleet.masters[0])["warnings"][0].as_str().unwrap().contains("with two voters"));
}

#[test]
fn a_dead_master_is_replaced_and_no_removal_costs_the_quorum() {
    let mut fleet = Fleet::plan(4, "");
    let founders = format!("cluster_peers: {:?}\n", [0, 1, 2].map(|number| fleet.host(number)));
    for master in &mut fleet.masters[..3] {
        master.configure(&founders);
        master.start();
    }
    fleet.settle();
    fleet.masters[2].kill();
    fleet.settle();

    assert_fails_saying(&remove(&fleet.masters[0], "m1"), &["no quorum; first bring back or remove m2"]);
    assert_fails_saying(&remove(&fleet.masters[0], "m22"), &["no master is called m22"]);
    remove(&fleet.masters[0], "m2").succeeded();
    assert!(fleet.masters[1].run(&["audit", "--event", "master.remove"]).succeeded().stdout.contains("m2"));
    fleet.masters[3].start();
    await_healthy(&fleet.masters[0], 3);
    assert_fails_saying(&fleet.masters[2].run(&["master"]), &["was removed from its cluster"]);
    assert_eq!(status(&fleet.masters[3])["failures_tolerated"], 1);
}

#[test]
fn a_non_voting_master_serves_agents_and_is_no_part_of_the_quorum() {
    let mut fleet = Fleet::plan(4, "");
    fleet.masters[3].configure("cluster_voter: false\n");
    fleet.masters.iter_mut().for_each(Daemon::start);
    let await_role = |fleet: &Fleet, role: &str| {
        eventually("m3 has its role", || status(&fleet.masters[0]), |seen| seen["masters"][3]["role"] == role)
    };
    await_role(&fleet, "non-voting");
    await_healthy(&fleet.masters[0], 4);
    fleet.add_agent("web1", 3, "");
    assert_eq!(fleet.masters[3].salt(&["web1", "test.ping"]), json!({"web1": true}));
    assert_fails_saying(&fleet.masters[0].run(&["cluster", "transfer-leader", "m3"]), &["needs a voter"]);

    fleet.masters[2..].iter_mut().for_each(Daemon::kill);
    fleet.settle();
    assert_eq!(fleet.masters[0].salt(&["web1", "test.ping"]), json!({"web1": true}));
    fleet.masters[3].configure("");
    fleet.masters[2..].iter_mut().for_each(Daemon::start);
    await_role(&fleet, "follower");
}

#[test]
fn a_master_changes_its_address_and_nobody_else_is_touched() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 2, "");
    fleet.masters[2].stop(Signal::SIGTERM);
    fleet.masters[2].configure(&format!("interface: {}\n", fleet.host(7)));
    fleet.masters[2].start();

    fleet.settle();
    assert_eq!(status(&fleet.masters[0])["masters"][2]["address"], format!("{}:{PEER_PORT}", fleet.host(7)));
    await_known(&fleet.agents[0], &fleet, &[0, 1, 7]);
    fleet.masters[0].kill();
    fleet.settle();
    assert_eq!(fleet.masters[2].salt(&["web1", "test.ping"]), json!({"web1": true}));
}

#[test]
fn all_masters_move_at_once_when_each_is_told_the_new_addresses() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    let hosts = [7, 8, 9].map(|number| fleet.host(number));
    fleet.masters.iter_mut().for_each(Daemon::kill);
    for (master, host) in fleet.masters.iter_mut().zip(&hosts) {
        master.configure(&format!("interface: {host}\ncluster_peers: {hosts:?}\n"));
        master.start();
    }
    await_healthy(&fleet.masters[0], 3);

    fleet.agents[0].stop(Signal::SIGTERM);
    fleet.agents[0].configure(&format!("master: {}:{AGENT_PORT}\n", hosts[0]));
    fleet.agents[0].start();
    await_known(&fleet.agents[0], &fleet, &[7, 8, 9]);
    assert_eq!(fleet.masters[2].salt(&["web1", "test.ping"]), json!({"web1": true}));
}

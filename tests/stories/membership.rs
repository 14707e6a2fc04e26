//! Masters come and go, and agents trust the cluster.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

#[test]
fn every_master_can_be_wiped_in_turn_without_touching_the_agent() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    write_pillar(&fleet.masters[0], "green");
    let jid = publish(&fleet.masters[0], &["web1", "pillar.get", "colour", "unmask=True"]);
    await_return(&fleet.masters[0], &jid, "web1");
    std::fs::remove_dir_all(fleet.masters[0].home.join("pillar")).unwrap();
    let first_root = root(&fleet.masters[0]);

    for number in 0..3 {
        fleet.masters[number].kill();
        wipe(&fleet.masters[number]);
        fleet.masters[number].start();
        fleet.settle();
    }

    for master in &fleet.masters {
        assert_eq!(root(master), first_root);
        assert_eq!(job(master, &jid)["Result"]["web1"]["return"], "green");
    }
    let items = fleet.masters[0].salt(&["web1", "pillar.items", "unmask=True"]);
    assert_eq!(items, json!({"web1": {"colour": "green"}}));
}

#[test]
fn wiped_masters_never_found_a_second_cluster() {
    let mut fleet = Fleet::start(3, "");
    let first_root = root(&fleet.masters[0]);
    fleet.masters.iter_mut().for_each(Daemon::kill);
    for master in &mut fleet.masters[..2] {
        wipe(master);
        master.start();
    }

    for master in &fleet.masters[..2] {
        await_log(master, &format!("has not joined its cluster yet: {}", fleet.host(2)));
        assert_eq!(root(master), Value::Null);
    }
    fleet.masters[2].start();
    eventually("the wiped master has the old root", || root(&fleet.masters[0]), |seen| *seen == first_root);
}

#[test]
fn a_master_that_started_once_without_its_disk_rejoins_with_it() {
    let mut fleet = Fleet::start(3, "");
    let (disk, unmounted) = (fleet.masters[2].home.join("root"), fleet.masters[2].home.join("unmounted"));
    fleet.masters[2].kill();
    std::fs::rename(&disk, &unmounted).unwrap();
    fleet.masters[2].start();
    fleet.settle();

    fleet.masters[2].kill();
    wipe(&fleet.masters[2]);
    std::fs::rename(&unmounted, &disk).unwrap();
    fleet.masters[2].start();
    fleet.settle();
    assert_eq!(fleet.masters[0].json(&["cluster", "status"])["failures_tolerated"], 1);
}

#[test]
fn masters_that_disagree_on_the_list_found_nothing() {
    let mut fleet = Fleet::plan(3, "");
    fleet.masters[0].configure(&format!("cluster_peers: [{}]", fleet.host(1)));
    fleet.masters.iter_mut().for_each(Daemon::start);
    for master in &fleet.masters {
        await_log(master, "lists other masters");
        assert_eq!(root(master), Value::Null);
    }
}

#[test]
fn a_master_that_missed_more_than_the_log_keeps_catches_up_from_a_snapshot() {
    let mut fleet = Fleet::start(3, "cluster_log_bytes: 20000\n");
    fleet.masters[2].kill();
    fleet.add_agent("web1", 0, "");
    let text = "long ".repeat(10_000) + "away";
    let jids: Vec<_> = (0..4).map(|_| publish(&fleet.masters[0], &["web1", "test.echo", &text])).collect();
    jids.iter().for_each(|jid| drop(await_return(&fleet.masters[0], jid, "web1")));
    let compacted =
        |status: &Value| (0..2).all(|master| status["masters"][master]["compacted"].as_u64() > Some(10));
    eventually("the log is compacted", || fleet.masters[0].json(&["cluster", "status"]), compacted);

    fleet.masters[2].start();
    fleet.settle();
    assert!(fleet.masters[2].log().contains("installed a snapshot"));
    fleet.masters.iter_mut().for_each(Daemon::kill);
    fleet.masters[1..].iter_mut().for_each(Daemon::start);
    fleet.settle();
    assert_eq!(job(&fleet.masters[2], &jids[0])["Result"]["web1"]["return"], text);
    assert_eq!(fleet.masters[2].salt(&["web1", "test.ping"]), json!({"web1": true}));
}

#[test]
fn five_masters_survive_the_loss_of_two_and_the_agent_uses_ones_it_was_never_given() {
    let mut fleet = Fleet::start(5, "");
    let leader = fleet.settle();
    let configured = (leader + 1) % 5;
    fleet.add_agent("web1", configured, "");
    let learned = data_dir(&fleet.agents[0], "agent").join("masters");
    eventually(
        "the agent knows all masters",
        || std::fs::read_to_string(&learned).unwrap_or_default(),
        |list| list.lines().count() == 5,
    );

    fleet.agents[0].kill();
    fleet.masters[leader].kill();
    fleet.masters[configured].kill();
    fleet.agents[0].start();
    fleet.settle();
    assert_eq!(fleet.master().salt(&["web1", "test.ping"]), json!({"web1": true}));
}

#[test]
fn a_cluster_of_one_grows_to_three() {
    let mut fleet = Fleet::plan(3, "");
    fleet.masters[0].configure("cluster_peers: []\ncluster_secret: null\ncluster_id: null\n");
    fleet.masters[0].start();
    fleet.add_agent("web1", 0, "");

    fleet.masters[0].kill();
    fleet.masters[0].configure("");
    fleet.masters.iter_mut().for_each(Daemon::start);
    fleet.settle();
    let learned = data_dir(&fleet.agents[0], "agent").join("masters");
    eventually(
        "the agent knows all masters",
        || std::fs::read_to_string(&learned).unwrap_or_default(),
        |list| list.lines().count() == 3,
    );
    fleet.masters[0].kill();
    assert_eq!(fleet.masters[1].salt(&["web1", "test.ping"]), json!({"web1": true}));
}

#[test]
fn a_leader_that_is_told_to_stop_hands_over_first() {
    let mut fleet = Fleet::start(3, "");
    let leader = fleet.settle();
    let said_before = fleet.masters[leader].log().len();
    assert_eq!(fleet.masters[leader].stop(Signal::SIGTERM), Some(0));

    let successor = fleet.settle();
    assert!(fleet.masters[leader].log()[said_before..].contains(&format!("master m{successor} leads")));
}

#[test]
fn an_agent_and_a_command_both_leave_a_frozen_master() {
    let mut fleet = Fleet::start(3, "");
    let leader = fleet.settle();
    fleet.add_agent("web1", leader, "");
    fleet.masters[leader].signal(Signal::SIGSTOP);
    assert_eq!(fleet.masters[leader].salt(&["web1", "test.ping"]), json!({"web1": true}));

    fleet.masters[leader].signal(Signal::SIGCONT);
    fleet.settle();
    assert_eq!(fleet.masters[leader].salt(&["web1", "test.ping"]), json!({"web1": true}));
}

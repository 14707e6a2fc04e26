//! Masters that die, and links that break.

use std::time::Duration;

use serde_json::json;

use super::Tiers;
use crate::props::{Gate, assert_fails_saying, await_return, await_status, job, publish, wipe};
use crate::support::{Cable, Fleet, HIDDEN, Output, eventually};

#[test]
fn a_job_outlives_the_leader_of_each_tier() {
    let Tiers { mut top, mut mid, mut leaf, cable: _cable } = Tiers::start([3; 3], [""; 3]);
    let (gate, leader) = (Gate::closed(&top), top.settle());
    let command = top.masters[(leader + 1) % 3].spawn(&[
        "exec",
        "--out=json",
        "-t",
        "60",
        "a-leaf",
        "cmd.run",
        &gate.command(),
    ]);
    gate.await_entry();
    for site in [&mut mid, &mut leaf] {
        let leader = site.settle();
        site.masters[leader].kill();
    }
    top.masters[leader].kill();
    gate.open();
    let jid = publish(top.master(), &["--deliver-within", "1h", "*", "test.ping"]);
    assert_eq!(Output::of(command).succeeded().json(), json!({"a-leaf": "through"}));
    assert_eq!(gate.entered().len(), 1);
    for agent in ["a-top", "a-mid", "a-leaf"] {
        assert_eq!(await_return(top.master(), &jid, agent), true);
    }
}

#[test]
fn a_site_that_was_cut_off_catches_up() {
    let Tiers { top, mid: _mid, leaf, cable } = Tiers::small();
    let master = top.master();
    let [spanning, patient, late, given_up] =
        [Gate::closed, Gate::opened, Gate::opened, Gate::opened].map(|gate| gate(&top));
    let spanning_jid = publish(master, &["a-leaf", "cmd.run", &spanning.command()]);
    spanning.await_entry();
    cable.cut();
    spanning.open();
    assert_eq!(await_return(leaf.master(), &spanning_jid, "a-leaf"), "through");
    assert_eq!(leaf.master().salt(&["*", "test.ping"]), json!({"a-leaf": true}), "it works by itself");

    let patient_jid = publish(master, &["--deliver-within", "1h", "a-leaf", "cmd.run", &patient.command()]);
    let late_jid = publish(master, &["--deliver-within", "1s", "a-leaf", "cmd.run", &late.command()]);
    assert_eq!(top.await_link("leaf", "down")["agents_connected"], 0);
    let output =
        master.run(&["exec", "--show-jid", "-t", "3", "-L", "a-mid,a-leaf", "cmd.run", &given_up.command()]);
    assert_fails_saying(&output, &["a-mid:\n    through"]);
    let about_leaf = Vec::from_iter(
        output.stderr.lines().chain(output.stdout.lines()).filter(|line| line.contains("leaf")),
    );
    assert!(
        matches!(about_leaf[..], [line] if line.contains("unreachable since 20") && line.contains("1 agent")),
        "{output:#?}"
    );
    await_status(master, &late_jid, "a-leaf", "unknown");
    let backlog = top.await_link("leaf", "down")["links"][0]["backlog_down"].as_u64();
    assert!(backlog >= Some(3), "{backlog:?}");

    cable.heal();
    assert_eq!(await_return(master, &spanning_jid, "a-leaf"), "through");
    assert_eq!(await_return(master, &patient_jid, "a-leaf"), "through");
    await_status(master, &late_jid, "a-leaf", "expired");
    await_status(master, output.stdout.split_whitespace().nth(1).unwrap(), "a-leaf", "expired");
    assert_eq!([spanning, patient, late, given_up].map(|gate| gate.entered().len()), [1, 1, 0, 1]);
    let backlog = || top.await_link("leaf", "up")["links"][0].clone();
    eventually("the outboxes are empty", backlog, |link| {
        link["backlog_down"] == 0 && link["backlog_up"] == 0
    });
}

#[test]
fn a_job_goes_round_a_broken_link_through_a_site_that_reaches_both() {
    let Tiers { top, mid: _mid, leaf: _leaf, cable } = Tiers::relayed();
    assert_eq!(top.master().salt(&["far", "test.echo", "round"]), json!({"far": "round"}));
    assert_eq!(top.master().json(&["mesh", "trace", "far"])["hops"][1]["relay"], "top/m0");

    cable.heal();
    top.await_link("leaf", "up");
    assert_eq!(top.master().salt(&["far", "test.ping"]), json!({"far": true}));
}

#[test]
fn a_sibling_that_takes_no_connections_reaches_out_to_a_stranded_site() {
    let top = Fleet::site("top", 1, &[], HIDDEN);
    let cable = Cable::to(&top, Duration::ZERO);
    let (_sibling, mut stranded) =
        (Fleet::site("sibling", 1, &top.hosts(), HIDDEN), Fleet::site("stranded", 1, &cable.hosts, ""));
    top.admit("sibling");
    top.admit("stranded");
    stranded.add_agent("far", 0, "");
    top.await_agent("far", "connected");
    // The answer shows that the list of sites, which goes ahead of it, has arrived.
    assert_eq!(top.master().salt(&["far", "test.ping"]), json!({"far": true}));

    cable.cut();
    assert_eq!(top.await_link("stranded", "relayed")["links"][0]["relay"], "sibling/m0");
    assert_eq!(top.master().salt(&["far", "test.ping"]), json!({"far": true}));
}

#[test]
fn a_job_that_comes_through_two_parents_runs_once() {
    let top = Fleet::site("top", 1, &[], "");
    let mut left = Fleet::site("left", 1, &top.hosts(), "syndic_functions: [test.*, cmd.run]\n");
    let mut right = Fleet::site("right", 1, &top.hosts(), "");
    let mut leaf = Fleet::site("leaf", 1, &[left.hosts(), right.hosts()].concat(), "");
    for (parent, child) in [(&top, "left"), (&top, "right"), (&left, "leaf"), (&right, "leaf")] {
        parent.admit(child);
    }
    leaf.add_agent("far", 0, "");
    top.await_agent("far", "connected");
    let links = || top.await_link("leaf", "up")["links"].clone();
    eventually("the top knows both ways", links, |links| {
        links[0]["state"] == "up" && links[1]["state"] == "up"
    });

    let (master, both) = (top.master(), Gate::opened(&top));
    let jid = publish(master, &["*", "cmd.run", &both.command()]);
    for site in [&top, &left, &right] {
        assert_eq!(await_return(site.master(), &jid, "far"), "through");
    }
    assert_eq!(
        master.salt(&["*", "grains.get", "id"]),
        json!({"far": "far"}),
        "one way's refusal is not the last word"
    );

    left.masters[0].kill();
    let one_way = Gate::opened(&top);
    let jid = publish(master, &["--deliver-within", "1h", "*", "cmd.run", &one_way.command()]);
    assert_eq!(await_return(master, &jid, "far"), "through");
    right.masters[0].kill();
    left.masters[0].start();
    assert_eq!(master.salt(&["*", "test.ping"]), json!({"far": true}));
    assert_eq!([both, one_way].map(|gate| gate.entered().len()), [1, 1]);
}

#[test]
fn a_restored_site_does_not_run_again_what_it_has_forgotten() {
    let top = Fleet::site("top", 1, &[], "");
    let mut site = Fleet::site("dc2", 1, &top.hosts(), "");
    top.admit("dc2");
    site.add_agent("far", 0, "");
    top.await_agent("far", "connected");
    let backup = site.folder.path().join("backup").display().to_string();
    site.master().run(&["cluster", "backup", &backup]).succeeded();

    let gate = Gate::closed(&top);
    let jid = publish(top.master(), &["--deliver-within", "1h", "far", "cmd.run", &gate.command()]);
    await_status(top.master(), &jid, "far", "running");
    site.masters[0].kill();
    wipe(&site.masters[0]);
    site.masters[0].run(&["cluster", "restore", &backup]).succeeded();
    site.masters[0].start();

    let reason = || job(top.master(), &jid)["Missing"]["far"]["reason"].clone();
    eventually("the site has said that it cannot tell", reason, |why| {
        why.as_str().is_some_and(|why| why.contains("restored"))
    });
    gate.open();
    assert_eq!(await_return(top.master(), &jid, "far"), "through", "a late return replaces that");
    assert_eq!(top.master().salt(&["far", "test.ping"]), json!({"far": true}));
    assert_eq!(gate.entered().len(), 1);
}

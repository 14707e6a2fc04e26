//! File roots and pillar roots as revisions, and the fast-forward rule.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

fn motd(master: &Daemon) -> Value {
    master.salt(&["web1", "cp.get_file_str", "salt://motd"])["web1"].clone()
}

#[track_caller]
fn await_folders(master: &Daemon, state: &str) {
    let look = || master.json(&["content", "status"])["masters"][&master.name]["files"].clone();
    eventually(&format!("the folders of {} are {state}", master.name), look, |seen| seen["state"] == state);
}

/// Three masters with the same `motd`, of which `m0` has then been edited.
fn fleet_with_stale_standbys() -> Fleet {
    let mut fleet = Fleet::plan(3, "");
    for master in &mut fleet.masters {
        master.write("salt/motd", "one");
        master.start();
    }
    fleet.add_agent("web1", 2, "");
    fleet.masters.iter().for_each(|master| await_folders(master, "in step"));
    fleet.masters[0].write("salt/motd", "two");
    assert_eq!(motd(&fleet.masters[0]), "two");
    fleet
}

#[test]
fn pillar_edited_on_a_master_that_then_dies_is_what_the_others_serve() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    write_pillar(&fleet.masters[0], "green");
    assert_eq!(colour(&fleet.masters[0], "web1"), "green");
    write_pillar(&fleet.masters[0], "blue");
    fleet.masters[0].run(&["content", "publish"]).succeeded();

    fleet.masters[0].kill();
    assert_eq!(colour(&fleet.masters[1], "web1"), "blue");
    assert_eq!(fleet.masters[2].salt(&["-I", "colour:blue", "test.ping"]), json!({"web1": true}));
}

#[test]
fn an_edit_is_committed_once_it_settles_with_no_job_to_prompt_it() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 1, "");
    fleet.masters[0].write("salt/motd", "unprompted");
    eventually("another master serves the edit", || motd(&fleet.masters[2]), |seen| seen == "unprompted");
}

#[test]
fn a_stale_standby_never_rolls_the_fleet_back() {
    let mut fleet = fleet_with_stale_standbys();
    fleet.masters[0].kill();
    fleet.masters[1].kill();
    fleet.masters[1].start();
    fleet.settle();
    await_folders(&fleet.masters[1], "stale");
    assert_eq!(motd(&fleet.masters[1]), "two");
    assert!(fleet.masters[1].run(&["cluster", "status"]).stdout.contains("stale"));

    fleet.masters[1].write("salt/motd", "two");
    await_folders(&fleet.masters[1], "in step");
    fleet.masters[1].write("salt/motd", "three");
    assert_eq!(motd(&fleet.masters[1]), "three");
}

#[test]
fn an_edited_standby_fails_state_runs_until_it_pulls_and_loses_nothing() {
    let fleet = fleet_with_stale_standbys();
    let (origin, standby) = (&fleet.masters[0], &fleet.masters[1]);
    origin.write("salt/bin/tool", "#!/bin/sh");
    fs::set_permissions(origin.home.join("salt/bin/tool"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("bin", origin.home.join("salt/alias")).unwrap();
    origin.run(&["content", "publish"]).succeeded();
    standby.write("salt/mine.sls", "kept: test.nop");

    let ways_out = ["mine.sls", "motd", "brine content pull", "brine content publish --force"];
    assert_fails_saying(&standby.run(&["exec", "web1", "state.apply", "mine"]), &ways_out);
    assert_fails_saying(&standby.run(&["content", "publish"]), &ways_out);
    assert_eq!(standby.salt(&["web1", "test.ping"]), json!({"web1": true}));

    standby.run(&["content", "pull"]).succeeded();
    await_folders(standby, "in step");
    assert_eq!(fs::read_to_string(standby.home.join("salt/motd")).unwrap(), "two");
    assert!(standby.home.join("salt/alias").is_symlink() && !standby.home.join("salt/mine.sls").exists());
    let copies =
        fs::read_dir(data_dir(standby, "master").join("content/files/replaced")).unwrap().next().unwrap();
    assert_eq!(fs::read_to_string(copies.unwrap().path().join("base/mine.sls")).unwrap(), "kept: test.nop");
}

#[test]
fn a_forced_publish_can_be_rolled_back() {
    let fleet = fleet_with_stale_standbys();
    fleet.masters[1].write("salt/motd", "forced");
    fleet.masters[1].run(&["content", "publish", "--force"]).succeeded();
    assert_eq!(motd(&fleet.masters[0]), "forced");

    fleet.masters[2].run(&["content", "rollback"]).succeeded();
    assert_eq!(motd(&fleet.masters[1]), "two");
    let log = fleet.masters[0].json(&["content", "log"]);
    let notes: Vec<_> = log.as_array().unwrap().iter().map(|revision| revision["note"].clone()).collect();
    assert_eq!(notes, [json!("rollback to 2"), json!("forced"), Value::Null, Value::Null]);
}

#[test]
fn a_root_that_goes_missing_is_not_committed() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let master = fleet.master();
    master.write("salt/motd", "one");
    assert_eq!(motd(master), "one");

    fs::rename(master.home.join("salt"), master.home.join("unmounted")).unwrap();
    let output =
        master.run(&["exec", "-t", "60", "--out=json", "web1", "cp.get_file_str", "salt://motd"]).succeeded();
    assert_eq!(output.json(), json!({"web1": "one"}));
    assert!(output.stderr.contains("missing or empty"), "{output:?}");
    master.write("salt/motd", "two");
    assert_eq!(motd(master), "two");
}

#[test]
fn a_job_keeps_the_revision_that_it_was_published_with() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    fleet.agents[0].kill();
    write_pillar(fleet.master(), "green");
    fleet.master().write("salt/motd", "one");
    let later =
        |args: &[&str]| publish(fleet.master(), &[&["--deliver-within", "1h", "web1"], args].concat());
    let (file, pillar) =
        (later(&["cp.get_file_str", "salt://motd"]), later(&["pillar.items", "unmask=True"]));

    write_pillar(fleet.master(), "blue");
    fleet.master().write("salt/motd", "two");
    fleet.master().run(&["content", "publish"]).succeeded();
    fleet.agents[0].start();
    assert_eq!(await_return(fleet.master(), &file, "web1"), "one");
    assert_eq!(await_return(fleet.master(), &pillar, "web1"), json!({"colour": "green"}));
}

#[test]
fn masters_that_share_one_folder_take_quick_edits_through_any_of_them() {
    let mut fleet = Fleet::plan(3, "");
    let shared = format!("file_roots: {{base: [{:?}]}}", fleet.masters[0].home.join("salt"));
    for master in &mut fleet.masters {
        master.configure(&shared);
        master.start();
    }
    fleet.add_agent("web1", 0, "");
    for edit in 0..9 {
        fleet.masters[0].write("salt/motd", &format!("edit {edit}"));
        assert_eq!(motd(&fleet.masters[edit % 3]), format!("edit {edit}"));
    }
}

#[test]
fn check_and_explain_take_each_agents_grains_from_the_cluster() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "grains: {rack: r7}\n");
    fleet.add_agent("web2", 0, "");
    let master = fleet.master();
    master.write("pillar/all.sls", "where: {{ grains.rack }}\n");
    master.write("pillar/top.sls", "base:\n  '*': [all]\n");
    master.write("salt/top.sls", "base:\n  '*': [idle]\n");
    master.write("salt/idle.sls", "idle: test.nop\n");

    master.run(&["check", "--agents=web1"]).succeeded();
    assert_fails_saying(&master.run(&["check", "--agents"]), &["all.sls:1", "rack", "web2"]);
    assert!(master.run(&["explain", "web1", "where"]).succeeded().stdout.contains("all.sls:1: 'r7'"));
}

#[test]
fn a_pillar_template_that_hangs_holds_up_no_other_agent() {
    let mut fleet = Fleet::start(1, "");
    let gate = Gate::closed(&fleet);
    fleet.add_agent("stuck", 0, "");
    fleet.add_agent("web1", 0, "");
    let master = fleet.master();
    master.write("pillar/slow.sls", &format!("colour: {{{{ salt['cmd.shell']('{}') }}}}", gate.command()));
    master.write("pillar/all.sls", "colour: green");
    master.write("pillar/top.sls", "base:\n  stuck: [slow]\n  web1: [all]\n");

    let jid = publish(master, &["stuck", "pillar.get", "colour", "unmask=True"]);
    gate.await_entry();
    assert_eq!(colour(master, "web1"), "green");
    gate.open();
    assert_eq!(await_return(master, &jid, "stuck"), "through");
}

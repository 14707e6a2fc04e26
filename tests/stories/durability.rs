//! What was acknowledged stays, and every master gives the same answer.

use serde_json::json;

use crate::props::*;
use crate::support::{Daemon, Fleet};

#[test]
fn a_key_accepted_while_a_master_is_down_works_there_once_it_is_back() {
    let mut fleet = Fleet::start(3, "");
    fleet.masters[2].kill();
    fleet.add_agent("web1", 0, "");

    fleet.masters[0].kill();
    fleet.masters[2].start();
    fleet.settle();
    assert_eq!(accepted_keys(&fleet.masters[2]), json!(["web1"]));
    assert_eq!(fleet.masters[2].salt(&["web1", "test.ping"]), json!({"web1": true}));
}

#[test]
fn a_key_deleted_while_a_master_is_down_does_not_work_there_and_no_other_agent_notices() {
    let mut fleet = Fleet::start(3, "");
    write_pillar(&fleet.masters[0], "secret-green");
    let (deleted, bystander) = (fleet.add_agent("old", 2, ""), fleet.add_agent("web1", 0, ""));
    assert_eq!(colour(&fleet.masters[0], "old"), "secret-green");
    fleet.masters[2].kill();
    fleet.masters[0].run(&["key", "-y", "-d", "old"]).succeeded();

    fleet.masters[2].start();
    fleet.settle();
    let call = fleet.agents[deleted].run(&["call", "pillar.get", "colour", "unmask=True"]);
    assert_fails_saying(&call, &["pending"]);
    assert!(!call.stdout.contains("secret-green"));
    assert_eq!(fleet.masters[2].salt(&["*", "test.ping"]), json!({"web1": true}));
    assert!(!fleet.agents[bystander].log().contains("lost the master"));
}

#[test]
fn every_master_sees_each_write_as_soon_as_another_has_acknowledged_it() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    for round in 0..9 {
        let (writer, reader) = (&fleet.masters[round % 3], &fleet.masters[(round + 1) % 3]);
        let (flags, expected) = match round % 2 {
            0 => (["-r", "web1", "--include-accepted"], json!([])),
            _ => (["-a", "web1", "--include-rejected"], json!(["web1"])),
        };
        writer.run(&[&["key", "-y"], &flags[..]].concat()).succeeded();
        assert_eq!(accepted_keys(reader), expected, "round {round}");
    }
}

#[test]
fn keys_jobs_and_content_survive_the_death_of_all_masters_with_their_unsynced_state() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    write_pillar(&fleet.masters[0], "green");
    let jid = publish(&fleet.masters[0], &["web1", "pillar.get", "colour", "unmask=True"]);
    assert_eq!(await_return(&fleet.masters[0], &jid, "web1"), "green");
    fleet.agents[0].kill();

    fleet.masters.iter_mut().for_each(Daemon::kill);
    for master in &fleet.masters {
        let unsynced = files_in(&data_dir(master, "master").join("state/1"), "log");
        assert!(!unsynced.is_empty());
        unsynced.iter().for_each(|journal| std::fs::write(journal, "").unwrap());
    }
    fleet.masters[1..].iter_mut().for_each(Daemon::start);
    fleet.settle();

    assert_eq!(job(&fleet.masters[1], &jid)["Result"]["web1"]["return"], "green");
    fleet.agents[0].start();
    assert_eq!(colour(&fleet.masters[2], "web1"), "green");
}

#[test]
fn without_a_quorum_commands_fail_naming_the_missing_masters_and_no_pillar_is_served() {
    let mut fleet = Fleet::start(3, "");
    write_pillar(&fleet.masters[0], "green");
    fleet.add_agent("web1", 0, "auth_timeout: 1\n");
    let gate = Gate::opened(&fleet);
    fleet.masters[1..].iter_mut().for_each(Daemon::kill);

    let master = &fleet.masters[0];
    assert_fails_saying(
        &master.run(&["exec", "web1", "cmd.run", &gate.command()]),
        &["no quorum", "m1", "m2"],
    );
    assert_fails_saying(&master.run(&["key", "-L"]), &["no quorum"]);
    assert_fails_saying(&fleet.agents[0].run(&["call", "pillar.items"]), &["no quorum"]);
    assert_eq!(master.json(&["cluster", "status"])["available"], false);

    fleet.masters[1].start();
    fleet.settle();
    assert_eq!(colour(&fleet.masters[0], "web1"), "green");
    assert!(gate.entered().is_empty(), "a job that was refused must not run later");
}

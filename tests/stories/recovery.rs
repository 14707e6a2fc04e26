//! A cluster comes back from a backup or from one survivor, and its agents are not touched.

use std::fs;

use serde_json::json;

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

fn path_in(fleet: &Fleet, name: &str) -> String {
    fleet.folder.path().join(name).to_str().unwrap().to_owned()
}

/// The machine is gone, with its folders.
fn lose(master: &mut Daemon) {
    master.kill();
    for folder in ["root", "salt", "pillar"] {
        _ = fs::remove_dir_all(master.home.join(folder));
    }
}

#[test]
fn after_the_loss_of_all_masters_a_backup_brings_back_a_cluster_that_old_agents_trust() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    write_pillar(&fleet.masters[0], "green");
    fleet.masters[0].write("salt/motd", "stored");
    assert_eq!(colour(&fleet.masters[0], "web1"), "green");
    let gate = Gate::closed(&fleet);
    let jid = publish(&fleet.masters[0], &["web1", "cmd.run", &gate.command()]);
    gate.await_entry();
    fleet.masters[0].run(&["key", "rotate-root"]).succeeded();
    let (file, secret) = (path_in(&fleet, "cluster.age"), path_in(&fleet, "passphrase"));
    fs::write(&secret, "correct horse\n").unwrap();
    fleet.masters[1].run(&["cluster", "backup", &file, "--passphrase-file", &secret]).succeeded();
    fleet.agents[0].run(&["call", "saltutil.regen_keys"]).succeeded();

    fleet.masters.iter_mut().for_each(lose);
    let restore = ["cluster", "restore", &file, "--passphrase-file", &secret];
    assert_fails_saying(&fleet.masters[2].run(&restore[..3]), &["it is encrypted"]);
    fs::write(&secret, "wrong horse").unwrap();
    assert_fails_saying(&fleet.masters[2].run(&restore), &["passphrase is wrong"]);
    fs::write(&secret, "\u{feff}correct horse\r\n").unwrap();
    assert!(fleet.masters[2].run(&restore).succeeded().stderr.contains("accepted again"));
    assert_fails_saying(&fleet.masters[2].run(&restore), &["data already", "--force"]);
    fleet.masters.iter_mut().for_each(Daemon::start);
    fleet.settle();

    assert!(await_status(&fleet.masters[0], &jid, "web1", "interrupted").contains("restored"));
    gate.open();
    assert_eq!(await_return(&fleet.masters[0], &jid, "web1"), "through");
    assert_eq!(gate.entered().len(), 1);
    fleet.masters[0].run(&["cluster", "verify"]).succeeded();
    fleet.masters[2].kill();
    assert_eq!(colour(&fleet.masters[0], "web1"), "green");
    assert_eq!(fleet.masters[1].salt(&["web1", "cp.get_file_str", "salt://motd"]), json!({"web1": "stored"}));
    assert_eq!(fleet.masters[1].json(&["audit", "--event", "cluster"])[0]["event"], "cluster.restore");
}

#[test]
fn a_backup_that_is_cut_or_changed_anywhere_is_refused_and_restores_nothing() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    fleet.master().write("salt/motd", "stored");
    fleet.master().run(&["content", "publish"]).succeeded();
    let (file, broken) = (path_in(&fleet, "backup"), path_in(&fleet, "broken"));
    fleet.master().run(&["cluster", "backup", &file]).succeeded();
    assert_fails_saying(&fleet.master().run(&["cluster", "restore", &file]), &["another daemon is using it"]);
    fleet.masters[0].kill();
    let (master, bytes) = (&fleet.masters[0], fs::read(&file).unwrap());
    let inventory = master.json(&["cluster", "backup", "--verify", &file]);
    assert_eq!((&inventory["accepted_keys"], &inventory["revisions"]), (&json!(1), &json!(1)));

    let flipped = |place: usize| [&bytes[..place], &[bytes[place] ^ 1], &bytes[place + 1..]].concat();
    let places = (1..=8).map(|eighth| (bytes.len() - 1) * eighth / 8);
    let others = [Vec::new(), b"not a backup".repeat(100), [&bytes[..], b"more"].concat()];
    for variant in places.flat_map(|place| [flipped(place), bytes[..place].to_vec()]).chain(others) {
        fs::write(&broken, variant).unwrap();
        assert_fails_saying(
            &master.run(&["cluster", "backup", "--verify", &broken]),
            &["cannot use", "broken"],
        );
    }
    let before = files_under(&data_dir(master, "master"));
    assert_fails_saying(&master.run(&["cluster", "restore", "--force", &broken]), &["cannot use the backup"]);
    assert_eq!(files_under(&data_dir(master, "master")), before);
}

#[test]
fn a_restore_keeps_a_root_key_that_is_newer_than_the_backup() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let file = path_in(&fleet, "backup");
    fleet.master().run(&["cluster", "backup", &file]).succeeded();
    fleet.master().run(&["key", "rotate-root"]).succeeded();
    fleet.master().run(&["key", "-y", "-r", "web1", "--include-accepted"]).succeeded();
    let rotated = root(fleet.master());

    fleet.masters[0].kill();
    let said = fleet.masters[0].run(&["cluster", "restore", "--force", &file]).succeeded().stderr;
    assert!(said.contains("is newer than the backup's") && said.contains("replaced-"), "{said}");
    fleet.masters[0].start();
    fleet.await_agent("web1", "connected");
    assert_eq!(root(fleet.master()), rotated);
}

#[test]
fn one_survivor_becomes_the_cluster_and_masters_of_the_old_one_give_way() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 1, "");
    write_pillar(&fleet.masters[0], "green");
    assert_eq!(colour(&fleet.masters[0], "web1"), "green");
    fleet.agents[0].kill();
    let gate = Gate::opened(&fleet);
    let jid = publish(&fleet.masters[0], &["--deliver-within", "1h", "web1", "cmd.run", &gate.command()]);
    job(&fleet.masters[0], &jid);

    fleet.masters[0].kill();
    assert_fails_saying(&fleet.masters[0].run(&["cluster", "recover", "-y"]), &["second cluster"]);
    fleet.masters[1..].iter_mut().for_each(Daemon::kill);
    assert_fails_saying(&fleet.masters[0].run(&["cluster", "recover"]), &["nothing was changed"]);
    assert_fails_saying(&fleet.masters[0].run(&["cluster", "rebuild"]), &["nothing to rebuild from"]);
    fleet.masters[0].run(&["cluster", "recover", "-y"]).succeeded();
    fleet.masters[0].start();
    fleet.agents[0].start();
    fleet.settle();
    assert_eq!(colour(&fleet.masters[0], "web1"), "green");
    await_status(&fleet.masters[0], &jid, "web1", "interrupted");

    for master in &mut fleet.masters[1..] {
        assert_fails_saying(&master.run(&["master"]), &["restored or recovered", "brine cluster rebuild"]);
        master.run(&["cluster", "rebuild"]).succeeded();
        master.start();
    }
    fleet.settle();
    eventually(
        "the masters agree",
        || fleet.masters[1].run(&["cluster", "verify"]),
        |output| output.code == Some(0),
    );
    assert_eq!(gate.entered(), [0; 0]);
}

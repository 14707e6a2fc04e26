//! Damaged data is named, is never passed on, and is replaced from sound copies.

use std::fs;
use std::path::{Path, PathBuf};

use brine_proto::Hash;
use serde_json::json;

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

fn body(master: &Daemon, tree: &str, text: &str) -> PathBuf {
    data_dir(master, "master").join(format!("content/{tree}/bodies/{}", Hash::of(text.as_bytes())))
}

fn flip_a_bit(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let place = bytes.len() / 3;
    bytes[place] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn largest(folder: &Path, extension: &str) -> PathBuf {
    files_in(folder, extension).into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap()
}

fn await_sound(master: &Daemon) {
    eventually("the masters agree", || master.run(&["cluster", "verify"]), |output| output.code == Some(0));
}

#[test]
fn damaged_bodies_and_manifests_are_never_served_and_are_fetched_again() {
    let mut fleet = Fleet::start(3, "cluster_rebalance_rate: 0\n");
    fleet.add_agent("web1", 1, "");
    write_pillar(&fleet.masters[0], "green");
    fleet.masters[0].write("salt/motd", "stored");
    fleet.masters[0].run(&["content", "publish"]).succeeded();
    await_sound(&fleet.masters[0]);
    let (served, idle) = (&fleet.masters[1], &fleet.masters[2]);
    fs::write(body(served, "pillar", "colour: green\n"), "colour: brown\n").unwrap();
    flip_a_bit(&body(served, "files", "stored"));

    assert_eq!(colour(served, "web1"), "green");
    assert_eq!(served.salt(&["web1", "cp.get_file_str", "salt://motd"]), json!({"web1": "stored"}));
    await_log(served, &format!("{} is damaged", body(served, "files", "stored").display()));
    let cached =
        fleet.agents[0].home.join(format!("root/var/cache/salt/minion/bodies/{}", Hash::of(b"stored")));
    flip_a_bit(&cached);
    assert_eq!(served.salt(&["web1", "cp.get_file_str", "salt://motd"]), json!({"web1": "stored"}));

    let content = data_dir(idle, "master").join("content");
    files_under(&content.join("pillar/complete")).keys().for_each(|manifest| flip_a_bit(manifest));
    files_under(&content.join("files/bodies")).keys().for_each(|file| flip_a_bit(file));
    assert_fails_saying(
        &idle.run(&["master", "--check"]),
        &["(base:motd) is damaged", "(a manifest) is damaged"],
    );
    let report = served.run(&["cluster", "verify", "--out=json"]).succeeded().json();
    assert!(report["masters"][2]["mended"].to_string().contains("base:motd"), "{report}");
    idle.run(&["master", "--check"]).succeeded();
}

#[test]
fn a_master_that_is_alone_mends_from_its_folders_or_says_that_it_cannot() {
    let fleet = Fleet::start(1, "");
    let master = fleet.master();
    for text in ["first", "second"] {
        master.write("salt/motd", text);
        master.run(&["content", "publish"]).succeeded();
    }
    fs::remove_file(body(master, "files", "second")).unwrap();
    master.run(&["cluster", "verify"]).succeeded();
    assert_eq!(fs::read_to_string(body(master, "files", "second")).unwrap(), "second");

    flip_a_bit(&body(master, "files", "first"));
    assert_fails_saying(&master.run(&["cluster", "verify"]), &["revision 1 is not whole"]);
    let backup =
        master.run(&["cluster", "backup", fleet.folder.path().join("backup").to_str().unwrap()]).succeeded();
    assert!(backup.stderr.contains("revision 1 of the files tree lacks"), "{backup:?}");
}

#[test]
fn a_master_whose_log_or_state_is_damaged_says_so_and_is_rebuilt_from_its_peers() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    let jid = publish(&fleet.masters[0], &["web1", "test.echo", "kept"]);
    await_return(&fleet.masters[2], &jid, "web1");

    fleet.masters[2].kill();
    let journal = largest(&data_dir(&fleet.masters[2], "master").join("log"), "log");
    let mut bytes = fs::read(&journal).unwrap();
    let place = bytes.windows(4).position(|word| word == b"kept").unwrap();
    bytes[place] = b'w';
    fs::write(journal, bytes).unwrap();
    for command in [&["master", "--check"][..], &["master"]] {
        assert_fails_saying(
            &fleet.masters[2].run(command),
            &["master/log", "Corruption", "brine cluster rebuild"],
        );
    }
    fleet.masters[2].run(&["cluster", "rebuild"]).succeeded();
    fleet.masters[2].start();
    fleet.settle();
    await_sound(&fleet.masters[0]);

    // A restart moves the records into a table file.
    fleet.masters[1].kill();
    fleet.masters[1].start();
    fleet.settle();
    flip_a_bit(&largest(&data_dir(&fleet.masters[1], "master").join("state/1"), "sst"));
    assert_fails_saying(&fleet.masters[1].run(&["master", "--check"]), &[".sst", "Corruption"]);
    fleet.masters[1].kill();
    fleet.masters[1].run(&["cluster", "rebuild"]).succeeded();
    fleet.masters[1].start();
    fleet.settle();
    await_sound(&fleet.masters[0]);
    assert_eq!(await_return(&fleet.masters[1], &jid, "web1"), "kept");
}

#[test]
fn masters_are_compared_at_one_entry_while_jobs_run_and_one_that_is_down_is_not_vouched_for() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    let jobs: Vec<_> =
        (0..6).map(|_| fleet.masters[0].spawn(&["exec", "-t", "60", "web1", "test.ping"])).collect();
    let reports = [1, 2]
        .map(|master| fleet.masters[master].run(&["cluster", "verify", "--out=json"]).succeeded().json());
    jobs.into_iter().for_each(|mut job| assert!(job.wait().unwrap().success()));
    let hashes = |report: usize| [0, 1, 2].map(|master| reports[report]["masters"][master]["hash"].clone());
    assert!(hashes(0).iter().all(|hash| hash.is_string() && *hash == hashes(0)[0]));
    assert_ne!(hashes(0), hashes(1));

    fleet.masters[2].kill();
    fleet.settle();
    assert_fails_saying(&fleet.masters[0].run(&["cluster", "verify"]), &["m2: it cannot be reached"]);
}

#[test]
fn a_replica_that_has_silently_diverged_is_named_and_rebuilt() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    await_sound(&fleet.masters[0]);
    fleet.masters[1].kill();
    let state = rocksdb::DB::open_default(data_dir(&fleet.masters[1], "master").join("state/1")).unwrap();
    state.put(b"fghost\0", b"").unwrap();
    drop(state);
    fleet.masters[1].start();
    fleet.settle();

    let verdict = fleet.masters[0].run(&["cluster", "verify"]);
    assert_fails_saying(&verdict, &["m1: its state differs", "brine cluster rebuild"]);
    assert_eq!(verdict.stdout.matches("its state differs").count(), 1);
    fleet.masters[1].kill();
    fleet.masters[1].run(&["cluster", "rebuild"]).succeeded();
    fleet.masters[1].start();
    fleet.settle();
    await_sound(&fleet.masters[0]);
}

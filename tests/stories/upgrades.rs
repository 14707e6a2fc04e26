//! Rolling from one release to the next and back, and the point of no return.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, Output, Release, eventually};

fn restart_with(release: Release, daemon: &mut Daemon) {
    daemon.stop(Signal::SIGTERM);
    release.install_on(daemon);
    daemon.start();
}

fn upgrade_status(fleet: &Fleet) -> Value {
    fleet.console().json(&["cluster", "upgrade", "status"])
}

fn finalize(fleet: &Fleet) -> Output {
    fleet.console().run(&["cluster", "upgrade", "finalize"])
}

/// scripts/roll-builds runs this with two real builds.
#[test]
fn a_roll_forward_and_back_fails_no_command_and_runs_nothing_twice() {
    let mut fleet = Fleet::start_with(Release::Earlier, PATIENT);
    for (number, release) in [Release::Earlier, Release::Later, Release::Earlier].into_iter().enumerate() {
        fleet.add_agent(&format!("web{number}"), number, "");
        restart_with(release, &mut fleet.agents[number]);
    }
    assert_eq!(fleet.master().salt(&["*", "test.ping"]).as_object().unwrap().len(), 3);
    let long = Gate::closed(&fleet);
    let waiting = fleet.masters[1].spawn(&["exec", "--out=json", "web0", "cmd.run", &long.command()]);
    long.await_entry();

    under_a_stream_of_jobs(&mut fleet, |fleet| {
        for release in [Release::Later, Release::Earlier, Release::Later] {
            let leader = fleet.settle();
            let order = fleet.roll_to(release);
            assert_eq!((order.len(), order[2]), (3, leader), "the leader goes last");
            let status = upgrade_status(fleet);
            assert_eq!(status["level"], 1);
            assert_eq!(status["can_finalize"], matches!(release, Release::Later));
        }
        finalize(fleet).succeeded();
    });
    long.open();
    assert_eq!(Output::of(waiting).succeeded().json(), json!({"web0": "through"}));
    assert_eq!(long.entered().len(), 1);
    assert_eq!(upgrade_status(&fleet)["level"], 2);

    let master = &mut fleet.masters[2];
    master.stop(Signal::SIGTERM);
    let before = files_under(&data_dir(master, "master"));
    Release::Earlier.install_on(master);
    let refusal = master.run(&["master"]);
    eprint!("{}", refusal.stderr);
    assert_fails_saying(&refusal, &["var/lib/brine/master", " 2, and "]);
    assert!(files_under(&data_dir(master, "master")) == before, "a refusal changes nothing");
    Release::Later.install_on(master);
    master.start();
    fleet.settle();
}

#[test]
fn the_level_rises_only_when_every_master_speaks_it() {
    let mut fleet = Fleet::plan(3, "");
    Release::Earlier.install_on(&mut fleet.masters[2]);
    fleet.masters.iter_mut().for_each(Daemon::start);
    fleet.settle();
    assert_eq!(upgrade_status(&fleet)["level"], 1, "a new cluster starts at its masters' common level");
    assert_fails_saying(&finalize(&fleet), &["m2 speaks only level 1"]);
    let removal = || fleet.masters[0].run(&["cluster", "remove", "m2"]);
    eventually("m2 is known to be running", removal, |output| output.stderr.contains("upgrade finalize"));

    fleet.masters[2].kill();
    fleet.settle();
    assert_fails_saying(&finalize(&fleet), &["m2 does not answer"]);
    fleet.masters[0].run(&["cluster", "remove", "m2"]).succeeded();
    assert!(finalize(&fleet).succeeded().stdout.contains("from feature level 1 to 2"));
    assert!(finalize(&fleet).succeeded().stdout.contains("already"));

    let too_old = ["the cluster is at feature level 2, and this master speaks only up to 1"];
    assert_fails_saying(&fleet.masters[2].run(&["master"]), &too_old);
    wipe(&fleet.masters[2]);
    assert_fails_saying(&fleet.masters[2].run(&["master"]), &too_old);
    Release::Later.install_on(&mut fleet.masters[2]);
    fleet.masters[2].start();
    fleet.settle();
    assert_eq!(fs::read_to_string(data_dir(&fleet.masters[2], "master").join("format")).unwrap(), "2\n");
}

/// Runs a roll whose command stops the master, unless a file `broken` is in its home. Starts each one again,
/// as a service manager would.
fn roll_by_command(fleet: &mut Fleet, flags: &[&str]) -> Output {
    let script = r#"cd "$1/$BRINE_MASTER" && echo "$2" >> ../order && test ! -e broken && kill $(cat root/var/run/*.pid)"#;
    let command = ["--", "sh", "-c", script, "sh", fleet.folder.path().to_str().unwrap(), "{name}@{host}"];
    let mut roll = fleet.masters[0].spawn(&[&["cluster", "roll"], flags, &command].concat());
    let supervise = || {
        for master in fleet.masters.iter_mut().filter(|master| master.is_running()) {
            if master.exit_code().is_some() {
                master.start();
            }
        }
        roll.try_wait().unwrap()
    };
    eventually("the roll has ended", supervise, Option::is_some);
    Output::of(roll)
}

#[test]
fn a_roll_stops_at_the_first_failure_and_resumes_there() {
    let mut fleet = Fleet::start(3, "");
    fleet.masters[0].run(&["cluster", "transfer-leader", "m0"]).succeeded();
    let order = fleet.folder.path().join("order");
    fleet.masters[2].write("broken", "");
    assert_fails_saying(
        &roll_by_command(&mut fleet, &[]),
        &["stopped at m2", "the command failed", "resume"],
    );
    fleet.masters[0].run(&["cluster", "wait", "--healthy", "-t", "90"]).succeeded();

    let other_command = fleet.masters[0].run(&["cluster", "roll", "--", "true"]);
    assert_fails_saying(&other_command, &["an unfinished roll did m1", "--start-over"]);
    fs::remove_file(fleet.masters[2].home.join("broken")).unwrap();
    assert!(roll_by_command(&mut fleet, &[]).succeeded().stdout.contains("Done already: m1."));
    let taken: String = [1, 2, 2, 0].map(|number| format!("m{number}@{}\n", fleet.host(number))).concat();
    assert_eq!(fs::read_to_string(&order).unwrap(), taken);

    let no_restart = fleet.masters[0].run(&["cluster", "roll", "--timeout", "1", "--", "true"]);
    assert_fails_saying(&no_restart, &["it has not restarted"]);
    fleet.masters[2].kill();
    fleet.settle();
    assert_fails_saying(
        &roll_by_command(&mut fleet, &["--skip", "m2"]),
        &["no quorum without it, as m2 does not answer"],
    );
    assert_eq!(fs::read_to_string(&order).unwrap(), taken);
}

#[test]
fn a_lone_master_is_rolled_only_by_whoever_accepts_the_outage() {
    let mut fleet = Fleet::start(1, "");
    assert_fails_saying(&roll_by_command(&mut fleet, &[]), &["--allow-outage"]);
    assert!(roll_by_command(&mut fleet, &["--allow-outage"]).succeeded().stdout.contains("Rolled 1 master."));
}

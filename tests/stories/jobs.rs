//! A job never runs twice, every target is accounted for, and a result waits on its agent.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::props::*;
use crate::support::{Daemon, Fleet, Output, eventually};

#[test]
fn a_command_and_its_job_outlive_the_leader_that_published_it() {
    let mut fleet = Fleet::start(3, "");
    let leader = fleet.settle();
    fleet.add_agent("web1", leader, "");
    let gate = Gate::closed(&fleet);
    let command =
        fleet.masters[leader].spawn(&["exec", "-t", "60", "--out=json", "web1", "cmd.run", &gate.command()]);
    gate.await_entry();

    fleet.masters[leader].kill();
    gate.open();
    assert_eq!(Output::of(command).succeeded().json(), json!({"web1": "through"}));
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_restarted_agent_adopts_its_running_job() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let gate = Gate::closed(&fleet);
    let jid = publish(fleet.master(), &["web1", "cmd.run", &gate.command()]);
    gate.await_entry();

    fleet.agents[0].kill();
    assert!(await_status(fleet.master(), &jid, "web1", "unknown").contains("out of contact"));
    fleet.agents[0].start();
    await_status(fleet.master(), &jid, "web1", "running");
    gate.open();
    assert_eq!(await_return(fleet.master(), &jid, "web1"), "through");
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_result_waits_through_an_outage_of_all_masters_and_a_restart_of_its_agent() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    let (gate, outbox) = (Gate::closed(&fleet), data_dir(&fleet.agents[0], "agent").join("jobs"));
    let jid = publish(fleet.master(), &["web1", "cmd.run", &gate.command()]);
    gate.await_entry();

    fleet.masters.iter_mut().for_each(Daemon::kill);
    gate.open();
    eventually("the result is in the outbox", || files_in(&outbox, "ending"), |results| results.len() == 1);
    fleet.agents[0].kill();
    fleet.agents[0].start();
    fleet.masters[1..].iter_mut().for_each(Daemon::start);

    assert_eq!(await_return(fleet.master(), &jid, "web1"), "through");
    eventually("the outbox is empty", || fs::read_dir(&outbox).unwrap().count(), |files| *files == 0);
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_job_whose_process_dies_is_reported_as_interrupted() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let gate = Gate::closed(&fleet);
    let command = fleet.master().spawn(&["exec", "web1", "cmd.run", &gate.command()]);
    kill(Pid::from_raw(gate.await_entry()), Signal::SIGKILL).unwrap();

    assert_fails_saying(&Output::of(command), &["Minion did not return", "interrupted", "signal 9"]);
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_job_that_its_agent_has_no_record_of_is_interrupted_and_not_run_again() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let gate = Gate::closed(&fleet);
    let jid = publish(fleet.master(), &["web1", "cmd.run", &gate.command()]);
    let process = gate.await_entry();

    fleet.agents[0].kill();
    kill(Pid::from_raw(process), Signal::SIGKILL).unwrap();
    fs::remove_dir_all(data_dir(&fleet.agents[0], "agent")).unwrap();
    fleet.agents[0].start();
    assert!(await_status(fleet.master(), &jid, "web1", "interrupted").contains("no record"));
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_target_reported_as_expired_never_runs_but_deliver_within_reaches_it() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    fleet.agents[0].kill();
    fleet.await_agent("web1", "disconnected");
    let (missed, overdue, kept) = (Gate::opened(&fleet), Gate::opened(&fleet), Gate::opened(&fleet));

    let output = fleet.masters[1].run(&["exec", "-t", "1", "web1", "cmd.run", &missed.command()]);
    assert_fails_saying(&output, &["Minion did not return", "expired", "not connected", "ast seen"]);
    let jid = publish(fleet.master(), &["--deliver-within", "1s", "web1", "cmd.run", &overdue.command()]);
    assert!(await_status(fleet.master(), &jid, "web1", "expired").contains("deadline"));
    let jid = publish(fleet.master(), &["--deliver-within", "8h", "web1", "cmd.run", &kept.command()]);
    await_status(fleet.master(), &jid, "web1", "queued");

    fleet.agents[0].start();
    assert_eq!(await_return(fleet.master(), &jid, "web1"), "through");
    assert_eq!([missed, overdue, kept].map(|gate| gate.entered().len()), [0, 0, 1]);
}

#[test]
fn a_command_reports_unknown_for_an_agent_that_vanishes_and_a_late_return_replaces_that() {
    let mut fleet = Fleet::start(1, "gather_job_timeout: 1\n");
    fleet.add_agent("web1", 0, "");
    let gate = Gate::closed(&fleet);
    let command = fleet.master().spawn(&["exec", "-t", "1", "web1", "cmd.run", &gate.command()]);
    gate.await_entry();
    fleet.agents[0].kill();
    assert_fails_saying(&Output::of(command), &["Minion did not return", "unknown"]);

    gate.open();
    fleet.agents[0].start();
    let jobs = fleet.master().json(&["run", "jobs.list_jobs", "search_function=cmd.run"]);
    let jid = jobs.as_object().unwrap().keys().next().unwrap();
    assert_eq!(await_return(fleet.master(), jid, "web1"), "through");
}

#[test]
fn two_machines_with_one_key_are_exposed_and_a_job_runs_on_only_one() {
    let mut fleet = Fleet::start(3, "");
    let (original, clone) = (fleet.add_agent("web1", 0, ""), fleet.plan_agent("web1", 1, ""));
    fs::create_dir_all(key_dir(&fleet.agents[clone])).unwrap();
    fs::copy(
        key_dir(&fleet.agents[original]).join("agent.key"),
        key_dir(&fleet.agents[clone]).join("agent.key"),
    )
    .unwrap();
    fleet.agents[clone].start();
    fleet.await_agent("web1", "shared key");

    let gate = Gate::opened(&fleet);
    for _ in 0..5 {
        assert_eq!(fleet.masters[2].salt(&["web1", "cmd.run", &gate.command()]), json!({"web1": "through"}));
    }
    assert_eq!(gate.entered().len(), 5);
    fleet.agents[clone].kill();
    fleet.await_agent("web1", "connected");
}

#[test]
fn a_full_agent_leaves_further_jobs_queued_and_still_answers_quick_ones() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "process_count_max: 1\n");
    let (first, second) = (Gate::closed(&fleet), Gate::opened(&fleet));
    publish(fleet.master(), &["web1", "cmd.run", &first.command()]);
    first.await_entry();
    let waiting = publish(fleet.master(), &["web1", "cmd.run", &second.command()]);

    assert_eq!(fleet.master().salt(&["web1", "test.ping"]), json!({"web1": true}));
    await_status(fleet.master(), &waiting, "web1", "queued");
    first.open();
    assert_eq!(await_return(fleet.master(), &waiting, "web1"), "through");
}

#[test]
fn an_agent_whose_grains_no_longer_match_declines_the_job() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "grains: {role: spare}\n");
    fleet.agents[0].kill();
    let gate = Gate::opened(&fleet);
    let jid =
        publish(fleet.master(), &["--deliver-within", "1h", "-G", "role:spare", "cmd.run", &gate.command()]);

    fleet.agents[0].configure("grains: {role: database}\n");
    fleet.agents[0].start();
    assert!(await_status(fleet.master(), &jid, "web1", "expired").contains("no longer matches"));
    assert!(gate.entered().is_empty());
}

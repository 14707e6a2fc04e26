//! The limits on returns and on the job cache.

use crate::props::*;
use crate::support::{Fleet, eventually};

fn print_bytes(count: usize) -> String {
    format!("head -c {count} /dev/zero | tr '\\0' x")
}

#[test]
fn a_50_mb_return_reaches_another_master_whole() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    let returns = fleet.masters[1].salt(&["web1", "cmd.run", &print_bytes(50_000_000)]);
    assert!(returns["web1"] == "x".repeat(50_000_000), "got {:.200}", returns.to_string());
}

#[test]
fn a_return_past_the_limit_is_cut_marked_and_counted_as_failed() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "max_return_bytes: 10000\n");
    let output = fleet.master().run(&["exec", "-t", "60", "web1", "cmd.run", &print_bytes(20_000)]);
    assert_fails_saying(
        &output,
        &[&"x".repeat(9000), "[cut: the return was 20003 bytes, and `max_return_bytes` is 10000]"],
    );
    assert!(!output.stdout.contains(&"x".repeat(10_000)));
}

#[test]
fn old_jobs_leave_the_cache_but_a_running_one_keeps_its_place() {
    let mut fleet = Fleet::start(1, "keep_jobs_seconds: 1\n");
    fleet.add_agent("web1", 0, "");
    let gate = Gate::closed(&fleet);
    let running = publish(fleet.master(), &["web1", "cmd.run", &gate.command()]);
    let finished = publish(fleet.master(), &["web1", "test.ping"]);

    eventually("the finished job is gone", || job(fleet.master(), &finished), |job| job["Error"].is_string());
    await_status(fleet.master(), &running, "web1", "running");
    gate.open();
    let cache_bytes = || fleet.master().json(&["cluster", "status"])["job_cache_bytes"].clone();
    eventually("the cache is empty", cache_bytes, |bytes| *bytes == 0);
}

#[test]
fn the_oldest_jobs_make_room_when_the_cache_is_too_large() {
    let mut fleet = Fleet::start(3, "job_cache_bytes: 2500000\n");
    fleet.add_agent("web1", 0, "");
    let run = |_| {
        let jid = publish(fleet.master(), &["web1", "cmd.run", &print_bytes(1_000_000)]);
        await_return(fleet.master(), &jid, "web1");
        jid
    };
    let jids: Vec<_> = (0..4).map(run).collect();

    let cached = || {
        fleet.masters[2]
            .json(&["run", "jobs.list_jobs"])
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    eventually("only the newest two are left", cached, |cached| *cached == jids[2..]);
}

#[test]
fn a_salt_call_is_in_the_job_cache_under_its_agents_name() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    fleet.agents[0].run(&["call", "test.echo", "hello"]).succeeded();

    let last = fleet.master().json(&["run", "jobs.last_run"]);
    let job = last.as_object().unwrap().values().next().unwrap();
    assert_eq!(job["Result"]["web1"]["return"], "hello");
    assert!(job["User"].as_str().unwrap().ends_with("@web1"));
}

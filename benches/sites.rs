//! How long a job takes to fan out over 20 sites in three tiers, and a healed link to deliver its backlog.
//!
//! Run it with `make bench` on an otherwise idle machine. It prints a Markdown table.

#[path = "../tests/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the stories use the rest")]
mod support;

use std::time::{Duration, Instant};

use support::{Cable, Daemon, Fleet, HIDDEN, eventually};

const MIDDLE_SITES: usize = 4;
const LEAF_SITES: usize = 15;
const PINGS: usize = 41;
const HEALINGS: usize = 5;
const BACKLOG_JOBS: usize = 100;

struct Site {
    name: String,
    fleet: Fleet,
    cable: Cable,
}

fn main() {
    println!(
        "| between sites | ping in tier 1, ms | tier 2 | tier 3 | all 20 sites | backlog delivered, s |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    for round_trip in [Duration::ZERO, Duration::from_millis(80)] {
        let mut top = Fleet::site("top", 3, &[], HIDDEN);
        top.add_agent("a-top", 0, "");
        let middles =
            Vec::from_iter((0..MIDDLE_SITES).map(|number| site(&format!("mid{number}"), &top, round_trip)));
        let leaf =
            |number: usize| site(&format!("leaf{number}"), &middles[number % MIDDLE_SITES].fleet, round_trip);
        let leaves = Vec::from_iter((0..LEAF_SITES).map(leaf));
        for site in middles.iter().chain(&leaves) {
            top.await_agent(&format!("a-{}", site.name), "connected");
        }
        let pings = ["a-top", "a-mid0", "a-leaf0", "*"]
            .map(|target| spread(PINGS, 1000.0, || ping(top.master(), target)));
        let healing = spread(HEALINGS, 1.0, || heal(&top, &leaves[0]));
        println!("| {round_trip:?} | {} | {healing} |", pings.join(" | "));
    }
}

fn site(name: &str, parent: &Fleet, round_trip: Duration) -> Site {
    let cable = Cable::to(parent, round_trip);
    let mut fleet = Fleet::site(name, 1, &cable.hosts, HIDDEN);
    parent.admit(name);
    fleet.add_agent(&format!("a-{name}"), 0, "");
    Site { name: name.to_owned(), fleet, cable }
}

/// The median, and the worst in brackets.
fn spread(rounds: usize, scale: f64, mut measure: impl FnMut() -> Duration) -> String {
    let mut times = Vec::from_iter((0..rounds).map(|_| measure().as_secs_f64() * scale));
    times.sort_by(f64::total_cmp);
    format!("{:.1} ({:.1})", times[rounds / 2], times[rounds - 1])
}

/// The whole command, from its start to its exit with every answer.
fn ping(master: &Daemon, target: &str) -> Duration {
    let began = Instant::now();
    master.run(&["exec", target, "test.ping"]).succeeded();
    began.elapsed()
}

/// From when the link is back until the top has the return of every job that waited for it.
fn heal(top: &Fleet, site: &Site) -> Duration {
    site.cable.cut();
    top.await_link(&site.name, "down");
    let (master, agent) = (top.master(), format!("a-{}", site.name));
    for _ in 0..BACKLOG_JOBS {
        master.run(&["exec", "--async", "--deliver-within", "1h", &agent, "test.ping"]).succeeded();
    }
    let latest = master.json(&["run", "jobs.list_jobs_filter", &BACKLOG_JOBS.to_string()]);
    let jids = Vec::from_iter(latest.as_array().unwrap().iter().map(|job| job["JID"].as_str().unwrap()));
    let has_return = |jid: &&str| master.json(&["run", "jobs.lookup_jid", jid])[&agent] == true;

    let began = Instant::now();
    site.cable.heal();
    eventually("the last job has returned", || jids.last().is_some_and(has_return), |done| *done);
    let took = began.elapsed();
    assert!(jids.iter().all(has_return));
    took
}

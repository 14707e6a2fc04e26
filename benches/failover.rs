//! How long agents take to answer again after a master is lost, with default settings.
//!
//! Run it with `make bench` on an otherwise idle machine. It prints a Markdown table.

#[path = "../tests/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the stories use the rest")]
mod support;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use support::{Daemon, Fleet, all_answer};

const AGENTS: usize = 21;
const ROUNDS: usize = 10;
const BUSY_TIME: Duration = Duration::from_secs(60);
const SPINNERS_PER_CORE: usize = 4;

fn main() {
    let mut fleet = Fleet::start(3, "");
    for number in 0..AGENTS {
        fleet.add_agent(&format!("agent{number}"), number % 3, "");
    }
    println!("| fault | median, s | worst, s |\n| --- | --- | --- |");
    for (fault, signal) in [("`kill -9`", Signal::SIGKILL), ("freeze", Signal::SIGSTOP)] {
        for (role, offset) in [("a follower", 1), ("the leader", 0)] {
            let mut times: Vec<_> = (0..ROUNDS).map(|_| recovery_time(&mut fleet, signal, offset)).collect();
            times.sort_by(f64::total_cmp);
            println!("| {fault} of {role} | {:.2} | {:.2} |", times[ROUNDS / 2], times[ROUNDS - 1]);
        }
    }
    let (elections, jobs) = elections_while_busy(&fleet);
    println!(
        "\n{elections} elections in {BUSY_TIME:?} with {SPINNERS_PER_CORE} spinning threads per core and {jobs} jobs"
    );
}

fn everyone_answers(master: &Daemon, args: &[&str]) -> bool {
    all_answer(master, args, AGENTS, "True").is_ok()
}

/// From the signal until one `salt '*' test.ping`, started straight after it, has every answer.
fn recovery_time(fleet: &mut Fleet, signal: Signal, places_after_leader: usize) -> f64 {
    // Restarted agents go back to their configured masters, so each master holds a third of them.
    for agent in &mut fleet.agents {
        agent.kill();
        agent.start();
    }
    assert!(everyone_answers(fleet.master(), &["test.ping"]));
    let victim = (fleet.settle() + places_after_leader) % 3;

    let began = Instant::now();
    fleet.masters[victim].signal(signal);
    assert!(
        everyone_answers(&fleet.masters[(victim + 1) % 3], &["test.ping"]),
        "the first command must succeed"
    );
    let took = began.elapsed();

    fleet.masters[victim].kill();
    fleet.masters[victim].start();
    fleet.settle();
    took.as_secs_f64()
}

fn elections_while_busy(fleet: &Fleet) -> (u64, usize) {
    let term = || fleet.master().json(&["cluster", "status"])["term"].as_u64().unwrap();
    let (first_term, began, done) = (term(), Instant::now(), AtomicBool::new(false));
    let (mut jobs, mut failed) = (0, 0);
    std::thread::scope(|scope| {
        for _ in 0..SPINNERS_PER_CORE * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        while began.elapsed() < BUSY_TIME {
            failed += usize::from(!everyone_answers(&fleet.masters[jobs % 3], &["cmd.run", "echo True"]));
            jobs += 1;
        }
        done.store(true, Ordering::Relaxed);
    });
    assert_eq!(failed, 0, "jobs failed on a busy machine");
    (term() - first_term, jobs)
}

//! The longest that a command takes while all three masters are rolled forward and back, with default settings.
//!
//! Run it with `make bench` on an otherwise idle machine. It prints a Markdown table. With `BRINE_EARLIER` set
//! to a folder with an earlier `brine` and `brine-agent`, it rolls from and back to those.

#[path = "../tests/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the stories use the rest")]
mod support;

use std::time::Duration;

use support::{Fleet, Release, Traffic, all_answer};

const AGENTS: usize = 21;
const ROUNDS: usize = 5;
const QUIET_TIME: Duration = Duration::from_secs(5);

fn main() {
    let mut fleet = Fleet::start_with(Release::Earlier, "");
    for number in 0..AGENTS {
        fleet.add_agent(&format!("agent{number}"), number % 3, "");
    }
    println!("| during | commands | failed | median, ms | longest, ms |\n| --- | --- | --- | --- | --- |");
    measure(&mut fleet, "no roll", |_| std::thread::sleep(QUIET_TIME));
    measure(&mut fleet, &format!("{ROUNDS} rolls forward and {ROUNDS} back"), |fleet| {
        for release in [Release::Later, Release::Earlier].repeat(ROUNDS) {
            fleet.roll_to(release);
        }
    });
}

/// A command's whole time bounds any pause in it, so that is what is timed: `salt '*' test.ping`.
fn measure(fleet: &mut Fleet, label: &str, work: impl FnOnce(&mut Fleet)) {
    let traffic =
        Traffic::during(fleet, |console, _| all_answer(console, &["test.ping"], AGENTS, "True"), work);
    let (commands, failed) = (traffic.times.len(), traffic.failures.len());
    let (median, longest) = (traffic.median().as_millis(), traffic.longest().as_millis());
    println!("| {label} | {commands} | {failed} | {median} | {longest} |");
    assert_eq!(traffic.failures, Vec::<String>::new());
}

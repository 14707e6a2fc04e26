//! A steady stream of commands from every master's machine, while something is done to the masters.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Daemon, Fleet};

/// Leaves the machine to the masters most of the time, and is short beside any pause worth measuring.
const GAP: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Traffic {
    /// How long each command took, from the quickest to the slowest.
    pub times: Vec<Duration>,
    pub failures: Vec<String>,
}

/// Ends the streams even if the work beside them panics.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Traffic {
    /// Runs `command` again and again, each time with a new number from 0 up, until `work` is done.
    pub fn during(
        fleet: &mut Fleet,
        command: impl Fn(&Daemon, usize) -> Result<(), String> + Sync,
        work: impl FnOnce(&mut Fleet),
    ) -> Self {
        let (stopped, numbers) = (AtomicBool::new(false), AtomicUsize::new(0));
        let stream = |console: Daemon| {
            let mut results = Vec::new();
            while results.is_empty() || !stopped.load(Ordering::Relaxed) {
                let began = Instant::now();
                let result = command(&console, numbers.fetch_add(1, Ordering::Relaxed));
                results.push((began.elapsed(), result));
                std::thread::sleep(GAP);
            }
            results
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let consoles = fleet.masters.iter().filter(|master| master.is_running()).map(Daemon::console);
            let streams: Vec<_> = consoles.map(|console| scope.spawn(|| stream(console))).collect();
            let stop = Stop(&stopped);
            work(fleet);
            drop(stop);
            streams.into_iter().flat_map(|stream| stream.join().unwrap()).collect()
        });
        let mut times: Vec<_> = results.iter().map(|(time, _)| *time).collect();
        times.sort();
        Self { times, failures: results.into_iter().filter_map(|(_, result)| result.err()).collect() }
    }

    pub fn median(&self) -> Duration {
        self.times[self.times.len() / 2]
    }

    pub fn longest(&self) -> Duration {
        self.times[self.times.len() - 1]
    }
}

/// Runs `salt '*' CALL`, and checks that so many agents give this answer.
pub fn all_answer(console: &Daemon, call: &[&str], agents: usize, answer: &str) -> Result<(), String> {
    let output = console.run(&[&["exec", "--out=txt", "*"], call].concat());
    let answers =
        output.stdout.lines().filter(|line| line.split_once(": ").is_some_and(|(_, said)| said == answer));
    if output.code == Some(0) && answers.count() == agents {
        Ok(())
    } else {
        Err(format!("{call:?}: {output:?}"))
    }
}

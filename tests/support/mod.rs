//! Real masters and agents on loopback, for the stories and the benchmarks.

mod balancer;
mod cable;
mod daemon;
mod fleet;
mod release;
mod sites;
mod traffic;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use balancer::balance;
pub use cable::Cable;
pub use daemon::{Daemon, Output};
pub use fleet::{AGENT_PORT, Fleet, PEER_PORT};
pub use release::Release;
pub use sites::{HIDDEN, MESH_PORT};
pub use traffic::{Traffic, all_answer};

/// Generous, since only a failing test waits it out.
const DEADLINE: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Looks again and again until `good` likes what `look` sees, and returns that.
#[track_caller]
pub fn eventually<T: Debug>(what: &str, mut look: impl FnMut() -> T, good: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let seen = look();
        if good(&seen) {
            return seen;
        }
        assert!(began.elapsed() < DEADLINE, "timed out waiting until {what}; last saw {seen:#?}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

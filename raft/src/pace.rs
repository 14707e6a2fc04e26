//! Spaces out rounds with the other masters while callers crowd in, so that each round serves many of them.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Up to 500 callers a second are never held up.
const COST_OF_CALLER: Duration = Duration::from_millis(2);
/// Nor is a burst of 250.
const BURST: Duration = Duration::from_millis(500);
/// So the pauses end soon after the crowd has gone.
const DEBT_MAX: Duration = Duration::from_millis(600);
const PAUSE: Duration = Duration::from_millis(10);

/// Holds the moment at which the callers so far are paid off.
pub struct Pace(Mutex<Instant>);

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self(Mutex::new(now))
    }

    pub fn note_caller(&self, now: Instant) {
        let mut paid_off = self.0.lock();
        *paid_off = (*paid_off + COST_OF_CALLER).clamp(now, now + DEBT_MAX);
    }

    /// The earliest start of the round after one that began at `began`. `None` is at once.
    pub fn next_round(&self, began: Instant) -> Option<Instant> {
        (*self.0.lock() > began + BURST).then(|| began + PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_callers(count: u32, gap: Duration) -> (Pace, Instant) {
        let start = Instant::now();
        let pace = Pace::new(start);
        (1..=count).for_each(|number| pace.note_caller(start + gap * number));
        (pace, start + gap * count)
    }

    #[test]
    fn a_small_burst_or_a_steady_trickle_is_not_held_up() {
        for (count, gap) in [(200, Duration::ZERO), (10_000, Duration::from_millis(3))] {
            let (pace, now) = after_callers(count, gap);
            assert_eq!(pace.next_round(now), None);
        }
    }

    #[test]
    fn a_crowd_is_paced_only_until_it_has_gone() {
        let (pace, now) = after_callers(100_000, Duration::from_micros(100));
        assert_eq!(pace.next_round(now), Some(now + PAUSE));
        assert_eq!(pace.next_round(now + Duration::from_millis(100)), None);
    }
}

//! Slows the guessing of passwords. Each master counts for itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// Guesses that are made side by side get at most this many past a limit.
const CHECKS_AT_ONCE: usize = 8;
/// Past this many, those that are nearest to being forgiven are forgotten.
const SUSPECTS_MAX: usize = 50_000;

/// The narrow limit comes first, so that a stranger's guesses seldom lock the real user out.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Suspect {
    UserFrom(String, String),
    User(String),
    Origin(String),
}

impl Suspect {
    fn all(user: &str, origin: &str) -> [Self; 3] {
        // Directories take names in any case, and with any spaces.
        let user: String = user.to_lowercase().split_whitespace().collect();
        [Self::UserFrom(user.clone(), origin.to_owned()), Self::User(user), Self::Origin(origin.to_owned())]
    }

    /// How many failures are free, and how long it takes until one is forgiven.
    fn allowance(&self) -> (u32, Duration) {
        match self {
            Self::UserFrom(..) => (8, Duration::from_secs(30)),
            Self::User(_) => (50, Duration::from_secs(5)),
            Self::Origin(_) => (100, Duration::from_secs(1)),
        }
    }
}

pub struct LoginThrottle {
    /// When all the failures of each will have been forgiven.
    forgiven: Mutex<HashMap<Suspect, Instant>>,
    pub(super) checks: Semaphore,
}

impl Default for LoginThrottle {
    fn default() -> Self {
        Self { forgiven: Mutex::default(), checks: Semaphore::new(CHECKS_AT_ONCE) }
    }
}

impl LoginThrottle {
    /// How long it is until this user may try again from there. Zero means now.
    pub(super) fn wait(&self, user: &str, origin: &str, now: Instant) -> Duration {
        let forgiven = self.forgiven.lock();
        let wait = |suspect: &Suspect| {
            let (free, each) = suspect.allowance();
            Some(forgiven.get(suspect)?.saturating_duration_since(now).saturating_sub(each * (free - 1)))
        };
        Suspect::all(user, origin).iter().filter_map(wait).max().unwrap_or_default()
    }

    pub(super) fn note_failure(&self, user: &str, origin: &str, now: Instant) {
        let mut forgiven = self.forgiven.lock();
        if forgiven.len() >= SUSPECTS_MAX {
            let mut times = Vec::from_iter(forgiven.values().copied());
            let median = *times.select_nth_unstable(SUSPECTS_MAX / 2).1;
            forgiven.retain(|_, time| *time > median);
        }
        for suspect in Suspect::all(user, origin) {
            let (_, each) = suspect.allowance();
            let time = forgiven.entry(suspect).or_insert(now);
            *time = now.max(*time) + each;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_from_one_place_lock_out_only_that_user_there_for_a_while() {
        let (throttle, now) = (LoginThrottle::default(), Instant::now());
        for _ in 0..8 {
            assert_eq!(throttle.wait("ada", "far", now), Duration::ZERO);
            throttle.note_failure("ada", "far", now);
        }
        assert_eq!(throttle.wait(" Ada", "far", now), Duration::from_secs(30));
        assert_eq!(throttle.wait("ada", "far", now + Duration::from_secs(30)), Duration::ZERO);
        assert_eq!(throttle.wait("ada", "near", now), Duration::ZERO);
        assert_eq!(throttle.wait("bob", "far", now), Duration::ZERO);
    }

    #[test]
    fn changing_the_place_or_the_name_does_not_help_for_long() {
        let (throttle, now) = (LoginThrottle::default(), Instant::now());
        for number in 0..100 {
            throttle.note_failure("ada", &number.to_string(), now);
            throttle.note_failure(&number.to_string(), "far", now);
        }
        assert!(throttle.wait("ada", "new", now) > Duration::ZERO);
        assert!(throttle.wait("new", "far", now) > Duration::ZERO);
    }
}

//! How long a command waits for a target that has not ended, and what it says when it gives up.

use std::time::Duration;

use brine_proto::wire::{Ending, TargetStatus};

/// The time that an agent is given to turn up at another master.
const FAILOVER: Duration = Duration::from_secs(6);

/// What is known of an agent's connection.
#[derive(Clone, Copy, Debug)]
pub enum Contact {
    Connected,
    /// It closed or lost its connection to a master that is still there.
    Left(Duration),
    /// Its master went away.
    Orphaned(Duration),
    /// No running master has seen it.
    Unseen,
}

/// The clocks of a command whose own timeout has passed.
#[derive(Clone, Copy)]
pub struct Patience {
    /// Since that timeout passed.
    pub overdue: Duration,
    pub gather_timeout: Duration,
    /// Since this master came to have a quorum.
    pub quorate: Duration,
}

impl Patience {
    pub fn waits_for(self, status: TargetStatus, contact: Contact) -> bool {
        let failing_over = match contact {
            Contact::Connected | Contact::Left(_) => false,
            Contact::Orphaned(since) => since.min(self.quorate) < FAILOVER,
            Contact::Unseen => self.quorate < FAILOVER,
        };
        failing_over
            || match (status, contact) {
                (TargetStatus::Running, Contact::Connected) => true,
                (TargetStatus::Running, Contact::Left(since) | Contact::Orphaned(since)) => {
                    since < self.gather_timeout
                }
                (TargetStatus::Running, Contact::Unseen) => self.quorate < self.gather_timeout,
                // It may be busy, or behind a master that has frozen and is not missed yet.
                (_, Contact::Connected) => self.overdue < self.gather_timeout.max(FAILOVER),
                _ => false,
            }
    }

    /// Whether to wait for a site that is in contact to say that a target which was withdrawn has expired.
    pub fn waits_for_site(self) -> bool {
        self.overdue < self.gather_timeout.max(FAILOVER) + FAILOVER
    }
}

/// How to report a target that is still open.
pub fn standing(status: TargetStatus, contact: Contact) -> Ending {
    let (status, reason) = match (status, contact) {
        (TargetStatus::Running, Contact::Connected) => (status, "it is still at work"),
        (TargetStatus::Running, _) => (TargetStatus::Unknown, "it took the job and then went out of contact"),
        (_, Contact::Connected) => (status, "it is connected, but did not take the job"),
        _ => (status, "it is not connected to any master"),
    };
    Ending::without_return(status, reason)
}

#[cfg(test)]
mod tests {
    use TargetStatus::{Queued, Running};

    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    const SETTLED: Patience =
        Patience { overdue: seconds(0), gather_timeout: seconds(10), quorate: seconds(3600) };

    #[test]
    fn the_wait_stretches_over_a_failover_but_not_for_agents_long_gone() {
        assert!(SETTLED.waits_for(Queued, Contact::Orphaned(seconds(2))));
        assert!(!SETTLED.waits_for(Queued, Contact::Orphaned(seconds(60))));
        assert!(!SETTLED.waits_for(Queued, Contact::Left(seconds(2))));
        assert!(!SETTLED.waits_for(Queued, Contact::Unseen));
        assert!(Patience { quorate: seconds(1), ..SETTLED }.waits_for(Queued, Contact::Unseen));
    }

    #[test]
    fn a_running_job_is_waited_for_as_long_as_its_agent_is_in_contact() {
        let late = Patience { overdue: seconds(3000), ..SETTLED };
        assert!(late.waits_for(Running, Contact::Connected));
        assert!(late.waits_for(Running, Contact::Left(seconds(9))));
        assert!(!late.waits_for(Running, Contact::Left(seconds(11))));
        assert!(!late.waits_for(Queued, Contact::Connected));
    }
}

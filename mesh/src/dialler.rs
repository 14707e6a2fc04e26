//! When to dial whom. It has no sockets, and is told the time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use libp2p::PeerId;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A dial that hangs holds up the next no longer either, so a link is back within a second or two of the network.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Dialler {
    /// For each peer that is missing: when to dial next, and the pause after its next failure.
    turns: BTreeMap<PeerId, (Instant, Duration)>,
}

impl Dialler {
    /// Those of the `missing` peers whose turn has come. Others start afresh when they next go missing.
    pub fn due(&mut self, missing: impl Iterator<Item = PeerId>, now: Instant) -> Vec<PeerId> {
        let (earlier, mut due) = (std::mem::take(&mut self.turns), Vec::new());
        for peer in missing {
            let (mut next, pause) = earlier.get(&peer).copied().unwrap_or((now, FIRST_PAUSE));
            if next <= now {
                due.push(peer);
                next = now + LONGEST_PAUSE;
            }
            self.turns.insert(peer, (next, pause));
        }
        due
    }

    pub fn failed(&mut self, peer: PeerId, now: Instant) {
        if let Some((next, pause)) = self.turns.get_mut(&peer) {
            *next = (now + pause.mul_f64(0.5 + fastrand::f64() / 2.0)).min(*next);
            *pause = LONGEST_PAUSE.min(*pause * 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_peer_is_dialled_at_once_soon_after_a_refusal_and_at_least_every_second() {
        let (mut dialler, peer, mut now) = (Dialler::default(), PeerId::random(), Instant::now());
        let is_due = |dialler: &mut Dialler, now| dialler.due([peer].into_iter(), now) == [peer];
        assert!(is_due(&mut dialler, now));
        assert!(!is_due(&mut dialler, now + FIRST_PAUSE), "the first dial is still on its way");
        dialler.failed(peer, now);
        now += FIRST_PAUSE;
        for _ in 0..20 {
            assert!(is_due(&mut dialler, now));
            dialler.failed(peer, now);
            assert!(!is_due(&mut dialler, now));
            now += LONGEST_PAUSE;
        }
    }
}

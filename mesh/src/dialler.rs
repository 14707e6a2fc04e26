//! When to dial whom. It has no sockets, and is told the time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use libp2p::PeerId;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Short, and dials may overlap, so that a link is back within a second or two of the network.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Dialler {
    /// For each peer that is missing: when to dial next, and the pause after that.
    turns: BTreeMap<PeerId, (Instant, Duration)>,
}

impl Dialler {
    /// Those of the `missing` peers whose turn has come. Others start afresh when they next go missing.
    pub fn due(&mut self, missing: impl Iterator<Item = PeerId>, now: Instant) -> Vec<PeerId> {
        let (earlier, mut due) = (std::mem::take(&mut self.turns), Vec::new());
        for peer in missing {
            let mut turn = earlier.get(&peer).copied().unwrap_or((now, FIRST_PAUSE));
            if turn.0 <= now {
                due.push(peer);
                turn = (now + turn.1.mul_f64(0.5 + fastrand::f64() / 2.0), LONGEST_PAUSE.min(turn.1 * 2));
            }
            self.turns.insert(peer, turn);
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_peer_is_dialled_at_once_and_then_at_least_every_second() {
        let (mut dialler, peer, mut now) = (Dialler::default(), PeerId::random(), Instant::now());
        for _ in 0..20 {
            assert_eq!(dialler.due([peer].into_iter(), now), [peer]);
            assert_eq!(dialler.due([peer].into_iter(), now), []);
            now += LONGEST_PAUSE;
        }
        dialler.due([peer].into_iter(), now);
        dialler.due(std::iter::empty(), now);
        assert_eq!(dialler.due([peer].into_iter(), now), [peer], "it was connected in between");
    }
}

//! Session keys that every master can work out for itself, from one replicated secret and the time.
//!
//! A minion's key for requests is its own. The key for publishes has to be the fleet's, since a subscriber does not
//! say who it is. Each minion changes epoch at its own time of day, so two of those are in use at once.

use std::time::Duration;

use aws_lc_rs::hmac::{self, HMAC_SHA512};

use super::{Minion, Seal};

const EPOCH_SECONDS: u64 = 86_400;
/// How far masters' clocks may differ. This close to a change of epoch they may hand out different keys.
const SETTLING_SECONDS: u64 = 3;

pub struct Keyring(hmac::Key);

impl Keyring {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(HMAC_SHA512, secret))
    }

    fn derive<const N: usize>(&self, parts: &[&[u8]]) -> [u8; N] {
        let tag = hmac::sign(&self.0, &parts.join(&0));
        std::array::from_fn(|place| tag.as_ref()[place])
    }

    /// The time on a clock whose days are this minion's epochs.
    fn own_time(&self, minion: &Minion, now: u64) -> u64 {
        now + u64::from_be_bytes(self.derive(&[b"offset", minion.id.as_str().as_bytes()])) % EPOCH_SECONDS
    }

    /// The present key, then the ones that a minion may still have or that another master may have given it.
    pub fn for_requests(&self, minion: &Minion, now: u64) -> [Seal; 3] {
        let (id, epoch) = (minion.id.as_str().as_bytes(), self.own_time(minion, now) / EPOCH_SECONDS);
        [epoch, epoch.wrapping_sub(1), epoch + 1]
            .map(|epoch| Seal(self.derive(&[b"requests", &epoch.to_be_bytes(), id, &minion.key.0])))
    }

    pub fn for_publishes(&self, minion: &Minion, now: u64) -> Seal {
        self.of_fleet(self.own_time(minion, now))
    }

    /// Every minion is given one of these.
    pub fn for_any_subscriber(&self, now: u64) -> [Seal; 2] {
        [now, now + EPOCH_SECONDS].map(|time| self.of_fleet(time))
    }

    fn of_fleet(&self, time: u64) -> Seal {
        Seal(self.derive(&[b"publishes", &(time / EPOCH_SECONDS).to_be_bytes()]))
    }

    /// How long to hold a job back, since a minion tries only one key for it.
    pub fn unsettled_for(&self, minion: &Minion, now: u64) -> Duration {
        let into_window = (self.own_time(minion, now) + SETTLING_SECONDS) % EPOCH_SECONDS;
        Duration::from_secs((2 * SETTLING_SECONDS).saturating_sub(into_window))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use brine_proto::net::PublicKey;

    use super::*;

    const NOW: u64 = 1_800_000_000;

    fn minion(id: &str, key: &'static str) -> Minion {
        Minion { id: id.parse().unwrap(), key: PublicKey(key.into()) }
    }

    #[test]
    fn a_key_for_requests_is_one_minions_and_overlaps_one_epoch_each_way() {
        let (keyring, web1) = (Keyring::new(b"secret"), minion("web1", "first"));
        let given = keyring.for_requests(&web1, NOW)[0].0;
        let holds = |minion, now| keyring.for_requests(minion, now).iter().any(|seal| seal.0 == given);
        let days = [-2, -1, 0, 1, 2].map(|days| NOW.saturating_add_signed(days * EPOCH_SECONDS as i64));
        assert_eq!(days.map(|now| holds(&web1, now)), [false, true, true, true, false]);
        let others = [minion("web2", "first"), minion("web1", "second")];
        assert!(!others.iter().any(|other| holds(other, NOW)));
    }

    #[test]
    fn changes_of_epoch_are_spread_over_the_day_and_jobs_wait_one_out() {
        let keyring = Keyring::new(b"secret");
        let change = |minion: &Minion| NOW + EPOCH_SECONDS - keyring.own_time(minion, NOW) % EPOCH_SECONDS;
        let fleet = Vec::from_iter((0..500).map(|number| minion(&format!("web{number}"), "key")));
        assert_eq!(
            BTreeSet::from_iter(fleet.iter().map(|minion| (change(minion) - NOW - 1) / 3600)).len(),
            24
        );
        let in_use = BTreeSet::from_iter(fleet.iter().map(|minion| keyring.for_publishes(minion, NOW).0));
        assert_eq!(in_use, keyring.for_any_subscriber(NOW).map(|seal| seal.0).into());
        let waits =
            (0..8).map(|step| keyring.unsettled_for(&fleet[0], change(&fleet[0]) - 4 + step).as_secs());
        assert_eq!(Vec::from_iter(waits), [0, 6, 5, 4, 3, 2, 1, 0]);
    }
}

//! The memory that large messages take as they arrive.
//!
//! A message says who sent it only at its end. So it is charged to what its connection has shown before, and no
//! kind of sender can use up another's room.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use brine_proto::AgentId;
use parking_lot::Mutex;

pub const SHARE_BYTES: usize = 64 << 10;
/// For each [`Sender`]: 128 MiB.
const SHARES_MAX: usize = 2048;
/// For all minions together: 512 MiB.
const MINIONS_SHARES_MAX: usize = 8192;
const ADDRESSES_MAX: usize = 131_072;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Sender {
    Strangers,
    /// Connections that have proved nothing yet, from where a minion has. `salt-call` opens one to return.
    Neighbours,
    Minion(AgentId),
}

#[derive(Default)]
pub struct Room {
    held: Mutex<Held>,
    /// The addresses from which minions have proved their keys.
    familiar: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Held {
    by_sender: HashMap<Sender, usize>,
    by_minions: usize,
}

/// One connection's shares, which it gives back as it is dropped.
pub struct Claim {
    room: Arc<Room>,
    sender: Sender,
    shares: usize,
}

impl Room {
    pub fn note(&self, address: String) {
        let mut familiar = self.familiar.lock();
        if familiar.len() >= ADDRESSES_MAX {
            familiar.clear();
        }
        familiar.insert(address);
    }

    pub fn is_familiar(&self, address: &str) -> bool {
        self.familiar.lock().contains(address)
    }

    pub fn claim(self: &Arc<Self>, sender: Sender) -> Claim {
        Claim { room: self.clone(), sender, shares: 0 }
    }
}

impl Claim {
    pub fn bytes(&self) -> usize {
        self.shares * SHARE_BYTES
    }

    /// Whether there was room for one more share.
    pub fn grow(&mut self) -> bool {
        let (mut held, is_minion) = (self.room.held.lock(), matches!(self.sender, Sender::Minion(_)));
        let own = held.by_sender.get(&self.sender).copied().unwrap_or(0);
        if own >= SHARES_MAX || is_minion && held.by_minions >= MINIONS_SHARES_MAX {
            return false;
        }
        held.by_sender.insert(self.sender.clone(), own + 1);
        held.by_minions += usize::from(is_minion);
        self.shares += 1;
        true
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut held = self.room.held.lock();
        let left = held.by_sender.remove(&self.sender).unwrap_or(0) - self.shares;
        if left > 0 {
            held.by_sender.insert(self.sender.clone(), left);
        }
        if matches!(self.sender, Sender::Minion(_)) {
            held.by_minions -= self.shares;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sender_has_a_limit_of_its_own_and_the_minions_one_together() {
        let room = Arc::<Room>::default();
        let fill = |sender| {
            let mut claim = room.claim(sender);
            while claim.grow() {}
            claim
        };
        let minion = |id: &str| Sender::Minion(id.parse().unwrap());
        let others = [Sender::Strangers, Sender::Strangers, Sender::Neighbours];
        let senders = others.into_iter().chain(["a", "a", "b", "c", "d", "e"].map(minion));
        let claims = Vec::from_iter(senders.map(fill));
        let mebibytes = Vec::from_iter(claims.iter().map(|claim| claim.bytes() >> 20));
        assert_eq!(mebibytes, [128, 0, 128, 128, 0, 128, 128, 128, 0]);
        drop(claims);
        assert_eq!(fill(minion("e")).bytes(), 128 << 20);
        assert!(room.held.lock().by_sender.is_empty());
    }
}

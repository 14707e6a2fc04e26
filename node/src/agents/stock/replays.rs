//! The nonces that this master has seen lately.

use std::collections::HashSet;

use brine_proto::{AgentId, Hash};
use parking_lot::Mutex;

/// At least this many are remembered, and at most twice as many.
const NONCES_KEPT: usize = 400_000;

/// The newer nonces, and the older.
#[derive(Default)]
pub struct Replays(Mutex<(HashSet<u64>, HashSet<u64>)>);

impl Replays {
    pub fn is_new(&self, id: &AgentId, nonce: &str) -> bool {
        let mark = Hash::of(format!("{nonce}{id}").as_bytes()).short();
        let (newer, older) = &mut *self.0.lock();
        if newer.len() >= NONCES_KEPT {
            *older = std::mem::take(newer);
        }
        !older.contains(&mark) && newer.insert(mark)
    }
}

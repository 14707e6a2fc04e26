//! Python's `random`: with a seed it draws what Python draws, so that files and schedules do not change.

use brine_proto::Value;
use indexmap::IndexSet;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

pub struct Random(Mt);

impl Random {
    /// A whole number is the seed itself, `None` gives other draws each time, and the rest count as text.
    pub fn new(seed: &Value) -> Self {
        let bytes = match (seed, seed.as_i64()) {
            (Value::Null, _) => fastrand::u128(..).to_be_bytes().to_vec(),
            (_, Some(number)) => number.unsigned_abs().to_be_bytes().to_vec(),
            _ => {
                let text = super::str(seed);
                [text.as_bytes(), &Sha512::digest(&text)].concat()
            }
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<_> = bytes.rchunks(4).map(word).collect();
        key.truncate(key.iter().rposition(|word| *word != 0).unwrap_or_default() + 1);
        Self(Mt::new_with_key(key))
    }

    /// For samples and shuffles, Salt seeds with the seed's SHA-512 as text.
    pub fn hashed(seed: Option<&str>) -> Self {
        Self::new(&seed.map(|seed| hex::encode(Sha512::digest(seed))).into())
    }

    /// A number under `bound`, or `None` if that is zero.
    pub fn below(&mut self, bound: u64) -> Option<u64> {
        let bits = bound.checked_ilog2()? + 1;
        std::iter::repeat_with(|| self.bits(bits)).find(|drawn| *drawn < bound)
    }

    fn bits(&mut self, count: u32) -> u64 {
        let low = u64::from(self.0.next_u32());
        if count <= 32 { low >> (32 - count) } else { low | self.bits(count - 32) << 32 }
    }

    /// `count` of the items, or `None` if there are fewer.
    pub fn sample<T: Clone>(&mut self, mut pool: Vec<T>, count: usize) -> Option<Vec<T>> {
        if count > pool.len() {
            return None;
        }
        let mut index = |length: usize| self.below(length as u64).map(|drawn| drawn as usize);
        let small_pool = 21 + if count > 5 { 4_usize.pow((count * 3 - 1).ilog(4) + 1) } else { 0 };
        if pool.len() <= small_pool {
            return (0..count).map(|_| Some(pool.swap_remove(index(pool.len())?))).collect();
        }
        let mut chosen = IndexSet::new();
        while chosen.len() < count {
            chosen.insert(index(pool.len())?);
        }
        Some(chosen.into_iter().map(|index| pool[index].clone()).collect())
    }
}

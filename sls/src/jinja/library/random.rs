//! Filters that draw at random.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexSet;
use minijinja::Value;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use super::digests::digest;
use super::lists::no_item;
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Optional, Table};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;
use crate::jinja::values::{Python, list};

pub const FILTERS: Table = &[
    ("random", Bare(|items| Ok(fastrand::choice(items.items()?).unwrap_or_else(no_item)))),
    ("random_str", Bare(random_text)),
    ("random_hash rand_str", Plain(random_hash)),
    (
        "random_sample",
        Plain(|items, args| {
            args.bind(["size"], ["seed"]).and_then(|([size], [seed])| sample(items, size.size()?, seed))
        }),
    ),
    ("random_shuffle", Plain(|items, args| sample(items, items.length()?, args.bind([], ["seed"])?.1[0]))),
    ("gen_mac", Bare(random_mac)),
];

/// These can end up as passwords, so they come from the system.
fn secret_bytes(count: usize) -> Result<Vec<u8>> {
    limits::text(count)?;
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|cause| error(format!("no random bytes: {cause}")))
}

fn random_text(size: &Value) -> Result<Value> {
    Ok(BASE64_STANDARD.encode(secret_bytes(size.size()?)?)[..size.size()?].into())
}

/// The hash of a number from zero to `largest`.
fn random_hash(largest: &Value, args: &Args) -> Result<Value> {
    let ([], [name]) = args.bind([], ["hash_type"])?;
    let drawn = secret_bytes(16)?.into_iter().fold(0, |number, byte| number << 8 | u128::from(byte));
    let number = drawn % (largest.int()?.unsigned_abs() + 1);
    digest(name.text_if_given()?.unwrap_or("md5"), number.to_string().as_bytes())
}

fn random_mac(prefix: &Value) -> Result<Value> {
    let [a, b, c, _] = fastrand::u32(..).to_be_bytes();
    Ok(format!("{}:{a:02X}:{b:02X}:{c:02X}", prefix.string()?).into())
}

/// With a seed this draws what Python's `random.sample` does, so files do not change.
fn sample(items: &Value, count: usize, seed: Optional) -> Result<Value> {
    let mut pool = items.items()?;
    if count > pool.len() {
        fail!("cannot draw {count} items from {}", pool.len());
    }
    let mut generator = generator(seed.given())?;
    let mut below = |bound: usize| loop {
        let drawn = (generator.next_u32() >> (bound as u32).leading_zeros()) as usize;
        if drawn < bound {
            break drawn;
        }
    };
    let small_pool = 21 + if count > 5 { 4_usize.pow((count * 3 - 1).ilog(4) + 1) } else { 0 };
    if pool.len() <= small_pool {
        return Ok(list((0..count).map(|_| pool.swap_remove(below(pool.len()))).collect()));
    }
    let mut chosen = IndexSet::new();
    while chosen.len() < count {
        chosen.insert(below(pool.len()));
    }
    Ok(list(chosen.into_iter().map(|index| pool[index].clone()).collect()))
}

/// Salt seeds Python's generator with the seed's SHA-512 as text, to which Python adds that text's own.
fn generator(seed: Option<&Value>) -> Result<Mt> {
    let Some(seed) = seed else { return Ok(Mt::new(fastrand::u32(..))) };
    let text = hex::encode(Sha512::digest(seed.string()?.as_bytes()));
    let bytes = [text.as_bytes(), &Sha512::digest(&text)].concat();
    Ok(Mt::new_with_key(Vec::from_iter(bytes.as_chunks().0.iter().rev().copied().map(u32::from_be_bytes))))
}

//! Filters that draw at random.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::Value;

use super::digests::digest;
use super::lists::no_item;
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Optional, Table};
use crate::jinja::error::{Result, error};
use crate::jinja::limits;
use crate::jinja::values::{Python, list};
use crate::python::Random;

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

fn sample(items: &Value, count: usize, seed: Optional) -> Result<Value> {
    let (pool, seed) = (items.items()?, seed.given().map(|seed| seed.string()).transpose()?);
    let too_few = error(format!("cannot draw {count} items from {}", pool.len()));
    Random::hashed(seed.as_deref()).sample(pool, count).map(list).ok_or(too_few)
}

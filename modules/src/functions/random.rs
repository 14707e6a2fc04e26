//! `random`: passwords, and numbers that differ between machines but not between runs.

use anyhow::{Context as _, anyhow, ensure};
use brine_proto::Value;
use brine_sls::python::Random;

use crate::source::checksum::Algorithm;
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[GET_STR, HASH, RAND_INT, SEED, SAMPLE, SHUFFLE];

const TEXT_LENGTH_MAX: usize = 1 << 20;

/// Random text from the system's generator, fit for a password.
#[function(quick, lacks = "printable whitespace")]
fn get_str(
    #[arg(default = 20_usize)] length: usize,
    /// The characters to draw from, instead of the classes that follow.
    #[arg(default)]
    chars: String,
    #[arg(default = true)] lowercase: bool,
    #[arg(default = true)] uppercase: bool,
    #[arg(default = true)] digits: bool,
    #[arg(default = true)] punctuation: bool,
) -> Result<String> {
    let is_wanted = |letter: &char| match letter {
        'a'..='z' => lowercase,
        'A'..='Z' => uppercase,
        '0'..='9' => digits,
        _ => punctuation,
    };
    let pool: Vec<_> =
        if chars.is_empty() { ('!'..='~').filter(is_wanted).collect() } else { chars.chars().collect() };
    ensure!(!pool.is_empty(), "every class of characters is turned off");
    ensure!(length <= TEXT_LENGTH_MAX, "`length` is at most {TEXT_LENGTH_MAX}");
    let draw = |_| getrandom::u64().map(|drawn| pool[(drawn % pool.len() as u64) as usize]);
    (0..length).map(draw).collect::<Result<_, _>>().map_err(|cause| anyhow!("no random bytes: {cause}"))
}

/// The hash of a string, in hexadecimal.
#[function(quick)]
fn hash(value: String, #[arg(default = "sha512")] algorithm: Algorithm) -> Result<String> {
    Ok(algorithm.of_reader(value.as_bytes())?)
}

/// A whole number from `start` to `end`. The same seed gives the same number.
#[function(quick)]
fn rand_int(
    #[arg(default = 1)] start: i64,
    #[arg(default = 10)] end: i64,
    seed: Option<Value>,
) -> Result<i64> {
    let count = u64::try_from(i128::from(end) - i128::from(start) + 1).ok();
    let drawn = count.and_then(|count| Random::new(&seed.into()).below(count));
    Ok(start.wrapping_add_unsigned(drawn.with_context(|| format!("cannot draw from {start} to {end}"))?))
}

/// A whole number under `range` that is always the same for this machine.
#[function(quick)]
fn seed(
    context: &Context,
    #[arg(default = 10)] range: i64,
    /// What decides the number, instead of the machine's id.
    hash: Option<Value>,
) -> Result<i64> {
    rand_int(0, range.saturating_sub(1), hash.or_else(|| Some(context.id().into())))
}

/// Some items of a list. The same seed gives the same items.
#[function(quick)]
fn sample(value: Vec<Value>, size: usize, seed: Option<String>) -> Result<Vec<Value>> {
    let length = value.len();
    Random::hashed(seed.as_deref())
        .sample(value, size)
        .with_context(|| format!("cannot draw {size} items from {length}"))
}

/// A list in another order. The same seed gives the same order.
#[function(quick)]
fn shuffle(value: Vec<Value>, seed: Option<String>) -> Result<Vec<Value>> {
    let length = value.len();
    sample(value, length, seed)
}

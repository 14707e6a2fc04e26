//! Filters that read, round and add numbers.

use minijinja::Value;

use super::selecting::Path;
use super::sets::is_hashable;
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::values::operators::{binary, signed, too_large, truncate};
use crate::jinja::values::{Python, View, int};
use crate::python::text::{parse_float, parse_int};

/// The prefixes of sizes, each 1000 or 1024 times the one before.
const PREFIXES: &str = "KMGTPEZY";

pub const FILTERS: Table = &[
    ("abs", Bare(|value| signed(value, if value.float()?.is_sign_negative() { -1 } else { 1 }))),
    ("int", Plain(to_int)),
    ("float", Plain(to_float)),
    ("to_num str_to_num", Bare(to_number)),
    ("is_hex", Bare(|value| Ok(value.as_str().is_some_and(is_hex).into()))),
    ("round", Plain(round)),
    ("sum", Plain(sum)),
    ("avg", Bare(average)),
    ("filesizeformat", Plain(format_size)),
    ("human_to_bytes", Plain(parse_size)),
];

/// Python's `float(value)`, if that works.
fn as_float(value: &Value) -> Result<Option<f64>> {
    Ok(value.usable()?.as_str().map_or_else(|| value.float().ok(), parse_float))
}

fn require_float(value: &Value) -> Result<f64> {
    as_float(value)?.ok_or_else(|| value.expected("a number"))
}

fn to_int(value: &Value, args: &Args) -> Result<Value> {
    let ([], [default, base]) = args.bind([], ["default", "base"])?;
    let base = u32::try_from(base.int(10)?).unwrap_or(1);
    if let Some(number) = value.as_str().map_or_else(|| value.int().ok(), |text| parse_int(text, base)) {
        return Ok(int(number));
    }
    as_float(value)?
        .filter(|number| number.is_finite())
        .map_or(Ok(default.or(0)), |number| truncate(number).map(int))
}

fn to_float(value: &Value, args: &Args) -> Result<Value> {
    let ([], [default]) = args.bind([], ["default"])?;
    Ok(as_float(value)?.map_or_else(|| default.or(0.0), Value::from))
}

/// Text that is no number stays as it is.
pub(super) fn to_number(value: &Value) -> Result<Value> {
    match value.view() {
        View::Str(text) => {
            Ok(parse_int(text, 10).map(int).or(parse_float(text).map(Value::from)).unwrap_or(value.clone()))
        }
        View::Float(number) => truncate(number).map(int),
        _ => value.int().map(int),
    }
}

/// Digests are longer than any number that can be held.
fn is_hex(text: &str) -> bool {
    parse_int(&text.replace(|c: char| c.is_ascii_hexdigit(), "0"), 16).is_some()
}

fn round(value: &Value, args: &Args) -> Result<Value> {
    let ([], [precision, method]) = args.bind([], ["precision", "method"])?;
    // Beyond this a float has no digits.
    let digits = precision.int(0)?.clamp(-308, 330) as i32;
    let (number, scale) = (value.float()?, 10_f64.powi(digits));
    Ok(match (method.text("common")?, value.view()) {
        ("ceil", _) => ((number * scale).ceil() / scale + 0.0).into(),
        ("floor", _) => ((number * scale).floor() / scale + 0.0).into(),
        ("common", _) if number + 10_f64.powi(-digits) == number && value.int().is_err() => number.into(),
        ("common", _) if digits < 0 => {
            let unit = 10_f64.powi(-digits);
            let rounded = (number / unit).round_ties_even() * unit;
            if value.int().is_ok() { int(truncate(rounded)?) } else { rounded.into() }
        }
        ("common", View::Float(_)) => {
            format!("{number:.0$}", digits as usize).parse().unwrap_or(number).into()
        }
        ("common", _) => int(value.int()?),
        _ => fail!("the method of `round` must be common, ceil or floor"),
    })
}

fn sum(values: &Value, args: &Args) -> Result<Value> {
    let ([], [attribute, start]) = args.bind([], ["attribute", "start"])?;
    if start.0.is_some_and(|start| start.text().is_ok()) {
        fail!("`sum` does not add strings: use `join`");
    }
    let path = Path::new(attribute.given());
    values.items()?.iter().try_fold(start.or(0), |total, item| binary(&total, "+", &path.follow(item)?))
}

fn average(values: &Value) -> Result<Value> {
    if is_hashable(values) {
        return require_float(values).map(Value::from);
    }
    binary(&sum(values, &Args::parse("avg", &[])?)?, "/", &values.length()?.into())
}

fn format_size(value: &Value, args: &Args) -> Result<Value> {
    let ([], [binary]) = args.bind([], ["binary"])?;
    let (bytes, is_binary) = (require_float(value)?, binary.flag(false)?);
    let base: f64 = if is_binary { 1024.0 } else { 1000.0 };
    let largest = (1..).zip(PREFIXES.chars()).take_while(|(power, _)| bytes >= base.powi(*power)).last();
    Ok(Value::from(match largest {
        None if bytes == 1.0 => "1 Byte".into(),
        None => format!("{} Bytes", truncate(bytes)?),
        Some((power, prefix)) if is_binary => format!("{:.1} {prefix}iB", bytes / base.powi(power)),
        Some((power, prefix)) => {
            format!("{:.1} {}B", bytes / base.powi(power), if power == 1 { 'k' } else { prefix })
        }
    }))
}

/// A size that cannot be read is 0.
fn parse_size(value: &Value, args: &Args) -> Result<Value> {
    let ([], [default_unit, metric]) = args.bind([], ["default_unit", "handle_metric"])?;
    let text = value.string()?;
    let unit = text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = to_number(&text.trim().strip_suffix(unit).into())?;
    let unit = if unit.is_empty() { default_unit.text("B")? } else { unit.trim() }.to_uppercase();
    let power = PREFIXES.find(|prefix| unit.starts_with(prefix)).map(|index| index as u32 + 1);
    let factor = match power.map(|power| (power, &unit[1..])) {
        _ if !amount.is_number() => 0,
        None => i128::from(unit == "B"),
        Some((power, "B")) if metric.flag(false)? => 1000_i128.pow(power),
        Some((power, "" | "B" | "IB")) => 1024_i128.pow(power),
        Some(_) => 0,
    };
    match amount.view() {
        View::Int(amount) => amount.checked_mul(factor).map(int).ok_or_else(too_large),
        _ => truncate(amount.float().unwrap_or(0.0) * factor as f64).map(int),
    }
}

//! What a scalar means in YAML 1.1, with Salt's changes: `0644` is decimal and dates stay text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use brine_proto::Value;

/// The value of an unquoted scalar, unless it is plain text.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float))
        }
        _ => None,
    }
}

/// The value of a scalar with one of YAML's own tags, named without its `!!`.
pub fn tagged(tag: &str, text: &str) -> Option<Value> {
    match tag {
        "str" | "python/unicode" | "timestamp" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => resolve(&text.to_lowercase()).filter(|value| value.as_bool().is_some()),
        "int" => integer(text).or_else(|| text.trim().parse().ok()).map(Value::Int),
        "float" => float(text).or_else(|| text.replace('_', "").trim().parse().ok()).map(Value::Float),
        "binary" => {
            let letters = text.replace(|letter: char| letter.is_whitespace() || letter == '=', "");
            STANDARD_NO_PAD.decode(letters).ok().map(Value::Bytes)
        }
        _ => None,
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn all_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|letter| letter == '_' || letter.is_digit(radix))
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    all_digits(text, radix).then(|| i128::from_str_radix(&text.replace('_', ""), radix).ok())?
}

fn integer(text: &str) -> Option<i128> {
    let (negative, body) = split_sign(text);
    let signed = body.len() < text.len();
    let size = if let Some(hex) = body.strip_prefix("0x") {
        digits(hex, 16)?
    } else if let Some(binary) = body.strip_prefix("0b") {
        digits(binary, 2)?
    } else if body.starts_with('0') {
        // Salt drops leading zeros, so that `mode: 0644` survives, but only where no sign hides them.
        all_digits(body, 8).then(|| digits(body, if signed { 8 } else { 10 }))??
    } else {
        base_sixty(body)?
    };
    Some(if negative { -size } else { size })
}

/// Decimal digits, then any number of `:59` parts.
fn base_sixty(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = parts.next().filter(|first| !first.starts_with('_'))?;
    parts.try_fold(digits(first, 10)?, |sum, part| {
        let part = digits(part, 10).filter(|size| *size < 60 && part.len() <= 2 && !part.contains('_'))?;
        sum.checked_mul(60)?.checked_add(part)
    })
}

fn float(text: &str) -> Option<f64> {
    let (negative, body) = split_sign(text);
    let signed = body.len() < text.len();
    let size = match body {
        ".inf" | ".Inf" | ".INF" => f64::INFINITY,
        ".nan" | ".NaN" | ".NAN" if !signed => f64::NAN,
        _ if signed && body.starts_with('.') => return None,
        _ => unsigned_float(body)?,
    };
    Some(if negative { -size } else { size })
}

fn unsigned_float(text: &str) -> Option<f64> {
    let (whole, rest) = text.split_once('.')?;
    if whole.contains(':') {
        let fraction: f64 =
            all_digits(rest, 10).then(|| format!("0.{}", rest.replace('_', "")).parse().ok())??;
        return Some(base_sixty(whole)? as f64 + fraction);
    }
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let well_formed = text.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit())
        && all_digits(whole, 10)
        && all_digits(fraction, 10)
        && exponent.starts_with(['-', '+'])
        && !exponent.contains('_');
    well_formed.then(|| text.replace('_', "").parse().ok())?
}

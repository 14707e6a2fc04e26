//! Arithmetic, and what Python does with `+`, `*`, `-` and `%` on other types.

use minijinja::Value;

use super::{Kind, Members, Python, View, compare, escape, int, markup, set};
use crate::jinja::error::{Error, Result, carry, error, fail};
use crate::jinja::{format, limits};

pub fn signed(value: &Value, sign: i128) -> Result<Value> {
    value.float().and_then(|_| binary(value, "*", &int(sign)))
}

pub fn binary(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    match (left.view(), operator, right.view()) {
        (View::Int(_) | View::Bool(_), _, View::Int(_) | View::Bool(_)) => {
            on_ints(left.int()?, operator, right.int()?)
        }
        (View::Int(_) | View::Bool(_) | View::Float(_), _, View::Int(_) | View::Bool(_) | View::Float(_)) => {
            on_floats(left.float()?, operator, right.float()?).map(Value::from)
        }
        (View::Str(_), "%", _) => format::percent(left, right),
        (View::Str(_), "+", View::Str(_)) if left.is_safe() || right.is_safe() => {
            Ok(markup([escape(left)?.text()?, escape(right)?.text()?].concat()))
        }
        (View::Str(left), "+", View::Str(right)) => Ok([left, right].concat().into()),
        (View::Bytes(left), "+", View::Bytes(right)) => {
            limits::text(left.len() + right.len()).map(|()| Value::from_bytes([left, right].concat()))
        }
        (View::Seq(first), "+", View::Seq(second))
            if first.kind.is_list_or_tuple() && first.kind.name() == second.kind.name() =>
        {
            limits::items(first.len() + second.len())?;
            let mut items = first.to_vec();
            items.extend_from_slice(&second.lock());
            Ok(plain(first.kind).of(items))
        }
        (View::Str(_) | View::Bytes(_) | View::Seq(_), "*", View::Int(_) | View::Bool(_)) => {
            repeat(left, right.size()?)
        }
        (View::Int(_) | View::Bool(_), "*", View::Str(_) | View::Bytes(_) | View::Seq(_)) => {
            repeat(right, left.size()?)
        }
        (View::Other(_), "-", _) if compare::is_set(left) => difference(left, right),
        (_, "-", View::Other(_)) if compare::is_set(right) => difference(left, right),
        (_, "-", _) if compare::is_set(left) && compare::is_set(right) => difference(left, right),
        _ => Err(unsupported(left.usable()?, operator, right.usable()?)),
    }
}

fn unsupported(left: &Value, operator: &str, right: &Value) -> Error {
    let message = format!("`{operator}` does not work on '{}' and '{}'", left.type_name(), right.type_name());
    let joins_text = operator == "+" && (left.text().is_ok() || right.text().is_ok());
    let hint = joins_text.then(|| "join text with `~`, or make a number with `| int`".to_owned());
    carry(crate::Error { message, at: None, hint })
}

/// The kind of sequence that an operation on this kind makes.
pub(super) fn plain(kind: Kind) -> Kind {
    if kind.is_tuple() { Kind::Tuple } else { Kind::List }
}

fn difference(left: &Value, right: &Value) -> Result<Value> {
    set(Members::of(&right.items()?)?.select(&left.items()?, false)?)
}

fn repeat(value: &Value, times: usize) -> Result<Value> {
    if let Some(bytes) = value.as_bytes() {
        limits::text(bytes.len().saturating_mul(times))?;
    }
    match value.view() {
        View::Str(text) => Ok(super::like(value, text.repeat(times))),
        View::Bytes(bytes) => Ok(Value::from_bytes(bytes.repeat(times))),
        View::Seq(seq) if seq.kind.is_list_or_tuple() => {
            let length = seq.len().saturating_mul(times);
            limits::items(length)?;
            Ok(plain(seq.kind).of(seq.lock().iter().cycle().take(length).cloned().collect()))
        }
        _ => Err(value.expected("a string or list to repeat")),
    }
}

fn on_ints(left: i128, operator: &str, right: i128) -> Result<Value> {
    // Python's quotient rounds down, so its remainder has the sign of the divisor.
    let rounds_down = left.checked_rem(right).is_some_and(|rest| rest != 0 && (rest < 0) != (right < 0));
    let exact = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" if right != 0 => left.checked_div(right).map(|quotient| quotient - i128::from(rounds_down)),
        "%" if right != 0 => {
            left.checked_rem(right).map(|rest| if rounds_down { rest + right } else { rest })
        }
        "**" if right >= 0 => u32::try_from(right).ok().and_then(|power| left.checked_pow(power)),
        _ => return on_floats(left as f64, operator, right as f64).map(Value::from),
    };
    exact.map(int).ok_or_else(too_large)
}

pub fn too_large() -> Error {
    error("the number is too large: whole numbers must fit in 128 bits")
}

fn on_floats(left: f64, operator: &str, right: f64) -> Result<f64> {
    let rest = || match left % right {
        0.0 => 0.0_f64.copysign(right),
        rest if (rest < 0.0) != (right < 0.0) => rest + right,
        rest => rest,
    };
    Ok(match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "**" => match left.powf(right) {
            power if power.is_finite() || !left.is_finite() || !right.is_finite() => power,
            _ => fail!("{left} to the power of {right} is not a number that can be held"),
        },
        _ if right == 0.0 => fail!("division by zero"),
        "/" => left / right,
        "%" => rest(),
        _ => ((left - rest()) / right).round().copysign(left / right),
    })
}

/// Drops a float's fraction.
pub fn truncate(number: f64) -> Result<i128> {
    if number.abs() < i128::MAX as f64 { Ok(number as i128) } else { Err(too_large()) }
}

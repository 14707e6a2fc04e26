//! Tests, and the filters that answer yes or no or pick a default.

use minijinja::Value;

use super::Registry;
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::Result;
use crate::jinja::methods::text::is_unchanged_by;
use crate::jinja::values::{Kind, Object, Python, View, compare, operators};

/// A test of a value's type.
macro_rules! is {
    ($view:pat) => {
        Bare(|value| Ok(matches!(value.view(), $view).into()))
    };
}

pub const TESTS: Table = &[
    ("defined", Bare(|value| Ok(value.is_defined().into()))),
    ("undefined", Bare(|value| Ok((!value.is_defined()).into()))),
    ("none", is!(View::None)),
    ("boolean", is!(View::Bool(_))),
    ("true", is!(View::Bool(true))),
    ("false", is!(View::Bool(false))),
    ("integer", is!(View::Int(_))),
    ("float", is!(View::Float(_))),
    ("number", is!(View::Int(_) | View::Float(_) | View::Bool(_))),
    ("string", is!(View::Str(_))),
    ("mapping", is!(View::Dict(_))),
    ("list", Bare(is_list)),
    ("sequence", Bare(is_sequence)),
    ("iterable", Bare(|value| is_iterable(value).map(Value::from))),
    ("callable", Bare(is_callable)),
    ("escaped", Bare(|value| Ok(value.is_safe().into()))),
    ("lower", Bare(|value| Ok(is_unchanged_by(&value.string()?, str::to_lowercase).into()))),
    ("upper", Bare(|value| Ok(is_unchanged_by(&value.string()?, str::to_uppercase).into()))),
    ("odd", Bare(|value| leaves(value, &2.into(), 1))),
    ("even", Bare(|value| leaves(value, &2.into(), 0))),
    ("divisibleby", Plain(|value, args| leaves(value, args.one("num")?, 0))),
    ("sameas", Plain(is_same)),
    ("filter", Bare(|name| is_in(&super::FILTERS, name))),
    ("test", Bare(|name| is_in(&super::TESTS, name))),
    ("in", Plain(|value, args| compare::contains(args.one("seq")?, value).map(Value::from))),
    ("== eq equalto", Plain(|value, args| holds(value, "==", args))),
    ("!= ne", Plain(|value, args| holds(value, "!=", args))),
    ("< lt lessthan", Plain(|value, args| holds(value, "<", args))),
    ("<= le", Plain(|value, args| holds(value, "<=", args))),
    ("> gt greaterthan", Plain(|value, args| holds(value, ">", args))),
    (">= ge", Plain(|value, args| holds(value, ">=", args))),
];

pub const FILTERS: Table = &[
    ("default d", Plain(default)),
    ("is_list", Bare(is_list)),
    ("is_iter", Bare(|value| is_collection(value).map(Value::from))),
    ("to_bool", Bare(to_bool)),
    ("exactly_one_true", Bare(|values| Ok((count_true(values)? == 1).into()))),
    (
        "exactly_n_true",
        Plain(|values, args| {
            let ([], [amount]) = args.bind([], ["amount"])?;
            Ok((count_true(values)? == amount.size(1)?).into())
        }),
    ),
];

fn holds(value: &Value, operator: &str, args: &Args) -> Result<Value> {
    compare::holds(value, operator, args.one("other")?).map(Value::from)
}

fn leaves(value: &Value, divisor: &Value, remainder: i64) -> Result<Value> {
    compare::equal(&operators::binary(value, "%", divisor)?, &remainder.into()).map(Value::from)
}

fn is_in(registry: &Registry, name: &Value) -> Result<Value> {
    Ok(name.as_str().is_some_and(|name| registry.builtins.contains_key(name)).into())
}

fn is_list(value: &Value) -> Result<Value> {
    Ok((value.seq_kind() == Some(Kind::List)).into())
}

fn is_sequence(value: &Value) -> Result<Value> {
    let has_items = matches!(value.view(), View::Str(_) | View::Bytes(_) | View::Dict(_) | View::Blank);
    Ok((has_items || value.seq_kind().is_some_and(|kind| kind != Kind::Set)).into())
}

fn is_iterable(value: &Value) -> Result<bool> {
    Ok(value.as_bytes().is_some() || value.usable()?.iterate().is_ok())
}

/// Whether it can be walked, and is not a string.
pub(super) fn is_collection(value: &Value) -> Result<bool> {
    Ok(!matches!(value.view(), View::Str(_)) && is_iterable(value)?)
}

fn is_callable(value: &Value) -> Result<Value> {
    Ok(Value::from(match value.view() {
        View::Other(Object::Salt(salt)) => salt.is_function(),
        View::Other(Object::Bound(_) | Object::Macro(_) | Object::Loop(_) | Object::Joiner(_)) => true,
        _ => !value.is_defined(),
    }))
}

/// Python's `is`. Equal scalars count as one object.
fn is_same(value: &Value, args: &Args) -> Result<Value> {
    let other = args.one("other")?;
    let is_alike = value.identity() == other.identity() && value.type_name() == other.type_name();
    Ok((is_alike && (value.identity().is_some() || compare::equal(value, other)?)).into())
}

fn default(value: &Value, args: &Args) -> Result<Value> {
    let ([], [default, boolean]) = args.bind([], ["default_value", "boolean"])?;
    Ok(if !value.is_defined() || (boolean.flag(false)? && !value.is_true()) {
        default.or("")
    } else {
        value.clone()
    })
}

fn to_bool(value: &Value) -> Result<Value> {
    Ok(Value::from(match value.view() {
        View::Str(text) => ["yes", "1", "true"].contains(&text.to_lowercase().as_str()),
        View::Int(_) | View::Bool(_) => value.int()? > 0,
        _ => !super::sets::is_hashable(value) && value.is_true(),
    }))
}

fn count_true(values: &Value) -> Result<usize> {
    values.items()?.iter().map(|value| value.truth().map(usize::from)).sum()
}

//! Salt's coercions: which values can stand for which type of argument.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value};
use brine_sls::python;

use crate::Result;

/// A type that an argument can have. Errors say what was expected; the caller adds the argument's name.
/// They never quote the value, which may be a secret.
pub trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self>;
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

/// YAML types what users mean as text, as in `user: 1000`, so scalars are taken as Python prints them.
impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        Ok(match value {
            Value::Str(text) => text,
            Value::Bytes(bytes) => String::from_utf8(bytes)?,
            scalar @ (Value::Int(_) | Value::Float(_) | Value::Bool(_)) => python::str(&scalar),
            other => bail!("expected a string, got {}", other.kind()),
        })
    }
}

impl FromValue for PathBuf {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(Self::from)
    }
}

/// Python's truth, as Salt has it: even the string `'False'` is true.
impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value.is_truthy())
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl FromValue for $integer {
            fn from_value(value: Value) -> Result<Self> {
                let number: i128 = match value {
                    Value::Int(number) => number,
                    Value::Bool(flag) => flag.into(),
                    Value::Float(number) if number.is_finite() => number as i128,
                    Value::Str(text) => text.trim().parse().ok().context("expected a whole number")?,
                    other => bail!("expected a whole number, got {}", other.kind()),
                };
                let range = || format!("expected a number from {} to {}", Self::MIN, Self::MAX);
                Self::try_from(number).ok().with_context(range)
            }
        }
    )*};
}

integers!(u8, u16, i32, u32, i64, u64, usize);

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self> {
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        number.with_context(|| format!("expected a number, got {}", value.kind()))
    }
}

/// A number of seconds.
impl FromValue for Duration {
    fn from_value(value: Value) -> Result<Self> {
        Self::try_from_secs_f64(f64::from_value(value)?).ok().context("expected zero or more seconds")
    }
}

impl FromValue for Map {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Map(map) => Ok(map),
            other => bail!("expected a dictionary, got {}", other.kind()),
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        if value.is_null() { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

/// A lone value is a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(Self::new()),
            Value::List(items) => items.into_iter().map(T::from_value).collect(),
            lone => Ok(vec![T::from_value(lone)?]),
        }
    }
}

//! Checking that a setting's value is of its kind.

use brine_proto::settings::{Kind, Setting};
use brine_proto::{Map, Value, suggest};
use brine_sls::{Error, python};

use super::files::{Given, without_secrets};

/// The value in the one form that the code reading it expects.
pub fn conform(setting: &Setting, given: Given) -> Result<Value, Error> {
    convert(setting.kind, &given.value).ok_or_else(|| {
        let found = match &given.value {
            Value::List(_) | Value::Map(_) => given.value.kind().to_owned(),
            value if setting.kind == Kind::Secret => value.kind().to_owned(),
            value => format!("`{}`", python::str(value)),
        };
        let message = format!("`{}` must be {}, not {found}", setting.name, describe(setting.kind));
        without_secrets(Error { message, at: given.at, hint: Some(hint(setting, &given.value)) })
    })
}

fn convert(kind: Kind, value: &Value) -> Option<Value> {
    let whole = || value.as_i64().or_else(|| value.as_str()?.parse().ok());
    match (kind, value) {
        (Kind::Any, _)
        | (Kind::Bool, Value::Bool(_))
        | (Kind::List, Value::List(_))
        | (Kind::Map, Value::Map(_)) => Some(value.clone()),
        (Kind::Count, _) => whole().filter(|count| *count >= 0).map(Value::from),
        (Kind::Port, _) => whole().filter(|port| (1..=65535).contains(port)).map(Value::from),
        (Kind::Number, _) => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            (0.0..=NUMBER_MAX).contains(&number).then(|| whole().map_or(number.into(), Value::from))
        }
        (Kind::Text | Kind::Secret | Kind::RootedPath, _) => text(value),
        (Kind::Choice(words), Value::Str(word)) => {
            words.iter().find(|known| known.eq_ignore_ascii_case(word)).map(|known| (*known).into())
        }
        (Kind::TextList, Value::List(items)) => items.iter().map(text).collect(),
        (Kind::TextList, _) => Some(Value::List(vec![text(value)?])),
        // Salt takes `- name: value` lines for a dictionary.
        (Kind::Map, Value::List(items)) => {
            let maps: Vec<&Map> = items.iter().map(Value::as_map).collect::<Option<_>>()?;
            Some(maps.into_iter().flat_map(Map::clone).collect::<Map>().into())
        }
        _ => None,
    }
}

/// Thirty years in seconds. Larger numbers would overflow the deadlines that are made from them.
const NUMBER_MAX: f64 = 1e9;

fn text(value: &Value) -> Option<Value> {
    matches!(value, Value::Str(_) | Value::Int(_) | Value::Float(_)).then(|| python::str(value).into())
}

pub fn describe(kind: Kind) -> String {
    match kind {
        Kind::Bool => "`true` or `false`".to_owned(),
        Kind::Count => "a whole number, zero or more".to_owned(),
        Kind::Number => format!("a number from 0 to {NUMBER_MAX}"),
        Kind::Port => "a port from 1 to 65535".to_owned(),
        Kind::Text | Kind::Secret => "text".to_owned(),
        Kind::Choice(words) => format!("one of `{}`", words.join("`, `")),
        Kind::RootedPath => "a path".to_owned(),
        Kind::TextList => "text or a list of texts".to_owned(),
        Kind::List => "a list".to_owned(),
        Kind::Map => "a dictionary".to_owned(),
        Kind::Any => "anything".to_owned(),
    }
}

fn hint(setting: &Setting, value: &Value) -> String {
    match (setting.kind, value) {
        (Kind::Choice(words), Value::Str(word))
            if let Some(guess) = suggest::closest(word, words.iter().copied()) =>
        {
            format!("did you mean `{guess}`?")
        }
        (Kind::Text | Kind::Secret | Kind::TextList | Kind::Choice(_), Value::Bool(_)) => {
            "YAML reads yes, no, on and off as booleans; put the word in quotes".to_owned()
        }
        _ => format!("{} The default is `{}`.", setting.about, setting.default),
    }
}

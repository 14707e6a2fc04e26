//! Look-ups by keys such as `users:0:name`.

use brine_proto::{Map, Value};

use crate::yaml;

/// What can be looked into.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    Map(&'a Map),
    List(&'a [Value]),
    Scalar,
}

impl<'a> From<&'a Map> for Data<'a> {
    fn from(map: &'a Map) -> Self {
        Self::Map(map)
    }
}

impl<'a> From<&'a Value> for Data<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Map(map) => Self::Map(map),
            Value::List(items) => Self::List(items),
            _ => Self::Scalar,
        }
    }
}

/// The value at `key`. In a list, a part is a key of the first dictionary that has it, or else an index.
pub fn traverse<'a>(data: impl Into<Data<'a>>, key: &str, delimiter: &str) -> Option<&'a Value> {
    walk(data.into(), key, delimiter, |_, _| {})
}

/// The keys and list indexes by which [`traverse`] reaches `key`.
pub fn path_to<'a>(data: impl Into<Data<'a>>, key: &str, delimiter: &str) -> Option<Vec<Value>> {
    let mut path = Vec::new();
    walk(data.into(), key, delimiter, |index, key| {
        path.extend(index.map(Value::from).into_iter().chain(key.cloned()))
    })?;
    Some(path)
}

/// The index and the key that one part stands for, and what they lead to.
type Step<'a> = (Option<usize>, Option<&'a Value>, &'a Value);

fn walk<'a>(
    mut data: Data<'a>,
    key: &str,
    delimiter: &str,
    mut passed: impl FnMut(Option<usize>, Option<&Value>),
) -> Option<&'a Value> {
    let mut found = None;
    for part in key.split(delimiter) {
        let (index, key, value) = match data {
            Data::Map(map) => in_map(map, part)?,
            Data::List(items) => in_list(items, part)?,
            Data::Scalar => return None,
        };
        passed(index, key);
        (data, found) = (value.into(), Some(value));
    }
    found
}

fn in_map<'a>(map: &'a Map, part: &str) -> Option<Step<'a>> {
    let (key, value) = map.get_key_value(part).or_else(|| {
        // Keys such as `80` and `true` are not text. Most misses need no YAML parser to rule that out.
        let may_differ =
            !part.chars().all(|letter| letter.is_alphabetic() || letter == '_') || part.len() <= 5;
        may_differ.then(|| map.get_key_value(&yaml::argument(part)))?
    })?;
    Some((None, Some(key), value))
}

fn in_list<'a>(items: &'a [Value], part: &str) -> Option<Step<'a>> {
    let number = part.trim().parse::<i64>().ok();
    let wanted = number.map_or_else(|| part.into(), Value::from);
    let embedded = items.iter().enumerate().find_map(|(index, item)| {
        let (key, value) = item.as_map()?.get_key_value(&wanted)?;
        Some((Some(index), Some(key), value))
    });
    embedded.or_else(|| {
        let index =
            usize::try_from(number?.checked_add(if number? < 0 { items.len() as i64 } else { 0 })?).ok()?;
        Some((Some(index), None, items.get(index)?))
    })
}

//! Matches expressions such as `os:Deb*` against grains or pillar.

use brine_proto::{Map, Value};

use super::traverse;
use crate::python;

/// How the end of an expression is compared with a value. Case never matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

/// Whether some start of `expression` is a key of `data` whose value matches the rest.
pub fn subdict_match(data: &Map, expression: &str, delimiter: &str, comparison: Comparison) -> bool {
    expression.rmatch_indices(delimiter).any(|(split, _)| {
        let (key, pattern) = (&expression[..split], &expression[split + delimiter.len()..]);
        if key == "*" {
            return comparison.in_map(data, expression, delimiter);
        }
        match traverse(data, key, delimiter) {
            None => false,
            Some(Value::Map(map)) => comparison.in_map(map, pattern, delimiter),
            Some(Value::List(items)) => items.iter().any(|item| {
                item.as_map().is_some_and(|map| comparison.in_map(map, pattern, delimiter))
                    || comparison.holds(item, pattern)
            }),
            Some(value) => comparison.holds(value, pattern),
        }
    })
}

impl Comparison {
    fn holds(self, value: &Value, pattern: &str) -> bool {
        let text = python::str(value).to_lowercase();
        match self {
            Self::Glob => python::fnmatch(&pattern.to_lowercase(), &text),
            Self::Exact => pattern.to_lowercase() == text,
            Self::Regex => python::Regex::new(&format!("(?i){pattern}"))
                .is_ok_and(|regex| matches!(regex.matches(&text), Ok(Some(_)))),
        }
    }

    /// A dictionary matches by a key, by a longer expression, or after `*:` by any value.
    fn in_map(self, map: &Map, pattern: &str, delimiter: &str) -> bool {
        let anywhere = pattern.strip_prefix('*').and_then(|rest| rest.strip_prefix(delimiter));
        let pattern = anywhere.unwrap_or(pattern);
        let in_value = |value: &Value| match value {
            Value::Map(inner) => self.in_map(inner, pattern, delimiter),
            Value::List(items) => items.iter().any(|item| self.holds(item, pattern)),
            scalar => self.holds(scalar, pattern),
        };
        !map.is_empty()
            && (pattern == "*"
                || map.contains_key(pattern)
                || map.keys().any(|key| self.holds(key, pattern))
                || subdict_match(map, pattern, delimiter, self)
                || anywhere.is_some() && map.values().any(in_value))
    }
}

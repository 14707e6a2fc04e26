//! Python's ways with text and order, as far as the outputters show them.

use std::cmp::Ordering;

use brine_proto::{Map, Value};
use brine_sls::python;

/// The entries by key: by size if every key is a number, otherwise as text.
pub fn sorted(map: &Map) -> Vec<(&Value, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    if map.keys().all(|key| key.as_str().is_some()) {
        entries.sort_by_key(|(key, _)| key.as_str());
    } else if map.keys().all(|key| key.as_f64().is_some()) {
        entries
            .sort_by(|a, b| a.0.as_f64().zip(b.0.as_f64()).map_or(Ordering::Equal, |(a, b)| a.total_cmp(&b)));
    } else {
        entries.sort_by_cached_key(|(key, _)| python::str(key));
    }
    entries
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    python::text::split_lines(text, false)
}

pub fn width(text: &str) -> usize {
    text.chars().count()
}

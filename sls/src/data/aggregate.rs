//! Joins the values that yamlex marked with `!aggregate`.

use std::collections::HashMap;

use brine_proto::{Map, Value};

use super::merge::append_new;

/// Which parts of a value are marked. It runs beside the value, so that values themselves stay plain.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    pub joins: bool,
    children: HashMap<Value, Marks>,
}

impl Marks {
    /// With the value itself marked.
    pub fn joined(self) -> Self {
        Self { joins: true, ..self }
    }

    pub fn take(&mut self, key: &Value) -> Self {
        self.children.remove(key).unwrap_or_default()
    }

    pub fn set(&mut self, key: &Value, marks: Self) {
        if marks.joins || !marks.children.is_empty() {
            self.children.insert(key.clone(), marks);
        } else {
            self.children.remove(key);
        }
    }
}

/// Joins two lists or two dictionaries if both are marked. Otherwise the later value wins, though marked
/// values inside it still join their namesakes.
pub(crate) fn aggregate(earlier: (Value, Marks), later: (Value, Marks)) -> (Value, Marks) {
    let join = earlier.1.joins && later.1.joins;
    match (earlier, later) {
        ((Value::List(mut items), marks), (Value::List(later), _)) if join => {
            append_new(&mut items, later);
            (Value::List(items), marks)
        }
        ((Value::Map(mut map), mut marks), (Value::Map(later), mut later_marks)) => {
            let mut merged = Map::new();
            for (key, value) in later {
                let mut entry = (value, later_marks.take(&key));
                if let Some(namesake) = map.get_mut(&key) {
                    entry = aggregate((std::mem::take(namesake), marks.take(&key)), entry);
                }
                let (map, marks) =
                    if join { (&mut map, &mut marks) } else { (&mut merged, &mut later_marks) };
                marks.set(&key, entry.1);
                map.insert(key, entry.0);
            }
            if join { (map.into(), marks) } else { (merged.into(), later_marks) }
        }
        (_, later) => later,
    }
}

//! Salt's strategies for merging one dictionary over another.

use std::collections::HashSet;

use brine_proto::{Map, Value};

use super::{Marks, aggregate};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Dictionaries merge at every depth.
    Recurse,
    /// Top-level keys replace each other whole.
    Overwrite,
    /// What yamlex marked with `!aggregate` is joined, and the rest replaced.
    Aggregate,
    /// A key in both becomes a list of its two values. Keys of the second alone are dropped.
    List,
    /// Like `Recurse`, but lists never merge.
    None,
}

impl Strategy {
    /// `smart` means `aggregate` where `renderer` ends in yamlex, and `recurse` otherwise.
    pub fn parse(name: &str, renderer: &str) -> Result<Self, Error> {
        let yamlex = renderer.trim_end().ends_with("yamlex") || renderer.starts_with("yamlex_");
        match name {
            "smart" if yamlex => Ok(Self::Aggregate),
            "smart" | "recurse" => Ok(Self::Recurse),
            "overwrite" => Ok(Self::Overwrite),
            "aggregate" => Ok(Self::Aggregate),
            "list" => Ok(Self::List),
            "none" => Ok(Self::None),
            _ => Err(Error::new(format!("`{name}` is not a merging strategy"))
                .suggest(name, ["smart", "recurse", "overwrite", "aggregate", "list", "none"])),
        }
    }
}

/// Merges `later` over `data`.
pub fn merge(data: &mut Map, later: Map, strategy: Strategy, merge_lists: bool) {
    match strategy {
        Strategy::Recurse => update(data, later, merge_lists),
        Strategy::None => update(data, later, false),
        Strategy::Overwrite => data.extend(later),
        Strategy::Aggregate => {
            let earlier = (std::mem::take(data).into(), Marks::default().joined());
            *data = aggregate(earlier, (later.into(), Marks::default().joined()))
                .0
                .into_map()
                .unwrap_or_default();
        }
        Strategy::List => {
            for (key, second) in later {
                if let Some(first) = data.get_mut(&key) {
                    *first = Value::List(vec![std::mem::take(first), second]);
                }
            }
        }
    }
}

/// Merges dictionaries at every depth. With `merge_lists`, a list gains the items that it lacks.
pub fn update(data: &mut Map, later: Map, merge_lists: bool) {
    for (key, value) in later {
        match (data.get_mut(&key), value) {
            (Some(Value::Map(inner)), Value::Map(later)) => update(inner, later, merge_lists),
            (Some(Value::List(items)), Value::List(later)) if merge_lists => append_new(items, later),
            (_, value) => _ = data.insert(key, value),
        }
    }
}

pub(super) fn append_new(items: &mut Vec<Value>, mut later: Vec<Value>) {
    let present: HashSet<&Value> = items.iter().collect();
    later.retain(|item| !present.contains(item));
    items.append(&mut later);
}

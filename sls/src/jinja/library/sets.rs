//! Salt's set filters. They keep the order of lists, and make a set of anything that Python can hash.

use minijinja::Value;

use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::Result;
use crate::jinja::values::{Dict, Kind, Members, Python, View, compare, list, operators, set};

pub const FILTERS: Table = &[
    ("unique", Bare(|items| distinct(items.items()?, is_hashable(items)))),
    ("union", Plain(|first, args| combine(first, args, union))),
    ("intersect", Plain(|first, args| combine(first, args, |first, second| select(first, second, true)))),
    ("difference", Plain(|first, args| combine(first, args, |first, second| select(first, second, false)))),
    ("symmetric_difference", Plain(|first, args| combine(first, args, symmetric_difference))),
    ("compare_lists", Plain(compare_lists)),
];

/// Whether Python can hash values of this type.
pub(super) fn is_hashable(value: &Value) -> bool {
    value.dict().is_err() && value.seq_kind() != Some(Kind::List) && !compare::is_set(value)
}

fn distinct(items: Vec<Value>, as_set: bool) -> Result<Value> {
    if as_set { set(items) } else { Members::distinct(items).map(list) }
}

fn combine(first: &Value, args: &Args, how: fn(&Value, &Value) -> Result<Vec<Value>>) -> Result<Value> {
    let second = args.one("lst2")?;
    if is_hashable(first) && is_hashable(second) {
        return distinct(how(&list(first.items()?), &list(second.items()?))?, true);
    }
    distinct(how(first, second)?, false)
}

fn union(first: &Value, second: &Value) -> Result<Vec<Value>> {
    operators::binary(first, "+", second)?.items()
}

/// The items of `first` that are in `second`, or else those that are not.
fn select(first: &Value, second: &Value, shared: bool) -> Result<Vec<Value>> {
    let items = first.items()?;
    if !items.is_empty() && !matches!(second.view(), View::Str(_)) {
        return Members::of(&second.items()?)?.select(&items, shared);
    }
    // In a string, `in` looks for a substring.
    let selected =
        |item: Value| compare::contains(second, &item).map(|found| (found == shared).then_some(item));
    items.into_iter().filter_map(|item| selected(item).transpose()).collect()
}

fn symmetric_difference(first: &Value, second: &Value) -> Result<Vec<Value>> {
    Members::of(&select(first, second, true)?)?.select(&union(first, second)?, false)
}

fn compare_lists(old: &Value, args: &Args) -> Result<Value> {
    let new = args.one("new")?;
    let sides = [("new", select(new, old, false)?), ("old", select(old, new, false)?)];
    let changed = sides.into_iter().filter(|(_, items)| !items.is_empty());
    Dict::from_entries(changed.map(|(side, items)| (side.into(), list(items)))).map(Value::from)
}

//! Makes values of nodes: plain YAML refuses a repeated key, and yamlex joins it.

use brine_proto::{Map, Value};

use super::node::{Content, Entry, Node, Tag};
use super::problem::Problem;
use crate::data::{Marks, aggregate};
use crate::python;

pub(super) fn plain(node: Node) -> Result<Value, Problem> {
    match node.content {
        Content::Scalar(value) => Ok(value),
        Content::List(items) => items.into_iter().map(plain).collect::<Result<_, _>>().map(Value::List),
        Content::Map(entries) => plain_map(entries).map(Value::Map),
    }
}

fn plain_map(entries: Vec<Entry>) -> Result<Map, Problem> {
    let offsets: Vec<usize> = entries.iter().map(|entry| entry.key_offset).collect();
    let mut map = Map::new();
    map.reserve_exact(entries.len());
    for Entry { key, key_offset, value, .. } in entries {
        let first = map.get_index_of(&key).or_else(|| map.get_index_of(&equal_in_python(&key)?));
        if let Some(first) = first {
            let message = format!("found conflicting ID '{}'", python::str(&key));
            return Err(Problem::new(key_offset, message).repeats(offsets[first]));
        }
        map.insert(key, plain(value)?);
    }
    Ok(map)
}

/// The other key that a template could not tell from this one.
fn equal_in_python(key: &Value) -> Option<Value> {
    match key {
        Value::Bool(flag) => Some(i128::from(*flag).into()),
        Value::Int(number @ (0 | 1)) => Some((*number == 1).into()),
        _ => None,
    }
}

pub(super) fn yamlex(node: Node) -> (Value, Marks) {
    let (value, mut marks) = match node.content {
        Content::Scalar(value) => (value, Marks::default()),
        Content::List(items) => (items.into_iter().map(|item| yamlex(item).0).collect(), Marks::default()),
        Content::Map(entries) => yamlex_map(entries),
    };
    marks.joins = node.tag == Tag::Aggregate;
    let value = match value {
        Value::List(_) | Value::Map(_) => value,
        Value::Null if marks.joins => Value::List(Vec::new()),
        scalar if marks.joins => Value::List(vec![scalar]),
        scalar => scalar,
    };
    (value, marks)
}

fn yamlex_map(entries: Vec<Entry>) -> (Value, Marks) {
    let (mut map, mut marks) = (Map::new(), Marks::default());
    for Entry { key, key_tag, value: mut node, .. } in entries {
        if key_tag == Tag::Aggregate {
            node.tag = Tag::Aggregate;
        }
        let (mut value, mut value_marks) = yamlex(node);
        if let Some(earlier) = map.get_mut(&key).filter(|_| key_tag != Tag::Reset) {
            let earlier = (std::mem::take(earlier), marks.take(&key));
            (value, value_marks) = aggregate(earlier, (value, value_marks));
        }
        marks.set(&key, value_marks);
        map.insert(key, value);
    }
    (map.into(), marks)
}

//! Equality, order and membership.

use std::cmp::Ordering;

use minijinja::Value;

use super::{Kind, Members, Object, Part, Python, View};
use crate::jinja::error::{Result, fail};
use crate::jinja::limits::{self, Depth};

/// Whether `left operator right` is true.
pub fn holds(left: &Value, operator: &str, right: &Value) -> Result<bool> {
    let wanted: fn(Ordering) -> bool = match operator {
        "==" | "!=" => return Ok(equal(left, right)? == (operator == "==")),
        "in" | "not in" => return Ok(contains(right, left)? == (operator == "in")),
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        _ => Ordering::is_ge,
    };
    Ok(order(left, right, Depth::default())?.is_some_and(wanted))
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    equal_at(left, right, Depth::default())
}

fn equal_at(left: &Value, right: &Value, depth: Depth) -> Result<bool> {
    limits::work(1)?;
    match (left.view(), right.view()) {
        (View::Str(left), View::Str(right)) => {
            limits::work(left.len().min(right.len()) / 64).map(|()| left == right)
        }
        (View::Undefined(undefined), _) | (_, View::Undefined(undefined)) => Err(undefined.error()),
        (View::None, View::None) | (View::Blank, View::Blank) => Ok(true),
        (View::Bytes(left), View::Bytes(right)) => Ok(left == right),
        _ if left.identity().is_some() && left.identity() == right.identity() => Ok(true),
        _ if is_set(left) && is_set(right) => Ok(subset_order(left, right)? == Some(Ordering::Equal)),
        (View::Seq(left), View::Seq(right))
            if left.kind.name() == right.kind.name() && left.len() == right.len() =>
        {
            let depth = depth.deeper()?;
            all(left.iter().zip(right.iter()).map(|(left, right)| equal_at(&left, &right, depth)))
        }
        (View::Dict(left), View::Dict(right)) if left.len() == right.len() => {
            let depth = depth.deeper()?;
            limits::work(left.len())?;
            all(left.entries().iter().map(|(key, value)| {
                right.get(key)?.map_or(Ok(false), |other| equal_at(value, &other, depth))
            }))
        }
        (left, right) => Ok(number_order(left, right) == Some(Some(Ordering::Equal))),
    }
}

fn all(mut answers: impl Iterator<Item = Result<bool>>) -> Result<bool> {
    answers.find(|answer| !matches!(answer, Ok(true))).unwrap_or(Ok(true))
}

/// The outer `None` means that they are not both numbers.
fn number_order(left: View, right: View) -> Option<Option<Ordering>> {
    let mixed = |int: i128, float: f64| {
        (int as f64).partial_cmp(&float).map(|order| order.then(int.cmp(&(float as i128))))
    };
    match (left, right) {
        (View::Bool(left), _) => number_order(View::Int(left.into()), right),
        (_, View::Bool(right)) => number_order(left, View::Int(right.into())),
        (View::Int(left), View::Int(right)) => Some(Some(left.cmp(&right))),
        (View::Float(left), View::Float(right)) => Some(left.partial_cmp(&right)),
        (View::Int(left), View::Float(right)) => Some(mixed(left, right)),
        (View::Float(left), View::Int(right)) => Some(mixed(right, left).map(Ordering::reverse)),
        _ => None,
    }
}

/// Whether it is a set, or a view of a dictionary that acts as one.
pub fn is_set(value: &Value) -> bool {
    match value.view() {
        View::Seq(seq) => seq.kind == Kind::Set,
        View::Other(Object::DictView(view)) => view.part != Part::Values,
        _ => false,
    }
}

fn subset_order(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    let (left, right) = (left.items()?, right.items()?);
    let shared = Members::of(&right)?.select(&left, true)?.len();
    Ok((shared == left.len().min(right.len())).then(|| left.len().cmp(&right.len())))
}

fn order(left: &Value, right: &Value, depth: Depth) -> Result<Option<Ordering>> {
    limits::work(1)?;
    match (left.usable()?.view(), right.usable()?.view()) {
        (View::Str(left), View::Str(right)) => Ok(Some(left.cmp(right))),
        (View::Bytes(left), View::Bytes(right)) => Ok(Some(left.cmp(right))),
        _ if is_set(left) && is_set(right) => subset_order(left, right),
        (View::Seq(left), View::Seq(right))
            if left.kind.name() == right.kind.name() && left.kind.is_list_or_tuple() =>
        {
            let depth = depth.deeper()?;
            for (left, right) in left.iter().zip(right.iter()) {
                if !equal_at(&left, &right, depth)? {
                    return order(&left, &right, depth);
                }
            }
            Ok(Some(left.len().cmp(&right.len())))
        }
        (first, second) => match number_order(first, second) {
            Some(order) => Ok(order),
            None => fail!("'{}' and '{}' cannot be put in order", left.type_name(), right.type_name()),
        },
    }
}

pub fn contains(container: &Value, item: &Value) -> Result<bool> {
    match container.view() {
        View::Str(text) => limits::work(text.len() / 16).and_then(|()| Ok(text.contains(item.text()?))),
        View::Dict(dict) => Ok(dict.get(item)?.is_some()),
        View::Other(Object::DictView(view)) if view.part == Part::Keys => contains(&view.dict, item),
        View::Other(Object::Salt(salt)) => Ok(salt.member(item.text()?).is_some()),
        View::Bytes(bytes) if let View::Bytes(part) = item.view() => {
            Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == part))
        }
        _ => Ok(position(container.iterate()?, item)?.is_some()),
    }
}

/// The index of the first item that equals `wanted`.
pub fn position(items: impl Iterator<Item = Result<Value>>, wanted: &Value) -> Result<Option<usize>> {
    for (index, item) in items.enumerate() {
        if equal(&item?, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Python's `sorted`, which keeps the order of equal items even in reverse.
pub fn sorted(
    items: Vec<Value>,
    reverse: bool,
    mut key: impl FnMut(&Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<_>>()?;
    Ok(sort_by_first(keyed, reverse)?.into_iter().map(|(_, item)| item).collect())
}

/// A merge sort, since the standard one can neither fail nor bear an order that is not total.
pub(super) fn sort_by_first(mut items: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<(Value, Value)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let (mut merged, before) = (Vec::with_capacity(items.len()), if reverse { ">" } else { "<" });
    let mut later = sort_by_first(items.split_off(items.len() / 2), reverse)?.into_iter().peekable();
    for item in sort_by_first(items, reverse)? {
        while later.peek().map_or(Ok(false), |next| holds(&next.0, before, &item.0))? {
            merged.extend(later.next());
        }
        merged.push(item);
    }
    merged.extend(later);
    Ok(merged)
}

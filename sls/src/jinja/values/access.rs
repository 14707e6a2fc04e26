//! `value.name`, `value[key]` and slices.

use minijinja::Value;

use super::operators::plain;
use super::{Bound, Kind, Object, Python, Undefined, View, int, like};
use crate::jinja::error::{Result, fail};
use crate::jinja::{limits, methods};

/// `owner.name`: a method or attribute, or else an item.
pub fn attribute(owner: &Value, name: &Value) -> Result<Value> {
    Ok(own_attribute(defined(owner)?, name)
        .or_else(|| own_item(owner, name))
        .unwrap_or_else(|| missing(owner, name)))
}

/// `owner[key]`: an item, or else a method or attribute.
pub fn item(owner: &Value, key: &Value) -> Result<Value> {
    let found = own_item(defined(owner)?, key.usable()?).or_else(|| own_attribute(owner, key));
    Ok(found.unwrap_or_else(|| missing(owner, key)))
}

fn defined(owner: &Value) -> Result<&Value> {
    if owner.is_defined() { Ok(owner) } else { Err(owner.expected("a value to look into")) }
}

pub fn missing(owner: &Value, key: &Value) -> Value {
    Undefined::Member { owner: owner.clone(), key: key.clone() }.into()
}

/// Python's `getattr`.
pub fn own_attribute(owner: &Value, name: &Value) -> Option<Value> {
    let View::Str(text) = name.view() else { return None };
    if let Some(&(name, builtin)) = methods::of(owner).iter().find(|(known, _)| *known == text) {
        return Some(Object::Bound(Bound { name, builtin, subject: owner.clone() }).into());
    }
    match (owner.view(), text) {
        (View::Seq(group), "grouper") if group.kind == Kind::Group => group.get(0),
        (View::Seq(group), "list") if group.kind == Kind::Group => group.get(1),
        (View::Int(_) | View::Float(_), "real") | (View::Int(_), "numerator") => Some(owner.clone()),
        (View::Other(Object::Namespace(attributes)), _) => attributes.get(name).ok()?,
        (View::Other(Object::Module(module)), _) => module.get(text),
        (View::Other(Object::Macro(definition)), _) => definition.attribute(text),
        (View::Other(Object::Cycler(rota)), "current") => Some(rota.current()),
        (View::Other(Object::Salt(salt)), _) => salt.member(text),
        _ => None,
    }
}

fn own_item(owner: &Value, key: &Value) -> Option<Value> {
    let index = |length| match key.view() {
        View::Int(_) | View::Bool(_) => from_either_end(key.int().ok()?, length),
        _ => None,
    };
    match owner.view() {
        View::Dict(dict) => dict.get(key).ok()?,
        View::Seq(seq) if seq.kind != Kind::Set => seq.get(index(seq.len())?),
        View::Str(text) => text.chars().nth(index(text.chars().count())?).map(|c| like(owner, c.into())),
        View::Bytes(bytes) => Some(bytes[index(bytes.len())?].into()),
        _ => None,
    }
}

/// The place of an index that counts from the end when it is below zero, if it is in range.
pub fn from_either_end(index: i128, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i128 } else { index })
        .ok()
        .filter(|index| *index < length)
}

/// The place of a slice's bound, moved into range.
pub fn clamped(bound: i128, length: usize) -> usize {
    from_either_end(bound, length).unwrap_or(if bound < 0 { 0 } else { length })
}

/// The names that `owner` has, for hints.
pub fn names(owner: &Value) -> Vec<String> {
    let mut names = match owner.view() {
        View::Dict(dict) | View::Other(Object::Namespace(dict)) => {
            dict.entries().iter().filter_map(|(key, _)| key.as_str().map(String::from)).collect()
        }
        View::Other(Object::Module(module)) => module.names(),
        View::Other(Object::Salt(salt)) => salt.names(),
        _ => Vec::new(),
    };
    names.extend(methods::of(owner).iter().map(|(name, _)| name.to_string()));
    names
}

/// `owner[start:stop:step]`.
pub fn slice(owner: &Value, bounds: [&Value; 3]) -> Result<Value> {
    let [start, stop, step] = bounds.map(|bound| (!bound.is_none()).then(|| bound.int()).transpose());
    let slice = Slice { start: start?, stop: stop?, step: step?.unwrap_or(1) };
    if slice.step == 0 {
        fail!("a slice's step cannot be zero");
    }
    match owner.view() {
        View::Str(text) => Ok(like(owner, slice.of(&Vec::from_iter(text.chars())).into_iter().collect())),
        View::Bytes(bytes) => Ok(Value::from_bytes(slice.of(bytes))),
        View::Seq(seq) if seq.kind != Kind::Set => {
            let items = slice.of(&seq.lock());
            limits::items(items.len()).map(|()| plain(seq.kind).of(items))
        }
        _ => Err(owner.expected("a string or list to slice")),
    }
}

struct Slice {
    start: Option<i128>,
    stop: Option<i128>,
    step: i128,
}

impl Slice {
    fn of<T: Clone>(&self, items: &[T]) -> Vec<T> {
        let length = items.len();
        let stride = int(self.step.saturating_abs()).size().unwrap_or(usize::MAX);
        if self.step > 0 {
            let place = |bound: Option<i128>, default| bound.map_or(default, |bound| clamped(bound, length));
            let range = place(self.start, 0)..place(self.stop, length);
            return items.get(range).unwrap_or_default().iter().step_by(stride).cloned().collect();
        }
        // Going backwards, each bound names the item before the range's edge.
        let after =
            |bound: i128| from_either_end(bound, length).map_or(clamped(bound, length), |index| index + 1);
        let range = self.stop.map_or(0, after)..self.start.map_or(length, after);
        items.get(range).unwrap_or_default().iter().rev().step_by(stride).cloned().collect()
    }
}

//! Dictionaries, whose keys are equal when Python's are.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indexmap::{IndexMap, IndexSet};
use minijinja::Value;

use super::{Contents, Items, Kind, Object, Python, View, compare, tuple};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits::{self, Depth};

/// A value that has passed [`check_hashable`].
#[derive(Clone)]
struct Key(Value);

impl Key {
    fn new(value: &Value) -> Result<Self> {
        check_hashable(value).map(|()| Self(value.clone()))
    }
}

pub(super) fn check_hashable(value: &Value) -> Result<()> {
    fn check(value: &Value, depth: Depth) -> Result<()> {
        match value.view() {
            View::Seq(seq) if seq.kind.is_tuple() => {
                seq.iter().try_for_each(|item| check(&item, depth.deeper()?))
            }
            View::Seq(seq) if matches!(seq.kind, Kind::Range(..)) => Ok(()),
            View::Seq(_) | View::Dict(_) | View::Undefined(_) | View::Other(Object::DictView(_)) => {
                Err(value.expected("something that can be a key, such as a string"))
            }
            _ => Ok(()),
        }
    }
    check(value, Depth::default())
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0.view() {
            View::Str(text) => text.hash(state),
            View::Bytes(bytes) => bytes.hash(state),
            View::Seq(seq) => seq.iter().for_each(|item| Self(item).hash(state)),
            View::Int(number) => number.hash(state),
            View::Bool(flag) => i128::from(flag).hash(state),
            View::Float(number) if number.fract() == 0.0 => (number as i128).hash(state),
            View::Float(number) => number.to_bits().hash(state),
            _ => self.0.identity().hash(state),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        compare::equal(&self.0, &other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

#[derive(Default)]
pub struct Dict {
    entries: Contents<IndexMap<Key, Value>>,
    is_ordered: AtomicBool,
}

impl Dict {
    pub fn from_entries(entries: impl IntoIterator<Item = (Value, Value)>) -> Result<Self> {
        let dict = Self::default();
        entries.into_iter().try_for_each(|(key, value)| dict.insert(&key, value)).map(|()| dict)
    }

    /// For keys that are known to be scalars, or tuples of them.
    pub(super) fn from_hashable(entries: impl Iterator<Item = (Value, Value)>) -> Self {
        Self {
            entries: Contents::new(entries.map(|(key, value)| (Key(key), value)).collect()),
            ..Self::default()
        }
    }

    /// Whether Salt would have an `OrderedDict` here, which prints as one and whose keys `yaml` does not sort.
    pub fn is_ordered(&self) -> bool {
        self.is_ordered.load(Relaxed)
    }

    pub fn set_ordered(&self, is_ordered: bool) {
        self.is_ordered.store(is_ordered, Relaxed);
    }

    pub fn copy(&self) -> Result<Self> {
        Ok(Self { is_ordered: self.is_ordered().into(), ..Self::from_entries(self.entries())? })
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    pub fn get(&self, key: &Value) -> Result<Option<Value>> {
        let key = Key::new(key)?;
        Ok(self.entries.lock().get(&key).cloned())
    }

    pub fn insert(&self, key: &Value, value: Value) -> Result<()> {
        let key = Key::new(key)?;
        limits::grow(self.len(), 4)?;
        let _replaced = self.entries.lock().insert(key, value);
        Ok(())
    }

    pub fn remove(&self, key: &Value) -> Result<Option<Value>> {
        let key = Key::new(key)?;
        limits::work(self.len() / 4)?;
        Ok(self.entries.lock().shift_remove(&key))
    }

    pub fn pop(&self) -> Option<(Value, Value)> {
        self.entries.lock().pop().map(|(key, value)| (key.0, value))
    }

    pub fn clear(&self) {
        self.entries.lock().clear();
    }

    fn entry(&self, index: usize) -> Option<(Value, Value)> {
        self.entries.lock().get_index(index).map(|(key, value)| (key.0.clone(), value.clone()))
    }

    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.entries.lock().iter().map(|(key, value)| (key.0.clone(), value.clone())).collect()
    }

    /// Takes in a dictionary, or pairs.
    pub fn update(&self, other: &Value) -> Result<()> {
        if let View::Dict(other) = other.view() {
            return other.entries().into_iter().try_for_each(|(key, value)| self.insert(&key, value));
        }
        for pair in other.items()? {
            let Ok([key, value]) = <[Value; 2]>::try_from(pair.items()?) else {
                fail!("a dictionary is made from pairs, and {} is not one", pair.repr()?);
            };
            self.insert(&key, value)?;
        }
        Ok(())
    }
}

impl From<Dict> for Value {
    fn from(dict: Dict) -> Self {
        Object::Dict(dict).into()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Keys,
    Values,
    Items,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Keys => "dict_keys",
            Self::Values => "dict_values",
            Self::Items => "dict_items",
        }
    }

    pub fn of(self, dict: &Value) -> Result<Value> {
        dict.dict().map(|_| Object::DictView(DictView { dict: dict.clone(), part: self }).into())
    }
}

/// What `.keys()`, `.values()` and `.items()` return.
#[derive(Clone)]
pub struct DictView {
    pub dict: Value,
    pub part: Part,
}

impl DictView {
    pub fn len(&self) -> usize {
        self.dict.dict().map_or(0, Dict::len)
    }

    pub(super) fn iterate(self) -> Items {
        let length = self.len();
        Box::new((0..=length).map_while(move |index| {
            if self.len() != length {
                return Some(Err(error("the dictionary changed size during the loop: walk `name.copy()`")));
            }
            let (key, value) = self.dict.dict().ok()?.entry(index)?;
            Some(Ok(match self.part {
                Part::Keys => key,
                Part::Values => value,
                Part::Items => tuple(vec![key, value]),
            }))
        }))
    }
}

/// Values of any kind to test membership in. Those that can be hashed are found at once.
#[derive(Default)]
pub struct Members {
    hashed: IndexSet<Key>,
    others: Vec<Value>,
}

impl Members {
    pub fn of(items: &[Value]) -> Result<Self> {
        let mut members = Self::default();
        items.iter().try_for_each(|item| members.insert(item).map(drop)).map(|()| members)
    }

    /// The first of each group of equal items.
    pub fn distinct(items: Vec<Value>) -> Result<Vec<Value>> {
        let mut seen = Self::default();
        items
            .into_iter()
            .filter_map(|item| seen.insert(&item).map(|is_new| is_new.then_some(item)).transpose())
            .collect()
    }

    pub fn contains(&self, value: &Value) -> Result<bool> {
        match Key::new(value) {
            Ok(key) => Ok(self.hashed.contains(&key)),
            Err(_) => Ok(compare::position(self.others.iter().cloned().map(Ok), value.usable()?)?.is_some()),
        }
    }

    /// The items that are members, or else those that are not.
    pub fn select(&self, items: &[Value], members: bool) -> Result<Vec<Value>> {
        let selected = |item: &Value| Ok((self.contains(item)? == members).then(|| item.clone()));
        items.iter().filter_map(|item| selected(item).transpose()).collect()
    }

    fn insert(&mut self, value: &Value) -> Result<bool> {
        if let Ok(key) = Key::new(value) {
            return Ok(self.hashed.insert(key));
        }
        let is_new = !self.contains(value)?;
        self.others.extend(is_new.then(|| value.clone()));
        Ok(is_new)
    }
}

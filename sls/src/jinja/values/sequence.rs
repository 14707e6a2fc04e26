//! Lists, tuples and their kin, and walking any value.

use minijinja::Value;
use parking_lot::MutexGuard;

use super::{Contents, DictView, Members, Object, Part, Python, View};
use crate::jinja::error::Result;
use crate::jinja::limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    List,
    Tuple,
    /// A tuple from `groupby`, which also has `.grouper` and `.list`.
    Group,
    Set,
    /// With its start, stop and step.
    Range(i64, i64, i64),
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Tuple | Self::Group => "tuple",
            Self::Set => "set",
            Self::Range(..) => "range",
        }
    }

    pub fn is_tuple(self) -> bool {
        matches!(self, Self::Tuple | Self::Group)
    }

    pub fn is_list_or_tuple(self) -> bool {
        self == Self::List || self.is_tuple()
    }

    pub fn of(self, items: Vec<Value>) -> Value {
        Object::Seq(Seq { kind: self, items: Contents::new(items) }).into()
    }
}

pub struct Seq {
    pub kind: Kind,
    items: Contents<Vec<Value>>,
}

impl Seq {
    pub fn len(&self) -> usize {
        self.lock().len()
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.lock().get(index).cloned()
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.lock().clone()
    }

    /// The items, each read when it is reached.
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get(index))
    }

    /// No other value may be looked into while this is held: it could be this list again.
    pub fn lock(&self) -> MutexGuard<'_, Vec<Value>> {
        self.items.lock()
    }

    pub fn extend(&self, items: Vec<Value>) -> Result<()> {
        limits::grow(self.len() + items.len(), items.len()).map(|()| self.lock().extend(items))
    }
}

pub fn list(items: Vec<Value>) -> Value {
    Kind::List.of(items)
}

pub fn tuple(items: Vec<Value>) -> Value {
    Kind::Tuple.of(items)
}

/// Python gives a set no order, but small numbers come out sorted.
pub fn set(items: Vec<Value>) -> Result<Value> {
    items.iter().try_for_each(super::dict::check_hashable)?;
    let mut items = Members::distinct(items)?;
    if items.iter().all(Value::is_integer) {
        items.sort_by_key(|item| item.int().ok());
    }
    Ok(Kind::Set.of(items))
}

/// What filters such as `map` return. It can be walked once, has no length, and is always true.
pub struct Generator(Contents<std::vec::IntoIter<Result<Value>>>);

/// Works the items out at once. An error among them shows only if the walk gets that far.
pub fn generator(items: impl IntoIterator<Item = Result<Value>>) -> Result<Value> {
    let mut made = Vec::new();
    for item in items {
        limits::grow(made.len(), 1)?;
        made.push(item);
        if made.last().is_some_and(Result::is_err) {
            break;
        }
    }
    Ok(Object::Generator(Generator(Contents::new(made.into_iter()))).into())
}

pub type Items = Box<dyn Iterator<Item = Result<Value>> + Send + Sync>;

pub(super) fn iterate(value: &Value) -> Result<Items> {
    let held = value.clone();
    Ok(match value.view() {
        View::Seq(_) => Box::new((0..).map_while(move |index| held.seq().ok()?.get(index).map(Ok))),
        View::Dict(_) => DictView { dict: held, part: Part::Keys }.iterate(),
        View::Other(Object::DictView(view)) => view.clone().iterate(),
        View::Other(Object::Generator(_)) => Box::new(std::iter::from_fn(move || match held.view() {
            View::Other(Object::Generator(generator)) => generator.0.lock().next(),
            _ => None,
        })),
        View::Str(text) => prepared(text.len(), text.chars())?,
        View::Bytes(bytes) => prepared(bytes.len(), bytes.iter().copied())?,
        View::Other(Object::Salt(salt)) if salt.is_root() => prepared(0, salt.names())?,
        View::Blank => Box::new(std::iter::empty()),
        _ => return Err(value.expected("something to loop over, such as a list")),
    })
}

fn prepared(length: usize, items: impl IntoIterator<Item = impl Into<Value>>) -> Result<Items> {
    limits::items(length)?;
    Ok(Box::new(Vec::from_iter(items.into_iter().map(|item| Ok(item.into()))).into_iter()))
}

pub(super) fn length(value: &Value) -> Result<usize> {
    Ok(match value.view() {
        View::Str(text) => text.chars().count(),
        View::Bytes(bytes) => bytes.len(),
        View::Seq(seq) => seq.len(),
        View::Dict(dict) => dict.len(),
        View::Other(Object::DictView(view)) => view.len(),
        View::Other(Object::Salt(salt)) if salt.is_root() => salt.names().len(),
        View::Blank => 0,
        _ => return Err(value.expected("something with a length, such as a list")),
    })
}

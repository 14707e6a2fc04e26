//! Python's values, held in minijinja's: scalars as they are, and all else as one kind of object.

pub mod access;
pub mod compare;
mod convert;
mod dict;
mod looping;
mod objects;
pub mod operators;
mod print;
mod sequence;
mod undefined;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::ValueKind;
use parking_lot::{Mutex, MutexGuard};

pub use self::convert::{from_data, from_map, to_data, to_json_data, to_yaml, with_order};
pub use self::dict::{Dict, DictView, Members, Part};
pub use self::looping::Loop;
pub use self::objects::{Bound, IMPLICIT_PARAMETERS, Macro, Module, Rota, call};
pub use self::print::{escape, join, like, markup, pretty, printed};
pub use self::sequence::{Generator, Items, Kind, Seq, generator, list, set, tuple};
pub use self::undefined::Undefined;
use super::error::{Error, Result, error};
use super::limits;
use super::salt::Salt;

/// Every value that is not a scalar. Copies of a [`Value`] share it, as Python's names do.
pub enum Object {
    Seq(Seq),
    Dict(Dict),
    Undefined(Undefined),
    DictView(DictView),
    Generator(Generator),
    Namespace(Dict),
    Module(Module),
    Macro(Box<Macro>),
    Loop(Box<Loop>),
    Bound(Bound),
    Salt(Salt),
    Cycler(Rota),
    Joiner(Rota),
    /// Named arguments on their way into a call.
    Named(Vec<(Value, Value)>),
}

impl minijinja::value::Object for Object {
    fn is_true(self: &Arc<Self>) -> bool {
        match &**self {
            Object::Seq(seq) => seq.len() > 0,
            Object::Dict(dict) => dict.len() > 0,
            Object::DictView(view) => view.len() > 0,
            _ => true,
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "<{}>", self.type_name())
    }
}

impl Object {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Seq(seq) => seq.kind.name(),
            Self::Dict(_) => "dict",
            Self::Undefined(_) => "Undefined",
            Self::DictView(view) => view.part.name(),
            Self::Generator(_) => "generator",
            Self::Namespace(_) => "Namespace",
            Self::Module(_) => "TemplateModule",
            Self::Macro(_) => "Macro",
            Self::Loop(_) => "LoopContext",
            Self::Salt(salt) if !salt.is_function() => "salt",
            Self::Bound(_) | Self::Salt(_) | Self::Named(_) => "function",
            Self::Cycler(_) => "Cycler",
            Self::Joiner(_) => "Joiner",
        }
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::from_object(object)
    }
}

/// The contents of a container. Dropping them finds more stack where values nest deeply.
#[derive(Default)]
struct Contents<T: Default>(Mutex<T>);

impl<T: Default> Contents<T> {
    fn new(contents: T) -> Self {
        Self(Mutex::new(contents))
    }

    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock()
    }
}

impl<T: Default> Drop for Contents<T> {
    fn drop(&mut self) {
        limits::with_stack(|| drop(std::mem::take(self.0.get_mut())));
    }
}

/// A value, by its Python type.
#[derive(Clone, Copy)]
pub enum View<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(&'a str),
    Bytes(&'a [u8]),
    Seq(&'a Seq),
    Dict(&'a Dict),
    /// It may be tested and passed on. Any other use is an error.
    Undefined(&'a Undefined),
    /// The undefined value that prints as nothing: from an `if` with no `else`, or under `allow_undefined`.
    Blank,
    Other(&'a Object),
}

pub fn int(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| number.into(), Value::from)
}

/// What Python can do with any value.
pub trait Python {
    fn value(&self) -> &Value;

    fn view(&self) -> View<'_> {
        let value = self.value();
        match value.downcast_object_ref() {
            Some(Object::Seq(seq)) => View::Seq(seq),
            Some(Object::Dict(dict)) => View::Dict(dict),
            Some(Object::Undefined(undefined)) => View::Undefined(undefined),
            Some(object) => View::Other(object),
            None => match value.kind() {
                ValueKind::String => View::Str(value.as_str().unwrap_or_default()),
                ValueKind::Number if value.is_integer() => {
                    View::Int(value.clone().try_into().unwrap_or(i128::MAX))
                }
                ValueKind::Number => View::Float(value.clone().try_into().unwrap_or(f64::NAN)),
                ValueKind::Bool => View::Bool(value.is_true()),
                ValueKind::None => View::None,
                ValueKind::Bytes => View::Bytes(value.as_bytes().unwrap_or_default()),
                _ => View::Blank,
            },
        }
    }

    /// The address of an object, which tells it from an equal one.
    fn identity(&self) -> Option<usize> {
        self.value().downcast_object_ref::<Object>().map(|object| std::ptr::from_ref(object).addr())
    }

    fn type_name(&self) -> &'static str {
        match self.view() {
            View::None => "NoneType",
            View::Bool(_) => "bool",
            View::Int(_) => "int",
            View::Float(_) => "float",
            View::Str(_) => "str",
            View::Bytes(_) => "bytes",
            _ => self.value().downcast_object_ref().map_or("Undefined", Object::type_name),
        }
    }

    fn is_defined(&self) -> bool {
        !matches!(self.view(), View::Undefined(_) | View::Blank)
    }

    /// The value, or the error that using an undefined one gives.
    fn usable(&self) -> Result<&Value> {
        if let View::Undefined(undefined) = self.view() { Err(undefined.error()) } else { Ok(self.value()) }
    }

    /// The error for a value of the wrong type.
    fn expected(&self, wanted: &str) -> Error {
        self.usable().err().unwrap_or_else(|| error(format!("expected {wanted}, not '{}'", self.type_name())))
    }

    fn truth(&self) -> Result<bool> {
        self.usable().map(Value::is_true)
    }

    fn text(&self) -> Result<&str> {
        if let View::Str(text) = self.view() { Ok(text) } else { Err(self.expected("a string")) }
    }

    /// Bytes, or a string in UTF-8.
    fn bytes(&self) -> Result<&[u8]> {
        self.value().as_bytes().ok_or_else(|| self.expected("a string"))
    }

    fn int(&self) -> Result<i128> {
        match self.view() {
            View::Int(number) => Ok(number),
            View::Bool(flag) => Ok(flag.into()),
            _ => Err(self.expected("a whole number")),
        }
    }

    /// A count or width. Below zero it is zero.
    fn size(&self) -> Result<usize> {
        Ok(usize::try_from(self.int()?.max(0)).unwrap_or(usize::MAX))
    }

    fn float(&self) -> Result<f64> {
        match self.view() {
            View::Float(number) => Ok(number),
            View::Int(_) | View::Bool(_) => Ok(self.int()? as f64),
            _ => Err(self.expected("a number")),
        }
    }

    fn dict(&self) -> Result<&Dict> {
        if let View::Dict(dict) = self.view() { Ok(dict) } else { Err(self.expected("a dictionary")) }
    }

    fn seq(&self) -> Result<&Seq> {
        if let View::Seq(seq) = self.view() { Ok(seq) } else { Err(self.expected("a list")) }
    }

    /// The kind of sequence that this is, if any.
    fn seq_kind(&self) -> Option<Kind> {
        if let View::Seq(seq) = self.view() { Some(seq.kind) } else { None }
    }

    /// Python's `str`.
    fn string(&self) -> Result<Cow<'_, str>> {
        print::string(self.value())
    }

    fn repr(&self) -> Result<String> {
        print::repr(self.value())
    }

    fn length(&self) -> Result<usize> {
        sequence::length(self.value())
    }

    /// Walks the value as `for` does, seeing changes that are made meanwhile.
    fn iterate(&self) -> Result<Items> {
        sequence::iterate(self.value())
    }

    /// Python's `list(value)`.
    fn items(&self) -> Result<Vec<Value>> {
        let items: Vec<_> = self.iterate()?.collect::<Result<_>>()?;
        limits::items(items.len()).map(|()| items)
    }
}

impl Python for Value {
    fn value(&self) -> &Value {
        self
    }
}

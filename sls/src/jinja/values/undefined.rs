//! Values that are not there, and what to say when one is used.

use minijinja::Value;

use super::{Object, Python, View, access};
use crate::jinja::error::{Carried, Error, carry, error, misspelt};

pub enum Undefined {
    Variable(String),
    /// An attribute or item that `owner` lacks.
    Member {
        owner: Value,
        key: Value,
    },
    /// A macro's parameter that got no argument.
    Parameter(Value),
    /// The whole message.
    Because(&'static str),
}

impl Undefined {
    pub fn error(&self) -> Error {
        match self {
            Self::Variable(name) => Carried::UndefinedVariable(name.clone()).into(),
            Self::Parameter(name) => error(format!("the macro's parameter '{name}' was not provided")),
            Self::Because(reason) => error(*reason),
            Self::Member { owner, key } => {
                let name = key.repr().unwrap_or_default();
                let message = match owner.view() {
                    View::Other(Object::Salt(salt)) if salt.is_root() => format!("{name} is not available"),
                    View::Other(Object::Salt(salt)) => format!("'{}.{key}' is not available", salt.name),
                    View::Other(Object::Module(module)) => {
                        format!("'{}' does not set {name}", module.source.file)
                    }
                    View::None => format!("Jinja variable 'None' has no attribute {name}"),
                    _ => {
                        let noun = if key.as_str().is_some() { "attribute" } else { "element" };
                        format!("Jinja variable '{} object' has no {noun} {name}", owner.type_name())
                    }
                };
                let known = access::names(owner);
                let typed = key.as_str().unwrap_or_default();
                let mut error = misspelt(message, typed, known.iter().map(String::as_str));
                if let View::Other(Object::Salt(salt)) = owner.view() {
                    error.hint = salt.remedy(typed).or(error.hint);
                }
                carry(error)
            }
        }
    }
}

impl From<Undefined> for Value {
    fn from(undefined: Undefined) -> Self {
        Object::Undefined(undefined).into()
    }
}

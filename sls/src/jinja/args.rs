//! The arguments of a call, and the functions written in Rust that take them.

use std::borrow::Cow;

use minijinja::{State, Value};

use super::error::{Result, carry, fail, misspelt};
use super::values::{Object, Python, View};

/// A filter, test, method or global. Its first parameter is the value that it applies to.
#[derive(Clone, Copy)]
pub enum Builtin {
    Bare(fn(&Value) -> Result<Value>),
    Plain(fn(&Value, &Args) -> Result<Value>),
    Stateful(fn(&mut State, &Value, &Args) -> Result<Value>),
}

/// Functions by name.
pub type Table = &'static [(&'static str, Builtin)];

impl Builtin {
    pub fn call(self, state: &mut State, subject: &Value, args: &Args) -> Result<Value> {
        match self {
            Self::Bare(function) => args.bind([], []).and_then(|_| function(subject)),
            Self::Plain(function) => function(subject, args),
            Self::Stateful(function) => function(state, subject, args),
        }
    }
}

#[derive(Clone)]
pub struct Args<'a> {
    /// What is being called, for errors.
    pub callee: &'a str,
    pub positional: Cow<'a, [Value]>,
    pub named: Vec<(Value, Value)>,
}

impl<'a> Args<'a> {
    /// Sorts out the values that translated code passes, where named ones are wrapped in [`Object::Named`].
    pub fn parse(callee: &'a str, values: &'a [Value]) -> Result<Self> {
        let mut args = Self { callee, positional: values.into(), named: Vec::new() };
        for value in values {
            let View::Other(Object::Named(entries)) = value.view() else { continue };
            if let Some((name, _)) = entries.iter().find(|(name, _)| args.get(&name.to_string()).is_some()) {
                fail!("`{callee}` got two values for `{name}`");
            }
            args.named.extend(entries.iter().cloned());
            args.positional.to_mut().retain(|value| !matches!(value.view(), View::Other(Object::Named(_))));
        }
        Ok(args)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(given, _)| given.as_str() == Some(name)).map(|(_, value)| value)
    }

    /// The same named arguments, without the first `count` positional ones.
    pub fn skip<'b>(&'b self, count: usize, callee: &'b str) -> Args<'b> {
        Args {
            callee,
            positional: self.positional.get(count..).unwrap_or_default().into(),
            named: self.named.clone(),
        }
    }

    /// The argument at this place or with this name.
    pub fn find(&self, index: usize, name: &str) -> Optional<'_> {
        Optional(self.positional.get(index).or_else(|| self.get(name)))
    }

    /// Like [`Args::find`], for an argument that must be there.
    pub fn require(&self, index: usize, name: &str) -> Result<&Value> {
        match self.find(index, name).0 {
            Some(value) => Ok(value),
            None => fail!("`{}` needs the argument `{name}`", self.callee),
        }
    }

    /// Assigns the arguments to parameters as Python does.
    pub fn bind<const R: usize, const O: usize>(
        &self,
        required: [&str; R],
        optional: [&str; O],
    ) -> Result<([&Value; R], [Optional<'_>; O])> {
        self.check(required.into_iter().chain(optional), false, false)?;
        let mut values = [&Value::UNDEFINED; R];
        for (index, name) in required.into_iter().enumerate() {
            values[index] = self.require(index, name)?;
        }
        Ok((values, std::array::from_fn(|index| self.find(R + index, optional[index]))))
    }

    /// The only argument.
    pub fn one(&self, name: &str) -> Result<&Value> {
        self.bind([name], []).map(|([value], [])| value)
    }

    /// For a function that takes any number of positional arguments, and these named ones.
    pub fn keywords<const N: usize>(&self, names: [&str; N]) -> Result<[Optional<'_>; N]> {
        self.skip(usize::MAX, self.callee).check(names.into_iter(), false, false)?;
        Ok(names.map(|name| Optional(self.get(name))))
    }

    /// Refuses arguments that fit none of `parameters`, unless further ones of their kind are allowed.
    pub fn check<'p>(
        &self,
        parameters: impl Iterator<Item = &'p str> + Clone,
        more_positional: bool,
        more_named: bool,
    ) -> Result<()> {
        let (callee, most, given) = (self.callee, parameters.clone().count(), self.positional.len());
        if given > most && !more_positional {
            fail!("`{callee}` takes at most {most} argument(s), but got {given}");
        }
        for name in self.named.iter().filter_map(|(name, _)| name.as_str()) {
            match parameters.clone().position(|parameter| parameter == name) {
                _ if more_named => {}
                Some(index) if index < given => fail!("`{callee}` got two values for `{name}`"),
                Some(_) => {}
                None => {
                    return Err(carry(misspelt(
                        format!("`{callee}` has no argument `{name}`"),
                        name,
                        parameters,
                    )));
                }
            }
        }
        Ok(())
    }
}

/// An argument that may be left out.
#[derive(Clone, Copy)]
pub struct Optional<'a>(pub Option<&'a Value>);

impl<'a> Optional<'a> {
    /// The value, unless it is left out or `None`.
    pub fn given(self) -> Option<&'a Value> {
        self.0.filter(|value| !value.is_none())
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.0.cloned().unwrap_or_else(|| default.into())
    }

    pub fn flag(self, default: bool) -> Result<bool> {
        self.0.map_or(Ok(default), Python::truth)
    }

    pub fn int(self, default: i128) -> Result<i128> {
        self.0.map_or(Ok(default), Python::int)
    }

    /// A count or width. Below zero it is zero.
    pub fn size(self, default: usize) -> Result<usize> {
        self.0.map_or(Ok(default), Python::size)
    }

    /// A count that is unlimited when it is left out or below zero.
    pub fn limit(self) -> Result<usize> {
        Ok(usize::try_from(self.int(-1)?).unwrap_or(usize::MAX))
    }

    pub fn text(self, default: &'a str) -> Result<&'a str> {
        self.0.map_or(Ok(default), Python::text)
    }

    pub fn text_if_given(self) -> Result<Option<&'a str>> {
        self.given().map(Python::text).transpose()
    }
}

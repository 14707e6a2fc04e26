//! Typed arguments: what a function or state takes, and how a call's values are bound to that.

mod coerce;

use std::collections::VecDeque;
use std::fmt;

use brine_proto::{Args, Map, Value, suggest};
use brine_sls::python;

pub use coerce::FromValue;

use crate::Result;

/// A struct that a call's arguments fill. Derive it.
pub trait Arguments: Sized {
    const SIGNATURE: Signature;

    fn bind(given: &mut Given) -> Result<Self>;

    /// Binds a dictionary of options, and refuses those that it does not know.
    fn from_named(named: Map) -> Result<Self> {
        Self::SIGNATURE.strays(&named, &[])?;
        Self::bind(&mut named.into())
    }
}

#[derive(Debug)]
pub struct Signature {
    pub about: &'static str,
    /// Salt takes any argument here, so trees hold stray ones: they are warned of, not refused.
    pub lenient: bool,
    /// Arguments that Salt acts on and Brine does not.
    pub lacks: &'static [&'static str],
    pub members: &'static [Member],
}

#[derive(Debug)]
pub enum Member {
    One(Parameter),
    Group(&'static Signature),
}

#[derive(Debug)]
pub struct Parameter {
    /// Its name, then its aliases.
    pub names: &'static [&'static str],
    pub about: &'static str,
    pub need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Required,
    /// With its default as written in the declaration.
    Optional(Option<&'static str>),
    Rest,
    Extra,
}

/// A call whose arguments do not fit the signature.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct BadArgument {
    /// The argument at fault, if it has a name.
    pub name: Option<String>,
    pub problem: String,
}

impl BadArgument {
    pub fn new(name: &str, problem: impl fmt::Display) -> Self {
        Self { name: Some(name.to_owned()), problem: format!("`{name}` {problem}") }
    }
}

impl Signature {
    /// Every parameter in positional order, those of groups included.
    pub fn parameters(&self) -> Vec<&'static Parameter> {
        let parameters = self.members.iter().flat_map(|member| match member {
            Member::One(parameter) => vec![parameter],
            Member::Group(group) => group.parameters(),
        });
        parameters.collect()
    }

    /// Whether a parameter has this name.
    pub fn declares(&self, name: &str) -> bool {
        self.any_parameter(&|parameter| {
            !matches!(parameter.need, Need::Rest | Need::Extra) && parameter.names.contains(&name)
        })
    }

    pub fn takes_extra(&self) -> bool {
        self.any_parameter(&|parameter| parameter.need == Need::Extra)
    }

    fn any_parameter(&self, wanted: &dyn Fn(&Parameter) -> bool) -> bool {
        self.members.iter().any(|member| match member {
            Member::One(parameter) => wanted(parameter),
            Member::Group(group) => group.any_parameter(wanted),
        })
    }

    /// Salt's arguments that Brine lacks, those of groups included.
    pub fn lacking(&self) -> Vec<&'static str> {
        let of_groups = self.members.iter().flat_map(|member| match member {
            Member::One(_) => Vec::new(),
            Member::Group(group) => group.lacking(),
        });
        self.lacks.iter().copied().chain(of_groups).collect()
    }

    /// Refuses names that no parameter has, or returns them if the signature is lenient. `also_known` are
    /// names that the caller has dealt with, for hints.
    pub fn strays(&self, named: &Map, also_known: &[&'static str]) -> Result<Vec<Stray>> {
        let mut strays = Vec::new();
        for name in named.keys().map(python::str).filter(|name| !self.declares(name)) {
            if self.lacking().contains(&name.as_str()) {
                return Err(BadArgument::new(&name, "is an argument of Salt's that Brine lacks").into());
            }
            // Salt's clients and modules pass their own bookkeeping along as `__name__`.
            if name.starts_with("__") || (self.takes_extra() && !self.lenient) {
                continue;
            }
            let known = self.parameters().into_iter().flat_map(|parameter| parameter.names);
            let stray = Stray { meant: suggest::closest(&name, known.chain(also_known).copied()), name };
            if !self.lenient {
                return Err(stray.refusal().into());
            }
            if stray.meant.is_some() || !self.takes_extra() {
                strays.push(stray);
            }
        }
        Ok(strays)
    }

    /// Why a call cannot be bound to these names and places, whatever its values are.
    pub fn misfit(&self, args: &Args) -> Option<BadArgument> {
        let fitted = self.check_count(args.positional.len()).and_then(|()| self.strays(&args.named, &[]));
        fitted.err()?.downcast().ok()
    }

    /// Refuses more positional values than there are parameters.
    pub fn check_count(&self, count: usize) -> Result<()> {
        if count == 0 || self.any_parameter(&|parameter| parameter.need == Need::Rest) {
            return Ok(());
        }
        let most = self.parameters().iter().filter(|parameter| parameter.need != Need::Extra).count();
        if count > most {
            let problem = format!("it takes at most {most} positional arguments, but {count} were given");
            return Err(BadArgument { name: None, problem }.into());
        }
        Ok(())
    }
}

/// A named argument that no parameter has.
pub struct Stray {
    pub name: String,
    /// The name that it seems to misspell.
    pub meant: Option<&'static str>,
}

impl Stray {
    pub fn refusal(&self) -> BadArgument {
        self.described("is an invalid keyword argument")
    }

    pub fn warning(&self) -> BadArgument {
        self.described("is not a known argument")
    }

    fn described(&self, problem: &str) -> BadArgument {
        let hint = self.meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        BadArgument::new(&self.name, format!("{problem}{hint}"))
    }
}

/// The values of a call that no parameter has taken yet.
pub struct Given {
    positional: VecDeque<Value>,
    named: Map,
}

impl From<Args> for Given {
    fn from(args: Args) -> Self {
        Self { positional: args.positional.into(), named: args.named }
    }
}

impl From<Map> for Given {
    fn from(named: Map) -> Self {
        Self { positional: VecDeque::new(), named }
    }
}

impl Given {
    fn take(&mut self, names: &[&str]) -> Result<Option<Value>> {
        let named = names
            .iter()
            .filter_map(|name| self.named.remove(*name))
            .reduce(|first, alias| if first.is_null() { alias } else { first });
        match (self.positional.pop_front(), named) {
            (Some(_), Some(_)) => Err(BadArgument::new(names[0], "is given by position and by name").into()),
            (positional, named) => Ok(positional.or(named)),
        }
    }

    pub fn required<T: FromValue>(&mut self, names: &[&str]) -> Result<T> {
        let value = self.take(names)?.ok_or_else(|| BadArgument::new(names[0], "is required"))?;
        convert(names[0], value)
    }

    /// A `null` that the type cannot hold counts as not given.
    pub fn optional<T: FromValue>(&mut self, names: &[&str]) -> Result<Option<T>> {
        match self.take(names)? {
            None => Ok(None),
            Some(Value::Null) => Ok(T::from_value(Value::Null).ok()),
            Some(value) => convert(names[0], value).map(Some),
        }
    }

    /// A default that is written as text goes through the same conversion as a given value.
    pub fn or_text<T: FromValue>(&mut self, names: &[&str], default: &str) -> Result<T> {
        self.optional(names)?.map_or_else(|| convert(names[0], default.into()), Ok)
    }

    pub fn rest<T: FromValue>(&mut self, names: &[&str]) -> Result<Vec<T>> {
        self.positional.drain(..).map(|value| convert(names[0], value)).collect()
    }

    pub fn extra(&mut self) -> Map {
        std::mem::take(&mut self.named)
    }
}

fn convert<T: FromValue>(name: &str, value: Value) -> Result<T> {
    T::from_value(value).map_err(|error| BadArgument::new(name, format!("is not valid: {error:#}")).into())
}

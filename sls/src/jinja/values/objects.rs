//! Macros, imported files and the other objects that can be called or asked for names.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use minijinja::{State, Value};

use super::{Contents, Dict, Object, Python, Undefined, View, tuple};
use crate::jinja::args::{Args, Builtin};
use crate::jinja::error::Result;
use crate::jinja::run::Run;
use crate::jinja::source::Source;
use crate::jinja::translate::{generated_name, user_name};

/// The parameters that a macro has if its body reads them.
pub const IMPLICIT_PARAMETERS: [&str; 3] = ["caller", "varargs", "kwargs"];

pub fn call(state: &mut State, callee: &Value, args: &Args) -> Result<Value> {
    match callee.view() {
        View::Other(Object::Bound(bound)) => {
            bound.builtin.call(state, &bound.subject, &args.skip(0, bound.name))
        }
        View::Other(Object::Macro(definition)) => definition.call(state, &args.skip(0, &definition.name)),
        View::Other(Object::Salt(salt)) if salt.is_function() => salt.call(&args.skip(0, &salt.name)),
        View::Other(Object::Loop(looping)) => looping.recurse(state, args.one("iterable")?),
        View::Other(Object::Joiner(rota)) => args
            .bind([], [])
            .map(|_| if rota.turn.swap(1, Relaxed) == 0 { "".into() } else { rota.current() }),
        _ => Err(callee.expected("a macro or function to call")),
    }
}

/// A method with the value that it belongs to, or a global function.
pub struct Bound {
    pub name: &'static str,
    pub builtin: Builtin,
    pub subject: Value,
}

/// A minijinja macro, which takes one value for each parameter, behind Jinja2's way of passing arguments.
pub struct Macro {
    pub name: String,
    body: Value,
    /// Names with spaces between them.
    parameters: String,
    implicit: String,
    /// For a macro that includes or imports with context, the variables around its definition.
    inherited: Contents<Value>,
}

impl Macro {
    pub fn wrap(body: &Value, name: &str, parameters: &str, implicit: &str, inherited: &Value) -> Value {
        let definition = Self {
            name: name.into(),
            body: body.clone(),
            parameters: parameters.into(),
            implicit: implicit.into(),
            inherited: Contents::new(inherited.clone()),
        };
        Object::Macro(definition.into()).into()
    }

    pub(super) fn attribute(&self, name: &str) -> Option<Value> {
        Some(match name {
            "name" => self.name.as_str().into(),
            "arguments" => tuple(self.parameters.split_whitespace().map(Value::from).collect()),
            "caller" | "catch_varargs" | "catch_kwargs" => {
                self.implicit.contains(name.trim_start_matches("catch_")).into()
            }
            _ => return None,
        })
    }

    fn call(&self, state: &mut State, args: &Args) -> Result<Value> {
        let (run, parameters) = (Run::of(state)?, self.parameters.split_whitespace());
        let mut unused = args.clone();
        let mut take = |name: &str| {
            let index = unused.named.iter().position(|(given, _)| given.as_str() == Some(name));
            index.map(|index| unused.named.remove(index).1)
        };
        let mut values = Vec::from_iter(parameters.clone().enumerate().map(|(index, name)| {
            let given = args.positional.get(index).cloned().or_else(|| take(name));
            let omitted = || (!run.allows_undefined).then(|| Undefined::Parameter(name.into()).into());
            given.or_else(omitted).unwrap_or_default()
        }));
        let varargs = args.positional.get(values.len()..).unwrap_or_default();
        let [has_caller, has_varargs, has_kwargs] =
            IMPLICIT_PARAMETERS.map(|name| self.implicit.contains(name));
        if has_caller {
            let absent =
                || Undefined::Because("the macro uses `caller`, but was not run by a `call` tag").into();
            values.push(take("caller").unwrap_or_else(absent));
        }
        unused.check(parameters, has_varargs, has_kwargs)?;
        values.extend(has_varargs.then(|| tuple(varargs.to_vec())));
        if has_kwargs {
            values.push(Dict::from_entries(unused.named)?.into());
        }
        let inherited = self.inherited.lock().clone();
        run.call(state, &self.body, &values, &inherited)
    }
}

/// An imported file: the names that it set, and what it printed.
pub struct Module {
    pub source: Arc<Source>,
    pub text: String,
    exports: Contents<Value>,
}

impl Module {
    /// Wraps what minijinja's `import` gave.
    pub fn wrap(source: Arc<Source>, exports: &Value) -> Value {
        Object::Module(Self { source, text: exports.to_string(), exports: Contents::new(exports.clone()) })
            .into()
    }

    pub(super) fn get(&self, name: &str) -> Option<Value> {
        self.exports.lock().as_object()?.get_value(&generated_name(name).into())
    }

    pub(super) fn names(&self) -> Vec<String> {
        let names = self.exports.lock().try_iter().into_iter().flatten();
        names.map(|name| user_name(&name.to_string()).into()).collect()
    }
}

/// The state of a `cycler` or a `joiner`: values that take turns.
pub struct Rota {
    values: Contents<Vec<Value>>,
    turn: AtomicUsize,
}

impl Rota {
    pub fn new(values: Vec<Value>) -> Self {
        Self { values: Contents::new(values), turn: AtomicUsize::new(0) }
    }

    pub fn of(value: &Value) -> Result<&Self> {
        if let View::Other(Object::Cycler(rota)) = value.view() {
            Ok(rota)
        } else {
            Err(value.expected("a cycler"))
        }
    }

    pub fn current(&self) -> Value {
        let values = self.values.lock();
        self.turn.load(Relaxed).checked_rem(values.len()).map(|turn| values[turn].clone()).unwrap_or_default()
    }

    pub fn advance(&self) -> Value {
        let current = self.current();
        self.turn.fetch_add(1, Relaxed);
        current
    }

    pub fn reset(&self) {
        self.turn.store(0, Relaxed);
    }
}

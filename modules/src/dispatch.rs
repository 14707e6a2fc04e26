//! Who provides a function or state: a tree's own module, Brine, or an installed Salt, in that order.

use brine_proto::{Args, Value};

use crate::arguments::{BadArgument, Signature};
use crate::bridge::{self, Found, INSTALL_SALT, Kind, Lookup, Origin};
use crate::functions::FUNCTIONS;
use crate::states::STATES;
use crate::table::{Entry, Table};
use crate::{Context, Function, Result};

pub enum Provider<E: 'static> {
    Native(&'static E),
    Python(Found),
}

/// Nobody provides a function or state.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.refusal.clone().unwrap_or(format!("'{}' is not available.{}", self.name, self.hints)))]
pub struct Unavailable {
    name: String,
    /// Why its module is there but cannot be used.
    pub refusal: Option<String>,
    /// The module is Salt's, so that it may well load on another machine.
    pub is_salts: bool,
    /// Sentences, each after a space.
    pub hints: String,
}

/// Salt is asked for a native function too, if `misfit` finds fault with the call's arguments.
pub fn choose<E: Entry>(
    context: &Context,
    kind: Kind,
    table: &Table<E>,
    name: &str,
    misfit: impl FnOnce(&Signature) -> Option<BadArgument>,
) -> Result<Provider<E>> {
    let Some(entry) = table.get(name) else {
        return python(context, kind, name).map(Provider::Python).map_err(|mut unavailable| {
            unavailable.hints = hints(context, kind, name);
            unavailable.into()
        });
    };
    if bridge::may_replace(context, kind, name) {
        match bridge::look_up(context, kind, Origin::Tree, name) {
            Lookup { found: Some(found), .. } => return Ok(Provider::Python(found)),
            Lookup { refusal: Some(why), .. } => tracing::warn!("Brine's own {name} is used: {why}"),
            Lookup { .. } => {}
        }
    }
    match misfit(entry.signature()) {
        None => Ok(Provider::Native(entry)),
        Some(fault) => fall_through(context, kind, name, entry.signature(), fault).map(Provider::Python),
    }
}

/// Salt's function, if it takes what Brine's does not. A mere `**kwargs` would swallow a misspelt name.
fn fall_through(
    context: &Context,
    kind: Kind,
    name: &str,
    native: &Signature,
    mut fault: BadArgument,
) -> Result<Found> {
    let is_lacking = fault.name.as_deref().is_some_and(|argument| native.lacking().contains(&argument));
    let Lookup { found, refusal } = bridge::look_up(context, kind, Origin::Salt, name);
    let takes_it =
        |found: &Found| is_lacking || fault.name.as_deref().is_none_or(|name| found.declares(name));
    if let Some(found) = found.filter(takes_it) {
        return Ok(found);
    }
    if is_lacking && bridge::may_fall_through(kind, name) {
        match refusal {
            Some(why) => fault.problem += &format!(", and Salt's own cannot be used: {why}"),
            None if !bridge::has_salt(context) => fault.problem += &format!("; to use it, {INSTALL_SALT}"),
            None => {}
        }
    }
    Err(fault.into())
}

fn python(context: &Context, kind: Kind, name: &str) -> Result<Found, Unavailable> {
    let own = bridge::look_up(context, kind, Origin::Tree, name);
    own.found.map_or_else(
        || {
            let salts = bridge::look_up(context, kind, Origin::Salt, name);
            let is_salts = own.refusal.is_none() && salts.refusal.is_some();
            let refusal = own.refusal.or(salts.refusal);
            salts.found.ok_or(Unavailable { name: name.to_owned(), refusal, is_salts, hints: String::new() })
        },
        Ok,
    )
}

/// A likely spelling, or else what would provide the function.
fn hints(context: &Context, kind: Kind, name: &str) -> String {
    let spelling = if kind == Kind::State { STATES.hint(name) } else { FUNCTIONS.hint(name) };
    let keeps_module = spelling.contains(&format!("`{}.", bridge::module_of(name)));
    match bridge::remedy(context, kind, name) {
        Some(remedy) if keeps_module => format!("{spelling} {remedy}"),
        Some(remedy) => format!(" {remedy}"),
        None => spelling,
    }
}

pub fn function(context: &Context, name: &str, args: &Args) -> Result<Provider<Function>> {
    choose(context, Kind::Function, &FUNCTIONS, name, |signature| signature.misfit(args))
}

pub fn has_function(context: &Context, name: &str) -> bool {
    FUNCTIONS.get(name).is_some() || python(context, Kind::Function, name).is_ok()
}

pub fn has_module(context: &Context, module: &str) -> bool {
    let lists_it = |origin| {
        bridge::catalogue(context, Kind::Function, origin)
            .keys()
            .any(|name| bridge::module_of(name) == module)
    };
    FUNCTIONS.module(module).next().is_some() || lists_it(Origin::Tree) || lists_it(Origin::Salt)
}

impl Provider<Function> {
    pub fn invoke(&self, context: &Context, name: &str, args: Args) -> Result<Value> {
        match self {
            Self::Native(function) => function.invoke(context, args),
            Self::Python(found) => bridge::calls::function(context, Kind::Function, name, found, args),
        }
    }

    pub fn outputter(&self) -> Option<String> {
        match self {
            Self::Native(function) => function.outputter.map(str::to_owned),
            Self::Python(found) => found.outputter.clone(),
        }
    }
}

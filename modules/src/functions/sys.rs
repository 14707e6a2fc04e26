//! `sys`: which functions and states there are, and their help.

use std::collections::BTreeSet;

use brine_proto::{Map, Value, map};
use brine_sls::{python, yaml};

use crate::arguments::{Need, Signature};
use crate::states::STATES;
use crate::table::{Entry, Table};
use crate::{Function, function, reference};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    DOC, STATE_DOC, LIST_FUNCTIONS, LIST_STATE_FUNCTIONS, LIST_MODULES, LIST_STATE_MODULES, ARGSPEC, STATE_ARGSPEC,
    RELOAD_MODULES,
];

/// The entries that any of `patterns` names, as a module, a full name or a glob. No pattern names all.
fn select<E: Entry>(
    table: &Table<E>,
    patterns: &[String],
) -> impl Iterator<Item = (String, &'static Signature)> {
    let is_named = move |name: &str| {
        let names_it = |pattern: &String| {
            module_of(name) == pattern.trim_end_matches('.') || python::fnmatch(pattern, name)
        };
        patterns.is_empty() || patterns.iter().any(names_it)
    };
    table
        .all()
        .into_iter()
        .filter(move |(name, _)| is_named(name))
        .map(|(name, entry)| (name, entry.signature()))
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

fn docs<E: Entry>(table: &Table<E>, patterns: &[String]) -> Map {
    select(table, patterns)
        .map(|(name, signature)| (name.clone(), reference::describe(&name, signature)))
        .collect()
}

fn modules<E: Entry>(table: &Table<E>, patterns: &[String]) -> Value {
    let names: BTreeSet<_> = select(table, patterns).map(|(name, _)| module_of(&name).to_owned()).collect();
    names.into_iter().collect()
}

fn argspecs<E: Entry>(table: &Table<E>, pattern: Option<String>) -> Map {
    let spec = |signature: &Signature| {
        let parameters = signature.parameters();
        let named = parameters.iter().filter(|parameter| !matches!(parameter.need, Need::Rest | Need::Extra));
        let defaults = parameters.iter().filter_map(|parameter| match parameter.need {
            Need::Optional(default) => {
                Some(default.and_then(|text| yaml::load(reference::python_literal(text), "").ok()))
            }
            _ => None,
        });
        let unless_empty = |list: Value| list.is_truthy().then_some(list);
        let takes = |need| parameters.iter().any(|parameter| parameter.need == need).then_some(true);
        map! {
            "args" => unless_empty(named.map(|parameter| parameter.names[0]).collect()),
            "defaults" => unless_empty(defaults.collect()),
            "varargs" => takes(Need::Rest),
            "kwargs" => takes(Need::Extra),
        }
    };
    select(table, pattern.as_slice()).map(|(name, signature)| (name, spec(signature))).collect()
}

/// The help for these functions, modules or globs, or for all.
#[function(quick)]
fn doc(#[arg(rest)] names: Vec<String>) -> Map {
    docs(&super::FUNCTIONS, &names)
}

/// The help for these states, state modules or globs, or for all.
#[function(quick)]
fn state_doc(#[arg(rest)] names: Vec<String>) -> Map {
    docs(&STATES, &names)
}

/// The functions of these modules or globs, or all.
#[function(quick)]
fn list_functions(#[arg(rest)] names: Vec<String>) -> Value {
    select(&super::FUNCTIONS, &names).map(|(name, _)| name).collect()
}

/// The states of these modules or globs, or all.
#[function(quick)]
fn list_state_functions(#[arg(rest)] names: Vec<String>) -> Value {
    select(&STATES, &names).map(|(name, _)| name).collect()
}

/// The execution modules that match these globs, or all.
#[function(quick)]
fn list_modules(#[arg(rest)] names: Vec<String>) -> Value {
    modules(&super::FUNCTIONS, &names)
}

/// The state modules that match these globs, or all.
#[function(quick)]
fn list_state_modules(#[arg(rest)] names: Vec<String>) -> Value {
    modules(&STATES, &names)
}

/// The arguments of a function, of a module's functions, or of all.
#[function(quick)]
fn argspec(module: Option<String>) -> Map {
    argspecs(&super::FUNCTIONS, module)
}

/// The arguments of a state, of a module's states, or of all.
#[function(quick)]
fn state_argspec(module: Option<String>) -> Map {
    argspecs(&STATES, module)
}

/// Answers `True`. Brine's modules are built in, so there is nothing to reload.
#[function(quick)]
fn reload_modules() -> bool {
    true
}

//! `sys`: which functions and states there are, and their help.

use std::collections::{BTreeMap, BTreeSet};

use brine_proto::{Map, Value, map};
use brine_sls::{python, yaml};

use crate::arguments::{Need, Signature};
use crate::bridge::{self, Documented, Kind, Origin, module_of};
use crate::states::STATES;
use crate::table::{Entry, Table};
use crate::{Context, Function, function, reference};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    DOC, STATE_DOC, LIST_FUNCTIONS, LIST_STATE_FUNCTIONS, LIST_MODULES, LIST_STATE_MODULES, ARGSPEC, STATE_ARGSPEC,
    RELOAD_MODULES,
];

enum Described {
    Native(&'static Signature),
    Python(Documented),
}

type Selected = BTreeMap<String, Described>;

/// Whether `pattern` is the function's module, its full name or a glob of that.
fn names(pattern: &str, name: &str) -> bool {
    module_of(name) == pattern.trim_end_matches('.') || python::fnmatch(pattern, name)
}

/// What any of `patterns` names. No pattern names all. Salt's modules take seconds to load, so they are left
/// out if each pattern names something else.
fn select<E: Entry>(context: &Context, kind: Kind, table: &Table<E>, patterns: &[String]) -> Selected {
    let is_named = |name: &str| patterns.is_empty() || patterns.iter().any(|pattern| names(pattern, name));
    let in_python = |origin| -> Selected {
        let catalogue = bridge::catalogue(context, kind, origin);
        let named = catalogue.iter().filter(|(name, _)| is_named(name));
        named.map(|(name, function)| (name.clone(), Described::Python(function.clone()))).collect()
    };
    let native = table.all().into_iter().filter(|(name, _)| is_named(name));
    let mut selected: Selected =
        native.map(|(name, entry)| (name, Described::Native(entry.signature()))).collect();
    selected.extend(in_python(Origin::Tree));
    if patterns.is_empty() || !patterns.iter().all(|pattern| selected.keys().any(|name| names(pattern, name)))
    {
        selected = in_python(Origin::Salt).into_iter().chain(selected).collect();
    }
    selected
}

fn functions(context: &Context, patterns: &[String]) -> Selected {
    select(context, Kind::Function, &super::FUNCTIONS, patterns)
}

fn states(context: &Context, patterns: &[String]) -> Selected {
    select(context, Kind::State, &STATES, patterns)
}

fn docs(selected: Selected) -> Map {
    let doc = |name: &str, described| match described {
        Described::Native(signature) => Some(reference::describe(name, signature)),
        Described::Python(function) => function.doc,
    };
    selected.into_iter().map(|(name, described)| (name.clone(), doc(&name, described))).collect()
}

fn modules(selected: &Selected) -> Value {
    selected.keys().map(|name| module_of(name)).collect::<BTreeSet<_>>().into_iter().collect()
}

fn argspecs(selected: Selected) -> Map {
    let spec = |described| match described {
        Described::Native(signature) => native_argspec(signature),
        Described::Python(Documented { found, defaults, .. }) => {
            argspec_of(found.parameters.into(), defaults.into(), found.rest.is_some(), found.takes_extra)
        }
    };
    selected.into_iter().map(|(name, described)| (name, spec(described))).collect()
}

fn native_argspec(signature: &Signature) -> Map {
    let parameters = signature.parameters();
    let named = parameters.iter().filter(|parameter| !matches!(parameter.need, Need::Rest | Need::Extra));
    let defaults = parameters.iter().filter_map(|parameter| match parameter.need {
        Need::Optional(default) => {
            Some(default.and_then(|text| yaml::load(reference::python_literal(text), "").ok()))
        }
        _ => None,
    });
    let takes = |need| parameters.iter().any(|parameter| parameter.need == need);
    argspec_of(
        named.map(|parameter| parameter.names[0]).collect(),
        defaults.collect(),
        takes(Need::Rest),
        takes(Need::Extra),
    )
}

fn argspec_of(names: Value, defaults: Value, takes_rest: bool, takes_extra: bool) -> Map {
    let parts =
        map! { "args" => names, "defaults" => defaults, "varargs" => takes_rest, "kwargs" => takes_extra };
    parts.into_iter().map(|(name, part)| (name, part.is_truthy().then_some(part))).collect()
}

/// The help for these functions, modules or globs, or for all.
#[function(read_only)]
fn doc(context: &Context, #[arg(rest)] names: Vec<String>) -> Map {
    docs(functions(context, &names))
}

/// The help for these states, state modules or globs, or for all.
#[function(read_only)]
fn state_doc(context: &Context, #[arg(rest)] names: Vec<String>) -> Map {
    docs(states(context, &names))
}

/// The functions of these modules or globs, or all.
#[function(read_only)]
fn list_functions(context: &Context, #[arg(rest)] names: Vec<String>) -> Value {
    functions(context, &names).into_keys().collect()
}

/// The states of these modules or globs, or all.
#[function(read_only)]
fn list_state_functions(context: &Context, #[arg(rest)] names: Vec<String>) -> Value {
    states(context, &names).into_keys().collect()
}

/// The execution modules that match these globs, or all.
#[function(read_only)]
fn list_modules(context: &Context, #[arg(rest)] names: Vec<String>) -> Value {
    modules(&functions(context, &names))
}

/// The state modules that match these globs, or all.
#[function(read_only)]
fn list_state_modules(context: &Context, #[arg(rest)] names: Vec<String>) -> Value {
    modules(&states(context, &names))
}

/// The arguments of a function, of a module's functions, or of all.
#[function(read_only)]
fn argspec(context: &Context, module: Option<String>) -> Map {
    argspecs(functions(context, module.as_slice()))
}

/// The arguments of a state, of a module's states, or of all.
#[function(read_only)]
fn state_argspec(context: &Context, module: Option<String>) -> Map {
    argspecs(states(context, module.as_slice()))
}

/// Has this job load its Python modules anew.
#[function(quick)]
fn reload_modules(context: &Context) -> bool {
    context.bridge().reload();
    true
}

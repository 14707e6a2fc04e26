//! Checks that each state has one function and well-formed requisites.

use brine_proto::Value;

use super::high::{High, Item, Reference, State};
use super::keywords::is_direct;
use crate::{Error, Errors, python};

impl High {
    pub(super) fn verify(&self) -> Errors {
        let mut errors = Errors::new();
        for (id, declaration) in &self.declarations {
            for state in declaration.states.values() {
                let found =
                    check_function(state).into_iter().chain(state.items.iter().flat_map(check_argument));
                errors.extend(
                    found.map(|error| error.during(format_args!("State '{id}' in {}", declaration.origin))),
                );
            }
        }
        errors
    }
}

fn check_function(state: &State) -> Option<Error> {
    let functions: Vec<_> =
        state.items.iter().filter_map(|item| Some((item.value.as_str()?, item))).collect();
    let spaced = functions.iter().find(|(name, _)| name.trim().contains(' '));
    match (spaced, &functions[..]) {
        (Some((text, item)), _) => Some(
            item.place
                .error(format!("`{text}` is neither a function nor an argument"))
                .hint("is its colon missing?"),
        ),
        (None, []) => Some(state.place.error("No function declared").hint("write it as in `pkg.installed`")),
        (None, [_]) => None,
        (None, [(_, first), ..]) => {
            let names: Vec<_> = functions.iter().map(|(name, _)| *name).collect();
            let error = first.place.error(format!("Too many functions declared: {}", names.join(", ")));
            Some(error.hint("an argument needs a colon, then a space, then its value"))
        }
    }
}

fn check_argument(item: &Item) -> Errors {
    let Some((key, value)) = item.argument().filter(|(key, _)| *key == "names" || is_direct(key)) else {
        return Errors::new();
    };
    match value {
        Value::List(_) if key == "names" => Errors::new(),
        Value::List(_) if item.value.as_map().is_some_and(|keys| keys.len() > 1) => {
            let error = item.place.error(format!("Multiple dictionaries defined in the argument `{key}`"));
            error.hint("start each argument with `- `").into()
        }
        Value::List(_) => item.references(key).iter().filter_map(check_reference).collect(),
        _ => {
            let error = item.place.error(format!("`{key}` needs to be formed as a list"));
            error.hint("put each entry on a line of its own below it, after `- `").into()
        }
    }
}

pub(super) fn check_reference(reference: &Reference) -> Option<Error> {
    let error = |message: String| reference.place.error(message);
    let written = || python::repr(&reference.value);
    match (&reference.value, reference.parts()) {
        (Value::Str(_), _) => None,
        (Value::Map(pair), (Some(kind), name)) if pair.len() == 1 => match (kind.split_once('.'), name) {
            (Some((module, _)), _) => Some(
                error(format!("Invalid requisite type '{kind}'")).hint(format!("did you mean `{module}`?")),
            ),
            (_, Value::List(_) | Value::Map(_)) => {
                Some(error(format!("Illegal requisite {}", written())).hint("a requisite names one state"))
            }
            _ => None,
        },
        _ => Some(
            error(format!("Requisite declaration {} is not formed as a single key dictionary", written()))
                .hint("write it as in `- pkg: nginx`"),
        ),
    }
}

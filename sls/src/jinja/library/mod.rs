//! The filters, tests and global functions of Jinja2, and those that Salt adds.

mod addresses;
mod dates;
mod dicts;
mod digests;
mod globals;
mod host;
mod html;
mod lists;
mod numbers;
mod patterns;
mod predicates;
mod products;
mod query;
mod random;
mod selecting;
mod serializers;
mod sets;
mod text;
mod wrapping;

use std::collections::HashMap;
use std::sync::LazyLock;

use minijinja::{State, Value};

pub use self::globals::{global, global_names};
use super::args::{Args, Builtin, Table};
use super::error::{Result, carry, misspelt};

pub static FILTERS: LazyLock<Registry> = LazyLock::new(|| {
    let tables = [
        addresses::FILTERS,
        dates::FILTERS,
        dicts::FILTERS,
        digests::FILTERS,
        host::FILTERS,
        html::FILTERS,
        lists::FILTERS,
        numbers::FILTERS,
        patterns::FILTERS,
        predicates::FILTERS,
        products::FILTERS,
        query::FILTERS,
        random::FILTERS,
        selecting::FILTERS,
        serializers::FILTERS,
        sets::FILTERS,
        text::FILTERS,
        wrapping::FILTERS,
    ];
    Registry::new("filter", &tables)
});

pub static TESTS: LazyLock<Registry> =
    LazyLock::new(|| Registry::new("test", &[predicates::TESTS, patterns::TESTS]));

pub struct Registry {
    noun: &'static str,
    builtins: HashMap<&'static str, Builtin>,
}

impl Registry {
    /// An entry may have several names, with spaces between them.
    fn new(noun: &'static str, tables: &[Table]) -> Self {
        let entries = tables.iter().copied().flatten();
        Self {
            noun,
            builtins: entries
                .flat_map(|(names, builtin)| names.split(' ').map(|name| (name, *builtin)))
                .collect(),
        }
    }

    pub fn get(&self, name: &str) -> Result<Builtin, crate::Error> {
        let unknown =
            || misspelt(format!("no {} named '{name}'", self.noun), name, self.builtins.keys().copied());
        self.builtins.get(name).copied().ok_or_else(unknown)
    }

    /// Calls the one that `args` are for.
    pub fn call(&self, state: &mut State, subject: &Value, args: &Args) -> Result<Value> {
        self.get(args.callee).map_err(carry)?.call(state, subject, args)
    }
}

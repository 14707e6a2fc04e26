//! `grains`: grains of your own, kept in the grains file.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::data::traverse;
use brine_sls::python;

use crate::grains::edit::{Edit, as_list};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Edits<Exists>>("exists"),
    state::<Edits<Present>>("present"),
    state::<Edits<Absent>>("absent"),
    state::<Edits<Append>>("append"),
    state::<Edits<ListPresent>>("list_present"),
    state::<Edits<ListAbsent>>("list_absent"),
];

/// A state that decides from the grains alone.
trait Rule: Arguments {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>>;
}

struct Edits<R>(R);

/// An edit, and what to report once it is saved.
struct Change(Edit, Outcome);

impl<R: Rule> Arguments for Edits<R> {
    const SIGNATURE: crate::arguments::Signature = R::SIGNATURE;

    fn bind(given: &mut crate::arguments::Given) -> Result<Self> {
        R::bind(given).map(Self)
    }
}

impl<R: Rule> State for Edits<R> {
    type Seen = Arc<Map>;
    type Change = Change;

    fn observe(&self, context: &Context) -> Result<Arc<Map>> {
        Ok(context.grains())
    }

    fn plan(&self, grains: Arc<Map>) -> Result<Plan<Change>> {
        self.0.decide(&grains)
    }

    fn apply(&self, Change(edit, outcome): Change, context: &Context) -> Result<Outcome> {
        edit.save(context).map(|_| outcome)
    }
}

#[derive(Arguments)]
struct Key {
    /// The grain, or a nested key such as `site:rack`.
    name: String,
    #[arg(default = ":")]
    delimiter: String,
}

impl Key {
    fn find<'a>(&self, grains: &'a Map) -> Option<&'a Value> {
        traverse(grains, &self.name, &self.delimiter)
    }

    fn list(&self, grains: &Map, convert: bool) -> Result<Vec<Value>> {
        let grain = self.find(grains).filter(|grain| convert || grain.is_truthy());
        as_list(grain, convert).with_context(|| format!("Grain {} is not a valid list", self.name))
    }

    /// Plans to give the grain this value, or to delete it. `report` gives the preview and the final outcome.
    fn set(
        &self,
        grains: &Map,
        value: Option<Value>,
        force: bool,
        report: impl FnOnce(&Edit) -> (Outcome, Outcome),
    ) -> Result<Plan<Change>> {
        let Some(edit) = Edit::plan(grains, &self.name, &self.delimiter, value, force)? else {
            return Ok(Plan::done("Grain is already set"));
        };
        let (preview, done) = report(&edit);
        Ok(Plan::Pending { change: Change(edit, done), preview })
    }
}

/// A preview and an outcome that have the same changes.
fn reports(would: String, did: String, changes: Map) -> (Outcome, Outcome) {
    (Outcome::pending(would).with_changes(changes.clone()), Outcome::ok(did).with_changes(changes))
}

/// Fails unless the grain exists.
#[derive(Arguments)]
struct Exists {
    #[arg(flatten)]
    key: Key,
}

impl Rule for Exists {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>> {
        self.key.find(grains).map(|_| Plan::done("Grain exists")).context("Grain does not exist")
    }
}

/// Gives a grain a value.
#[derive(Arguments)]
struct Present {
    #[arg(flatten)]
    key: Key,
    value: Value,
    /// Allow replacing a list or dictionary, or putting one in place of a plain value.
    #[arg(default)]
    force: bool,
}

impl Rule for Present {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>> {
        let Self { key: key @ Key { name, .. }, value, force } = self;
        key.set(grains, Some(value.clone()), *force, |edit| {
            let (verb, changes) = match key.find(grains) {
                Some(_) => ("changed", map! { "changed" => map! { name => value.clone() } }),
                None => ("added", map! { "new" => name }),
            };
            let done = Outcome::ok(format!("Set grain {name} to {}", python::str(value)));
            let preview = Outcome::pending(format!("Grain {name} is set to be {verb}"));
            (preview.with_changes(changes), done.with_changes(edit.changes()))
        })
    }
}

/// Sets a grain to `None`, or deletes it.
#[derive(Arguments)]
struct Absent {
    #[arg(flatten)]
    key: Key,
    /// Delete the key too.
    #[arg(default)]
    destructive: bool,
    /// Allow it for a list or dictionary.
    #[arg(default)]
    force: bool,
}

impl Rule for Absent {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>> {
        let name = &self.key.name;
        if self.key.find(grains).is_none() {
            return Ok(Plan::done(format!("Grain {name} does not exist")));
        }
        self.key.set(grains, (!self.destructive).then_some(Value::Null), self.force, |_| {
            match self.destructive {
                true => reports(
                    format!("Grain {name} is set to be deleted"),
                    format!("Grain {name} was deleted"),
                    map! { "deleted" => name },
                ),
                false => reports(
                    format!("Value for grain {name} is set to be deleted (None)"),
                    format!("Value for grain {name} was set to None"),
                    map! { "grain" => name, "value" => Value::Null },
                ),
            }
        })
    }
}

/// Adds a value to a list that is already a grain.
#[derive(Arguments)]
struct Append {
    #[arg(flatten)]
    key: Key,
    value: Value,
    /// Make a list of a grain that is not one.
    #[arg(default)]
    convert: bool,
}

impl Rule for Append {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>> {
        let (name, value) = (&self.key.name, python::str(&self.value));
        ensure!(self.key.find(grains).is_some(), "Grain {name} does not exist");
        let (items, added) = extended(self.key.list(grains, self.convert)?, &self.value)?;
        if added.is_empty() {
            return Ok(Plan::done(format!("Value {value} is already in the list for grain {name}")));
        }
        self.key.set(grains, Some(items.into()), true, |_| {
            reports(
                format!("Value {value} in grain {name} is set to be added"),
                format!("Value {value} was added to grain {name}"),
                map! { "added" => self.value.clone() },
            )
        })
    }
}

/// The list with those of `values` that it lacked, and those alone.
fn extended(items: Vec<Value>, values: &Value) -> Result<(Vec<Value>, Vec<Value>)> {
    let mut added = Vec::from_value(values.clone())?;
    added.retain(|value| !items.contains(value));
    Ok(([items, added.clone()].concat(), added))
}

/// Keeps a value, or each of a list of values, in a grain that is a list.
#[derive(Arguments)]
struct ListPresent {
    #[arg(flatten)]
    key: Key,
    value: Value,
}

impl Rule for ListPresent {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>> {
        let (name, value) = (&self.key.name, python::str(&self.value));
        let (items, added) = extended(self.key.list(grains, false)?, &self.value)?;
        if added.is_empty() {
            return Ok(Plan::done(format!("Value {value} is already in grain {name}")));
        }
        self.key.set(grains, Some(items.into()), true, |edit| {
            let old = self.key.find(grains).cloned().unwrap_or("".into());
            let preview = Outcome::pending(format!("Value {value} is set to be appended to grain {name}"));
            let done = Outcome::ok(format!("Append value {value} to grain {name}"));
            (preview.with_changes(map! { "new" => old }), done.with_changes(map! { "new" => edit.changes() }))
        })
    }
}

/// Keeps a value, or each of a list of values, out of a grain that is a list.
#[derive(Arguments)]
struct ListAbsent {
    #[arg(flatten)]
    key: Key,
    value: Vec<Value>,
}

impl Rule for ListAbsent {
    fn decide(&self, grains: &Map) -> Result<Plan<Change>> {
        let name = &self.key.name;
        let (deleted, kept): (Vec<_>, Vec<_>) =
            self.key.list(grains, false)?.into_iter().partition(|item| self.value.contains(item));
        let listed = |values: &[Value]| values.iter().map(python::str).collect::<Vec<_>>().join(", ");
        if deleted.is_empty() {
            return Ok(Plan::done(format!("Value {} is absent from grain {name}", listed(&self.value))));
        }
        let values = listed(&deleted);
        self.key.set(grains, Some(kept.into()), true, |_| {
            reports(
                format!("Value {values} in grain {name} is set to be deleted"),
                format!("Value {values} was deleted from grain {name}"),
                map! { "deleted" => deleted },
            )
        })
    }
}

//! `grains`: reading the facts about this machine, and keeping facts of your own.

use anyhow::bail;
use brine_proto::{Map, Value, map};
use brine_sls::data::{self, DELIMITER, traverse};
use brine_sls::python;

use crate::grains::edit::{Edit, as_list};
use crate::grains::file;
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    GET, HAS_VALUE, EQUALS, ITEM, ITEMS, LS, FILTER_BY, SETVAL, SETVALS, SET, APPEND, REMOVE, DELVAL, DELKEY,
];

/// The grain at a key such as `ip_interfaces:eth0:0`.
#[function(quick, alias = "fetch")]
fn get(
    context: &Context,
    key: String,
    #[arg(default = "")] default: Value,
    #[arg(default = ":")] delimiter: String,
    /// Has no effect: dictionaries always keep their order.
    #[arg(default = true)]
    _ordered: bool,
) -> Value {
    traverse(&*context.grains(), &key, &delimiter).cloned().unwrap_or(default)
}

/// Whether there is a grain at this key.
#[function(quick)]
fn has_value(context: &Context, key: String) -> bool {
    traverse(&*context.grains(), &key, DELIMITER).is_some()
}

/// Whether a grain reads the same as this value.
#[function(quick)]
fn equals(context: &Context, key: String, value: Value) -> bool {
    traverse(&*context.grains(), &key, DELIMITER).map(python::str).unwrap_or_default() == python::str(&value)
}

/// The grains at these keys.
#[function(quick)]
fn item(
    context: &Context,
    #[arg(rest)] keys: Vec<String>,
    #[arg(default = "")] default: Value,
    #[arg(default = ":")] delimiter: String,
    /// Hide what identifies the machine.
    #[arg(default)]
    sanitize: bool,
) -> Map {
    let found = pick(&context.grains(), keys, &default, &delimiter);
    if sanitize { sanitized(found) } else { found }
}

pub(super) fn pick(data: &Map, keys: Vec<String>, default: &Value, delimiter: &str) -> Map {
    let entry = |key: String| (key.clone(), traverse(data, &key, delimiter).unwrap_or(default).clone());
    keys.into_iter().map(entry).collect()
}

/// All grains.
#[function(quick)]
fn items(
    context: &Context,
    /// Hide what identifies the machine.
    #[arg(default)]
    sanitize: bool,
) -> Map {
    let grains = Map::clone(&context.grains());
    if sanitize { sanitized(grains) } else { grains }
}

fn sanitized(mut grains: Map) -> Map {
    for (name, value) in grains.iter_mut() {
        *value = match name.as_str().unwrap_or_default() {
            "id" | "fqdn" => "MINION.DOMAINNAME".into(),
            "host" | "localhost" | "nodename" => "MINION".into(),
            "domain" => "DOMAINNAME".into(),
            "serialnumber" => {
                let serial = python::str(value);
                let shown = serial.chars().count() * 3 / 4;
                serial
                    .chars()
                    .enumerate()
                    .map(|(at, c)| if at < shown { c } else { 'X' })
                    .collect::<String>()
                    .into()
            }
            _ => continue,
        };
    }
    grains
}

/// The names of all grains.
#[function(quick)]
fn ls(context: &Context) -> Vec<String> {
    let mut names: Vec<_> = context.grains().keys().map(python::str).collect();
    names.sort();
    names
}

/// Picks the entry of a table whose key, a glob, matches a grain.
#[function(quick)]
fn filter_by(
    context: &Context,
    lookup_dict: Map,
    #[arg(default = "os_family")] grain: String,
    #[arg(flatten)] layers: Layers,
) -> Result<Value> {
    layers.choose(&lookup_dict, traverse(&*context.grains(), &grain, DELIMITER))
}

/// What `filter_by` puts under and over the entry that it picks.
#[derive(Arguments)]
pub(super) struct Layers {
    /// A dictionary to merge over the entry.
    #[arg(default)]
    merge: Value,
    /// The key of the entry to use when none matches.
    #[arg(default = "default")]
    default: Value,
    /// The key of an entry to merge under it.
    #[arg(default)]
    base: Value,
}

impl Layers {
    /// `fact` may be a list, whose first item with a match decides.
    pub fn choose(self, table: &Map, fact: Option<&Value>) -> Result<Value> {
        let facts = fact.map_or(&[][..], data::one_or_many);
        let entry_for = |fact: &Value| {
            let fact = python::str(fact);
            let entry = table.iter().find(|(glob, _)| python::fnmatch(&python::str(glob), &fact))?.1;
            (!entry.is_null()).then_some(entry)
        };
        let entry = facts.iter().find_map(entry_for).or_else(|| table.get(&self.default));
        let base = table.get(&self.base).filter(|_| self.base.is_truthy());
        let chosen = match (base, entry.cloned().unwrap_or_default()) {
            (Some(base), Value::Null) => base.clone(),
            (Some(base @ Value::Map(_)), entry) => overlay(base.clone(), entry, false)?,
            (_, entry) => entry,
        };
        if self.merge.is_truthy() { overlay(chosen, self.merge, false) } else { Ok(chosen) }
    }
}

/// Merges a dictionary over another, or over nothing.
pub(super) fn overlay(under: Value, over: Value, merge_lists: bool) -> Result<Value> {
    match (under, over) {
        (Value::Null, over @ Value::Map(_)) => Ok(over),
        (Value::Map(mut under), Value::Map(over)) => {
            data::update(&mut under, over, merge_lists);
            Ok(under.into())
        }
        (under, over) => bail!("only dictionaries merge, not {} over {}", over.kind(), under.kind()),
    }
}

/// Sets one top-level grain, and keeps it in the grains file.
#[function]
fn setval(context: &Context, key: Value, val: Value, #[arg(flatten)] saving: Saving) -> Result<Map> {
    setvals(context, map! { key => val }, saving)
}

/// Sets top-level grains, and keeps them in the grains file.
#[function]
fn setvals(context: &Context, grains: Map, #[arg(flatten)] saving: Saving) -> Result<Map> {
    let change = |(name, value): (Value, Value)| {
        let deleted = saving.destructive && value.is_null();
        (name, (!deleted).then_some(value))
    };
    file::save(context, grains.clone().into_iter().map(change))?;
    Ok(grains)
}

#[derive(Arguments)]
struct Saving {
    /// Delete a grain whose new value is `None`.
    #[arg(default)]
    destructive: bool,
    /// Has no effect: pillar always follows the grains.
    #[arg(default = true)]
    _refresh_pillar: bool,
}

/// Sets the grain at a nested key.
#[function]
fn set(
    context: &Context,
    key: String,
    #[arg(default = "")] val: Value,
    /// Allow replacing a list or dictionary, or putting one in place of a plain value.
    #[arg(default)]
    force: bool,
    /// Delete the key if the value is `None`.
    #[arg(default)]
    destructive: bool,
    #[arg(default = ":")] delimiter: String,
) -> Result<Map> {
    let value = (!(destructive && val.is_null())).then_some(val);
    let (result, comment, changes) = match Edit::plan(&context.grains(), &key, &delimiter, value, force) {
        Ok(Some(edit)) => (true, String::new(), edit.save(context)?),
        Ok(None) => (true, "Grain is already set".to_owned(), Map::new()),
        Err(refusal) => (false, refusal.to_string(), Map::new()),
    };
    Ok(map! { "comment" => comment, "changes" => changes, "result" => result })
}

/// Sets a grain to `None`.
#[function]
fn delval(
    context: &Context,
    key: String,
    /// Delete the key too.
    #[arg(default)]
    destructive: bool,
    /// Allow it for a list or dictionary.
    #[arg(default)]
    force: bool,
) -> Result<Map> {
    set(context, key, Value::Null, force, destructive, DELIMITER.to_owned())
}

/// Deletes a grain.
#[function]
fn delkey(
    context: &Context,
    key: String,
    /// Allow it for a list or dictionary.
    #[arg(default)]
    force: bool,
) -> Result<Map> {
    delval(context, key, true, force)
}

/// Adds a value, or each value of a list, to a grain that is a list.
#[function]
fn append(
    context: &Context,
    key: String,
    val: Value,
    /// Make a list of a grain that is not one.
    #[arg(default)]
    convert: bool,
    #[arg(default = ":")] delimiter: String,
) -> Result<Value> {
    edit_list(context, &key, &delimiter, convert, |items| {
        match val {
            val if items.contains(&val) => {
                return Some(format!("The val {} was already in the list {key}", python::str(&val)));
            }
            Value::List(more) => items.extend(more),
            one => items.push(one),
        }
        None
    })
}

/// Takes a value out of a grain that is a list.
#[function]
fn remove(
    context: &Context,
    key: String,
    val: Value,
    #[arg(default = ":")] delimiter: String,
) -> Result<Value> {
    edit_list(context, &key, &delimiter, false, |items| {
        let removed = items.iter().position(|item| *item == val).map(|at| items.remove(at));
        removed.is_none().then(|| format!("The val {} was not in the list {key}", python::str(&val)))
    })
}

/// `change` returns its reason if it leaves the list alone, which Salt gives as a plain result.
fn edit_list(
    context: &Context,
    key: &str,
    delimiter: &str,
    convert: bool,
    change: impl FnOnce(&mut Vec<Value>) -> Option<String>,
) -> Result<Value> {
    let grains = context.grains();
    let Some(mut items) = as_list(traverse(&*grains, key, delimiter), convert) else {
        return Ok(format!("The key {key} is not a valid list").into());
    };
    if let Some(reason) = change(&mut items) {
        return Ok(reason.into());
    }
    let edit = Edit::plan(&grains, key, delimiter, Some(items.into()), true)?;
    Ok(edit.map(|edit| edit.save(context)).transpose()?.unwrap_or_default().into())
}

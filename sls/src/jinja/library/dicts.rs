//! Filters that look into, change and compare dictionaries.

use brine_proto::{Map, Value as Data};
use minijinja::Value;

use super::numbers::to_number;
use crate::data::{self, DELIMITER};
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::values::{
    Dict, Kind, Part, Python, View, access, compare, from_data, generator, list, to_data, with_order,
};

pub const FILTERS: Table = &[
    (
        "items",
        Bare(|dict| {
            generator(
                if dict.is_defined() { Part::Items.of(dict)?.items()? } else { Vec::new() }
                    .into_iter()
                    .map(Ok),
            )
        }),
    ),
    ("traverse", Plain(traverse)),
    (
        "set_dict_key_value",
        Plain(|dict, args| change(dict, args, |parent, key, value| parent.insert(key, value.clone()))),
    ),
    (
        "update_dict_key_value",
        Plain(|dict, args| {
            change(dict, args, |parent, key, value| {
                or_insert(parent, key, Dict::default().into())?.dict()?.update(value)
            })
        }),
    ),
    (
        "append_dict_key_value",
        Plain(|dict, args| change(dict, args, |parent, key, value| extend(parent, key, vec![value.clone()]))),
    ),
    (
        "extend_dict_key_value",
        Plain(|dict, args| change(dict, args, |parent, key, value| extend(parent, key, value.items()?))),
    ),
    ("compare_dicts", Plain(compare_dicts)),
    ("to_entries", Bare(to_entries)),
    ("from_entries", Bare(from_entries)),
    ("mysql_to_dict", Plain(read_table)),
];

fn traverse(value: &Value, args: &Args) -> Result<Value> {
    let ([key], [default, delimiter]) = args.bind(["key"], ["default", "delimiter"])?;
    let parts = match (key.view(), delimiter.text(DELIMITER)?) {
        (View::Str(key), delimiter) => key.split(delimiter).map(Value::from).collect(),
        (View::Int(_), _) => vec![key.clone()],
        _ => key.items()?,
    };
    let mut found = value.clone();
    for part in &parts {
        let Some(inner) = step(found.usable()?, part)? else { return Ok(default.or(())) };
        found = inner;
    }
    Ok(found)
}

/// Follows one part of a key. Unless it is plainly there, [`data::path_to`] finds it in a copy of the keys.
fn step(value: &Value, part: &Value) -> Result<Option<Value>> {
    let keys = |value: &Value| -> Result<Data> {
        let Ok(dict) = value.dict() else { return Ok(Data::Null) };
        dict.entries()
            .iter()
            .map(|(key, _)| Ok((to_data(key)?, Data::Null)))
            .collect::<Result<Map>>()
            .map(Data::Map)
    };
    let outline = match value.view() {
        View::Dict(dict) if let Some(found) = dict.get(part)? => return Ok(Some(found)),
        View::Seq(seq) if seq.kind == Kind::List => {
            seq.iter().map(|item| keys(&item)).collect::<Result<_>>()?
        }
        _ => keys(value)?,
    };
    let path = data::path_to(&outline, &part.string()?, "\0");
    path.map(|path| path.iter().try_fold(value.clone(), |value, key| access::item(&value, &from_data(key))))
        .transpose()
}

/// Makes the dictionaries on the way to a key such as `a:b:c`, and lets `apply` change the last of them.
fn change(dict: &Value, args: &Args, apply: fn(&Dict, &Value, &Value) -> Result<()>) -> Result<Value> {
    let ([keys, value], [delimiter, is_ordered]) =
        args.bind(["keys", "value"], ["delimiter", "ordered_dict"])?;
    let mut keys = Vec::from_iter(keys.text()?.split(delimiter.text(DELIMITER)?).map(Value::from));
    let (last, mut parent) = (keys.pop().unwrap_or_default(), dict.clone());
    for key in &keys {
        let child = parent.dict()?.get(key)?.filter(|child| child.dict().is_ok());
        let child = child.unwrap_or(with_order(Dict::default().into(), &[], is_ordered.flag(false)?));
        parent.dict()?.insert(key, child.clone())?;
        parent = child;
    }
    apply(parent.dict()?, &last, value).map(|()| dict.clone())
}

fn or_insert(dict: &Dict, key: &Value, empty: Value) -> Result<Value> {
    let value = dict.get(key)?.filter(|value| !value.is_none()).unwrap_or(empty);
    dict.insert(key, value.clone()).map(|()| value)
}

fn extend(dict: &Dict, key: &Value, items: Vec<Value>) -> Result<()> {
    let target = or_insert(dict, key, list(Vec::new()))?;
    if target.seq_kind() == Some(Kind::List) {
        target.seq()?.extend(items)
    } else {
        Err(target.expected("a list"))
    }
}

fn record<const N: usize>(fields: [(&str, Value); N]) -> Result<Value> {
    Dict::from_entries(fields.map(|(name, value)| (name.into(), value))).map(Value::from)
}

fn compare_dicts(old: &Value, args: &Args) -> Result<Value> {
    let (old, new, changes) = (old.dict()?, args.one("new")?.dict()?, Dict::default());
    for (key, _) in new.entries().into_iter().chain(old.entries()) {
        let change = match (old.get(&key)?, new.get(&key)?) {
            (Some(old), Some(new)) if compare::equal(&old, &new)? => continue,
            (old, Some(new)) => record([("old", old.unwrap_or("".into())), ("new", new)]),
            (old, None) => record([("new", "".into()), ("old", old.unwrap_or_default())]),
        };
        changes.insert(&key, change?)?;
    }
    Ok(changes.into())
}

fn to_entries(value: &Value) -> Result<Value> {
    let entries = match value.view() {
        View::Seq(seq) if seq.kind == Kind::List => (0_usize..).map(Value::from).zip(seq.iter()).collect(),
        _ => value.dict()?.entries(),
    };
    entries
        .into_iter()
        .map(|(key, value)| record([("key", key), ("value", value)]))
        .collect::<Result<_>>()
        .map(list)
}

fn from_entries(entries: &Value) -> Result<Value> {
    let dict = Dict::default();
    for entry in entries.items()? {
        let fields = entry.dict()?.entries();
        let field = |wanted: &str| {
            let is_wanted =
                |name: &Value| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(wanted));
            fields.iter().rfind(|(name, _)| is_wanted(name)).map(|(_, value)| value.clone())
        };
        if let Some(key) = ["key", "name"].into_iter().filter_map(field).find(Value::is_true) {
            dict.insert(&key, field("value").into())?;
        }
    }
    Ok(dict.into())
}

/// Reads the lines of a table that the `mysql` client drew, into rows by the column `key`.
fn read_table(lines: &Value, args: &Args) -> Result<Value> {
    let (key, table, mut header) = (args.one("key")?, Dict::default(), Vec::new());
    for line in lines.items()? {
        let cells = Vec::from_iter(line.text()?.split('|').map(|cell| Value::from(cell.trim())));
        let [_, cells @ .., _] = cells.as_slice() else { continue };
        if header.is_empty() {
            header = cells.to_vec();
            continue;
        }
        let row = Dict::from_entries(
            header.iter().cloned().zip(cells.iter().map(to_number).collect::<Result<Vec<_>>>()?),
        )?;
        let Some(name) = row.get(key)? else { fail!("the table has no column {}", key.repr()?) };
        table.insert(&name, row.into())?;
    }
    Ok(table.into())
}

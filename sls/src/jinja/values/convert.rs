//! Between template values and the plain data that the rest of Brine uses.

use std::collections::HashMap;

use brine_proto::{Map, Value as Data};
use minijinja::Value;

use super::{Dict, Object, Python, View, int, list, tuple};
use crate::jinja::error::Result;
use crate::jinja::limits::{self, Depth};
use crate::yaml::{self, DumpStyle};

/// What one item of plain data counts as, in the work of a render.
const WORK_PER_ITEM: usize = 16;

pub fn from_data(data: &Data) -> Value {
    match data {
        Data::Null => ().into(),
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => int(*number),
        Data::Float(number) => (*number).into(),
        Data::Str(text) => text.as_str().into(),
        Data::Bytes(bytes) => Value::from_bytes(bytes.clone()),
        Data::List(items) => list(items.iter().map(from_data).collect()),
        Data::Map(map) => from_map(map),
    }
}

pub fn from_map(map: &Map) -> Value {
    fn from_key(key: &Data) -> Value {
        match key {
            Data::List(items) => tuple(items.iter().map(from_key).collect()),
            Data::Map(_) => crate::python::repr(key).into(),
            _ => from_data(key),
        }
    }
    Dict::from_hashable(map.iter().map(|(key, value)| (from_key(key), from_data(value)))).into()
}

/// A copy for an execution function. Whatever can be walked becomes a list.
pub fn to_data(value: &Value) -> Result<Data> {
    copy(value, Depth::default(), &|value| match value.view() {
        View::Blank => Ok(None),
        View::Other(Object::Module(module)) => Ok(Some(module.text.as_str().into())),
        View::Other(Object::Namespace(attributes)) => {
            Ok(Some(Dict::from_entries(attributes.entries())?.into()))
        }
        _ => Ok(Some(list(value.items().map_err(|_| value.expected("plain data"))?))),
    })
}

/// A copy of a value that holds only what JSON can.
pub fn to_json_data(value: &Value) -> Result<Data> {
    copy(value, Depth::default(), &|value| Err(value.expected("data that JSON can hold (try `| list`)")))
}

/// A YAML document, in which a list or dictionary that occurs twice has an anchor.
pub fn to_yaml(value: &Value, style: &DumpStyle) -> Result<String> {
    let data = copy(value, Depth::default(), &|value| match value.view() {
        View::Seq(_) | View::Other(Object::DictView(_) | Object::Generator(_)) => {
            Ok(Some(list(value.items()?)))
        }
        _ => Err(value.expected("data that YAML can hold")),
    })?;
    let mut identities = HashMap::new();
    note_identities(value, &data, &mut identities);
    Ok(yaml::dump_shared(&data, style, &|data| identities.get(&std::ptr::from_ref(data)).copied()))
}

fn note_identities(value: &Value, data: &Data, identities: &mut HashMap<*const Data, usize>) {
    match (value.view(), data) {
        (View::Seq(seq), Data::List(items)) => {
            seq.iter().zip(items).for_each(|(value, data)| note_identities(&value, data, identities));
        }
        (View::Dict(dict), Data::Map(map)) if dict.len() == map.len() => {
            dict.entries()
                .iter()
                .zip(map.values())
                .for_each(|((_, value), data)| note_identities(value, data, identities));
        }
        _ => return,
    }
    identities.extend(value.identity().map(|identity| (std::ptr::from_ref(data), identity)));
}

/// `stand_in` gives what to copy in place of a value that is not plain data, or else nothing for a null.
fn copy(value: &Value, depth: Depth, stand_in: &dyn Fn(&Value) -> Result<Option<Value>>) -> Result<Data> {
    limits::work(WORK_PER_ITEM + value.as_bytes().map_or(0, <[u8]>::len) / 4)?;
    let inner = |value: &Value| copy(value, depth.deeper()?, stand_in);
    Ok(match value.view() {
        View::None => Data::Null,
        View::Bool(flag) => flag.into(),
        View::Int(number) => number.into(),
        View::Float(number) => number.into(),
        View::Str(text) => text.into(),
        View::Bytes(bytes) => Data::Bytes(bytes.into()),
        View::Seq(seq) if seq.kind.is_list_or_tuple() => {
            seq.iter().map(|item| inner(&item)).collect::<Result<_>>()?
        }
        View::Dict(dict) => Data::Map(
            dict.entries()
                .iter()
                .map(|(key, value)| Ok((inner(key)?, inner(value)?)))
                .collect::<Result<_>>()?,
        ),
        _ => stand_in(value)?.as_ref().map_or(Ok(Data::Null), inner)?,
    })
}

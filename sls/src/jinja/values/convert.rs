//! Between template values and the plain data that the rest of Brine uses.

use std::collections::HashMap;

use brine_proto::{Map, Value as Data};
use minijinja::Value;

use super::{Dict, Object, Python, View, compare, int, list, tuple};
use crate::jinja::error::Result;
use crate::jinja::limits::{self, Depth};
use crate::yaml::{self, DumpStyle, Flow};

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

/// Gives each dictionary in a fresh copy the kind of the first that has its place in `models`, or else
/// `is_ordered`. See [`Dict::is_ordered`].
pub fn with_order(value: Value, models: &[Value], is_ordered: bool) -> Value {
    match value.view() {
        _ if models.is_empty() && !is_ordered => {}
        View::Dict(dict) => {
            let models = Vec::from_iter(models.iter().filter_map(|model| model.dict().ok()));
            dict.set_ordered(models.first().map_or(is_ordered, |model| model.is_ordered()));
            for (key, item) in dict.entries().into_iter().filter(|(_, item)| item.identity().is_some()) {
                with_order(
                    item,
                    &Vec::from_iter(models.iter().filter_map(|model| model.get(&key).ok()?)),
                    is_ordered,
                );
            }
        }
        // Where lists meet in a merge, the last wins.
        View::Seq(seq) => seq.iter().enumerate().for_each(|(index, item)| {
            with_order(
                item,
                models.last().and_then(|model| model.seq().ok()?.get(index)).as_slice(),
                is_ordered,
            );
        }),
        _ => {}
    }
    value
}

/// A copy for an execution function. Whatever can be walked becomes a list.
pub fn to_data(value: &Value) -> Result<Data> {
    let stand_in = |value: &Value| match value.view() {
        View::Blank => Ok(().into()),
        View::Other(Object::Module(module)) => Ok(module.text.as_str().into()),
        View::Other(Object::Namespace(attributes)) => attributes.copy().map(Value::from),
        _ => value.items().map(list).map_err(|_| value.expected("plain data")),
    };
    Copier { stand_in, entries: Dict::entries }.copy(value, Depth::default())
}

/// A copy of a value that holds only what JSON can.
pub fn to_json_data(value: &Value) -> Result<Data> {
    let stand_in = |value: &Value| Err(value.expected("data that JSON can hold (try `| list`)"));
    Copier { stand_in, entries: Dict::entries }.copy(value, Depth::default())
}

/// A YAML document, in which a list or dictionary that occurs twice has an anchor.
pub fn to_yaml(value: &Value, flow: Flow) -> Result<String> {
    let stand_in = |value: &Value| match value.view() {
        View::Seq(_) | View::Other(Object::DictView(_) | Object::Generator(_)) => value.items().map(list),
        View::Blank => Ok(().into()),
        _ => Err(value.expected("data that YAML can hold")),
    };
    let data = Copier { stand_in, entries: yaml_entries }.copy(value, Depth::default())?;
    let mut identities = HashMap::new();
    note_identities(value, &data, &mut identities);
    let style = DumpStyle { flow, sort_keys: false, ..DumpStyle::default() };
    Ok(yaml::dump_shared(&data, &style, &|data| identities.get(&std::ptr::from_ref(data)).copied()))
}

/// Keys that cannot be compared stay as they come.
fn yaml_entries(dict: &Dict) -> Vec<(Value, Value)> {
    let sorted = (!dict.is_ordered()).then(|| compare::sort_by_first(dict.entries(), false).ok());
    sorted.flatten().unwrap_or_else(|| dict.entries())
}

fn note_identities(value: &Value, data: &Data, identities: &mut HashMap<*const Data, usize>) {
    let mut note = |(value, data)| note_identities(&value, data, identities);
    match (value.view(), data) {
        (View::Seq(seq), Data::List(items)) => seq.iter().zip(items).for_each(note),
        (View::Dict(dict), Data::Map(map)) if dict.len() == map.len() => {
            yaml_entries(dict).into_iter().map(|(_, value)| value).zip(map.values()).for_each(&mut note);
        }
        _ => return,
    }
    identities.extend(value.identity().map(|identity| (std::ptr::from_ref(data), identity)));
}

struct Copier {
    /// What to copy in place of a value that is not plain data.
    stand_in: fn(&Value) -> Result<Value>,
    entries: fn(&Dict) -> Vec<(Value, Value)>,
}

impl Copier {
    fn copy(&self, value: &Value, depth: Depth) -> Result<Data> {
        limits::work(WORK_PER_ITEM + value.as_bytes().map_or(0, <[u8]>::len) / 4)?;
        let inner = |value: &Value| self.copy(value, depth.deeper()?);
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
            View::Dict(dict) => {
                let entries =
                    (self.entries)(dict).into_iter().map(|(key, value)| Ok((inner(&key)?, inner(&value)?)));
                Data::Map(entries.collect::<Result<_>>()?)
            }
            _ => inner(&(self.stand_in)(value)?)?,
        })
    }
}

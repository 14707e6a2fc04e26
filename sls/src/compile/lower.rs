//! Turns each state into chunks, one for each of its `names`.

use brine_proto::{Map, Value};
use indexmap::IndexMap;

use super::chunk::Chunk;
use super::high::{Item, Origin, State};
use super::keywords::KEYWORDS;
use crate::python;
use crate::source::Place;

pub(super) fn chunks(id: &str, module: String, state: State, origin: &Origin) -> Vec<Chunk> {
    let Origin { sls, env, included_from } = origin.clone();
    let (id, name) = (id.to_owned(), id.into());
    let mut chunk =
        Chunk { id, name, state: module, sls, env, included_from, place: state.place, ..Chunk::default() };
    let mut names = Vec::new();
    for item in state.items {
        if item.value.get("names").is_some() {
            names.extend(item.references("names"));
        }
        chunk.take(item);
    }
    if names.is_empty() {
        return vec![chunk];
    }
    let mut by_name = IndexMap::new();
    for entry in names {
        let (name, overrides) = match entry.value {
            Value::Map(pair) => pair.into_iter().next().unwrap_or_default(),
            name => (name, Value::Null),
        };
        let mut named = Chunk { name: name.clone(), ..chunk.clone() };
        named.take_overrides(overrides, &entry.place.child(name));
        let key = python::str(&named.name);
        named.name_order = by_name.get_index_of(&key).unwrap_or(by_name.len()) + 1;
        by_name.insert(key, named);
    }
    by_name.into_values().collect()
}

impl Chunk {
    fn take_overrides(&mut self, overrides: Value, place: &Place) {
        match overrides {
            Value::List(items) => {
                let arguments = items.into_iter().enumerate().filter(|(_, item)| item.as_map().is_some());
                arguments.for_each(|(index, item)| self.take(Item::new(item, place.child(index))));
            }
            Value::Map(_) => self.take(Item::new(overrides, place.clone())),
            _ => {}
        }
    }

    fn take(&mut self, item: Item) {
        let keys = item.value.as_map().into_iter().flat_map(|arguments| arguments.keys());
        for keyword in keys.filter_map(keyword) {
            self.references.insert(keyword, item.references(keyword));
        }
        match item.value {
            Value::Str(function) => self.function = function,
            Value::Map(arguments) => self.take_arguments(arguments, &item.place),
            _ => {}
        }
    }

    fn take_arguments(&mut self, arguments: Map, place: &Place) {
        for (key, value) in arguments {
            self.argument_places.push((key.clone(), place.clone()));
            match key.as_str().unwrap_or_default() {
                "name" if value.as_str().is_some() => self.name = value,
                "name" => self.name = self.id.as_str().into(),
                "order" => self.order = value,
                "__env__" => self.env = Some(python::str(&value)),
                "__sls__" => self.sls = Some(python::str(&value)),
                // Salt lets no argument change which function is called.
                "names" | "state" | "fun" => {}
                _ if keyword(&key).is_some() => {}
                _ => _ = self.args.insert(key, value),
            }
        }
    }

    /// A state that cannot react to changes still waits for what it watches.
    pub(super) fn watch_as_require(&mut self) {
        for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
            if let Some(references) = self.references.shift_remove(watch) {
                self.references.entry(require).or_default().extend(references);
            }
        }
    }
}

fn keyword(key: &Value) -> Option<&'static str> {
    KEYWORDS.iter().copied().find(|keyword| key.as_str() == Some(keyword))
}

//! Pillar data that remembers the sources it was merged from.

use std::sync::Arc;

use brine_proto::{Map, Value};

use crate::Location;
use crate::data::{self, Marks, Strategy};
use crate::source::Place;

#[derive(Clone, Copy)]
pub(super) struct Merging {
    pub strategy: Strategy,
    pub merge_lists: bool,
}

/// One source's word on a key.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub origin: Origin,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// A line of a file in this environment.
    Line { env: String, at: Location },
    /// A source without lines, in words.
    Other(String),
}

#[derive(Clone)]
pub(super) struct Layer {
    /// The environment of a file, or the description of any other source.
    label: String,
    place: Place,
    /// The keys under which an include put it.
    prefix: Vec<Value>,
    data: Arc<Map>,
}

impl Layer {
    pub fn definition(&self, key: &str, delimiter: &str) -> Option<Definition> {
        let data = nest(Map::clone(&self.data), &self.prefix);
        let path = data::path_to(&data, key, delimiter)?;
        let place =
            path.into_iter().skip(self.prefix.len()).fold(self.place.clone(), |place, key| place.child(key));
        let origin = match place.location() {
            Some(at) => Origin::Line { env: self.label.clone(), at },
            None => Origin::Other(self.label.clone()),
        };
        Some(Definition { origin, value: data::traverse(&data, key, delimiter)?.clone() })
    }
}

#[derive(Clone, Default)]
pub(super) struct Layered {
    pub data: Map,
    marks: Marks,
    pub layers: Vec<Layer>,
}

impl Layered {
    pub fn written(data: Map, marks: Marks, env: &str, place: Place) -> Self {
        let layer = Layer { label: env.to_owned(), place, prefix: Vec::new(), data: Arc::new(data.clone()) };
        Self { data, marks, layers: vec![layer] }
    }

    pub fn described(data: Map, description: &str) -> Self {
        Self::written(data, Marks::default(), description, Place::Unknown)
    }

    pub fn merge(&mut self, later: Self, Merging { strategy, merge_lists }: Merging) {
        self.layers.extend(later.layers);
        if strategy != Strategy::Aggregate {
            return data::merge(&mut self.data, later.data, strategy, merge_lists);
        }
        let joining = |data: Map, marks: Marks| (data.into(), marks.joined());
        let earlier = joining(std::mem::take(&mut self.data), std::mem::take(&mut self.marks));
        let (data, marks) = data::aggregate(earlier, joining(later.data, later.marks));
        (self.data, self.marks) = (data.into_map().unwrap_or_default(), marks);
    }

    /// Moves everything under a key such as `users:al`.
    pub fn under(mut self, key: &str) -> Self {
        let prefix: Vec<Value> = key.split(data::DELIMITER).map(Value::from).collect();
        for layer in &mut self.layers {
            layer.prefix.splice(..0, prefix.iter().cloned());
        }
        let marks = prefix.iter().rfold(self.marks, |inner, key| {
            let mut outer = Marks::default();
            outer.set(key, inner);
            outer
        });
        Self { data: nest(self.data, &prefix), marks, layers: self.layers }
    }
}

pub(super) fn nest(data: Map, prefix: &[Value]) -> Map {
    prefix.iter().rfold(data, |inner, key| Map::from_iter([(key.clone(), inner)]))
}

//! A low chunk: one call of one state function.

use brine_proto::{Map, Value, map};
use indexmap::IndexMap;

use super::high::{Origin, Reference};
use super::keywords::Kind;
use crate::source::Place;
use crate::{Location, python};

#[derive(Clone, Debug, Default)]
pub struct Chunk {
    pub id: String,
    /// A string, but for other values listed under `names`.
    pub name: Value,
    /// The state module, such as `file`.
    pub state: String,
    pub function: String,
    pub sls: Option<String>,
    pub env: Option<String>,
    /// A number, once the chunk is part of a plan.
    pub order: Value,
    /// Every argument but `name`, `names`, `order` and the requisites.
    pub args: Map,
    pub requisites: Vec<Requisite>,
    /// What its dry run depends on, if another chunk names it in `prereq`.
    pub(super) probe_requisites: Option<Vec<Requisite>>,
    pub(super) included_from: Vec<String>,
    /// Its position among the `names` of its state, from 1.
    pub(super) name_order: usize,
    /// The requisite lists, by keyword.
    pub(super) references: IndexMap<&'static str, Vec<Reference>>,
    pub(super) place: Place,
    /// The list item that holds each argument.
    pub(super) argument_places: Vec<(Value, Place)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requisite {
    pub kind: Kind,
    /// An index into the plan's chunks.
    pub on: usize,
}

impl Chunk {
    /// The key of its result: `file_|-ID_|-NAME_|-managed`.
    pub fn tag(&self) -> String {
        format!("{}_|-{}_|-{}_|-{}", self.state, self.id, python::str(&self.name), self.function)
    }

    /// Whether another chunk names it in `prereq`.
    pub fn is_probed(&self) -> bool {
        self.probe_requisites.is_some()
    }

    /// Its requisites, without the states that run before it only because they name it in `prereq`.
    pub fn probe_requisites(&self) -> &[Requisite] {
        self.probe_requisites.as_deref().unwrap_or(&self.requisites)
    }

    /// Where its function is named.
    pub fn location(&self) -> Option<Location> {
        self.place.location()
    }

    /// Where this argument is written, or else its function.
    pub fn location_of(&self, argument: &str) -> Option<Location> {
        let found = self.argument_places.iter().rfind(|(key, _)| key.as_str() == Some(argument));
        found.and_then(|(_, item)| item.child(argument).location()).or_else(|| self.location())
    }

    /// As `state.show_lowstate` prints it.
    pub fn to_value(&self) -> Value {
        let mut low = map! { "state" => &self.state, "name" => self.name.clone() };
        let (sls, env) = (self.sls.clone(), self.env.clone());
        Origin { sls, env, included_from: self.included_from.clone() }.describe(&mut low);
        low.insert("__id__", &self.id);
        low.extend(self.args.clone());
        for (keyword, references) in &self.references {
            low.insert(
                *keyword,
                references.iter().map(|reference| reference.value.clone()).collect::<Value>(),
            );
        }
        low.extend(map! { "order" => self.order.clone(), "fun" => &self.function });
        if self.is_probed() {
            low.insert("__prereq__", true);
        }
        if self.requisites.iter().any(|requisite| requisite.kind == Kind::Prereq) {
            low.insert("__prerequiring__", true);
        }
        low.into()
    }
}

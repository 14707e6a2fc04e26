//! High data: states by ID, as they were written.

use std::collections::HashMap;

use brine_proto::{Map, Value, map};
use indexmap::IndexMap;

use crate::source::Place;
use crate::{Error, Errors, python};

#[derive(Clone, Debug, Default)]
pub struct High {
    pub(super) declarations: IndexMap<String, Declaration>,
    pub(super) extensions: Vec<(String, Declaration)>,
    pub(super) excludes: Vec<Value>,
    /// The SLS files that declare no state, with what they include.
    pub(super) stateless: HashMap<String, Vec<String>>,
    /// Whether some file could not be read, so that a missing state proves nothing.
    pub(super) incomplete: bool,
}

/// Everything under one ID.
#[derive(Clone, Debug, Default)]
pub(super) struct Declaration {
    /// By state module.
    pub states: IndexMap<String, State>,
    pub origin: Origin,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub sls: Option<String>,
    pub env: Option<String>,
    /// The chain of includes that led here, nearest first.
    pub included_from: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct State {
    pub items: Vec<Item>,
    pub place: Place,
}

/// A function's name, or a dictionary with an argument.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub value: Value,
    pub place: Place,
    /// Where the last entries of a requisite list came from, if other states or files added them.
    added: Vec<Place>,
}

/// An entry of a requisite list, such as `file: /etc/hosts`.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub value: Value,
    pub place: Place,
}

impl High {
    /// Reads high data that is already rendered. `origin` is the SLS name of states that carry none.
    pub fn from_value(value: Value, origin: &str) -> Result<Self, Errors> {
        let (mut high, mut errors) = (Self::default(), Errors::new());
        let Value::Map(data) = value else {
            return Err(Place::Unknown.error("High data is not a dictionary and is invalid").into());
        };
        if data.contains_key("include") {
            return Err(Place::Unknown.error(format!("`include` cannot be used in {origin}")).into());
        }
        let sls = Some(origin.to_owned()).filter(|sls| !sls.is_empty());
        high.add(data, &Origin { sls, ..Origin::default() }, &Place::Unknown, &mut errors);
        if errors.is_empty() { Ok(high) } else { Err(errors) }
    }

    /// Leaves out more SLS names, `sls:` globs and `id:` entries.
    pub fn exclude(&mut self, entries: &[Value]) {
        self.excludes.extend_from_slice(entries);
    }

    /// What `state.show_sls` prints, if the states are well formed.
    pub fn show(&self) -> Result<Value, Errors> {
        let errors = self.verify();
        if errors.is_empty() { Ok(self.to_value()) } else { Err(errors) }
    }

    /// All that it takes to plan it again, but for the places in its files.
    pub fn to_note(&self) -> Value {
        let stateless = Map::from_iter(self.stateless.clone());
        vec![self.to_value(), stateless.into()].into()
    }

    pub fn from_note(note: &Value) -> Result<Self, Errors> {
        let (high, stateless): (Value, _) = note.parse().map_err(Error::from)?;
        Ok(Self { stateless, ..Self::from_value(high, "")? })
    }

    pub fn to_value(&self) -> Value {
        let mut high: Map =
            self.declarations.iter().map(|(id, declaration)| (id, declaration.to_map())).collect();
        if !self.extensions.is_empty() {
            let extensions = self.extensions.iter().map(|(id, extension)| map! { id => extension.to_map() });
            high.insert("__extend__", extensions.collect::<Value>());
        }
        if !self.excludes.is_empty() {
            high.insert("__exclude__", self.excludes.clone());
        }
        high.into()
    }

    /// Adds one file's data, all but its `include`.
    pub(super) fn add(&mut self, data: Map, origin: &Origin, root: &Place, errors: &mut Errors) {
        for (key, body) in data {
            let place = root.child(key.clone());
            match (key.as_str(), body) {
                (Some("extend"), body) => self.add_extensions(body, origin, &place, errors),
                (Some("__extend__"), Value::List(bodies)) => {
                    bodies.into_iter().for_each(|body| self.add_extensions(body, origin, &place, errors));
                }
                (Some("exclude" | "__exclude__"), Value::List(entries)) => self.excludes.extend(entries),
                (Some("exclude"), _) => {
                    errors.push(place.error(format!("`exclude` in {origin} is not formed as a list")))
                }
                (Some(id), _) if id.starts_with("__") => {}
                (Some(id), body) => {
                    let declaration = Declaration::parse(id, body, origin.clone(), place, errors);
                    self.declare(id, declaration, errors);
                }
                (None, _) => {
                    let message =
                        format!("ID '{}' in {origin} is {}, not a string", python::str(&key), key.kind());
                    errors.push(place.error(message).hint("put it in quotes"));
                }
            }
        }
    }

    fn declare(&mut self, id: &str, declaration: Declaration, errors: &mut Errors) {
        let Some(first) = self.declarations.get(id) else {
            self.declarations.insert(id.to_owned(), declaration);
            return;
        };
        let message = format!(
            "Detected conflicting IDs, SLS IDs need to be globally unique. The conflicting ID is '{id}' and is \
             found in {} and {}",
            first.origin, declaration.origin
        );
        let first = first.place.location().map(|at| format!("the first is at {}:{}; ", at.file, at.line));
        let hint = format!("{}rename one, or change the first with `extend`", first.unwrap_or_default());
        errors.push(declaration.place.error(message).hint(hint));
    }

    fn add_extensions(&mut self, body: Value, origin: &Origin, place: &Place, errors: &mut Errors) {
        let Value::Map(extensions) = body else {
            return errors.push(place.error(format!("`extend` in {origin} is not a dictionary")));
        };
        for (key, body) in extensions {
            let (id, origin) = (python::str(&key), Origin { included_from: Vec::new(), ..origin.clone() });
            let extension = Declaration::parse(&id, body, origin, place.child(key), errors);
            self.extensions.push((id, extension));
        }
    }
}

impl Declaration {
    fn parse(id: &str, body: Value, origin: Origin, place: Place, errors: &mut Errors) -> Self {
        let mut declaration = Self { states: IndexMap::new(), origin, place };
        let body = match body {
            Value::Map(body) => body,
            Value::Str(function) if function.contains('.') && !function.contains(' ') => {
                map! { function => Value::List(Vec::new()) }
            }
            other => {
                errors.push(declaration.not_a_dictionary(id, &other));
                return declaration;
            }
        };
        // Salt puts the form `pkg: [installed]` before the form `pkg.installed`, and numbers them so.
        let (dotted, plain): (Vec<_>, Vec<_>) =
            body.into_iter().partition(|(key, _)| python::str(key).contains('.'));
        for (key, items) in plain.into_iter().chain(dotted) {
            errors.extend(declaration.add_state(id, key, items).err());
        }
        declaration
    }

    fn not_a_dictionary(&self, id: &str, body: &Value) -> Error {
        let message = format!("ID {id} in {} is not a dictionary", self.origin);
        match body.as_str().and_then(|text| text.split_once(" -")) {
            Some((function, _)) => {
                self.place.scalar().error(message).hint(format!("a colon is missing after `{function}`"))
            }
            None => {
                let error =
                    self.place.error(message).hint("write a function such as `pkg.installed` under the ID");
                error.suggest(id, ["include", "exclude"])
            }
        }
    }

    fn add_state(&mut self, id: &str, key: Value, items: Value) -> Result<(), Error> {
        let (name, place, origin) = (python::str(&key), self.place.child(key), &mut self.origin);
        if name.starts_with("__") {
            origin.set(&name, &items);
            return Ok(());
        }
        let items = match items {
            Value::List(items) => items,
            Value::Null => {
                let message = format!(
                    "ID '{id}' in {origin} contains a short declaration ({name}) with a trailing colon"
                );
                return Err(place
                    .error(message)
                    .hint(format!("without arguments, write `{name}` or `{name}: []`")));
            }
            _ => {
                let error = place.error(format!("State '{id}' in {origin} is not formed as a list"));
                return Err(error.hint("start each argument with `- `").suggest(id, ["extend"]));
            }
        };
        let items = items.into_iter().enumerate().map(|(index, value)| Item::new(value, place.child(index)));
        let (module, function) =
            name.split_once('.').map_or((&*name, None), |(module, function)| (module, Some(function)));
        let items = items.chain(function.map(|function| Item::new(function.into(), place.clone()))).collect();
        if self.states.contains_key(module) {
            let message =
                format!("ID '{id}' in {origin} contains multiple state declarations of the same type");
            return Err(place
                .error(message)
                .hint(format!("give `{name}` an ID of its own, with `- name: {id}`")));
        }
        self.states.insert(module.to_owned(), State { items, place });
        Ok(())
    }

    fn to_map(&self) -> Map {
        let items = |state: &State| state.items.iter().map(|item| item.value.clone()).collect::<Value>();
        let mut map: Map = self.states.iter().map(|(module, state)| (module, items(state))).collect();
        self.origin.describe(&mut map);
        map
    }
}

impl Origin {
    /// The reverse of [`Origin::describe`], for one key.
    fn set(&mut self, key: &str, value: &Value) {
        match (key, value) {
            ("__sls__", Value::Str(sls)) => self.sls = Some(sls.clone()),
            ("__env__", Value::Str(env)) => self.env = Some(env.clone()),
            ("__sls_included_from__", Value::List(chain)) => {
                self.included_from = chain.iter().map(python::str).collect()
            }
            _ => {}
        }
    }

    pub fn describe(&self, map: &mut Map) {
        map.extend(self.sls.iter().map(|sls| ("__sls__".into(), sls.into())));
        map.extend(self.env.iter().map(|env| ("__env__".into(), env.into())));
        if !self.included_from.is_empty() {
            map.insert("__sls_included_from__", self.included_from.clone());
        }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (&self.env, &self.sls) {
            (Some(env), Some(sls)) => write!(formatter, "SLS '{env}:{sls}'"),
            (None, Some(sls)) => write!(formatter, "SLS '{sls}'"),
            (_, None) => formatter.write_str("the high data"),
        }
    }
}

impl State {
    pub fn has_argument(&self, key: &str) -> bool {
        self.items.iter().any(|item| item.key() == Some(key))
    }
}

impl Item {
    pub fn new(value: Value, place: Place) -> Self {
        Self { value, place, added: Vec::new() }
    }

    /// A requisite list of one entry that another state supplied.
    pub fn requisite(key: &str, reference: Reference) -> Self {
        let value = map! { key => vec![reference.value] }.into();
        Self { value, place: reference.place.clone(), added: vec![reference.place] }
    }

    /// The argument's name and value. Of several in one item, the first.
    pub fn argument(&self) -> Option<(&str, &Value)> {
        let (key, value) = self.value.as_map()?.first()?;
        Some((key.as_str()?, value))
    }

    pub fn key(&self) -> Option<&str> {
        Some(self.argument()?.0)
    }

    /// The entries under `key`: a list's items, or a dictionary's pairs.
    pub fn references(&self, key: &str) -> Vec<Reference> {
        let list = self.place.child(key);
        match self.value.get(key) {
            Some(Value::List(entries)) => {
                let own = (0..entries.len().saturating_sub(self.added.len())).map(|index| list.child(index));
                let places = own.chain(self.added.iter().cloned());
                entries
                    .iter()
                    .zip(places)
                    .map(|(value, place)| Reference { value: value.clone(), place })
                    .collect()
            }
            Some(Value::Map(pairs)) => {
                let reference = |(key, value): (&Value, &Value)| Reference {
                    value: map! { key.clone() => value.clone() }.into(),
                    place: list.child(key.clone()),
                };
                pairs.iter().map(reference).collect()
            }
            None | Some(Value::Null) => Vec::new(),
            Some(other) => vec![Reference { value: other.clone(), place: list }],
        }
    }

    /// Adds to this item's list under `key`.
    pub fn append(&mut self, key: &str, references: Vec<Reference>) {
        if let Some(Value::List(entries)) = self.value.as_map_mut().and_then(|map| map.get_mut(key)) {
            for Reference { value, place } in references {
                entries.push(value);
                self.added.push(place);
            }
        }
    }
}

impl Reference {
    /// The state module, `sls` or `id`, and what follows it. A bare name has no such word.
    pub fn parts(&self) -> (Option<&str>, &Value) {
        match self.value.as_map().and_then(|pair| pair.first()) {
            Some((kind, name)) => (kind.as_str(), name),
            None => (None, &self.value),
        }
    }
}

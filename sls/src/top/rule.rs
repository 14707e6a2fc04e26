//! One target of a top file, with the names and options listed under it.

use brine_proto::{Map, Value};

use super::file::Section;
use super::{Matches, Mention};
use crate::data::DELIMITER;
use crate::matcher::{self, Subject, Target};
use crate::source::Place;
use crate::{Error, Errors, python};

pub(super) struct Rule {
    target: Value,
    place: Place,
    kind: String,
    /// In a pillar top file, rules with a higher order are merged later.
    pub order: i64,
    ignore_missing: bool,
    items: Vec<Item>,
}

/// An SLS, of the rule's own environment unless it names another.
struct Item {
    env: Option<String>,
    name: String,
    place: Place,
}

impl Rule {
    pub fn parse_all(section: Section, errors: &mut Errors) -> Vec<Self> {
        let mut rules = Vec::new();
        for (target, (items, place)) in section {
            let (kind, order, ignore_missing) = ("compound".to_owned(), 0, false);
            let mut rule = Self { target, place, kind, order, ignore_missing, items: Vec::new() };
            match items {
                Value::List(items) => rule.add_items(items, errors),
                other => errors.push(rule.not_a_list(&other)),
            }
            rules.push(rule);
        }
        rules
    }

    fn not_a_list(&self, found: &Value) -> Error {
        let message =
            format!("Malformed top file: `{}` holds {}, not a list", python::str(&self.target), found.kind());
        self.place.error(message).hint("list the SLS names under the target, each after `- `")
    }

    fn add_items(&mut self, items: Vec<Value>, errors: &mut Errors) {
        for (index, item) in items.into_iter().enumerate() {
            let place = self.place.child(index);
            match item {
                Value::Map(options) => {
                    options.into_iter().for_each(|(key, value)| self.add_option(&key, value, &place, errors));
                }
                Value::Str(_) | Value::Int(_) | Value::Float(_) if item != "".into() => {
                    self.items.push(Item { env: None, name: python::str(&item), place });
                }
                Value::Null => {}
                other => errors.push(place.error(format!("`{}` is not an SLS name", python::repr(&other)))),
            }
        }
    }

    fn add_option(&mut self, key: &Value, value: Value, place: &Place, errors: &mut Errors) {
        let key = python::str(key);
        match (key.as_str(), value) {
            ("match", kind) => {
                self.kind = python::str(&kind);
                errors.extend(matcher::check_kind(&self.kind).err().map(|error| place.blame(error)));
            }
            ("order", order) => self.order = python::str(&order).parse().unwrap_or_default(),
            ("ignore_missing", flag) => self.ignore_missing = flag.is_truthy(),
            (_, Value::Str(name)) => self.items.push(Item { env: Some(key), name, place: place.clone() }),
            _ => errors.push(
                place
                    .error(format!("`{key}` is not an option of a top file"))
                    .hint("an SLS name takes no colon")
                    .suggest(&key, ["match", "order", "ignore_missing"]),
            ),
        }
    }

    pub fn apply(&self, env: &str, subject: &Subject, nodegroups: &Map, matches: &mut Matches) {
        match Target::parse(&self.kind, &self.target, DELIMITER, nodegroups) {
            Ok(target) if target.matches(subject) => _ = matches.entry(env.to_owned()).or_default(),
            Ok(_) => return,
            Err(error) => return matches.warnings.push(self.place.blame(error)),
        }
        for item in &self.items {
            let mention = Mention { place: item.place.clone(), ignore_missing: self.ignore_missing };
            matches.add(item.env.as_deref().unwrap_or(env), &item.name, mention);
        }
    }
}

//! Taking a message's fields out of it.

use brine_proto::{AgentId, Map, Value};

use super::pack;
use crate::Refused;

/// A field that is absent reads as `None` does in Python.
#[derive(Debug, Default)]
pub struct Fields(pub Map);

impl Fields {
    pub fn of(message: Value) -> Result<Self, Refused> {
        message.into_map().map(Self).ok_or(Refused("a dictionary was expected"))
    }

    pub fn decode(bytes: &[u8], items_max: usize) -> Result<Self, Refused> {
        Self::of(pack::decode(bytes, items_max)?)
    }

    pub fn take(&mut self, name: &str) -> Value {
        self.0.remove(name).unwrap_or_default()
    }

    /// YAML on the minion makes numbers of some ids and environments.
    pub fn optional_text(&mut self, name: &str) -> Option<String> {
        match self.take(name) {
            Value::Str(text) => Some(text),
            Value::Int(number) => Some(number.to_string()),
            _ => None,
        }
    }

    pub fn text(&mut self, name: &str) -> Result<String, Refused> {
        self.optional_text(name).ok_or(Refused("a field is missing, or is not text"))
    }

    pub fn id(&mut self) -> Result<AgentId, Refused> {
        self.text("id")?.try_into().map_err(|_| Refused("the id is not fit to be one"))
    }

    /// Bytes that happen to be UTF-8 have been decoded as text.
    pub fn octets(&mut self, name: &str) -> Option<Vec<u8>> {
        match self.take(name) {
            Value::Bytes(bytes) => Some(bytes),
            Value::Str(text) => Some(text.into_bytes()),
            _ => None,
        }
    }

    pub fn map(&mut self, name: &str) -> Map {
        self.take(name).into_map().unwrap_or_default()
    }

    pub fn list(&mut self, name: &str) -> Vec<Value> {
        if let Value::List(items) = self.take(name) { items } else { Vec::new() }
    }
}

//! An event as its sender makes it.

use crate::{Map, Value, map};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub tag: String,
    /// The whole payload. The masters add `_stamp`, and an agent's `id`.
    pub data: Map,
}

impl Event {
    pub fn new(tag: impl Into<String>, data: Map) -> Self {
        Self { tag: tag.into(), data }
    }

    /// In the envelope that Salt puts around what `event.send` is given.
    pub fn sent(tag: &str, data: Value) -> Self {
        Self::new(tag, map! { "cmd" => "_minion_event", "pretag" => (), "data" => data, "tag" => tag })
    }
}

#[cfg(feature = "wire")]
impl From<&Event> for crate::wire::NewEvent {
    fn from(event: &Event) -> Self {
        Self { tag: event.tag.clone(), data: event.data.encode().into() }
    }
}

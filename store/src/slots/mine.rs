//! The mine. It is filed by function, so that a read visits only the agents that have what it asks for.

use bytes::Bytes;

use super::Slot;

/// By agent id.
pub fn results(function: &str) -> Slot<Bytes> {
    Slot::at(b"m").id(function)
}

/// The functions that an agent has results of, by name.
pub fn functions(id: &str) -> Slot<String> {
    Slot::at(b"h").id(id)
}

//! Where each key and list item of a document was written.

use std::collections::HashMap;

use brine_proto::Value;

use super::Dialect;
use super::node::{self, Content, Node};

/// Built only when a position is wanted, so that documents without errors pay nothing for it.
#[derive(Default)]
pub(crate) struct Outline {
    /// Of its key, if it has one.
    offset: usize,
    value_offset: usize,
    /// By key, or by index in a list.
    children: HashMap<Value, Outline>,
}

impl Outline {
    pub(crate) fn of(text: &str) -> Self {
        node::read(text, Dialect::Yamlex).map(|root| Self::new(root.offset, root)).unwrap_or_default()
    }

    fn new(offset: usize, node: Node) -> Self {
        let children = match node.content {
            Content::Scalar(_) => HashMap::new(),
            Content::List(items) => {
                let item = |(index, item): (usize, Node)| (index.into(), Self::new(item.offset, item));
                items.into_iter().enumerate().map(item).collect()
            }
            Content::Map(entries) => entries
                .into_iter()
                .map(|entry| (entry.key, Self::new(entry.key_offset, entry.value)))
                .collect(),
        };
        Self { offset, value_offset: node.offset, children }
    }

    /// The byte offset of the key at `path`. Of a path that leads on into a scalar, that of the scalar.
    pub(crate) fn offset(&self, path: &[Value]) -> usize {
        match path.split_first() {
            Some(_) if self.children.is_empty() => self.value_offset,
            Some((first, rest)) if let Some(child) = self.children.get(first) => child.offset(rest),
            _ => self.offset,
        }
    }
}

//! Reads parser events into a tree that remembers positions, with aliases and `<<` expanded.

use std::collections::{HashMap, HashSet};

use brine_proto::Value;

use super::libyaml::{Event, Parser, Properties};
use super::problem::Problem;
use super::{ALIAS_BYTES_MAX, DEPTH_MAX, Dialect, scalar};

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

#[derive(Clone)]
pub(super) struct Node {
    pub offset: usize,
    pub tag: Tag,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    None,
    /// The key `<<`.
    Merge,
    Aggregate,
    Reset,
}

#[derive(Clone)]
pub(super) enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub key: Value,
    pub key_offset: usize,
    pub key_tag: Tag,
    pub value: Node,
}

impl Node {
    /// The memory that a copy takes, and how deep it nests.
    fn extent(&self) -> (usize, usize) {
        let text = |value: &Value| match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        let add = |(bytes, depth): (usize, usize), (key_bytes, child): (usize, &Node)| {
            let (child_bytes, child_depth) = child.extent();
            (bytes + key_bytes + child_bytes, depth.max(child_depth + 1))
        };
        let own = (size_of::<Self>(), 0);
        match &self.content {
            Content::Scalar(value) => (own.0 + text(value), 0),
            Content::List(items) => items.iter().map(|item| (0, item)).fold(own, add),
            Content::Map(entries) => {
                entries.iter().map(|entry| (text(&entry.key), &entry.value)).fold(own, add)
            }
        }
    }
}

/// The one document in `text`. An empty text is a null.
pub(super) fn read(text: &str, dialect: Dialect) -> Result<Node, Problem> {
    read_within(text, dialect, ALIAS_BYTES_MAX)
}

pub(super) fn read_within(text: &str, dialect: Dialect, copied_max: usize) -> Result<Node, Problem> {
    let (parser, anchors) = (Parser::new(text), HashMap::new());
    let mut reader = Reader { text, dialect, parser, anchors, copied: 0, copied_max };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => break,
            (Event::DocumentStart, offset) if root.is_some() => {
                return Err(
                    Problem::new(offset, "a second YAML document starts here").hint("remove the `---`")
                );
            }
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
            (event, offset) => root = reader.node(event, offset, 0)?,
        }
    }
    Ok(root.unwrap_or(Node { offset: 0, tag: Tag::None, content: Content::Scalar(Value::Null) }))
}

struct Reader<'text> {
    text: &'text str,
    dialect: Dialect,
    parser: Parser<'text>,
    anchors: HashMap<String, Node>,
    /// The bytes that anchors and aliases have copied so far.
    copied: usize,
    copied_max: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<(Event, usize), Problem> {
        self.parser.next().map_err(|error| Problem::from_syntax(self.text, error))
    }

    /// The next member of a collection, or `None` at its end.
    fn member(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        let (event, offset) = self.next()?;
        self.node(event, offset, depth + 1)
    }

    fn node(&mut self, event: Event, offset: usize, depth: usize) -> Result<Option<Node>, Problem> {
        let (properties, content) = match event {
            Event::Alias(name) => return self.alias(&name, offset, depth).map(Some),
            Event::Scalar { mut properties, text, plain } => {
                let value = scalar_value(&mut properties, text, plain, offset)?;
                (properties, Content::Scalar(value))
            }
            Event::ListStart(_) | Event::MapStart(_) if depth >= DEPTH_MAX => return Err(too_deep(offset)),
            Event::ListStart(properties) => (properties, Content::List(self.items(depth)?)),
            Event::MapStart(properties) => (properties, Content::Map(self.entries(depth)?)),
            _ => return Ok(None),
        };
        let node = Node { offset, tag: self.tag(properties.tag.as_deref(), offset)?, content };
        if let Some(name) = properties.anchor {
            self.anchor(name, &node)?;
        }
        Ok(Some(node))
    }

    fn tag(&self, tag: Option<&str>, offset: usize) -> Result<Tag, Problem> {
        let Some(tag) = tag else { return Ok(Tag::None) };
        match (tag.replace(STANDARD_TAG, "!!").as_str(), self.dialect) {
            ("!" | "!!map" | "!!omap" | "!!seq", _) => Ok(Tag::None),
            ("!!merge", _) => Ok(Tag::Merge),
            ("!aggregate", Dialect::Yamlex) => Ok(Tag::Aggregate),
            ("!reset", Dialect::Yamlex) => Ok(Tag::Reset),
            (tag @ ("!aggregate" | "!reset"), Dialect::Yaml) => {
                Err(Problem::new(offset, format!("`{tag}` needs the yamlex renderer"))
                    .hint("start the file with `#!jinja|yamlex`"))
            }
            (tag, _) => Err(Problem::new(offset, format!("the tag `{tag}` is not supported here"))
                .hint("put a value that starts with `!` in quotes")),
        }
    }

    fn anchor(&mut self, name: String, node: &Node) -> Result<(), Problem> {
        if let Some(first) = self.anchors.get(&name) {
            let message = format!("the anchor `&{name}` is defined twice");
            return Err(Problem::new(node.offset, message).repeats(first.offset));
        }
        self.charge(node.extent().0, node.offset)?;
        self.anchors.insert(name, node.clone());
        Ok(())
    }

    fn alias(&mut self, name: &str, offset: usize, depth: usize) -> Result<Node, Problem> {
        let (bytes, height) = self.anchors.get(name).map(Node::extent).ok_or_else(|| {
            Problem::new(offset, format!("no anchor `&{name}` ends before this alias"))
                .hint("put a value that starts with `*` in quotes")
        })?;
        if depth + height > DEPTH_MAX {
            return Err(too_deep(offset));
        }
        self.charge(bytes, offset)?;
        Ok(self.anchors[name].clone())
    }

    fn charge(&mut self, bytes: usize, offset: usize) -> Result<(), Problem> {
        self.copied += bytes;
        if self.copied > self.copied_max {
            let message = match self.copied_max >> 20 {
                0 => format!("aliases expand to more than {} bytes", self.copied_max),
                mebibytes => format!("aliases expand to more than {mebibytes} MiB"),
            };
            return Err(Problem::new(offset, message));
        }
        Ok(())
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Problem> {
        std::iter::from_fn(|| self.member(depth).transpose()).collect()
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Problem> {
        let (mut own, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.member(depth)? {
            let Some(value) = self.member(depth)? else { break };
            match key.content {
                _ if key.tag == Tag::Merge => merge_into(&mut merged, value)?,
                Content::Scalar(name) => {
                    own.push(Entry { key: name, key_offset: key.offset, key_tag: key.tag, value });
                }
                _ => {
                    return Err(Problem::new(key.offset, "a list or dictionary cannot be a key")
                        .hint("if this is a `{{ }}` that Jinja did not render, put it in quotes"));
                }
            }
        }
        if merged.is_empty() {
            return Ok(own);
        }
        let own_keys: HashSet<&Value> = own.iter().map(|entry| &entry.key).collect();
        merged.retain(|entry| !own_keys.contains(&entry.key));
        merged.append(&mut own);
        Ok(merged)
    }
}

/// Takes the tag out of `properties` if it names the scalar's type.
fn scalar_value(
    properties: &mut Properties,
    text: String,
    plain: bool,
    offset: usize,
) -> Result<Value, Problem> {
    let standard = properties.tag.as_deref().and_then(|tag| tag.strip_prefix(STANDARD_TAG));
    if let Some(kind) = standard.filter(|kind| *kind != "merge") {
        let unreadable = || Problem::new(offset, format!("this cannot be read as `!!{kind}`"));
        let value = scalar::tagged(kind, &text).ok_or_else(unreadable)?;
        properties.tag = None;
        return Ok(value);
    }
    if plain && text == "<<" {
        properties.tag = Some(format!("{STANDARD_TAG}merge"));
    }
    let resolved = if plain || properties.tag.is_some() { scalar::resolve(&text) } else { None };
    Ok(resolved.unwrap_or(Value::Str(text)))
}

fn merge_into(merged: &mut Vec<Entry>, value: Node) -> Result<(), Problem> {
    let maps = match value.content {
        Content::List(maps) => maps,
        _ => vec![value],
    };
    for map in maps.into_iter().rev() {
        let Content::Map(entries) = map.content else {
            return Err(Problem::new(map.offset, "`<<` takes a dictionary, or a list of dictionaries"));
        };
        merged.extend(entries);
    }
    Ok(())
}

fn too_deep(offset: usize) -> Problem {
    Problem::new(offset, format!("this is nested more than {DEPTH_MAX} levels deep"))
}

//! INI files, edited in place: comments, spacing, order and repeated keys all stay.

use std::path::Path;

use anyhow::ensure;
use brine_proto::{Map, Value, map};
use brine_sls::python;

use super::{Document, Encoding, Revision, appended};
use crate::{Arguments, Result};

#[derive(Arguments, Clone)]
pub struct Dialect {
    /// What stands between a key and its value.
    #[arg(default = "=")]
    separator: String,
    /// The file's encoding, if it is not compatible with ASCII or the text is not ASCII.
    encoding: Option<Encoding>,
    /// Writes no spaces around the separator.
    #[arg(default)]
    no_spaces: bool,
}

impl Dialect {
    fn split<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (key, value) = match self.separator.trim() {
            "" => line.trim().split_once(char::is_whitespace)?,
            separator => line.split_once(separator)?,
        };
        Some((key.trim(), value.trim())).filter(|(key, _)| !key.is_empty())
    }

    fn join(&self, indent: &str, key: &str, value: &str) -> String {
        let separator = match self.separator.trim() {
            "" => " ".into(),
            separator if self.no_spaces => separator.into(),
            separator => format!(" {separator} "),
        };
        let deeper = |line: &str| {
            if indent_of(line).len() > indent.len() { line.into() } else { format!("{indent}  {line}") }
        };
        let mut lines = value.lines();
        let first = format!("{indent}{key}{separator}{}", lines.next().unwrap_or_default());
        [first].into_iter().chain(lines.map(deeper)).map(|line| line + "\n").collect()
    }
}

/// An option with its continuation lines, or any other line.
struct Item {
    text: String,
    option: Option<(String, String)>,
}

impl Item {
    fn value_of(&self, wanted: &str) -> Option<&str> {
        self.option.as_ref().filter(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }
}

struct Section {
    /// `None` for what comes before the first header.
    name: Option<String>,
    header: String,
    items: Vec<Item>,
}

pub struct Ini {
    document: Document,
    dialect: Dialect,
    sections: Vec<Section>,
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

impl Ini {
    /// A missing file reads as an empty one.
    pub fn open(path: &Path, dialect: &Dialect) -> Result<Self> {
        let document = Document::open_or_new(path, dialect.encoding)?;
        let mut sections = Vec::new();
        let mut section = Section { name: None, header: String::new(), items: Vec::new() };
        for line in document.text.split_inclusive('\n') {
            let header = line.trim().strip_prefix('[').and_then(|rest| rest.rsplit_once(']'));
            match header.filter(|(_, rest)| rest.is_empty() || rest.trim_start().starts_with(['#', ';'])) {
                Some((name, _)) => {
                    let next = Section { name: Some(name.into()), header: line.into(), items: Vec::new() };
                    sections.push(std::mem::replace(&mut section, next));
                }
                None => section.read_line(line, dialect),
            }
        }
        sections.push(section);
        Ok(Self { document, dialect: dialect.clone(), sections })
    }

    /// The change that the edits so far amount to.
    pub fn revision(&self) -> Result<Option<Revision>> {
        let mut text = String::new();
        for section in &self.sections {
            for piece in [&section.header].into_iter().chain(section.items.iter().map(|item| &item.text)) {
                // Only what was the last line can lack its newline.
                if !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
                text.push_str(piece);
            }
        }
        if text.is_empty() && !self.document.exists() { Ok(None) } else { self.document.revise(&text) }
    }

    /// The top-level options, and each section as a dictionary.
    pub fn to_map(&self) -> Map {
        let names = self.sections.iter().filter_map(|section| section.name.as_deref());
        let mut all = self.options(None).unwrap_or_default();
        all.extend(names.map(|name| (name.into(), self.options(Some(name)).into())));
        all
    }

    /// `None` if there is no such section. Of a repeated key, the last value counts.
    pub fn options(&self, section: Option<&str>) -> Option<Map> {
        let mut parts = self.sections.iter().filter(|part| part.name.as_deref() == section).peekable();
        parts.peek()?;
        Some(parts.flat_map(|part| &part.items).filter_map(|item| item.option.clone()).collect())
    }

    /// Sets top-level options, and those of the sections that are given as dictionaries. Returns the changes.
    pub fn update(&mut self, wanted: &Map) -> Result<Map> {
        let mut changes = Map::new();
        for (name, value) in wanted {
            let name = python::str(name);
            let changed = match value {
                Value::Map(options) => self.update_section(&name, options)?,
                value => self.set(None, &name, value)?,
            };
            if !changed.is_empty() {
                changes.insert(name, changed);
            }
        }
        Ok(changes)
    }

    fn update_section(&mut self, name: &str, options: &Map) -> Result<Map> {
        let is_new = self.options(Some(name)).is_none();
        if is_new {
            ensure!(!name.contains('\n'), "A section's name cannot span lines");
            let last =
                self.sections.last().map(|last| last.items.last().map_or(&last.header, |item| &item.text));
            let gap = if last.is_some_and(|line| !line.trim().is_empty()) { "\n" } else { "" };
            self.sections.push(Section {
                name: Some(name.into()),
                header: format!("{gap}[{name}]\n"),
                items: Vec::new(),
            });
        }
        let mut changes = Map::new();
        for (key, value) in options {
            let key = python::str(key);
            let changed = self.set(Some(name), &key, value)?;
            if !changed.is_empty() {
                changes.insert(key, changed);
            }
        }
        Ok(if is_new { change(Value::Null, self.options(Some(name))) } else { changes })
    }

    fn set(&mut self, section: Option<&str>, key: &str, value: &Value) -> Result<Map> {
        ensure!(value.as_map().is_none(), "The option {key} is a dictionary, but INI sections do not nest");
        let (value, dialect) = (python::str(value), &self.dialect);
        let item = |indent: &str| Item {
            text: dialect.join(indent, key, &value),
            option: Some((key.into(), value.clone())),
        };
        let mut parts: Vec<_> =
            self.sections.iter_mut().filter(|part| part.name.as_deref() == section).collect();
        let mut items = parts.iter_mut().flat_map(|part| &mut part.items);
        if let Some(old) = items.rfind(|item| item.value_of(key).is_some()) {
            let before = old.value_of(key).unwrap_or_default().to_owned();
            if before.lines().map(str::trim).eq(value.lines().map(str::trim)) {
                return Ok(Map::new());
            }
            *old = item(indent_of(&old.text));
            return Ok(change(before, value));
        }
        if let Some(part) = parts.last_mut() {
            let place = part.place_for(key, dialect);
            let neighbour = part.items[..place.start]
                .iter()
                .rev()
                .chain(&part.items[place.end..])
                .find(|item| item.option.is_some());
            let new = item(neighbour.map_or("", |neighbour| indent_of(&neighbour.text)));
            part.items.splice(place, [new]);
        }
        Ok(change(Value::Null, value))
    }

    /// Removes every line of an option, and returns its value.
    pub fn remove_option(&mut self, section: Option<&str>, key: &str) -> Option<Value> {
        let value = self.options(section)?.remove(key)?;
        for part in self.sections.iter_mut().filter(|part| part.name.as_deref() == section) {
            part.items.retain(|item| item.value_of(key).is_none());
        }
        Some(value)
    }

    /// Removes a section, and returns its options.
    pub fn remove_section(&mut self, name: &str) -> Option<Map> {
        let options = self.options(Some(name))?;
        self.sections.retain(|part| part.name.as_deref() != Some(name));
        Some(options)
    }
}

impl Section {
    fn read_line(&mut self, line: &str, dialect: &Dialect) {
        let is_remark = line.trim().is_empty() || line.trim_start().starts_with(['#', ';']);
        if let Some(Item { text, option: Some((_, value)) }) = self.items.last_mut()
            && !is_remark
            && indent_of(line).len() > indent_of(text).len()
        {
            *value = format!("{value}\n{}", line.trim_end());
            *text = appended(text, line);
            return;
        }
        let option =
            dialect.split(line).filter(|_| !is_remark).map(|(key, value)| (key.into(), value.into()));
        self.items.push(Item { text: line.into(), option });
    }

    /// The items that a new option replaces: its own commented-out line, or none after the last that is not blank.
    fn place_for(&self, key: &str, dialect: &Dialect) -> std::ops::Range<usize> {
        let is_dormant = |item: &Item| {
            let uncommented =
                item.text.strip_prefix('#').and_then(|line| dialect.split(line.trim_start_matches('#')));
            uncommented.is_some_and(|(found, _)| found == key)
        };
        let end = self.items.iter().rposition(|item| !item.text.trim().is_empty()).map_or(0, |last| last + 1);
        self.items.iter().position(is_dormant).map_or(end..end, |index| index..index + 1)
    }
}

/// How `changes` shows one option or section.
pub fn change(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! { "before" => before.into(), "after" => after.into() }
}

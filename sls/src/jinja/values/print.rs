//! Values as text.

use std::borrow::Cow;
use std::fmt::Write;

use minijinja::Value;

use super::{Dict, Kind, Object, Python, View, to_data, tuple};
use crate::jinja::error::Result;
use crate::jinja::limits::{self, Depth};
use crate::python::pretty::Shape;
use crate::python::{self, printing};
use crate::yaml::{self, DumpStyle};

pub(super) fn string(value: &Value) -> Result<Cow<'_, str>> {
    match value.usable()?.view() {
        View::Str(text) => Ok(text.into()),
        View::Blank => Ok("".into()),
        View::Other(Object::Module(module)) => Ok(module.text.as_str().into()),
        _ => repr(value).map(Cow::from),
    }
}

pub(super) fn repr(value: &Value) -> Result<String> {
    Printer::print(value, false)
}

/// What `{{ value }}` writes.
pub fn printed(value: &Value) -> Result<Cow<'_, str>> {
    if matches!(value.view(), View::Seq(_) | View::Dict(_)) {
        Printer::print(value, true).map(Cow::from)
    } else {
        string(value)
    }
}

struct Printer {
    out: String,
    /// Salt prints a dictionary's strings so that YAML reads their line breaks and tabs back.
    for_yaml: bool,
}

impl Printer {
    fn print(value: &Value, for_yaml: bool) -> Result<String> {
        let mut printer = Self { out: String::new(), for_yaml };
        printer.value(value, Depth::default()).map(|()| printer.out)
    }

    fn value(&mut self, value: &Value, depth: Depth) -> Result<()> {
        match value.view() {
            View::Str(text) if value.is_safe() => {
                _ = write!(self.out, "Markup({})", printing::text_repr(text))
            }
            View::Str(text) => printing::write_text(&mut self.out, text),
            View::Seq(seq) => match seq.kind {
                Kind::Range(start, stop, 1) => _ = write!(self.out, "range({start}, {stop})"),
                Kind::Range(start, stop, step) => _ = write!(self.out, "range({start}, {stop}, {step})"),
                kind => self.sequence(brackets(kind, seq.len()), &seq.to_vec(), depth)?,
            },
            View::Dict(dict) if dict.is_ordered() && !self.for_yaml => {
                self.sequence(ordered_brackets(dict), &pairs(dict), depth)?
            }
            View::Dict(dict) => self.dict(dict, depth)?,
            View::Undefined(_) | View::Blank => self.out.push_str("Undefined"),
            View::Other(Object::DictView(view)) => {
                let prefix = if view.dict.dict()?.is_ordered() { "o" } else { "" };
                self.sequence((&format!("{prefix}{}([", view.part.name()), "])"), &value.items()?, depth)?;
            }
            View::Other(Object::Namespace(attributes)) => {
                self.out.push_str("<Namespace ");
                self.dict(attributes, depth)?;
                self.out.push('>');
            }
            View::Other(Object::Macro(definition)) => _ = write!(self.out, "<Macro '{}'>", definition.name),
            View::Other(object) => _ = write!(self.out, "<{} object>", object.type_name()),
            _ => self.out.push_str(&python::repr(&to_data(value)?)),
        }
        limits::text(self.out.len())
    }

    fn sequence(&mut self, (open, close): (&str, &str), items: &[Value], depth: Depth) -> Result<()> {
        let depth = depth.deeper()?;
        self.out.push_str(open);
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { ", " });
            self.value(item, depth)?;
        }
        self.out.push_str(close);
        Ok(())
    }

    fn dict(&mut self, dict: &Dict, depth: Depth) -> Result<()> {
        let depth = depth.deeper()?;
        self.out.push('{');
        for (index, (key, item)) in dict.entries().iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { ", " });
            self.value(key, depth)?;
            self.out.push_str(": ");
            match item.view() {
                View::Str(text) if self.for_yaml && text.contains(['\n', '\r', '\t']) => {
                    let style =
                        DumpStyle { scalar_quote: Some('"'), width: usize::MAX, ..DumpStyle::default() };
                    self.out.push_str(yaml::dump(&text.into(), &style).trim_end());
                }
                View::Undefined(_) | View::Blank if self.for_yaml => self.out.push_str(&string(item)?),
                _ => self.value(item, depth)?,
            }
        }
        self.out.push('}');
        Ok(())
    }
}

fn brackets(kind: Kind, length: usize) -> (&'static str, &'static str) {
    match (kind, length) {
        (Kind::Set, 0) => ("set(", ")"),
        (Kind::Set, _) => ("{", "}"),
        (Kind::Tuple, 1) => ("(", ",)"),
        (Kind::Tuple | Kind::Group, _) => ("(", ")"),
        _ => ("[", "]"),
    }
}

fn ordered_brackets(dict: &Dict) -> (&'static str, &'static str) {
    if dict.len() == 0 { ("OrderedDict(", ")") } else { ("OrderedDict([", "])") }
}

fn pairs(dict: &Dict) -> Vec<Value> {
    dict.entries().into_iter().map(|(key, value)| tuple(vec![key, value])).collect()
}

/// Python's `pprint.pformat`.
pub fn pretty(value: &Value) -> Result<String> {
    fn shape(value: &Value) -> Result<Shape> {
        Ok(match value.view() {
            View::Str(text) if !value.is_safe() => Shape::Text(text.into()),
            View::Seq(seq) if !matches!(seq.kind, Kind::Range(..)) => {
                let (open, close) = brackets(seq.kind, seq.len());
                Shape::sequence(open, seq.iter().map(|item| shape(&item)).collect::<Result<_>>()?, close)
            }
            View::Dict(dict) if dict.is_ordered() => {
                let (open, close) = ordered_brackets(dict);
                Shape::sequence(open, pairs(dict).iter().map(shape).collect::<Result<_>>()?, close)
            }
            View::Dict(dict) => {
                let entries =
                    dict.entries().into_iter().map(|(key, item)| Ok((to_data(&key)?, shape(&item)?)));
                Shape::dict(entries.collect::<Result<_>>()?)
            }
            _ => Shape::Atom(repr(value)?),
        })
    }
    // Printing it plainly first holds it to the limits on depth and size.
    repr(value).and_then(|_| Ok(shape(value)?.format(1)))
}

pub fn join<T: AsRef<str>>(separator: &str, parts: impl IntoIterator<Item = Result<T>>) -> Result<String> {
    let mut joined = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        joined.push_str(if index == 0 { "" } else { separator });
        joined.push_str(part?.as_ref());
        limits::text(joined.len())?;
    }
    Ok(joined)
}

/// Jinja's `Markup`: text that counts as escaped for HTML. Salt's `json` and `yaml` filters return it too.
pub fn markup(text: String) -> Value {
    Value::from_safe_string(text)
}

/// Text that is markup if `original` is.
pub fn like(original: &Value, text: String) -> Value {
    if original.is_safe() { markup(text) } else { text.into() }
}

pub fn escape(value: &Value) -> Result<Value> {
    if value.is_safe() {
        return Ok(value.clone());
    }
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    Ok(markup(
        entities.iter().fold(string(value)?.into_owned(), |text, (c, entity)| text.replace(*c, entity)),
    ))
}

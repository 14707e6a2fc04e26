//! JSON as Python's `json` module writes it.

use std::fmt::Write;

use brine_proto::Value;

use super::pretty::key_order;
use super::printing::{float_repr, str};
use crate::{Error, Location};

/// The options of `json.dumps`. The default is Salt's: one line, keys as they come, any script kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonStyle {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
}

pub fn dumps(value: &Value, style: &JsonStyle) -> String {
    dumps_separated(value, style, (if style.indent.is_some() { "," } else { ", " }, ": "))
}

/// [`dumps`] with Python's `separators`: what follows an item, and what follows a key.
pub fn dumps_separated(value: &Value, style: &JsonStyle, separators: (&str, &str)) -> String {
    let mut writer = Writer { out: String::new(), style, separators, depth: 0 };
    writer.value(value);
    writer.out
}

/// Reads JSON. The error's place is in a file called `<json>`.
pub fn loads(text: &str) -> Result<Value, Error> {
    load(text, "<json>")
}

/// Reads JSON that came from `file`.
pub fn load(text: &str, file: &str) -> Result<Value, Error> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let line = error.line().max(1);
        let text = text.lines().nth(line - 1).unwrap_or_default().to_owned();
        let column = text.char_indices().take_while(|(at, _)| *at < error.column()).count().max(1);
        Error::new(format!("invalid JSON: {cause}")).at(Location { file: file.into(), line, column, text })
    })
}

struct Writer<'a> {
    out: String,
    style: &'a JsonStyle,
    separators: (&'a str, &'a str),
    depth: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.out.push_str("null"),
            Value::Bool(flag) => _ = write!(self.out, "{flag}"),
            Value::Int(number) => _ = write!(self.out, "{number}"),
            Value::Float(number) if number.is_nan() => self.out.push_str("NaN"),
            Value::Float(number) => self.out.push_str(&float_repr(*number).replace("inf", "Infinity")),
            Value::Str(text) => self.text(text),
            Value::Bytes(bytes) => self.text(&String::from_utf8_lossy(bytes)),
            Value::List(items) => self.container(['[', ']'], items, Self::value),
            Value::Map(map) => {
                let mut entries = Vec::from_iter(map);
                if self.style.sort_keys {
                    entries.sort_by(|a, b| key_order(a.0, b.0));
                }
                self.container(['{', '}'], &entries, |writer, (key, item)| {
                    writer.key(key);
                    writer.out.push_str(writer.separators.1);
                    writer.value(item);
                });
            }
        }
    }

    fn key(&mut self, key: &Value) {
        match key {
            Value::Str(_) | Value::Bytes(_) => self.value(key),
            Value::List(_) | Value::Map(_) => self.text(&str(key)),
            _ => self.text(&dumps(key, self.style)),
        }
    }

    fn container<T>(&mut self, [open, close]: [char; 2], items: &[T], write: impl Fn(&mut Self, &T)) {
        self.out.push(open);
        self.depth += 1;
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { self.separators.0 });
            self.new_line();
            write(self, item);
        }
        self.depth -= 1;
        if !items.is_empty() {
            self.new_line();
        }
        self.out.push(close);
    }

    fn new_line(&mut self) {
        if let Some(indent) = self.style.indent {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(' ', indent * self.depth));
        }
    }

    fn text(&mut self, text: &str) {
        self.out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                c if c < ' ' || (c > '~' && self.style.ensure_ascii) => {
                    c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(self.out, "\\u{unit:04x}"));
                }
                c => self.out.push(c),
            }
        }
        self.out.push('"');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_order_indent_and_escape() {
        let value = loads(r#"{"b": [1, 2.0, {}], "a": "é😀"}"#).unwrap();
        assert_eq!(dumps(&value, &JsonStyle::default()), r#"{"b": [1, 2.0, {}], "a": "é😀"}"#);
        assert_eq!(
            dumps(&value, &JsonStyle { indent: Some(1), sort_keys: true, ensure_ascii: true }),
            "{\n \"a\": \"\\u00e9\\ud83d\\ude00\",\n \"b\": [\n  1,\n  2.0,\n  {}\n ]\n}"
        );
    }

    #[test]
    fn an_error_has_its_place() {
        let at = load("{\n \"é\": nope}", "a.json").unwrap_err().at.unwrap();
        assert_eq!((at.file.as_str(), at.line, at.column), ("a.json", 2, 8));
    }
}

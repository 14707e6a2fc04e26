//! The `nested` outputter, and its red variant for agents that did not return.

use brine_proto::{Map, Value};
use brine_sls::python;

use super::palette::{Colour, Palette};
use super::text;

/// `failed` turns the keys and rules red.
pub fn render(value: &Value, palette: Palette, indent: usize, failed: bool) -> String {
    let mut nested = Nested { palette, failed, text: String::new() };
    nested.value(value, indent, "");
    nested.text
}

/// Each agent's name over the reason why it has no result.
pub fn render_silence(reasons: &Map, palette: Palette) -> String {
    let mut lines = Vec::new();
    for (agent, reason) in text::sorted(reasons) {
        lines.push(palette.paint(Colour::Cyan, &python::str(agent)) + ":");
        lines.extend(
            python::str(reason).split('\n').map(|line| palette.paint(Colour::Red, &format!("    {line}"))),
        );
    }
    lines.join("\n")
}

struct Nested {
    palette: Palette,
    failed: bool,
    text: String,
}

impl Nested {
    fn value(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::Str(text) => self.paragraph(text, indent, bullet),
            Value::Bytes(bytes) => match std::str::from_utf8(bytes) {
                Ok(text) => self.paragraph(text, indent, bullet),
                Err(_) => self.paragraph(&python::repr(value), indent, bullet),
            },
            Value::List(items) => items.iter().for_each(|item| self.item(item, indent)),
            Value::Map(map) => self.map(map, indent),
            scalar => {
                self.line(indent, Colour::LightYellow, &format!("{bullet}{}", python::str(scalar)), "\n")
            }
        }
    }

    fn paragraph(&mut self, text: &str, indent: usize, bullet: &str) {
        let hanging = " ".repeat(bullet.len());
        for (index, line) in text::lines(text).enumerate() {
            let lead = if index == 0 { bullet } else { &hanging };
            self.line(indent, Colour::Green, &[lead, &self.palette.without_escapes(line)].concat(), "\n");
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if matches!(item, Value::List(_) | Value::Map(_)) {
            self.line(indent, self.unless_failed(Colour::Green), "|_", "\n");
            self.value(item, indent + 2, "");
        } else {
            self.value(item, indent, "- ");
        }
    }

    fn map(&mut self, map: &Map, indent: usize) {
        let colour = self.unless_failed(Colour::Cyan);
        if indent > 0 {
            self.line(indent, colour, "----------", "\n");
        }
        for (key, value) in text::sorted(map) {
            self.line(indent, colour, &python::str(key), ":\n");
            self.value(value, indent + 4, "");
        }
    }

    fn unless_failed(&self, colour: Colour) -> Colour {
        if self.failed { Colour::Red } else { colour }
    }

    fn line(&mut self, indent: usize, colour: Colour, text: &str, end: &str) {
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.text += &self.palette.paint(colour, text);
        self.text += end;
    }
}

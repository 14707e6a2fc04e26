//! Python's `pprint`.

use std::cmp::Ordering;

use brine_proto::Value;

use super::printing::{repr, text_repr};
use super::text::{is_space, split_lines};

const WIDTH: usize = 80;

/// Python's `pprint.pformat(value)`.
pub fn pformat(value: &Value) -> String {
    pformat_indented(value, 1)
}

/// [`pformat`] with `indent` columns for each level.
pub fn pformat_indented(value: &Value, indent: usize) -> String {
    Shape::of(value).format(indent)
}

/// The order in which Python sorts keys. Kinds that it cannot compare go by their type's name.
pub(super) fn key_order(a: &Value, b: &Value) -> Ordering {
    let number = |key: &Value| key.as_f64().or(key.as_bool().map(f64::from));
    let rank = |key: &Value| (!key.is_null(), number(key).is_none(), key.as_str().is_some());
    rank(a).cmp(&rank(b)).then_with(|| match (number(a), number(b)) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        _ => a.as_str().cmp(&b.as_str()),
    })
}

/// A value, reduced to what decides where its lines break.
pub(crate) enum Shape {
    Atom(String),
    Text(String),
    /// The opening bracket, the items with their `key: ` labels, and the closing bracket.
    Group(&'static str, Vec<(String, Shape)>, &'static str),
}

impl Shape {
    fn of(value: &Value) -> Self {
        match value {
            Value::Str(text) => Self::Text(text.clone()),
            Value::List(items) => Self::sequence("[", items.iter().map(Self::of).collect(), "]"),
            Value::Map(map) => {
                Self::dict(map.iter().map(|(key, item)| (key.clone(), Self::of(item))).collect())
            }
            _ => Self::Atom(repr(value)),
        }
    }

    pub(crate) fn sequence(open: &'static str, items: Vec<Shape>, close: &'static str) -> Self {
        Self::Group(open, items.into_iter().map(|item| (String::new(), item)).collect(), close)
    }

    pub(crate) fn dict(mut entries: Vec<(Value, Shape)>) -> Self {
        entries.sort_by(|a, b| key_order(&a.0, &b.0));
        Self::Group("{", entries.into_iter().map(|(key, item)| (repr(&key) + ": ", item)).collect(), "}")
    }

    pub(crate) fn format(&self, indent: usize) -> String {
        let mut out = String::new();
        self.write(&mut out, indent.clamp(1, WIDTH), 0, 0);
        out
    }

    fn on_one_line(&self) -> String {
        match self {
            Self::Atom(text) => text.clone(),
            Self::Text(text) => text_repr(text),
            Self::Group(open, items, close) => {
                let items =
                    Vec::from_iter(items.iter().map(|(label, item)| label.clone() + &item.on_one_line()));
                format!("{open}{}{close}", items.join(", "))
            }
        }
    }

    /// `trailing` is the room that the brackets and commas after this value need.
    fn write(&self, out: &mut String, indent: usize, column: usize, trailing: usize) {
        let line = self.on_one_line();
        let fits = column + line.chars().count() + trailing <= WIDTH;
        match self {
            Self::Text(text) if !fits && !text.is_empty() => write_long_text(out, text, column, trailing),
            Self::Group(open, items, close) if !fits => {
                out.push_str(&format!("{open}{}", " ".repeat(indent - 1)));
                let column = column + open.len() + indent - 1;
                for (index, (label, item)) in items.iter().enumerate() {
                    if index > 0 {
                        out.push_str(&format!(",\n{}", " ".repeat(column)));
                    }
                    out.push_str(label);
                    let trailing = if index + 1 == items.len() { trailing + close.len() } else { 1 };
                    item.write(out, indent, column + label.chars().count(), trailing);
                }
                out.push_str(close);
            }
            _ => out.push_str(&line),
        }
    }
}

/// Writes adjacent literals, broken at line ends and then between words.
fn write_long_text(out: &mut String, text: &str, column: usize, trailing: usize) {
    let parentheses = usize::from(column == 0);
    let (column, trailing) = (column + parentheses, trailing + parentheses);
    let mut literals = Vec::new();
    let mut unread = text.len();
    for line in split_lines(text, true) {
        let (mut start, mut end) = (0, 0);
        while end < line.len() {
            let rest = line[end..].trim_start_matches(|c| !is_space(c)).trim_start_matches(is_space);
            let next = line.len() - rest.len();
            let needed =
                text_repr(&line[start..next]).chars().count() + if next == unread { trailing } else { 0 };
            if column + needed > WIDTH && start < end {
                literals.push(text_repr(&line[start..end]));
                start = end;
            }
            end = next;
        }
        literals.push(text_repr(&line[start..]));
        unread -= line.len();
    }
    let joined = literals.join(&format!("\n{}", " ".repeat(column)));
    out.push_str(&if parentheses == 1 && literals.len() > 1 { format!("({joined})") } else { joined });
}

#[cfg(test)]
mod tests {
    use brine_proto::map;

    use super::*;

    #[test]
    fn long_values_break_and_keys_are_sorted() {
        let (word, long) = ("w".repeat(40), format!("{0} {0}", "w".repeat(40)));
        let value = map! { "b" => vec![&word, &word], "a" => long, 1 => true };
        let expected =
            format!("{{1: True,\n 'a': '{word} '\n      '{word}',\n 'b': ['{word}',\n       '{word}']}}");
        assert_eq!(pformat(&value.into()), expected);
    }
}

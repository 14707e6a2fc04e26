//! The outputters for scripts, which have no colours.

use brine_proto::Value;
use brine_sls::data::one_or_many;
use brine_sls::python::json::JsonStyle;
use brine_sls::yaml::{DumpStyle, Flow};
use brine_sls::{python, yaml};

use super::text;

/// The widest indentation that `--out-indent` can ask for.
const INDENT_MAX: i64 = 64;

/// `output_indent`, understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indent {
    Default,
    Spaces(usize),
    SingleLine,
    /// The default, with JSON's keys sorted.
    Pretty,
}

impl Indent {
    pub fn parse(setting: &Value) -> anyhow::Result<Self> {
        Ok(match (setting, setting.as_i64()) {
            (Value::Null, _) => Self::Default,
            (Value::Str(word), _) if word == "pretty" => Self::Pretty,
            (_, Some(..0)) => Self::SingleLine,
            (_, Some(spaces @ 0..=INDENT_MAX)) => Self::Spaces(spaces as usize),
            _ => anyhow::bail!("`output_indent` must be `pretty` or a whole number up to {INDENT_MAX}"),
        })
    }
}

pub fn json(value: &Value, indent: Indent) -> String {
    let spaces = match indent {
        Indent::Default | Indent::Pretty => Some(4),
        Indent::Spaces(spaces) => Some(spaces),
        Indent::SingleLine => None,
    };
    python::json::dumps(
        value,
        &JsonStyle { indent: spaces, sort_keys: indent == Indent::Pretty, ensure_ascii: false },
    )
}

pub fn yaml(value: &Value, indent: Indent) -> String {
    let style = match indent {
        Indent::Default | Indent::Pretty => DumpStyle::default(),
        Indent::Spaces(indent) => DumpStyle { indent, ..DumpStyle::default() },
        Indent::SingleLine => DumpStyle { flow: Flow::Inline, ..DumpStyle::default() },
    };
    yaml::dump(value, &style)
}

pub fn pprint(value: &Value, indent: Indent) -> String {
    python::pformat_indented(value, if let Indent::Spaces(spaces) = indent { spaces } else { 1 })
}

/// Every line of a result behind its agent's id.
pub fn txt(value: &Value) -> String {
    let Value::Map(results) = value else {
        return value.as_str().map_or_else(|| python::pformat(value), str::to_owned);
    };
    let mut text = String::new();
    for (id, result) in results {
        let id = python::str(id);
        match result {
            Value::Str(result) => text.extend(text::lines(result).flat_map(|line| [&id, ": ", line, "\n"])),
            result => text.extend([&id, ": ", &python::str(result), "\n"]),
        }
    }
    text
}

/// The results without their ids, and those that are lists an item a line.
pub fn values_only(value: &Value) -> String {
    let results = value.as_map().map_or_else(|| vec![value], |results| results.values().collect());
    let items = results.into_iter().flat_map(one_or_many);
    items.map(python::str).collect::<Vec<_>>().join("\n")
}

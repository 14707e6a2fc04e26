//! YAML 1.1 as Salt reads and writes it.

mod construct;
mod dump;
mod libyaml;
mod node;
mod outline;
mod problem;
mod scalar;

use brine_proto::Value;
pub use dump::{DumpStyle, Flow, dump, dump_shared};
pub(crate) use outline::Outline;
pub(crate) use problem::Problem;

use crate::Error;
use crate::data::Marks;
use crate::source::Source;

/// How deep lists and dictionaries may nest.
pub const DEPTH_MAX: usize = 100;

/// How much memory the copies behind one document's anchors and aliases may take.
pub const ALIAS_BYTES_MAX: usize = 128 << 20;

/// How much they may take for each byte of a request or an argument, of which anyone can send many.
const ALIAS_GROWTH_MAX: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Yaml,
    /// With `!aggregate` and `!reset`, and repeated keys allowed.
    Yamlex,
}

/// Reads one document. `file` names it in errors.
pub fn load(text: &str, file: &str) -> Result<Value, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let (value, _) =
        parse(text, Dialect::Yaml).map_err(|problem| Source::new(file, text).explain(problem))?;
    Ok(value)
}

/// Reads a document from someone who must not be able to fill the memory with a few aliases.
pub fn load_untrusted(text: &str) -> Result<Value, Error> {
    let text = text.trim_start_matches('\u{feff}');
    parse_in_proportion(text).map_err(|problem| Source::new("<request>", text).explain(problem))
}

fn parse_in_proportion(text: &str) -> Result<Value, Problem> {
    construct::plain(node::read_within(
        text,
        Dialect::Yaml,
        (text.len() * ALIAS_GROWTH_MAX).min(ALIAS_BYTES_MAX),
    )?)
}

/// Reads a word as Salt reads a command-line argument: as YAML where that was plainly meant, or as text.
pub fn argument(word: &str) -> Value {
    let trimmed = word.trim();
    let is_text = matches!(trimmed, "" | "---" | "..." | "|" | "!")
        || word.contains(['\t', '\r', '\n'])
        || word.contains('_') && trimmed.chars().all(|letter| letter == '_' || letter.is_ascii_digit());
    match word {
        _ if is_text => word.into(),
        "None" => Value::Null,
        _ => match parse_in_proportion(word) {
            Ok(Value::Str(_) | Value::Null) if word.contains('#') => word.into(),
            Ok(value) if word.contains('#') => value,
            Ok(Value::Map(_)) if !word.starts_with('{') => word.into(),
            Ok(Value::List(_)) if !word.starts_with('[') => word.into(),
            Ok(Value::Bytes(_)) | Err(_) => word.into(),
            Ok(value) => value,
        },
    }
}

pub(crate) fn parse(text: &str, dialect: Dialect) -> Result<(Value, Marks), Problem> {
    let root = node::read(text, dialect)?;
    match dialect {
        Dialect::Yaml => Ok((construct::plain(root)?, Marks::default())),
        Dialect::Yamlex => Ok(construct::yamlex(root)),
    }
}

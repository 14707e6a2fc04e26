//! Turns libyaml's complaints into ones that name the slip and its mend.

use super::libyaml::SyntaxError;
use crate::{Error, Location};

const QUOTE_IT: &str = "put the value in quotes";

/// An error at a byte offset of the YAML text, which Jinja may have produced.
#[derive(Debug)]
pub(crate) struct Problem {
    offset: usize,
    message: String,
    hint: Option<String>,
    /// Where the thing that this repeats was first written.
    first: Option<usize>,
}

impl Problem {
    pub(super) fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into(), hint: None, first: None }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn repeats(self, first: usize) -> Self {
        Self { first: Some(first), ..self }
    }

    pub(crate) fn into_error(self, locate: impl Fn(usize) -> Location) -> Error {
        let at = locate(self.offset);
        let repeat = self.first.map(&locate).map(|first| match first == at {
            true => "this line is written more than once, so it needs a variable in its key".to_owned(),
            false => format!("the first is at {}:{}", first.file, first.line),
        });
        Error { message: self.message, at: Some(at), hint: self.hint.or(repeat) }
    }

    pub(super) fn from_syntax(text: &str, error: SyntaxError) -> Self {
        let offset = text.floor_char_boundary(error.offset);
        let (context, start) = error.context.unwrap_or((String::new(), offset));
        let start = text.floor_char_boundary(start);
        let as_reported = Self::new(offset, format!("{} {context}", error.problem).trim_end());
        match error.problem.as_str() {
            _ if text[offset..].starts_with('\t') => {
                Self::new(offset, "Illegal tab character").hint("indent with spaces")
            }
            "could not find expected ':'" => missing_colon(text, start),
            "mapping values are not allowed in this context" => match bare_line_before(text, offset) {
                Some(line) => missing_colon(text, line),
                None => as_reported.hint("check this line's indentation; quote a value that contains `: `"),
            },
            "did not find expected ',' or ']'" => {
                Self::new(start, "this `[` is never closed").hint("add the `]`, or a comma between its items")
            }
            "did not find expected ',' or '}'" => Self::new(start, "this `{` is never closed")
                .hint("add the `}`, or a comma between its entries"),
            "found unexpected end of stream" => Self::new(start, "this quote is never closed"),
            "found unknown escape character" => {
                as_reported.hint("use single quotes, in which a backslash is an ordinary character")
            }
            "did not find expected key"
                if let Some(line) = bare_line_before(text, offset)
                    && text[line..].starts_with(['\'', '"'])
                    && !text[..line].trim_end().ends_with('-') =>
            {
                missing_colon(text, line)
            }
            "did not find expected key" | "did not find expected '-' indicator" => as_reported.hint(
                "line this up with the entries before it; a quoted value must end at its closing quote",
            ),
            "found character that cannot start any token" => as_reported.hint(QUOTE_IT),
            _ if context.ends_with("an alias") || context.ends_with("an anchor") => {
                Self::new(start, "a value that starts with `*` or `&` is read as an alias or an anchor")
                    .hint(QUOTE_IT)
            }
            _ => as_reported,
        }
    }
}

fn missing_colon(text: &str, offset: usize) -> Problem {
    let key = text[offset..].lines().next().unwrap_or_default().trim_end();
    Problem::new(offset, format!("a colon is missing after `{key}`"))
        .hint("a key ends in a colon, with a space or a new line after it")
}

/// Where the text starts on the last line before that of `offset`, if it has no key: YAML then reads
/// both lines as one scalar, and stumbles only on the second.
fn bare_line_before(text: &str, offset: usize) -> Option<usize> {
    let (mut before, current) = text[..offset].rsplit_once('\n')?;
    if current.contains(": ") || current.trim_start().starts_with("- ") && current.contains(':') {
        return None;
    }
    loop {
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before[start..].trim_start_matches([' ', '-']);
        if !line.trim().is_empty() && !line.starts_with('#') {
            let has_key = line.contains(": ") || line.trim_end().ends_with(':');
            return (!has_key).then_some(before.len() - line.len());
        }
        before = &before[..start.checked_sub(1)?];
    }
}

//! Errors on their way through minijinja, and how they come out pointing at the user's source.

use std::error::Error as _;
use std::sync::Arc;

use brine_proto::suggest;
pub use minijinja::Error;
use minijinja::ErrorKind;

use super::limits::STEPS_MAX;
use super::source::{Source, Sources};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an error with a formatted message.
macro_rules! fail {
    ($($format:tt)*) => {
        return Err($crate::jinja::error::error(format!($($format)*)))
    };
}
pub(super) use fail;

pub fn error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// An error that travels inside minijinja's own.
#[derive(Debug, thiserror::Error)]
pub enum Carried {
    /// It may have a hint, and a place of its own.
    #[error(transparent)]
    Plain(crate::Error),
    #[error("Jinja variable '{0}' is undefined")]
    UndefinedVariable(String),
    /// Its place is in text that a template made: the given file, or else the one that is running.
    #[error("{0}")]
    InOutput(crate::Error, Option<Arc<Source>>),
}

impl From<Carried> for Error {
    fn from(carried: Carried) -> Self {
        Self::from(ErrorKind::InvalidOperation).with_source(carried)
    }
}

pub fn carry(error: crate::Error) -> Error {
    Carried::Plain(error).into()
}

/// Adds "did you mean" where one of `known` is close to `typed`.
pub fn misspelt<'a>(message: String, typed: &str, known: impl IntoIterator<Item = &'a str>) -> crate::Error {
    let hint = suggest::closest(typed, known).map(|name| format!("did you mean `{name}`?"));
    crate::Error { message, at: None, hint }
}

/// Gives an error its place. `globals` are the names that every template of this render knows.
pub fn explain(error: &Error, sources: &Sources, globals: &[&str]) -> crate::Error {
    let chain = Vec::from_iter(std::iter::successors(Some(error), |&error| error.source()?.downcast_ref()));
    let cause = chain.last().unwrap_or(&error);
    let place =
        chain.iter().rev().find_map(|error| Some((sources.get(error.name()?)?, error.range()?.start)));
    let at = place.as_ref().map(|(source, offset)| source.locate_generated(*offset));
    let source = place.as_ref().map(|(source, _)| source);
    let explained = match cause.source().and_then(|carried| carried.downcast_ref()) {
        Some(Carried::Plain(error)) => error.clone(),
        Some(carried @ Carried::UndefinedVariable(name)) => {
            let assigned = source.iter().flat_map(|source| source.assigned());
            let known = assigned.chain(globals.iter().copied()).filter(|known| known != name);
            let error = misspelt(carried.to_string(), name, known);
            let fallback =
                format!("set or import `{name}` before this line, or write `{name} | default(...)`");
            crate::Error { hint: error.hint.or(Some(fallback)), ..error }
        }
        Some(Carried::InOutput(error, Some(file))) => trace_back(error, Some(file), 1),
        Some(Carried::InOutput(error, None)) => {
            trace_back(error, source, at.as_ref().map_or(1, |at| at.line))
        }
        None => describe(cause),
    };
    crate::Error { at: explained.at.or(at), ..explained }
}

fn describe(error: &Error) -> crate::Error {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            crate::Error::new(format!("the template takes more than {STEPS_MAX} steps"))
                .hint("look for a loop that never ends, such as one that appends to the list it walks")
        }
        (_, Some("recursion limit exceeded")) => {
            crate::Error::new("macros, imports or includes nest too deeply")
                .hint("look for a macro that always calls itself, or a file that imports itself")
        }
        (_, Some(detail)) => crate::Error::new(detail),
        (kind, None) => crate::Error::new(kind.to_string()),
    }
}

/// Moves an error from captured output, which has no source map, to the line of `source` that reads the same.
fn trace_back(error: &crate::Error, source: Option<&Arc<Source>>, first_line: usize) -> crate::Error {
    let Some(in_output) = &error.at else { return error.clone() };
    let at = source.and_then(|source| source.find_line(in_output, first_line + in_output.line - 1));
    let message = match at {
        Some(_) => error.message.clone(),
        None => {
            format!("{}, in line {} of the loaded text: {}", error.message, in_output.line, in_output.text)
        }
    };
    crate::Error { message, at, hint: error.hint.clone() }
}

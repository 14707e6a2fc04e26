//! Errors that point into the user's own source.

use std::{fmt, io};

use brine_proto::suggest::closest;
use brine_proto::value::ShapeError;

/// A place in a file as the user wrote it. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The text of that line.
    pub text: String,
}

/// What is wrong, where, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    pub at: Option<Location>,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), at: None, hint: None }
    }

    pub fn at(self, at: Location) -> Self {
        Self { at: Some(at), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Puts what was being done in front of the message.
    pub fn during(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// Hints at the candidate that `typed` most likely misspells, if there is one.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(typed, candidates).filter(|meant| *meant != typed) {
            Some(meant) => self.hint(format!("did you mean `{meant}`?")),
            None => self,
        }
    }
}

/// Everything that is wrong with a tree, so that one run shows it all.
pub type Errors = Vec<Error>;

impl From<Error> for Errors {
    fn from(error: Error) -> Self {
        vec![error]
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<ShapeError> for Error {
    fn from(error: ShapeError) -> Self {
        Self::new(format!("the setting {error}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.at {
            Some(Location { file, line, column, text }) => {
                write!(formatter, "{file}:{line}:{column}: {}\n    {text}\n    ", self.message)?;
                write!(formatter, "{}^", " ".repeat(column.saturating_sub(1)))?;
            }
            None => formatter.write_str(&self.message)?,
        }
        self.hint.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

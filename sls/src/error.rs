//! Errors that point into the user's own source.

use std::fmt;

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

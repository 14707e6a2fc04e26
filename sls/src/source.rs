//! The text that data was read from, kept so that any part of the data can be traced to its line.

use std::fmt;
use std::sync::{Arc, OnceLock};

use brine_proto::Value;

use crate::jinja::Rendered;
use crate::yaml::{Outline, Problem};
use crate::{Error, Location};

pub struct Source {
    file: String,
    text: Text,
    outline: OnceLock<Outline>,
    line_starts: OnceLock<Vec<usize>>,
}

enum Text {
    Written(String),
    Rendered(Rendered),
}

impl Source {
    pub fn new(file: &str, text: &str) -> Self {
        Self::of(file, Text::Written(text.trim_start_matches('\u{feff}').to_owned()))
    }

    /// A template's output, whose places lead back into the template.
    pub fn rendered(file: &str, rendered: Rendered) -> Self {
        Self::of(file, Text::Rendered(rendered))
    }

    fn of(file: &str, text: Text) -> Self {
        Self { file: file.to_owned(), text, outline: OnceLock::new(), line_starts: OnceLock::new() }
    }

    pub fn text(&self) -> &str {
        match &self.text {
            Text::Written(text) => text,
            Text::Rendered(rendered) => &rendered.text,
        }
    }

    /// Where the keys and list indexes of `path` lead, or as far as they do.
    pub fn locate(&self, path: &[Value]) -> Location {
        self.locate_offset(self.outline.get_or_init(|| Outline::of(self.text())).offset(path))
    }

    pub(crate) fn start(&self) -> Location {
        self.locate_offset(0)
    }

    pub(crate) fn explain(&self, problem: Problem) -> Error {
        problem.into_error(|offset| self.locate_offset(offset))
    }

    /// The user's own source for a place in this text.
    pub(crate) fn trace(&self, at: Location) -> Location {
        match &self.text {
            Text::Written(_) => at,
            Text::Rendered(rendered) => rendered.locate(at.line, at.column).unwrap_or(at),
        }
    }

    fn locate_offset(&self, offset: usize) -> Location {
        let text = self.text();
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(newline, _)| newline + 1)).collect()
        });
        let offset = text.floor_char_boundary(offset);
        let line = starts.partition_point(|start| *start <= offset);
        let start = starts[line - 1];
        let column = text[start..offset].chars().count() + 1;
        let text = text[start..].lines().next().unwrap_or_default().to_owned();
        self.trace(Location { file: self.file.clone(), line, column, text })
    }
}

/// A part of a document. It is cheap to make and to clone: its line is looked for only when asked.
#[derive(Clone, Default)]
pub(crate) enum Place {
    /// The data came from no text.
    #[default]
    Unknown,
    Root(Arc<Source>),
    Child(Arc<(Place, Value)>),
}

impl Place {
    /// The place of a key, or of a list index, under this one.
    pub fn child(&self, key: impl Into<Value>) -> Self {
        Self::Child(Arc::new((self.clone(), key.into())))
    }

    /// The place of the scalar here, rather than of its key.
    pub fn scalar(&self) -> Self {
        self.child(Value::Null)
    }

    pub fn location(&self) -> Option<Location> {
        let (mut place, mut path) = (self, Vec::new());
        while let Self::Child(child) = place {
            path.insert(0, child.1.clone());
            place = &child.0;
        }
        let Self::Root(source) = place else { return None };
        Some(source.locate(&path))
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.blame(Error::new(message))
    }

    /// Puts `error` here, unless it has a place already.
    pub fn blame(&self, mut error: Error) -> Error {
        error.at = error.at.or_else(|| self.location());
        error
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.location().fmt(formatter)
    }
}

//! The text that data was read from, kept so that any part of the data can be traced to its line.

use std::fmt;
use std::sync::OnceLock;

use brine_proto::Value;

use crate::yaml::{Outline, Problem};
use crate::{Error, Location};

pub struct Source {
    file: String,
    text: String,
    outline: OnceLock<Outline>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(file: &str, text: &str) -> Self {
        Self {
            file: file.to_owned(),
            text: text.trim_start_matches('\u{feff}').to_owned(),
            outline: OnceLock::new(),
            line_starts: OnceLock::new(),
        }
    }

    /// Where the keys and list indexes of `path` lead, or as far as they do.
    pub fn locate(&self, path: &[Value]) -> Location {
        self.locate_offset(self.outline.get_or_init(|| Outline::of(&self.text)).offset(path))
    }

    pub(crate) fn explain(&self, problem: Problem) -> Error {
        problem.into_error(|offset| self.locate_offset(offset))
    }

    fn locate_offset(&self, offset: usize) -> Location {
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(self.text.match_indices('\n').map(|(newline, _)| newline + 1)).collect()
        });
        let offset = self.text.floor_char_boundary(offset);
        let line = starts.partition_point(|start| *start <= offset);
        let start = starts[line - 1];
        let column = self.text[start..offset].chars().count() + 1;
        let text = self.text[start..].lines().next().unwrap_or_default().to_owned();
        Location { file: self.file.clone(), line, column, text }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.file)
    }
}

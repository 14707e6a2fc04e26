//! Templates as the user wrote them, and the way back to them from generated code and from output.

use std::sync::Arc;

use minijinja::{OutputSpan, OutputSpanKind};
use parking_lot::Mutex;

use super::translate::Translation;
use crate::Location;

/// A translated template.
#[derive(Debug)]
pub struct Source {
    /// The name by which minijinja knows it.
    pub id: String,
    pub file: String,
    text: Arc<str>,
    translation: Translation,
}

impl Source {
    pub fn code(&self) -> &str {
        self.translation.code.text()
    }

    pub fn plain_bytes(&self) -> usize {
        self.translation.plain_bytes
    }

    /// The variables that it sets.
    pub fn assigned(&self) -> impl Iterator<Item = &str> {
        self.translation.assigned.iter().map(String::as_str)
    }

    pub fn locate_generated(&self, offset: usize) -> Location {
        locate(&self.file, &self.text, self.translation.code.origin(offset))
    }

    /// The line nearest to `expected` that reads like the one `in_output`, or else that starts like it.
    pub fn find_line(&self, in_output: &Location, expected: usize) -> Option<Location> {
        let starts_alike = |text: &str| {
            text.split_once("{{")
                .is_some_and(|(start, _)| !start.trim().is_empty() && in_output.text.starts_with(start))
        };
        let alike = (1..)
            .zip(self.text.split('\n'))
            .filter(|(_, text)| *text == in_output.text || starts_alike(text));
        let (line, text) =
            alike.min_by_key(|(line, text)| (*text != in_output.text, expected.abs_diff(*line)))?;
        let column = in_output.column.min(text.chars().count() + 1);
        Some(Location { file: self.file.clone(), line, column, text: text.into() })
    }
}

/// The place of a byte offset in a file's text.
pub fn locate(file: &str, text: &str, offset: usize) -> Location {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    Location {
        file: file.into(),
        line: before.matches('\n').count() + 1,
        column: before[start..].chars().count() + 1,
        text: text[start..].lines().next().unwrap_or_default().into(),
    }
}

/// Every template that a cache has translated.
#[derive(Clone, Default)]
pub struct Sources(Arc<Mutex<Vec<Arc<Source>>>>);

impl Sources {
    pub fn add(&self, file: &str, text: Arc<str>, translation: Translation) -> Arc<Source> {
        let mut sources = self.0.lock();
        let source = Arc::new(Source { id: sources.len().to_string(), file: file.into(), text, translation });
        sources.push(source.clone());
        source
    }

    pub fn get(&self, id: &str) -> Option<Arc<Source>> {
        self.0.lock().get(id.parse::<usize>().ok()?).cloned()
    }
}

/// A template's output.
pub struct Rendered {
    pub text: String,
    pub(super) spans: Vec<OutputSpan>,
    pub(super) sources: Sources,
}

impl Rendered {
    /// The place in the user's source that made this place in the output. Both count from 1.
    ///
    /// What an expression or a macro printed leads to that expression.
    pub fn locate(&self, line: usize, column: usize) -> Option<Location> {
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let before = self.text[start..].chars().take_while(|c| *c != '\n').take(column.saturating_sub(1));
        let offset = start + before.map(char::len_utf8).sum::<usize>();
        let index = self.spans.partition_point(|span| span.output_range().end <= offset);
        let span = self.spans.get(index).or(self.spans.last())?;
        let within = match span.kind() {
            OutputSpanKind::Raw => {
                offset.min(span.output_range().end).saturating_sub(span.output_range().start)
            }
            _ => 0,
        };
        Some(self.sources.get(span.name())?.locate_generated(span.source_range().start + within))
    }
}

impl std::fmt::Debug for Rendered {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Rendered").field("text", &self.text).finish_non_exhaustive()
    }
}

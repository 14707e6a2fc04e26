//! Inserting, replacing and deleting one line, found by its text or its neighbours.

use anyhow::{Context as _, bail, ensure};
use brine_proto::Value;
use brine_sls::python::{Flags, Regex};

use super::Backup;
use crate::{Arguments, FromValue, Result};

#[derive(Arguments)]
pub struct LineEdit {
    /// The line. Only `delete` can do without.
    content: Option<String>,
    /// Text or a regular expression that finds the line to replace or delete. By default it is `content`.
    r#match: Option<String>,
    /// `ensure`, `insert`, `replace` or `delete`.
    mode: Action,
    /// `start` or `end`, for `insert`.
    location: Option<End>,
    /// Text or a regular expression that finds the line which follows.
    before: Option<String>,
    /// Text or a regular expression that finds the line which precedes.
    after: Option<String>,
    /// Reports a diff.
    #[arg(default = true)]
    pub show_changes: bool,
    /// Keeps a copy of the old file, with the time in its name.
    #[arg(default)]
    backup: bool,
    /// Makes a missing file no error for the function.
    #[arg(default)]
    pub quiet: bool,
    /// Indents the line like its neighbour.
    #[arg(default = true)]
    indent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Ensure,
    Insert,
    Replace,
    Delete,
}

impl FromValue for Action {
    fn from_value(value: Value) -> Result<Self> {
        Ok(match String::from_value(value)?.to_lowercase().as_str() {
            "ensure" => Self::Ensure,
            "insert" => Self::Insert,
            "replace" => Self::Replace,
            "delete" => Self::Delete,
            _ => bail!("expected ensure, insert, replace or delete"),
        })
    }
}

#[derive(Clone, Copy)]
enum End {
    Start,
    End,
}

impl FromValue for End {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            Some("start") => Ok(Self::Start),
            Some("end") => Ok(Self::End),
            _ => bail!("expected start or end"),
        }
    }
}

/// Where the content goes: in place of these lines, indented like the line `model`.
struct Splice {
    lines: std::ops::Range<usize>,
    model: Option<usize>,
}

impl Splice {
    fn at(index: usize, model: Option<usize>) -> Self {
        Self { lines: index..index, model }
    }
}

impl LineEdit {
    pub fn backup(&self) -> Backup {
        Backup(self.backup.then(|| chrono::Local::now().format(".%Y-%m-%d-%H-%M-%S").to_string()))
    }

    pub fn apply(&self, text: &str) -> Result<String> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let matched = || {
            let anchored = self.before.is_some() || self.after.is_some();
            find(&lines, self.r#match.as_deref().or(self.content.as_deref().filter(|_| !anchored)))
                .first()
                .copied()
        };
        if self.mode == Action::Delete {
            let doomed = matched().map(|index| lines[index]);
            return Ok(lines.iter().copied().filter(|line| Some(*line) != doomed).collect());
        }
        let content = self.content.as_deref().context("Content can only be empty if mode is delete")?;
        let splice = match self.mode {
            Action::Replace => matched().map(|index| Splice { lines: index..index + 1, model: Some(index) }),
            _ => self.place(&lines, content)?,
        };
        let Some(Splice { lines: replaced, model }) = splice else { return Ok(text.into()) };
        let content = match model.filter(|_| self.indent).map(|model| lines[model]) {
            Some(model) => format!(
                "{}{}",
                &model[..model.len() - model.trim_start_matches([' ', '\t']).len()],
                content.trim_start()
            ),
            None => content.into(),
        };
        let content = if content.ends_with('\n') { content } else { format!("{}\n", content.trim_end()) };
        let edited =
            super::appended(&lines[..replaced.start].concat(), &content) + &lines[replaced.end..].concat();
        // A file that ends without a newline goes on doing so.
        let open_ended = !text.is_empty() && !text.ends_with('\n');
        Ok(edited.strip_suffix('\n').filter(|_| open_ended).unwrap_or(&edited).into())
    }

    /// `None` if the content is already where it belongs.
    fn place(&self, lines: &[&str], content: &str) -> Result<Option<Splice>> {
        let wanted: Vec<_> = content.split_inclusive('\n').map(|line| self.comparable(line)).collect();
        let wanted = if wanted.is_empty() { vec![""] } else { wanted };
        let starts_at = |index: usize| {
            lines[index..]
                .iter()
                .take(wanted.len())
                .map(|line| self.comparable(line))
                .eq(wanted.iter().copied())
        };
        let ends_at = |index: usize| index.checked_sub(wanted.len()).is_some_and(starts_at);
        match self.location.filter(|_| self.mode == Action::Insert) {
            Some(End::Start) => return Ok((!starts_at(0)).then(|| Splice::at(0, None))),
            Some(End::End) => return Ok((!ends_at(lines.len())).then(|| Splice::at(lines.len(), None))),
            None => {}
        }
        let (after, before) = (
            find_one(lines, self.after.as_deref(), "after")?,
            find_one(lines, self.before.as_deref(), "before")?,
        );
        Ok(match (after, before, self.mode) {
            (Some(after), Some(before), Action::Ensure) if !(starts_at(after + 1) || ends_at(before)) => {
                let adjacent = (after + 1..=after + 2).contains(&before);
                ensure!(adjacent, "Found more than one line between boundaries \"before\" and \"after\".");
                Some(Splice { lines: after + 1..before, model: Some(after) })
            }
            (Some(_), Some(_), Action::Ensure) => None,
            (None, Some(before), Action::Ensure) => {
                (!ends_at(before)).then(|| Splice::at(before, before.checked_sub(1)))
            }
            (_, Some(before), _) => (!ends_at(before)).then(|| Splice::at(before, Some(before))),
            (Some(after), None, _) => (!starts_at(after + 1)).then(|| Splice::at(after + 1, Some(after))),
            _ if self.after.is_some() || self.before.is_some() => {
                bail!("Neither before or after was found in file")
            }
            _ => bail!(
                "Unable to place the line without `before` or `after`, or `location` for `mode: insert`"
            ),
        })
    }

    fn comparable<'a>(&self, line: &'a str) -> &'a str {
        if self.indent { line.trim() } else { line.trim_end() }
    }
}

/// The lines that hold `wanted`, as text or as a regular expression if it is one.
fn find(lines: &[&str], wanted: Option<&str>) -> Vec<usize> {
    let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else { return Vec::new() };
    let regex = Regex::with_flags(wanted, Flags { dot_all: true, ..Flags::default() }).ok();
    let holds = |line: &str| {
        line.contains(wanted) || regex.as_ref().is_some_and(|regex| matches!(regex.search(line), Ok(Some(_))))
    };
    (0..lines.len()).filter(|index| holds(lines[*index])).collect()
}

fn find_one(lines: &[&str], wanted: Option<&str>, argument: &str) -> Result<Option<usize>> {
    let found = find(lines, wanted);
    ensure!(found.len() <= 1, "Found more than expected occurrences in \"{argument}\" expression");
    Ok(found.first().copied())
}

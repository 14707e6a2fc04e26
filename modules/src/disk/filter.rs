//! Choosing files by `include_pat` and `exclude_pat`.

use brine_proto::Value;
use brine_sls::python::{Regex, fnmatch};

use crate::{Arguments, FromValue, Result};

/// A glob, or a regular expression after `E@`.
pub enum Pattern {
    Glob(String),
    Regex(Regex),
}

impl FromValue for Pattern {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        Ok(match text.strip_prefix("E@") {
            Some(regex) => Self::Regex(Regex::new(regex)?),
            None => Self::Glob(text),
        })
    }
}

pub fn any_match(patterns: &[Pattern], path: &str) -> Result<bool> {
    for pattern in patterns {
        let matches = match pattern {
            Pattern::Glob(glob) => fnmatch(glob, path),
            Pattern::Regex(regex) => regex.search(path)?.is_some(),
        };
        if matches {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Arguments, Default)]
pub struct Filter {
    /// Only paths that match one of these globs, or regular expressions after `E@`.
    #[arg(default)]
    pub include_pat: Vec<Pattern>,
    /// No paths that match one of these globs, or regular expressions after `E@`.
    #[arg(default)]
    pub exclude_pat: Vec<Pattern>,
}

impl Filter {
    pub fn admits(&self, path: &str) -> Result<bool> {
        let is_blank = |pattern: &Pattern| matches!(pattern, Pattern::Glob(glob) if glob.is_empty());
        let included = self.include_pat.iter().all(is_blank) || any_match(&self.include_pat, path)?;
        Ok(included && !any_match(&self.exclude_pat, path)?)
    }
}

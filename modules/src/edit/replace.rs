//! Replacing what a regular expression matches.

use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::Value;
use brine_sls::python::{self, Flags, Regex, regex::escape};

use super::{Backup, Document, Encoding, Revision, appended};
use crate::{Arguments, FromValue, Result};

/// The `flags` argument: names from Python's `re`, or the sum of their numbers.
#[derive(Clone, Copy)]
pub struct RegexFlags(pub Flags);

impl FromValue for RegexFlags {
    fn from_value(value: Value) -> Result<Self> {
        let mut bits = 0;
        for flag in Vec::<Value>::from_value(value)? {
            let bit = flag.as_i64().or_else(|| Flags::bit_named(flag.as_str()?));
            bits |= bit.with_context(|| format!("Invalid re flag given: {}", python::str(&flag)))?;
        }
        Ok(Self(Flags::from_bits(bits)))
    }
}

/// Opens a file for `pattern`, which sees its CRs only if it asks for them.
pub fn open_for(pattern: &str, path: &Path, encoding: Option<Encoding>) -> Result<Document> {
    let mut document = Document::open(path, encoding)?;
    if pattern.contains('\r') || pattern.contains(r"\r") {
        document.show_line_ends();
    }
    Ok(document)
}

#[derive(Arguments)]
pub struct Replacement {
    /// A regular expression, in Python's syntax.
    pub pattern: String,
    /// What replaces each match. `\1` and `\g<name>` stand for groups.
    repl: String,
    /// How many matches to replace, or 0 for all.
    #[arg(default)]
    count: usize,
    /// Flags of Python's `re`, by name or number.
    #[arg(default = "MULTILINE")]
    pub flags: RegexFlags,
    /// The whole file is always searched at once, whatever this says.
    _bufsize: Option<Value>,
    /// Adds a line at the end when nothing matches.
    #[arg(default)]
    append_if_not_found: bool,
    /// Adds a line at the start when nothing matches.
    #[arg(default)]
    prepend_if_not_found: bool,
    /// The line to add. By default it is `repl`.
    not_found_content: Option<String>,
    /// The suffix for a copy of the old file, or `False`.
    #[arg(default = ".bak")]
    pub backup: Backup,
    /// Reports a diff.
    #[arg(default = true)]
    pub show_changes: bool,
    /// Does nothing if the file is missing.
    #[arg(default)]
    pub ignore_if_missing: bool,
    /// Takes backslashes in `repl` as they are.
    #[arg(default)]
    backslash_literal: bool,
    /// The file's encoding, if it is not compatible with ASCII or the text is not ASCII.
    encoding: Option<Encoding>,
}

impl Replacement {
    pub fn revise(&self, path: &Path) -> Result<Option<Revision>> {
        if self.ignore_if_missing && !path.exists() {
            return Ok(None);
        }
        let document = open_for(&self.pattern, path, self.encoding)?;
        document.revise(&self.apply(&document.text)?)
    }

    fn apply(&self, text: &str) -> Result<String> {
        let (append, prepend) = (self.append_if_not_found, self.prepend_if_not_found);
        ensure!(!(append && prepend), "Only one of append and prepend_if_not_found is permitted");
        let template =
            if self.backslash_literal { self.repl.replace('\\', r"\\") } else { self.repl.clone() };
        let (replaced, count) =
            Regex::with_flags(&self.pattern, self.flags.0)?.subn(&template, text, self.count)?;
        if count > 0 || !(append || prepend) {
            return Ok(replaced);
        }
        let line = self.not_found_content.as_ref().unwrap_or(&self.repl);
        let present =
            Regex::with_flags(&format!(r"^{}\r?$", escape(line)), Flags { multiline: true, ..self.flags.0 })?;
        Ok(match present.search(text)? {
            Some(_) => replaced,
            None if prepend => format!("{line}\n{text}"),
            None => appended(text, &format!("{line}\n")),
        })
    }
}

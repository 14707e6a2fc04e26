//! Keeping the text between two marker lines.

use anyhow::{Context as _, ensure};
use brine_sls::python::Regex;

use super::{Backup, appended};
use crate::{Arguments, Result};

const NO_MARKERS: &str = "Cannot edit marked block. Markers were not found in file.";

#[derive(Arguments)]
pub struct Block {
    /// Text on the line before the block.
    #[arg(default = "#-- start managed zone --")]
    marker_start: String,
    /// Text on the line after the block.
    #[arg(default = "#-- end managed zone --")]
    marker_end: String,
    /// What the block holds.
    #[arg(default)]
    pub content: String,
    /// Adds the block at the end if it is missing.
    #[arg(default)]
    append_if_not_found: bool,
    /// Adds the block at the start if it is missing.
    #[arg(default)]
    prepend_if_not_found: bool,
    /// The suffix for a copy of the old file, or `False`.
    #[arg(default = ".bak")]
    pub backup: Backup,
    /// Reports a diff.
    #[arg(default = true)]
    pub show_changes: bool,
    /// Puts a newline between the content and the end marker. The state does so if the content lacks one.
    pub append_newline: Option<bool>,
    /// Adds a missing block before the first line that this regular expression matches.
    insert_before_match: Option<String>,
    /// Adds a missing block after the first line that this regular expression matches.
    insert_after_match: Option<String>,
}

impl Block {
    /// `text` with `content` in every such block.
    pub fn apply(&self, text: &str, content: &str) -> Result<String> {
        let anchors = [&self.insert_before_match, &self.insert_after_match].map(Option::is_some);
        let places = anchors.into_iter().chain([self.append_if_not_found, self.prepend_if_not_found]);
        ensure!(
            places.filter(|given| *given).count() <= 1,
            "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted"
        );
        let newline = if self.append_newline.unwrap_or(!content.ends_with('\n')) { "\n" } else { "" };
        let body = content.replace("\r\n", "\n") + newline;
        match self.refill(text, &body)? {
            Some(refilled) => Ok(refilled),
            None => self.insert(text, &format!("{}\n{body}{}\n", self.marker_start, self.marker_end)),
        }
    }

    /// `None` if there is no block.
    fn refill(&self, text: &str, body: &str) -> Result<Option<String>> {
        let (mut edited, mut inside, mut found) = (String::new(), false, false);
        for line in text.split_inclusive('\n') {
            // The end marker may be a part of the start marker, or equal to it.
            let is_start = line.contains(&self.marker_start)
                && !(inside && self.marker_end.contains(&self.marker_start));
            match line.find(&self.marker_end) {
                _ if is_start || !inside => {
                    edited.push_str(line);
                    inside = is_start;
                }
                Some(end) => {
                    edited.extend([body, &line[end..]]);
                    (inside, found) = (false, true);
                }
                None => {}
            }
        }
        ensure!(!inside, "Unterminated marked block. End of file reached before marker_end.");
        Ok(found.then_some(edited))
    }

    fn insert(&self, text: &str, block: &str) -> Result<String> {
        let at = match (&self.insert_before_match, &self.insert_after_match) {
            _ if self.prepend_if_not_found => Some(0),
            _ if self.append_if_not_found => Some(text.len()),
            (Some(before), _) => first_matching_line(text, before)?.map(|line| line.start),
            (_, Some(after)) => first_matching_line(text, after)?.map(|line| line.end),
            (None, None) => None,
        };
        let (head, tail) = text.split_at(at.context(NO_MARKERS)?);
        Ok(appended(head, block) + tail)
    }
}

fn first_matching_line(text: &str, pattern: &str) -> Result<Option<std::ops::Range<usize>>> {
    let (regex, mut start) = (Regex::new(pattern)?, 0);
    for line in text.split_inclusive('\n') {
        if regex.search(line)?.is_some() {
            return Ok(Some(start..start + line.len()));
        }
        start += line.len();
    }
    Ok(None)
}

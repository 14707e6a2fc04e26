//! Commenting lines out, and back in.

use brine_sls::python::{Regex, regex::escape};

use super::Backup;
use crate::{Arguments, Result};

#[derive(Arguments)]
pub struct Commenting {
    /// A regular expression for the start of the lines, without the comment sign.
    pub regex: String,
    /// The comment sign.
    #[arg(name = "char", default = "#")]
    sign: String,
    /// The suffix for a copy of the old file, or `False`.
    #[arg(default = ".bak")]
    pub backup: Backup,
}

impl Commenting {
    pub fn comment(&self, text: &str) -> Result<String> {
        let active = Regex::new(&self.regex)?;
        let comment = |line: &str| {
            let wanted = !line.trim_start().starts_with(&self.sign) && active.matches(line)?.is_some();
            Ok(if wanted { format!("{}{line}", self.sign) } else { line.into() })
        };
        text.split_inclusive('\n').map(comment).collect()
    }

    pub fn uncomment<'a>(&self, text: &'a str) -> Result<String> {
        let commented = self.after(&format!("{}[ \t]*", escape(&self.sign)))?;
        let uncomment = |line: &'a str| {
            let wanted = commented.matches(line)?.is_some();
            Ok(if wanted { line.trim_start_matches(|letter| self.sign.contains(letter)) } else { line })
        };
        text.split_inclusive('\n').map(uncomment).collect()
    }

    pub fn finds_commented(&self, text: &str) -> Result<bool> {
        Ok(self.after(&format!("(?m){}[ \t]*", escape(&self.sign)))?.search(text)?.is_some())
    }

    pub fn finds_active(&self, text: &str) -> Result<bool> {
        Ok(self.after("(?m)^[ \t]*")?.search(text)?.is_some())
    }

    /// The user's expression, unanchored, with `prefix` before it.
    fn after(&self, prefix: &str) -> Result<Regex> {
        // Flags such as `(?i)` must stay first.
        let flags =
            Regex::new(r"\(\?[aiLmsux]+\)")?.matches(&self.regex)?.map_or(0, |flags| flags.range().end);
        let (flags, pattern) = self.regex.split_at(flags);
        Ok(Regex::new(&format!("{flags}{prefix}(?:{})", pattern.trim_start_matches('^')))?)
    }
}

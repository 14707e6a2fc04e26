//! Setting `key=value` lines.

use anyhow::{bail, ensure};
use brine_proto::{Map, Value};
use brine_sls::python;

use super::appended;
use crate::{Arguments, Result};

#[derive(Arguments)]
pub struct KeyValues {
    key: Option<String>,
    value: Option<Value>,
    /// Several keys with their values, in place of `key` and `value`.
    #[arg(default)]
    key_values: Map,
    /// What stands between a key and its value, spaces included.
    #[arg(default = "=")]
    separator: String,
    /// Adds a missing key at the end.
    #[arg(default)]
    append_if_not_found: bool,
    /// Adds a missing key at the start.
    #[arg(default)]
    prepend_if_not_found: bool,
    /// How many lines of a key are kept, or -1 for all. The rest are removed.
    #[arg(default = 1)]
    count: i64,
    /// The characters to strip from the start of a line, so that a key which is commented out is used.
    uncomment: Option<String>,
    #[arg(default)]
    key_ignore_case: bool,
    #[arg(default)]
    value_ignore_case: bool,
    /// Removes the lines that start with none of the keys.
    #[arg(default)]
    prune: bool,
}

/// The edited text, and Salt's account of the edit.
#[derive(Default)]
pub struct Edited {
    pub text: String,
    pub diff: String,
    pub changed: usize,
    pub deleted: usize,
}

struct Setting {
    key: String,
    value: Value,
    /// How many of its lines have been kept.
    kept: i64,
}

impl KeyValues {
    /// A file that `is_new` gets every key.
    pub fn apply(&self, text: &str, is_new: bool) -> Result<Edited> {
        let (mut settings, mut edited) = (self.settings()?, Edited::default());
        for line in text.split_inclusive('\n') {
            self.edit_line(line, &mut settings, &mut edited);
        }
        let missing = settings.iter().filter(|setting| setting.kept == 0 && self.count != 0);
        let mut lines: Vec<_> = missing.map(|setting| self.line(&setting.key, &setting.value)).collect();
        let shown = |lines: &[String]| lines.iter().map(|line| format!("+ {line}")).collect::<String>();
        if lines.is_empty() {
            return Ok(edited);
        } else if self.append_if_not_found || is_new {
            edited.text = appended(&edited.text, &lines.concat());
            edited.diff += &format!("- <EOF>\n{}+ <EOF>\n", shown(&lines));
        } else if self.prepend_if_not_found {
            lines.reverse();
            edited.text.insert_str(0, &lines.concat());
            edited.diff.insert_str(0, &format!("  <SOF>\n{}", shown(&lines)));
        } else {
            return Ok(edited);
        }
        edited.changed += lines.len();
        Ok(edited)
    }

    fn settings(&self) -> Result<Vec<Setting>> {
        let setting = |key: String, value: &Value| Setting { key, value: value.clone(), kept: 0 };
        match (&self.key, &self.value) {
            (Some(key), Some(value)) => {
                ensure!(
                    self.key_values.is_empty(),
                    "file.keyvalue can not combine key_values with key and value"
                );
                Ok(vec![setting(key.clone(), value)])
            }
            _ if self.key_values.is_empty() => {
                bail!("file.keyvalue key and value not supplied and key_values is empty")
            }
            _ => Ok(self.key_values.iter().map(|(key, value)| setting(python::str(key), value)).collect()),
        }
    }

    fn edit_line(&self, line: &str, settings: &mut [Setting], edited: &mut Edited) {
        let bare = match &self.uncomment {
            Some(signs) => line.trim_start_matches(|letter| signs.contains(letter)),
            None => line.trim_start(),
        };
        let folded = |text: &str| fold(text, self.key_ignore_case);
        if self.prune && !settings.iter().any(|setting| folded(bare).starts_with(&folded(&setting.key))) {
            edited.diff += &format!("- {line}");
            edited.deleted += 1;
            return;
        }
        let (key, value) = bare.split_once(&self.separator).unwrap_or_default();
        let Some(setting) = settings.iter_mut().find(|setting| folded(&setting.key) == folded(key)) else {
            return edited.text.push_str(line);
        };
        let (dormant, wanted) = (bare.len() < line.len(), self.count < 0 || setting.kept < self.count);
        if dormant && setting.kept >= self.count {
            return edited.text.push_str(line);
        }
        setting.kept += i64::from(wanted);
        let [old, new] =
            [value, &python::str(&setting.value)].map(|value| fold(value.trim(), self.value_ignore_case));
        if wanted && !dormant && old == new {
            return edited.text.push_str(line);
        }
        edited.diff += &format!("- {line}");
        edited.changed += 1;
        if wanted {
            let line = self.line(key, &setting.value);
            // The diff points out a value that YAML has typed, since an unquoted `no` is written as `False`.
            edited.diff += &match &setting.value {
                Value::Str(_) => format!("+ {line}"),
                typed => format!("+ {} (from {} type)\n", line.trim_end(), python::type_name(typed)),
            };
            edited.text += &line;
        }
    }

    fn line(&self, key: &str, value: &Value) -> String {
        format!("{key}{}{}\n", self.separator, python::str(value))
    }
}

fn fold(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.into() }
}

//! `file.tidied`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Value, map};
use brine_sls::python::Regex;
use chrono::{DateTime, Local};
use walkdir::WalkDir;

use crate::disk::{self, UserPath, path};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State};

/// Removes old or large files from a folder and those below it.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Tidied {
    name: UserPath,
    /// The age, in days, from which a file goes.
    #[arg(default)]
    age: i64,
    /// Regular expressions for the names to consider. By default all are.
    matches: Option<Vec<String>>,
    /// Removes folders too, with whatever they hold.
    #[arg(default)]
    rmdirs: bool,
    /// The size from which a file goes: bytes, or text such as `10M` or `1GB`.
    #[arg(default)]
    size: Size,
    /// Regular expressions for the names to spare.
    #[arg(default)]
    exclude: Vec<String>,
    /// Matches whole paths, and not names.
    #[arg(default)]
    full_path_match: bool,
    /// Descends into linked folders.
    #[arg(default)]
    followlinks: bool,
    /// The time that gives the age: `atime`, `mtime` or `ctime`.
    #[arg(default = "atime")]
    time_comparison: String,
    /// Whether `age` `AND` `size` must be reached, or one `OR` the other of those that are given.
    #[arg(default = "OR")]
    age_size_logical_operator: String,
    /// `age` or `size`, to look at that alone.
    age_size_only: Option<String>,
    /// Removes symbolic links too.
    #[arg(default = true)]
    rmlinks: bool,
}

#[derive(Default)]
struct Size(u64);

impl FromValue for Size {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?.to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = "bkmgtp".find(unit.chars().next().unwrap_or('b'));
        let (number, power) =
            number.trim().parse::<f64>().ok().zip(power).context("expected a size such as 10M")?;
        let base: f64 = if unit.len() == 2 { 1000.0 } else { 1024.0 };
        Ok(Self((number * base.powi(power as i32)) as u64))
    }
}

impl Tidied {
    fn is_due(&self, found: &Metadata) -> Result<bool> {
        let seconds = match self.time_comparison.to_lowercase().as_str() {
            "atime" => found.atime(),
            "mtime" => found.mtime(),
            "ctime" => found.ctime(),
            _ => bail!("`time_comparison` must be atime, mtime or ctime"),
        };
        let day = DateTime::from_timestamp(seconds, 0).unwrap_or_default().with_timezone(&Local).date_naive();
        let old = (Local::now().date_naive() - day).num_days().abs() >= self.age;
        let large = if found.is_file() { found.len() } else { 0 } >= self.size.0;
        let rule = self.age_size_only.as_ref().unwrap_or(&self.age_size_logical_operator).to_lowercase();
        Ok(match rule.as_str() {
            "age" => old,
            "size" => large,
            "or" if self.age > 0 && self.size.0 > 0 => old || large,
            // A limit of zero holds for every file, so with `or` it would void the other one.
            "or" | "and" => old && large,
            _ => bail!("`age_size_logical_operator` must be AND or OR, and `age_size_only` age or size"),
        })
    }
}

fn any_starts(regexes: &[Regex], text: &str) -> Result<bool> {
    regexes.iter().try_fold(false, |found, regex| Ok(found || regex.matches(text)?.is_some()))
}

impl State for Tidied {
    type Seen = Vec<PathBuf>;
    type Change = Vec<PathBuf>;

    fn observe(&self, _: &Context) -> Result<Vec<PathBuf>> {
        let name = self.name.absolute()?;
        ensure!(name.is_dir(), "{} does not exist or is not a directory.", self.name);
        let compile = |patterns: &[String]| {
            patterns.iter().map(|pattern| Regex::new(pattern)).collect::<Result<Vec<_>, _>>()
        };
        let (wanted, spared) = (self.matches.as_deref().map(compile).transpose()?, compile(&self.exclude)?);
        let walk = WalkDir::new(name)
            .min_depth(1)
            .contents_first(true)
            .follow_links(self.followlinks)
            .sort_by_file_name();
        let mut doomed = Vec::new();
        for entry in walk.into_iter().flatten() {
            let Some(found) = disk::inspect(entry.path())? else { continue };
            let text =
                path::text(if self.full_path_match { entry.path().as_os_str() } else { entry.file_name() });
            let removable = (self.rmdirs || !found.is_dir()) && (self.rmlinks || !found.is_symlink());
            let matches = wanted.as_ref().map_or(Ok(true), |wanted| any_starts(wanted, &text))?;
            if removable && matches && !any_starts(&spared, &text)? && self.is_due(&found)? {
                doomed.push(entry.into_path());
            }
        }
        Ok(doomed)
    }

    fn plan(&self, doomed: Vec<PathBuf>) -> Result<Plan<Vec<PathBuf>>> {
        if doomed.is_empty() {
            return Ok(Plan::done(format!("Nothing to remove from directory {}", self.name)));
        }
        let changes = map! { "removed" => doomed.iter().map(path::text).collect::<Value>() };
        Ok(Plan::change(doomed, format!("{} is set for tidy", self.name), changes))
    }

    fn apply(&self, doomed: Vec<PathBuf>, _: &Context) -> Result<Outcome> {
        let removed = doomed
            .iter()
            .map(|each| disk::remove(each).map(|_| path::text(each)))
            .collect::<Result<Value>>()?;
        let comment = format!("Removed {} files or directories from directory {}", doomed.len(), self.name);
        Ok(Outcome::ok(comment).with_changes(map! { "removed" => removed }))
    }
}

//! Paths as users write them.

use std::fmt;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use anyhow::ensure;
use brine_proto::Value;

use crate::{FromValue, Result, accounts};

/// A path argument, with a leading `~` or `~user` expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserPath(PathBuf);

impl UserPath {
    /// The path without a slash at its end. A relative one is refused, as jobs have no working folder to
    /// speak of.
    pub fn absolute(&self) -> Result<&Path> {
        ensure!(self.is_absolute(), "Specified file {self} is not an absolute path");
        Ok(self.components().as_path())
    }
}

impl FromValue for UserPath {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let Some(rest) = text.strip_prefix('~') else { return Ok(Self(text.into())) };
        let (user, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home =
            if user.is_empty() { std::env::home_dir() } else { accounts::user(user)?.map(|user| user.dir) };
        Ok(Self(home.map_or_else(|| text.clone(), |home| format!("{}{below}", home.display())).into()))
    }
}

impl Deref for UserPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for UserPath {
    fn as_ref(&self) -> &Path {
        self
    }
}

impl fmt::Display for UserPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

impl From<&UserPath> for Value {
    fn from(path: &UserPath) -> Self {
        text(path).into()
    }
}

/// A path for a return or a message.
pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// Resolves `.` and `..` by the text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(part),
        }
    }
    normal
}

/// The place of `path` under `folder`, which no `..` or leading slash in it can leave.
pub fn confined(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let names = path.as_ref().components().filter(|part| matches!(part, Component::Normal(_)));
    folder.components().chain(names).collect()
}

/// The paths that match a shell pattern, in order.
pub fn glob(pattern: &Path) -> Vec<PathBuf> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    match glob::glob_with(&text(pattern), options) {
        Ok(paths) => paths.flatten().collect(),
        // As in a shell, what is no pattern is a name.
        Err(_) => pattern.exists().then(|| pattern.to_owned()).into_iter().collect(),
    }
}

//! The states about whether a path is there: `absent`, `exists`, `missing` and `touch`.

use std::convert::Infallible;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use anyhow::ensure;
use brine_proto::map;

use crate::disk::{self, Access, UserPath, path};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Removes a file, a link or a whole folder. What a link points at stays.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Absent {
    name: UserPath,
}

impl State for Absent {
    type Seen = Option<Metadata>;
    type Change = &'static str;

    fn observe(&self, _: &Context) -> Result<Option<Metadata>> {
        let name = self.name.absolute()?;
        ensure!(path::normalize(name).parent().is_some(), "Refusing to make \"/\" absent");
        disk::inspect(name)
    }

    fn plan(&self, found: Option<Metadata>) -> Result<Plan<&'static str>> {
        let name = &self.name;
        let Some(found) = found else { return Ok(Plan::done(format!("File {name} is not present"))) };
        let kind = if found.is_dir() { "Directory" } else { "File" };
        Ok(Plan::change(kind, format!("{kind} {name} is set for removal"), map! { "removed" => name }))
    }

    fn apply(&self, kind: &'static str, _: &Context) -> Result<Outcome> {
        disk::remove(&self.name)?;
        Ok(Outcome::ok(format!("Removed {} {}", kind.to_lowercase(), self.name))
            .with_changes(map! { "removed" => &self.name }))
    }
}

/// Fails unless a path exists.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Exists {
    name: UserPath,
}

impl State for Exists {
    type Seen = bool;
    type Change = Infallible;

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(self.name.exists())
    }

    fn plan(&self, exists: bool) -> Result<Plan<Infallible>> {
        ensure!(exists, "Specified path {} does not exist", self.name);
        Ok(Plan::done(format!("Path {} exists", self.name)))
    }

    fn apply(&self, change: Infallible, _: &Context) -> Result<Outcome> {
        match change {}
    }
}

/// Fails if a path exists.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Missing {
    name: UserPath,
}

impl State for Missing {
    type Seen = bool;
    type Change = Infallible;

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(self.name.exists())
    }

    fn plan(&self, exists: bool) -> Result<Plan<Infallible>> {
        ensure!(!exists, "Specified path {} exists", self.name);
        Ok(Plan::done(format!("Path {} is missing", self.name)))
    }

    fn apply(&self, change: Infallible, _: &Context) -> Result<Outcome> {
        match change {}
    }
}

/// Creates an empty file, or sets the times of one that exists. Without a time given, it acts on every run.
#[derive(Arguments)]
pub struct Touch {
    name: UserPath,
    /// The time of last access, in seconds since 1970.
    atime: Option<i64>,
    /// The time of last change, in seconds since 1970.
    mtime: Option<i64>,
    /// Creates missing parent folders.
    #[arg(default)]
    makedirs: bool,
}

impl State for Touch {
    type Seen = Option<Metadata>;
    type Change = Outcome;

    fn observe(&self, _: &Context) -> Result<Option<Metadata>> {
        Ok(self.name.absolute()?.metadata().ok())
    }

    fn plan(&self, found: Option<Metadata>) -> Result<Plan<Outcome>> {
        let name = &self.name;
        let (key, pending, done) = match found {
            None => {
                ("new", format!("File {name} is set to be created"), format!("Created empty file {name}"))
            }
            Some(found) => {
                let holds = self.atime.is_none_or(|at| at == found.atime())
                    && self.mtime.is_none_or(|at| at == found.mtime());
                if holds && self.atime.or(self.mtime).is_some() {
                    return Ok(Plan::done(format!("File {name} exists and has the correct times")));
                }
                let kind = if found.is_dir() { "directory" } else { "file" };
                (
                    "touched",
                    format!("Times set to be updated on file {name}"),
                    format!("Updated times on {kind} {name}"),
                )
            }
        };
        Ok(Plan::change(Outcome::ok(done).with_changes(map! { key => name }), pending, map! { key => name }))
    }

    fn apply(&self, done: Outcome, _: &Context) -> Result<Outcome> {
        let folder = disk::parent(&self.name);
        ensure!(self.makedirs || folder.is_dir(), "Directory not present to touch file {}", self.name);
        disk::make_dirs(folder, &Access::default())?;
        disk::touch(&self.name, self.atime, self.mtime).map(|()| done)
    }
}

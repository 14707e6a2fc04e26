//! Looking through a folder for what has the wrong owner or mode, or does not belong.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use brine_proto::Map;
use walkdir::{DirEntry, WalkDir};

use crate::disk::filter::{Pattern, any_match};
use crate::disk::{self, Access, path};
use crate::{Context, Result};

/// Everything below `root`, parents first. What vanishes meanwhile, as logs and sockets do, is left out.
pub fn walk(root: &Path, max_depth: Option<usize>) -> impl Iterator<Item = Result<DirEntry>> {
    let entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    let vanished = |error: &walkdir::Error| {
        error.io_error().is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    let within = entries.filter_entry(move |entry| max_depth.is_none_or(|most| entry.depth() <= most));
    within.filter(move |entry| !entry.as_ref().is_err_and(vanished)).map(|entry| Ok(entry?))
}

/// A path with the wrong owner or mode.
pub struct Repair {
    pub path: PathBuf,
    /// The same, past a link that is followed.
    place: PathBuf,
    access: Access,
    pub changes: Map,
}

impl Repair {
    pub fn needed(path: &Path, access: &Access, follow_symlinks: bool) -> Result<Option<Self>> {
        let place = if follow_symlinks && path.exists() { disk::follow(path)? } else { path.into() };
        let changes = disk::inspect(&place)?.map(|found| access.differences(&found)).unwrap_or_default();
        Ok((!changes.is_empty()).then(|| Self { path: path.into(), place, access: access.clone(), changes }))
    }

    pub fn apply(&self) -> Result<()> {
        match self.access.apply(&self.place) {
            Err(_) if disk::inspect(&self.place)?.is_none() => Ok(()),
            applied => applied,
        }
    }
}

/// What `clean` removes from a folder.
#[derive(Default)]
pub struct Strays {
    /// Parents first.
    pub all: Vec<PathBuf>,
}

impl Strays {
    /// Spares `managed`, what `excluded` matches, the files and whole folders of the `file` states that the
    /// running state requires, and the folders that hold any of those.
    pub fn find(context: &Context, root: &Path, managed: &[&Path], excluded: &[Pattern]) -> Result<Self> {
        if !root.is_dir() {
            return Ok(Self::default());
        }
        let requires = context.state().into_iter().flat_map(|state| &state.requires);
        let required =
            requires.filter(|state| state.module == "file").map(|state| path::normalize(state.name.as_ref()));
        let required: HashSet<_> = required.filter(|name| name.starts_with(root)).collect();
        let mut spared: HashSet<PathBuf> =
            managed.iter().flat_map(|path| path.ancestors()).map(Into::into).collect();
        let mut all = Vec::new();
        for entry in walk(root, None) {
            let path = entry?.into_path();
            let is_required = path.ancestors().any(|folder| required.contains(folder));
            if is_required || any_match(excluded, &path::text(path.strip_prefix(root)?))? {
                spared.extend(path.ancestors().map(Into::into));
            }
            all.push(path);
        }
        all.retain(|path| !spared.contains(path));
        Ok(Self { all })
    }

    /// Those that are not inside another.
    pub fn outermost(&self) -> Vec<&Path> {
        let mut outermost: Vec<&Path> = Vec::new();
        for path in &self.all {
            if !outermost.last().is_some_and(|folder| path.starts_with(folder)) {
                outermost.push(path);
            }
        }
        outermost
    }

    /// Removes them, and returns the outermost.
    pub fn remove(&self) -> Result<Vec<String>> {
        self.outermost().into_iter().map(|stray| disk::remove(stray).map(|_| path::text(stray))).collect()
    }
}

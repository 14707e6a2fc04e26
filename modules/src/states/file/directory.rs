//! `file.directory`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::python;

use super::tree::{Repair, Strays, walk};
use crate::disk::filter::Pattern;
use crate::disk::{self, Access, Mode, Owner, UserPath, path};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State};

/// Keeps a folder, with its owner and mode.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Directory {
    name: UserPath,
    #[arg(flatten)]
    owner: Owner,
    /// What to keep for everything inside too: a list of `user`, `group` and `mode`, with `ignore_files`,
    /// `ignore_dirs`, or `silent` to report no single paths.
    #[arg(default)]
    recurse: Recursion,
    /// How deep `recurse` goes.
    max_depth: Option<usize>,
    #[arg(alias = "mode")]
    dir_mode: Option<Mode>,
    /// The mode of the files that `recurse` reaches. By default it is `dir_mode`.
    file_mode: Option<Mode>,
    /// Creates missing parent folders.
    #[arg(default)]
    makedirs: bool,
    /// Removes what is inside, but for what the `file` states that this one requires manage.
    #[arg(default)]
    clean: bool,
    /// What `clean` spares: globs, or regular expressions after `E@`.
    #[arg(default)]
    exclude_pat: Vec<Pattern>,
    /// Sets the owner and mode of what links lead to, and not of the links.
    #[arg(default)]
    follow_symlinks: bool,
    /// Removes a file or link that is in the way, or an old backup.
    #[arg(default)]
    force: bool,
    /// Where to move a file or link that is in the way.
    backupname: Option<PathBuf>,
    /// Accepts a link to a folder.
    #[arg(default = true)]
    allow_symlink: bool,
    /// Leaves the owner and mode of the folder itself alone.
    #[arg(default)]
    children_only: bool,
}

#[derive(Default)]
struct Recursion(Vec<String>);

impl FromValue for Recursion {
    fn from_value(value: Value) -> Result<Self> {
        const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
        let recursion = Self(if value.is_truthy() { Vec::from_value(value)? } else { Vec::new() });
        ensure!(
            recursion.0.iter().all(|word| WORDS.contains(&word.as_str())),
            "expected a list of {}",
            WORDS.join(", ")
        );
        let ignores_all = recursion.has("ignore_files") && recursion.has("ignore_dirs");
        ensure!(!ignores_all, "ignore_files and ignore_dirs exclude each other");
        Ok(recursion)
    }
}

impl Recursion {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given == word)
    }
}

#[derive(Default)]
pub struct Work {
    access: Access,
    /// A file or link is where the folder should be.
    obstacle: Option<&'static str>,
    create: bool,
    repairs: Vec<Repair>,
    strays: Strays,
}

impl Directory {
    fn obstacle(&self, name: &Path) -> Result<Option<&'static str>> {
        let kind = match disk::inspect(name)? {
            Some(found) if found.is_symlink() && name.is_dir() && self.allow_symlink && !self.force => {
                return Ok(None);
            }
            Some(found) if found.is_symlink() && !name.is_file() => "Symlink",
            Some(found) if !found.is_dir() => "File",
            _ => return Ok(None),
        };
        match &self.backupname {
            Some(backup) if !self.force && disk::inspect(backup)?.is_some() => {
                bail!("File exists where the backup target {} should go", backup.display())
            }
            None if !self.force => {
                bail!("Specified location {} exists and is a {}", self.name, kind.to_lowercase())
            }
            _ => Ok(Some(kind)),
        }
    }

    fn repairs(&self, name: &Path, access: &Access) -> Result<Vec<Repair>> {
        let mut repairs = Vec::new();
        if !self.children_only {
            repairs.extend(Repair::needed(name, access, self.follow_symlinks)?);
        }
        if self.recurse.0.is_empty() {
            return Ok(repairs);
        }
        let for_dirs = Access {
            user: access.user.clone().filter(|_| self.recurse.has("user")),
            group: access.group.clone().filter(|_| self.recurse.has("group")),
            mode: access.mode.filter(|_| self.recurse.has("mode")),
        };
        let for_files =
            for_dirs.with_mode(self.file_mode.or(self.dir_mode).filter(|_| self.recurse.has("mode")));
        for entry in walk(name, self.max_depth) {
            let entry = entry?;
            let is_dir = entry.file_type().is_dir() || entry.path_is_symlink() && entry.path().is_dir();
            let (ignore, access) =
                if is_dir { ("ignore_dirs", &for_dirs) } else { ("ignore_files", &for_files) };
            if !self.recurse.has(ignore) {
                repairs.extend(Repair::needed(entry.path(), access, self.follow_symlinks)?);
            }
        }
        Ok(repairs)
    }
}

impl Work {
    /// What is to change, by path.
    fn changes(&self, name: &Path) -> Map {
        let created = self.create.then(|| (name, map! { "directory" => "new" }));
        let repaired = self.repairs.iter().map(|repair| (&*repair.path, repair.changes.clone()));
        let removed =
            self.strays.all.iter().map(|stray| (&**stray, map! { "removed" => "Removed due to clean" }));
        created
            .into_iter()
            .chain(repaired)
            .chain(removed)
            .map(|(path, changes)| (path::text(path), changes))
            .collect()
    }
}

impl State for Directory {
    type Seen = Work;
    type Change = Work;

    fn observe(&self, context: &Context) -> Result<Work> {
        ensure!(self.max_depth.is_none() || !self.clean, "Cannot specify both max_depth and clean");
        let name = self.name.absolute()?;
        let (access, obstacle) = (self.owner.with_mode(self.dir_mode)?, self.obstacle(name)?);
        if obstacle.is_some() || !name.is_dir() {
            return Ok(Work { access, obstacle, create: true, ..Work::default() });
        }
        let strays =
            if self.clean { Strays::find(context, name, &[], &self.exclude_pat)? } else { Strays::default() };
        Ok(Work { repairs: self.repairs(name, &access)?, strays, access, ..Work::default() })
    }

    fn plan(&self, work: Work) -> Result<Plan<Work>> {
        let name = self.name.absolute()?;
        let mut changes = work.changes(name);
        if changes.is_empty() {
            return Ok(Plan::done(format!("The directory {} is in the correct state", name.display())));
        }
        let mut comment = "The following files will be changed:\n".to_owned();
        for (path, of_path) in &changes {
            for (what, new) in of_path.as_map().into_iter().flatten() {
                writeln!(comment, "{}: {} - {}", python::str(path), python::str(what), python::str(new))?;
            }
        }
        match (work.obstacle, &self.backupname) {
            (Some(_), Some(backup)) => changes
                .insert("backup", format!("{} would be renamed to {}", name.display(), backup.display())),
            (Some(kind), None) => changes.insert("forced", format!("{kind} would be forcibly replaced")),
            (None, _) => None,
        };
        Ok(Plan::change(work, comment, changes))
    }

    fn apply(&self, work: Work, _: &Context) -> Result<Outcome> {
        let name = self.name.absolute()?;
        work.access.verify()?;
        let mut changes = work.changes(name);
        match (work.obstacle, &self.backupname) {
            (Some(_), Some(backup)) => disk::remove(backup).and_then(|_| disk::relocate(name, backup))?,
            (Some(kind), None) => {
                disk::remove(name)?;
                changes.insert("forced", format!("{kind} was forcibly replaced"));
            }
            (None, _) => {}
        }
        if work.create {
            ensure!(
                self.makedirs || disk::parent(name).is_dir(),
                "No directory to create {} in",
                name.display()
            );
            disk::make_dirs(name, &work.access)?;
        }
        for repair in &work.repairs {
            repair.apply()?;
            changes.extend(repair.changes.clone());
        }
        if self.recurse.has("silent") && !work.create {
            changes = map! { "recursion" => "Changes silenced" };
        }
        let mut comment =
            format!("Directory {}{} updated", name.display(), if self.children_only { "/*" } else { "" });
        if !work.strays.all.is_empty() {
            changes.insert("removed", work.strays.remove()?);
            comment = format!("Files cleaned from directory {}", name.display());
        }
        Ok(Outcome::ok(comment).with_changes(changes))
    }
}

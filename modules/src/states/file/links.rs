//! `file.symlink` and `file.hardlink`.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, map};
use brine_sls::python;

use crate::disk::{self, Mode, Owner, UserPath, path};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Keeps a symbolic link pointing at `target`. The link is replaced in one step.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Symlink {
    name: UserPath,
    target: PathBuf,
    /// Removes a file or folder that is in the way, or an old backup.
    #[arg(default)]
    force: bool,
    /// Where to move a file or folder that is in the way: an absolute path, or a name in the same folder.
    backupname: Option<PathBuf>,
    /// Creates missing parent folders.
    #[arg(default)]
    makedirs: bool,
    #[arg(flatten)]
    owner: Owner,
    /// The mode of the folders that are created.
    mode: Option<Mode>,
    /// Replaces a file that is in the way, but not a folder.
    #[arg(default)]
    atomic: bool,
    /// Keeps the owner of an existing link, in place of the running user.
    #[arg(default)]
    inherit_user_and_group: bool,
}

pub struct Link {
    pub owner: Owner,
    /// What is at the link's place, with its target if that is a link.
    found: Option<(Metadata, Option<PathBuf>)>,
}

impl Link {
    pub fn observe(name: &Path, owner: &Owner, inherit: bool) -> Result<Self> {
        let found = disk::inspect(name)?.map(|found| (found, fs::read_link(name).ok()));
        let current = found
            .as_ref()
            .filter(|(found, _)| inherit && found.is_symlink())
            .map(|(found, _)| Owner::of(found));
        let current = current.unwrap_or_default();
        let owner =
            Owner { user: owner.user.clone().or(current.user), group: owner.group.clone().or(current.group) };
        Ok(Self { owner: owner.or_running_user()?, found })
    }

    pub fn points_at(&self, target: &Path) -> bool {
        matches!(&self.found, Some((_, Some(old))) if path::normalize(old) == path::normalize(target))
    }

    pub fn is_correct(&self, target: &Path) -> Result<bool> {
        let access = self.owner.with_mode(None)?;
        Ok(self.points_at(target) && self.found.iter().all(|(found, _)| access.differences(found).is_empty()))
    }

    /// A file or folder that is where the link belongs.
    pub fn obstacle(&self) -> Option<&Metadata> {
        self.found.as_ref().map(|(found, _)| found).filter(|found| !found.is_symlink())
    }

    /// Makes the link, and returns the changes.
    pub fn place(&self, name: &Path, target: &Path) -> Result<Map> {
        let access = self.owner.with_mode(None)?;
        access.verify()?;
        if self.points_at(target) {
            return access.apply(name).map(|()| map! { "ownership" => label(&self.owner) });
        }
        // A link can take the place of a file in one step, but not that of a folder.
        if disk::inspect(name)?.is_some_and(|found| found.is_dir()) {
            disk::remove(name)?;
        }
        disk::place_symlink(target, name, &access)?;
        Ok(map! { "new" => path::text(name) })
    }
}

fn label(owner: &Owner) -> String {
    [&owner.user, &owner.group].map(|name| name.as_ref().map(python::str).unwrap_or_default()).join(":")
}

impl Symlink {
    fn backup(&self, name: &Path) -> Result<Option<PathBuf>> {
        let Some(given) = &self.backupname else { return Ok(None) };
        let usable = given.is_absolute() || given.file_name() == Some(given.as_os_str());
        ensure!(usable, "Backupname must be an absolute path or a file name: {}", given.display());
        let backup = disk::parent(name).join(given);
        let free = self.force || disk::inspect(&backup)?.is_none();
        ensure!(
            free,
            "Symlink & backup dest exists and Force not set. {} - backup: {}",
            self.name,
            backup.display()
        );
        Ok(Some(backup))
    }
}

impl State for Symlink {
    type Seen = Link;
    type Change = Link;

    fn observe(&self, _: &Context) -> Result<Link> {
        let name = self.name.absolute()?;
        let link = Link::observe(name, &self.owner, self.inherit_user_and_group)?;
        if let Some(obstacle) = link.obstacle() {
            let kind = if obstacle.is_dir() { "Directory" } else { "File" };
            let movable = self.backup(name)?.is_some() || self.force || self.atomic && !obstacle.is_dir();
            ensure!(movable, "{kind} exists where the symlink {} should be", self.name);
        }
        Ok(link)
    }

    fn plan(&self, link: Link) -> Result<Plan<Link>> {
        let (name, target, owner) = (&self.name, self.target.display(), label(&link.owner));
        let (comment, changes) = match &link.found {
            _ if link.is_correct(&self.target)? => {
                return Ok(Plan::done(format!("Symlink {name} is present and owned by {owner}")));
            }
            None => (format!("Symlink {name} to {target} is set for creation"), map! { "new" => name }),
            Some((found, _)) if link.points_at(&self.target) => (
                format!("The symlink {name} is present, but its ownership would be changed to {owner}"),
                map! { "ownership" => label(&Owner::of(found)) },
            ),
            Some((_, Some(_))) => {
                (format!("Link {name} target is set to be changed to {target}"), map! { "change" => name })
            }
            Some((_, None)) => (
                format!(
                    "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
                ),
                Map::new(),
            ),
        };
        Ok(Plan::change(link, comment, changes))
    }

    fn apply(&self, link: Link, _: &Context) -> Result<Outcome> {
        let (name, folder) = (self.name.absolute()?, disk::parent(&self.name));
        ensure!(
            self.makedirs || folder.is_dir(),
            "Directory {} for symlink is not present",
            folder.display()
        );
        disk::make_dirs(folder, &link.owner.with_mode(self.mode)?)?;
        if link.obstacle().is_some()
            && let Some(backup) = self.backup(name)?
        {
            disk::remove(&backup)?;
            disk::relocate(name, &backup)?;
        }
        let comment = match link.points_at(&self.target) {
            true => format!("Set ownership of symlink {} to {}", self.name, label(&link.owner)),
            false => format!("Created new symlink {} -> {}", self.name, self.target.display()),
        };
        Ok(Outcome::ok(comment).with_changes(link.place(name, &self.target)?))
    }
}

/// Keeps a path as a further name of the file `target`.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Hardlink {
    name: UserPath,
    target: UserPath,
    /// Replaces a file that has no other name.
    #[arg(default)]
    force: bool,
    /// Creates missing parent folders.
    #[arg(default)]
    makedirs: bool,
    #[arg(flatten)]
    owner: Owner,
    /// The mode of the folders that are created.
    dir_mode: Option<Mode>,
}

impl State for Hardlink {
    /// The link's place, and the target.
    type Seen = (Option<Metadata>, Metadata);
    type Change = Map;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        let target = disk::inspect(self.target.absolute()?)?;
        let target =
            target.with_context(|| format!("Target {} for hard link does not exist", self.target))?;
        Ok((disk::inspect(self.name.absolute()?)?, target))
    }

    fn plan(&self, (found, original): Self::Seen) -> Result<Plan<Map>> {
        let (name, target) = (&self.name, &self.target);
        ensure!(!original.is_dir(), "Unable to hard link from directory {target}");
        let mut changes = map! { "new" => name };
        match found {
            Some(found) if found.is_dir() => bail!("Unable to hard link to directory {name}"),
            Some(found) if (found.dev(), found.ino()) == (original.dev(), original.ino()) => {
                return Ok(Plan::done(format!("Target of hard link {name} is already pointing to {target}")));
            }
            Some(found) if found.nlink() == 1 => {
                ensure!(self.force, "File exists where the hard link {name} should be");
                changes.insert("forced", "File for hard link was forcibly replaced");
            }
            _ => {}
        }
        Ok(Plan::change(
            changes.clone(),
            format!("Hard link {name} to {target} is set for creation"),
            changes,
        ))
    }

    fn apply(&self, changes: Map, _: &Context) -> Result<Outcome> {
        let folder = disk::parent(&self.name);
        ensure!(
            self.makedirs || folder.is_dir(),
            "Directory {} for hard link is not present",
            folder.display()
        );
        disk::make_dirs(folder, &self.owner.with_mode(self.dir_mode)?)?;
        disk::place_hard_link(&self.target, &self.name)?;
        Ok(Outcome::ok(format!("Created new hard link {} -> {}", self.name, self.target))
            .with_changes(changes))
    }
}

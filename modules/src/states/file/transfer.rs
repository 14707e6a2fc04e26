//! `file.copy` and `file.rename`.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use brine_proto::{Map, map};
use nix::unistd::{getegid, geteuid};

use crate::disk::{self, Access, Mode, Owner, UserPath, path};
use crate::source::checksum::Algorithm;
use crate::{Arguments, Context, Outcome, Plan, Result, State};

#[derive(Arguments)]
struct Transfer {
    /// The new path.
    name: UserPath,
    /// The file or folder on this machine.
    source: UserPath,
    /// Replaces what is at the new path.
    #[arg(default)]
    force: bool,
    /// Creates missing parent folders.
    #[arg(default)]
    makedirs: bool,
}

impl Transfer {
    /// Makes the folder for `target`, and removes what the source could not replace in one step.
    fn make_room(&self, target: &Path, folders: &Access) -> Result<()> {
        let folder = disk::parent(target);
        ensure!(self.makedirs || folder.is_dir(), "The target directory {} is not present", folder.display());
        disk::make_dirs(folder, folders)?;
        if let Some(found) = disk::inspect(target)?
            && (found.is_dir() || self.source.is_dir())
        {
            let real = |path: &Path| {
                disk::parent(path)
                    .canonicalize()
                    .map(|folder| folder.join(path.file_name().unwrap_or_default()))
            };
            let (source, old) = (real(&self.source)?, real(target)?);
            ensure!(
                !source.starts_with(&old) && !old.starts_with(&source),
                "One of {} and {} holds the other",
                self.source,
                target.display()
            );
            disk::remove(target)?;
        }
        Ok(())
    }
}

fn occupied<Change>(target: &Path) -> Plan<Change> {
    Plan::done(format!("The target file \"{}\" exists and will not be overwritten", target.display()))
}

/// Copies a file or folder of this machine, unless the copy is there already.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Copy {
    #[arg(flatten)]
    transfer: Transfer,
    /// Gives the copy the owner and mode of the source.
    #[arg(default)]
    preserve: bool,
    #[arg(flatten)]
    owner: Owner,
    /// The copy's mode. By default it is the source's.
    mode: Option<Mode>,
    /// The mode of the folders that are created.
    dir_mode: Option<Mode>,
    /// If `name` is a folder, puts the copy inside it.
    #[arg(default)]
    subdir: bool,
}

pub struct Copying {
    target: PathBuf,
    original: Metadata,
    access: Access,
    exists: bool,
    identical: bool,
}

impl State for Copy {
    type Seen = Copying;
    type Change = Copying;

    fn observe(&self, _: &Context) -> Result<Copying> {
        let Transfer { name, source, force, .. } = &self.transfer;
        let mut target = name.absolute()?.to_owned();
        let original =
            source.metadata().ok().with_context(|| format!("Source file \"{source}\" is not present"))?;
        if self.subdir && target.is_dir() {
            target.push(source.file_name().unwrap_or_default());
        }
        let access = match self.preserve {
            true => Access::of(&original),
            false => self.owner.or_running_user()?.with_mode(self.mode.or(Some(Mode::of(&original))))?,
        };
        let found = disk::inspect(&target)?;
        let alike =
            |found: &Metadata| found.is_file() && original.is_file() && access.differences(found).is_empty();
        let hash = |path| Algorithm::SHA256.of_file(path);
        let identical = *force && found.as_ref().is_some_and(alike) && hash(source)? == hash(&target)?;
        Ok(Copying { target, original, access, exists: found.is_some(), identical })
    }

    fn plan(&self, copying: Copying) -> Result<Plan<Copying>> {
        let (source, target) = (&self.transfer.source, path::text(&copying.target));
        Ok(match copying {
            Copying { identical: true, .. } => {
                Plan::done(format!("\"{target}\" is identical to \"{source}\""))
            }
            Copying { exists: true, .. } if !self.transfer.force => occupied(&copying.target),
            _ => Plan::change(
                copying,
                format!("File \"{source}\" is set to be copied to \"{target}\""),
                Map::new(),
            ),
        })
    }

    fn apply(&self, Copying { target, original, access, .. }: Copying, _: &Context) -> Result<Outcome> {
        let source = &self.transfer.source;
        self.transfer
            .make_room(&target, &access.with_mode(self.dir_mode.or(access.mode.map(Mode::for_folder))))?;
        if original.is_dir() {
            let inside = |each: &Metadata| {
                if self.preserve { Access::of(each) } else { access.with_mode(Some(Mode::of(each))) }
            };
            disk::copy_tree(source, &target, inside)?;
            access.apply(&target)?;
        } else {
            ensure!(original.is_file(), "Cannot copy {source}, a device, pipe or socket");
            disk::copy_file(source, &target, &access)?;
        }
        let mut changes = map! { path::text(&target) => source };
        if !self.preserve {
            changes.extend(access.differences_from(
                geteuid().as_raw(),
                getegid().as_raw(),
                Some(Mode::of(&original)),
            ));
        }
        Ok(Outcome::ok(format!("Copied \"{source}\" to \"{}\"", target.display())).with_changes(changes))
    }
}

/// Moves a file or folder of this machine, if it is still at its old path.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Rename {
    #[arg(flatten)]
    transfer: Transfer,
}

impl State for Rename {
    /// Whether the source exists, and the target.
    type Seen = (bool, bool);
    type Change = ();

    fn observe(&self, _: &Context) -> Result<(bool, bool)> {
        let Transfer { name, source, .. } = &self.transfer;
        Ok((disk::inspect(source)?.is_some(), disk::inspect(name.absolute()?)?.is_some()))
    }

    fn plan(&self, seen: (bool, bool)) -> Result<Plan<()>> {
        let Transfer { name, source, force, .. } = &self.transfer;
        Ok(match seen {
            (false, _) => Plan::done(format!("Source file \"{source}\" has already been moved out of place")),
            (true, true) if !force => occupied(name),
            (true, _) => {
                Plan::change((), format!("File \"{source}\" is set to be moved to \"{name}\""), Map::new())
            }
        })
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        let Transfer { name, source, .. } = &self.transfer;
        self.transfer.make_room(name.absolute()?, &Access::default())?;
        disk::relocate(source, name.absolute()?)?;
        Ok(Outcome::ok(format!("Moved \"{source}\" to \"{name}\"")).with_changes(map! { name => source }))
    }
}

//! Changing this machine's files, so that no failure leaves one half written or too widely readable.

mod access;
mod draft;
pub mod filter;
pub mod path;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

pub use access::{Access, Account, Mode, Owner};
use anyhow::{Context as _, bail, ensure};
pub use draft::{Draft, is_control, write};
pub use path::UserPath;
use walkdir::WalkDir;

use crate::Result;

/// Linux's own limit on a chain of symbolic links.
const LINKS_MAX: usize = 40;

/// Starts the names of files that are about to be renamed. The dot hides them from `conf.d` readers.
const TEMPORARY_PREFIX: &str = ".brine-";

/// Says in an error what was being done, and to which file.
pub trait Doing<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> Doing<T> for Result<T, E> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(Into::into).with_context(|| format!("Cannot {verb} {}", path.display()))
    }
}

/// What is at `path`, without following a link there.
pub fn inspect(path: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some).doing("inspect", path),
    }
}

/// Where the links at `path` lead, even if nothing is there yet.
pub fn follow(path: &Path) -> Result<PathBuf> {
    let mut place = path.to_owned();
    for _ in 0..LINKS_MAX {
        match fs::read_link(&place) {
            Ok(target) => place = parent(&place).join(target),
            Err(_) => return Ok(place),
        }
    }
    bail!("The symbolic links at {} form a loop", path.display())
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder.as_os_str().is_empty() => Path::new("."),
        folder => folder.unwrap_or(path),
    }
}

/// Removes a file, a link or a whole folder, and says whether there was one.
pub fn remove(path: &Path) -> Result<bool> {
    // With a slash at its end, a link would stand for the folder that it points at.
    let path = path.components().as_path();
    let Some(found) = inspect(path)? else { return Ok(false) };
    if found.is_dir() {
        ensure!(fs::canonicalize(path)?.parent().is_some(), "Refusing to make \"/\" absent");
        fs::remove_dir_all(path).doing("remove", path)?;
    } else {
        fs::remove_file(path).doing("remove", path)?;
    }
    Ok(true)
}

/// Makes a folder and its missing parents, and gives `access` to those that it made.
pub fn make_dirs(path: &Path, access: &Access) -> Result<()> {
    access.verify()?;
    let missing = path.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.is_dir());
    for folder in missing.collect::<Vec<_>>().into_iter().rev() {
        match DirBuilder::new().mode(if access.mode.is_some() { 0o700 } else { 0o777 }).create(folder) {
            // Another job made it meanwhile.
            Err(_) if folder.is_dir() => {}
            made => made.doing("create the directory", folder).and_then(|()| access.apply(folder))?,
        }
    }
    Ok(())
}

/// Puts a symbolic link at `path` in one step, so that one which it replaces is never missing.
pub fn place_symlink(target: &Path, path: &Path, access: &Access) -> Result<()> {
    let link = beside(path, |spare| symlink(target, spare)).doing("create the link", path)?;
    access.apply(&link)?;
    link.persist(path).doing("create the link", path)
}

/// Gives the file at `target` the further name `path`, in one step.
pub fn place_hard_link(target: &Path, path: &Path) -> Result<()> {
    let link = beside(path, |spare| fs::hard_link(target, spare)).doing("create the link", path)?;
    link.persist(path).doing("create the link", path)
}

/// Puts a device or a named pipe at `path` in one step. `kind` is its type bits.
pub fn place_node(kind: u32, device: u64, path: &Path, access: &Access) -> Result<()> {
    use nix::sys::stat::{self, SFlag};

    let make =
        |spare: &Path| Ok(stat::mknod(spare, SFlag::from_bits_truncate(kind), stat::Mode::empty(), device)?);
    let node = beside(path, make).doing("create", path)?;
    access.apply(&node)?;
    node.persist(path).doing("create", path)
}

/// Has `make` create something under a spare name in the folder of `path`.
fn beside(path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> io::Result<tempfile::TempPath> {
    Ok(tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(parent(path), make)?.into_temp_path())
}

/// Replaces `to` with the contents of the file `from`.
pub fn copy_file(from: &Path, to: &Path, access: &Access) -> Result<()> {
    Draft::filled(to, access, File::open(from).doing("read", from)?)?.commit()
}

/// Copies a file or a whole folder, with links as links. `access` decides from each original.
pub fn copy_tree(from: &Path, to: &Path, access: impl Fn(&Metadata) -> Access) -> Result<()> {
    ensure!(
        !path::normalize(to).starts_with(path::normalize(from)),
        "Cannot copy {} into itself",
        from.display()
    );
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        let copy = copy.components().as_path();
        let original = if entry.depth() == 0 { fs::metadata(from)? } else { entry.metadata()? };
        if original.is_dir() {
            make_dirs(copy, &access(&original))?;
        } else if original.is_symlink() {
            place_symlink(&fs::read_link(entry.path())?, copy, &access(&original))?;
        } else {
            ensure!(original.is_file(), "Cannot copy {}, a device, pipe or socket", entry.path().display());
            copy_file(entry.path(), copy, &access(&original))?;
        }
    }
    Ok(())
}

/// Renames, or copies and then removes where that would cross file systems.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            match fs::read_link(from) {
                Ok(target) => place_symlink(&target, to, &Access::of(&fs::symlink_metadata(from)?))?,
                Err(_) => copy_tree(from, to, Access::of)?,
            }
            remove(from).map(drop)
        }
        renamed => renamed.doing(&format!("move {} to", from.display()), to),
    }
}

/// Sets a file's times in seconds since 1970, or to now, and creates it if it is missing.
pub fn touch(path: &Path, atime: Option<i64>, mtime: Option<i64>) -> Result<()> {
    use nix::sys::stat::{UtimensatFlags, utimensat};
    use nix::sys::time::TimeSpec;

    if !path.exists() {
        File::options().append(true).create(true).open(path).doing("create", path)?;
    }
    let [atime, mtime] =
        [atime, mtime].map(|time| time.map_or(TimeSpec::UTIME_NOW, |at| TimeSpec::new(at, 0)));
    utimensat(nix::fcntl::AT_FDCWD, path, &atime, &mtime, UtimensatFlags::FollowSymlink).doing("touch", path)
}

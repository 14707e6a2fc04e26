//! Replacing a file in one step.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags, PosixFadviseAdvice, posix_fadvise};
use nix::sys::statfs::{self, statfs};
use tempfile::TempPath;
use xattr::FileExt;

use super::{Access, Doing, beside, follow, inspect, parent};
use crate::Result;

/// Extended attributes that vouch for the old contents, and so must not pass to new ones.
const CONTENT_ATTRIBUTES: [&str; 3] = ["security.capability", "security.ima", "security.evm"];
const PIECE_BYTES: u64 = 8 << 20;

/// A file's next version, complete and with its final owner and mode, that nobody else can see yet.
///
/// Dropping it leaves the old version. Where the file system allows it has no name, so that even a killed
/// process leaves nothing behind.
pub struct Draft {
    file: File,
    name: Option<TempPath>,
    path: PathBuf,
    access: Access,
    replaces: bool,
}

impl Draft {
    /// Drafts `path` with these contents. What `access` leaves open is kept from the file now there.
    pub fn filled(path: &Path, access: &Access, mut contents: impl Read) -> Result<Self> {
        let old = inspect(path)?.filter(fs::Metadata::is_file);
        let access = access.or(old.as_ref().map(Access::of).unwrap_or_default());
        access.verify()?;
        // With no mode to set, the umask and the folder's default ACL decide, as for any new file.
        let (mut file, name) =
            create(path, if access.mode.is_some() { 0o600 } else { 0o666 }).doing("write", path)?;
        while io::copy(&mut contents.by_ref().take(PIECE_BYTES), &mut file).doing("write", path)?
            == PIECE_BYTES
        {
            // A large file goes to disk as it grows, and does not crowd the machine's own files out of memory.
            _ = posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        }
        if old.is_some() {
            copy_attributes(path, &file);
        }
        access.apply_to(&file).doing("set the owner and mode of", path)?;
        Ok(Self { file, name, path: path.to_owned(), access, replaces: old.is_some() })
    }

    /// Puts the draft in its place.
    pub fn commit(mut self) -> Result<()> {
        // Otherwise a power cut could trade the old contents for an empty file.
        if self.replaces {
            self.file.sync_data().doing("write", &self.path)?;
        }
        let name = self.name.take().map_or_else(|| self.give_name(), Ok).doing("write", &self.path)?;
        match name.persist(&self.path) {
            // A file that is a mount point, as `/etc/hosts` is in a container, cannot be replaced.
            Err(failure) if failure.error.kind() == ErrorKind::ResourceBusy => {
                self.overwrite().doing("write", &self.path)?;
                self.access.apply(&self.path)
            }
            renamed => renamed.doing("replace", &self.path),
        }
    }

    fn give_name(&self) -> io::Result<TempPath> {
        let open = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        beside(&self.path, |name| {
            Ok(nix::unistd::linkat(AT_FDCWD, open.as_str(), AT_FDCWD, name, AtFlags::AT_SYMLINK_FOLLOW)?)
        })
    }

    fn overwrite(&mut self) -> io::Result<()> {
        let mut target = File::options().write(true).open(&self.path)?;
        self.file.rewind()?;
        let size = io::copy(&mut self.file, &mut target)?;
        target.set_len(size)
    }
}

fn create(path: &Path, mode: u32) -> io::Result<(File, Option<TempPath>)> {
    let mut options = File::options();
    options.read(true).write(true).mode(mode);
    // Naming a nameless file takes `/proc`, which a chroot may lack.
    if Path::new("/proc/self/fd").exists()
        && let Ok(file) = options.clone().custom_flags(libc::O_TMPFILE).open(parent(path))
    {
        return Ok((file, None));
    }
    options.create_new(true);
    let mut builder = tempfile::Builder::new();
    let named = builder.prefix(super::TEMPORARY_PREFIX).make_in(parent(path), |name| options.open(name))?;
    let (file, name) = named.into_parts();
    Ok((file, Some(name)))
}

/// Carries over the ACL, the SELinux label and the like.
fn copy_attributes(from: &Path, to: &File) {
    let names = xattr::list(from).into_iter().flatten();
    for name in names.filter(|name| !CONTENT_ATTRIBUTES.iter().any(|skipped| name == skipped)) {
        let copied =
            xattr::get(from, &name).and_then(|value| to.set_xattr(&name, &value.unwrap_or_default()));
        if let Err(error) = copied {
            tracing::warn!("{} loses its attribute {}: {error}", from.display(), name.display());
        }
    }
}

/// Gives the file that `path` leads to these contents, and keeps its owner and mode.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let path = follow(path)?;
    if is_control(&path) {
        return fs::write(&path, contents).doing("write", &path);
    }
    Draft::filled(&path, &Access::default(), contents)?.commit()
}

/// Whether writing to `path` talks to the kernel or a device, so that there is no file to replace.
pub fn is_control(path: &Path) -> bool {
    let kernel = [statfs::PROC_SUPER_MAGIC, statfs::SYSFS_MAGIC, statfs::CGROUP2_SUPER_MAGIC];
    fs::metadata(path).is_ok_and(|found| !found.is_file())
        || statfs(path).is_ok_and(|system| kernel.contains(&system.filesystem_type()))
}

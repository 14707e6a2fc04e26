//! Brine's own files: private, and whole after a crash.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Makes a folder that only its owner can enter. Missing parents get the usual mode.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        std::fs::create_dir_all(parent)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Holds the version of everything under a `data_dir`.
const FORMAT_FILE: &str = "format";

/// The version of everything in a data folder. `None` if it has never been used.
pub fn data_format(folder: &Path) -> io::Result<Option<u32>> {
    let text = read_if_present(&folder.join(FORMAT_FILE))?;
    let format = text.map(|bytes| String::from_utf8_lossy(&bytes).trim().parse()).transpose();
    format.map_err(|_| io::Error::other("its file `format` is damaged"))
}

/// From now on, a release that reads only earlier formats refuses the folder.
pub fn raise_data_format(folder: &Path, format: u32) -> io::Result<()> {
    if data_format(folder)? >= Some(format) {
        return Ok(());
    }
    write_durably(&folder.join(FORMAT_FILE), format!("{format}\n").as_bytes())
}

pub fn check_data_format(folder: &Path, format_max: u32) -> io::Result<()> {
    match data_format(folder)?.filter(|format| *format > format_max) {
        Some(newer) => Err(io::Error::other(format!(
            "it has format {newer}, and this release reads up to format {format_max}; upgrade Brine"
        ))),
        None => Ok(()),
    }
}

/// Locks a daemon's data folder for as long as the result is held, if its format is at most `format_max`.
pub fn claim_data_dir(folder: &Path, format_max: u32) -> io::Result<File> {
    let claim = || {
        create_private_dir(folder)?;
        let lock = File::open(folder)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::other("another daemon is using it; stop that one, or set another `data_dir`")
            }
            TryLockError::Error(error) => error,
        })?;
        check_data_format(folder, format_max)?;
        raise_data_format(folder, 1)?;
        folder.parent().map_or(Ok(()), sync_dir)?;
        io::Result::Ok(lock)
    };
    claim().map_err(|error| {
        io::Error::other(format!("cannot use the data folder {}: {error}", folder.display()))
    })
}

/// Replaces `path` with a file that only its owner can read, and returns once a power cut would keep it.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    sync_dir(folder)
}

/// Makes the creations, renames and removals in a folder durable.
pub fn sync_dir(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The free space and the size of the disk that holds `folder`, or would hold it.
pub fn free_space(folder: &Path) -> io::Result<(u64, u64)> {
    let disk = nix::sys::statvfs::statvfs(folder.ancestors().find(|place| place.exists()).unwrap_or(folder))?;
    Ok((disk.blocks_available() * disk.fragment_size(), disk.blocks() * disk.fragment_size()))
}

/// Reads a file that need not exist.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

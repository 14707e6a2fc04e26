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

/// The version of everything under a `data_dir`, kept in its file `format`.
const DATA_FORMAT: u32 = 1;

/// Locks a daemon's data folder for as long as the result is held, and checks that this release can read it.
pub fn claim_data_dir(folder: &Path) -> io::Result<File> {
    let claim = || {
        create_private_dir(folder)?;
        let lock = File::open(folder)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::other("another daemon is using it; stop that one, or set another `data_dir`")
            }
            TryLockError::Error(error) => error,
        })?;
        match read_if_present(&folder.join("format"))?
            .map(|bytes| String::from_utf8_lossy(&bytes).trim().parse())
        {
            None => write_durably(&folder.join("format"), format!("{DATA_FORMAT}\n").as_bytes())?,
            Some(Ok(DATA_FORMAT)) => {}
            Some(Ok(other)) => {
                let newer = format!(
                    "it has format {other}, and this release reads format {DATA_FORMAT}; upgrade Brine"
                );
                return Err(io::Error::other(newer));
            }
            Some(Err(_)) => return Err(io::Error::other("its file `format` is damaged")),
        }
        folder.parent().map_or(Ok(()), sync_dir)?;
        Ok(lock)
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

/// Reads a file that need not exist.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

//! A Salt master's files: reading them for an import, and writing a key folder for the way back.

pub mod cache;
pub mod key_folder;
pub mod merge;

use std::path::{Path, PathBuf};
use std::{fs, io};

/// What is in a folder, sorted and without the names that start with a dot. One that is absent has nothing.
fn entries(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let listed = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(at(folder))?,
    };
    let named = listed.iter().map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let mut entries = Vec::from_iter(named.filter(|(name, _)| !name.starts_with('.')));
    entries.sort();
    Ok(entries)
}

/// Puts the place into an error.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

//! Letting a program that runs as another user read a file from the file roots or the web.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::disk::{self, Mode, Owner};
use crate::source::Source;
use crate::{Context, Result};

/// A file's place, for as long as this lives.
pub struct Lent {
    pub path: PathBuf,
    _folder: Option<TempDir>,
}

/// A local path stays as it is. Anything else is copied to where only `user` can read it.
pub fn lend(context: &Context, address: &str, user: Option<&str>) -> Result<Lent> {
    if !address.contains("://") {
        return Ok(Lent { path: address.into(), _folder: None });
    }
    let source = Source::parse(address, context.saltenv())?;
    let (owner, folder) = (Owner { user: user.map(Into::into), group: None }, tempfile::tempdir()?);
    let path = disk::path::confined(folder.path(), Path::new(&source.file_name()));
    disk::copy_file(&source.fetch(context)?, &path, &owner.with_mode(Some(Mode::PRIVATE))?)?;
    owner.with_mode(Some(Mode(0o700)))?.apply(folder.path())?;
    Ok(Lent { path, _folder: Some(folder) })
}

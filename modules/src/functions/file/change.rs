//! The `file` functions that create, move and remove files, and set their owners and modes.

use std::fs;
use std::path::PathBuf;

use anyhow::ensure;
use brine_proto::{Map, Value, map};

use crate::disk::{self, Access, Doing, Mode, Owner, UserPath, path};
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    CHGRP,
    CHOWN,
    COPY,
    LCHOWN,
    LINK,
    MAKEDIRS,
    MAKEDIRS_PERMS,
    MKDIR,
    MOVE,
    REMOVE,
    RENAME,
    RMDIR,
    SET_MODE,
    SYMLINK,
    TOUCH,
    TRUNCATE,
];

/// Sets a path's mode, and returns it.
#[function]
fn set_mode(path: UserPath, mode: Mode) -> Result<Mode> {
    ensure!(path.exists(), "{path}: File not found");
    Access::default().with_mode(Some(mode)).apply(&disk::follow(&path)?).map(|()| mode)
}

/// Sets the owner of what a path leads to.
#[function]
fn chown(path: UserPath, #[arg(flatten)] owner: Owner) -> Result<Value> {
    let place = if path.exists() { disk::follow(&path)? } else { path.to_path_buf() };
    owner.with_mode(None)?.apply(&place).map(|()| Value::Null)
}

/// Sets the owner of a path, which for a link is the link's own.
#[function]
fn lchown(path: UserPath, #[arg(flatten)] owner: Owner) -> Result<Value> {
    owner.with_mode(None)?.apply(&path).map(|()| Value::Null)
}

/// Sets the group of what a path leads to.
#[function]
fn chgrp(path: UserPath, group: Value) -> Result<Value> {
    chown(path, Owner { user: None, group: Some(group) })
}

/// Makes a folder, and its missing parents.
#[function]
fn mkdir(dir_path: UserPath, #[arg(flatten)] owner: Owner, mode: Option<Mode>) -> Result<bool> {
    disk::make_dirs(&dir_path, &owner.with_mode(mode)?).map(|()| true)
}

/// Makes the folder that would hold a path. End the path with a slash to make all of it.
#[function]
fn makedirs(path: UserPath, #[arg(flatten)] owner: Owner, mode: Option<Mode>) -> Result<Option<String>> {
    let folder =
        if path::text(&path).ends_with('/') { path.absolute()? } else { disk::parent(path.absolute()?) };
    if folder.is_dir() {
        return Ok(Some(format!("Directory '{}' already exists", folder.display())));
    }
    disk::make_dirs(folder, &owner.with_mode(mode)?).map(|()| None)
}

/// Makes a folder and its missing parents, with mode 0755 unless another is given.
#[function]
fn makedirs_perms(
    name: UserPath,
    #[arg(flatten)] owner: Owner,
    #[arg(default = "0755")] mode: Option<Mode>,
) -> Result<Value> {
    mkdir(name, owner, mode).map(|_| Value::Null)
}

/// Removes a file, a link or a whole folder, and says whether there was one.
#[function(lenient)]
fn remove(path: UserPath) -> Result<bool> {
    disk::remove(path.absolute()?)
}

/// Removes an empty folder, and says whether that worked.
#[function(lacks = "older_than")]
fn rmdir(
    path: UserPath,
    /// Removes the empty folders below it first.
    #[arg(default)]
    recurse: bool,
    /// Returns the `deleted` paths and the `errors` too.
    #[arg(default)]
    verbose: bool,
) -> Result<Value> {
    ensure!(path.absolute()?.is_dir(), "A valid directory was not specified: {path}");
    let (mut deleted, mut errors) = (Vec::new(), Vec::new());
    let walk =
        walkdir::WalkDir::new(&path).max_depth(if recurse { usize::MAX } else { 0 }).contents_first(true);
    for folder in walk.into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
        match fs::remove_dir(folder.path()) {
            Ok(()) => deleted.push(path::text(folder.path())),
            Err(error) => errors.push(vec![path::text(folder.path()), error.to_string()]),
        }
    }
    let result = errors.is_empty();
    Ok(if verbose {
        map! { "deleted" => deleted, "errors" => errors, "result" => result }.into()
    } else {
        result.into()
    })
}

/// Copies a file, with its owner and mode.
#[function]
fn copy(
    src: UserPath,
    dst: UserPath,
    /// Allows a folder, whose contents are added to `dst`.
    #[arg(default)]
    recurse: bool,
    /// Removes the folder `dst` first.
    #[arg(default)]
    remove_existing: bool,
) -> Result<bool> {
    ensure!(src.absolute()?.exists(), "No such file or directory '{src}'");
    ensure!(
        recurse || !(src.is_dir() || dst.is_dir()),
        "Cannot copy overwriting a directory without recurse flag set to true!"
    );
    if remove_existing && dst.is_dir() {
        ensure!(
            !src.canonicalize()?.starts_with(dst.canonicalize()?),
            "Cannot remove {dst}, which holds {src}"
        );
        disk::remove(&dst)?;
    }
    disk::copy_tree(&src, &disk::follow(&dst)?, Access::of).map(|()| true)
}

/// Renames a file or folder within one file system.
#[function]
fn rename(src: UserPath, dst: UserPath) -> Result<bool> {
    fs::rename(src.absolute()?, &dst).doing(&format!("rename {src} to"), &dst).map(|()| true)
}

/// Moves a file or folder, into `dst` if that is a folder.
#[function]
fn r#move(
    src: UserPath,
    dst: UserPath,
    /// Only renames, and so fails between file systems.
    #[arg(default)]
    disallow_copy_and_unlink: bool,
) -> Result<Value> {
    if disallow_copy_and_unlink {
        return rename(src, dst).map(Value::Bool);
    }
    let (from, to) = (src.absolute()?, dst.absolute()?);
    disk::relocate(
        from,
        &if to.is_dir() { to.join(from.file_name().unwrap_or_default()) } else { to.into() },
    )?;
    let moved: Map = map! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") };
    Ok(moved.into())
}

/// Makes `path` a symbolic link to `src`. With `force` or `atomic` it replaces a file or link, in one step.
#[function]
fn symlink(
    src: PathBuf,
    path: UserPath,
    #[arg(default)] force: bool,
    #[arg(default)] atomic: bool,
) -> Result<bool> {
    let link = path.absolute()?;
    if fs::read_link(link).is_ok_and(|old| path::normalize(&old) == path::normalize(&src)) {
        return Ok(true);
    }
    ensure!(
        force || atomic || disk::inspect(link)?.is_none(),
        "Something exists at {path}. Did you mean to use force?"
    );
    disk::place_symlink(&src, link, &Access::default()).map(|()| true)
}

/// Gives the file `src` the further name `path`.
#[function]
fn link(src: UserPath, path: UserPath) -> Result<bool> {
    fs::hard_link(src.absolute()?, &path).doing("create", &path).map(|()| true)
}

/// Creates a file if it is missing, and sets its times: to now, or to seconds since 1970.
#[function]
fn touch(name: UserPath, atime: Option<i64>, mtime: Option<i64>) -> Result<bool> {
    disk::touch(&name, atime, mtime).map(|()| true)
}

/// Cuts or pads a file to `length` bytes.
#[function]
fn truncate(path: UserPath, length: u64) -> Result<Value> {
    let file = fs::File::options().write(true).open(&path);
    file.and_then(|file| file.set_len(length)).doing("truncate", &path).map(|()| Value::Null)
}

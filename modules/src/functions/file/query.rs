//! The `file` functions that only look, at paths and at what is known about files.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value, map};
use nix::unistd::AccessFlags;

use crate::disk::{self, Account, Doing, Mode, Owner, UserPath, path};
use crate::source::checksum::{Algorithm, Checksum};
use crate::{Arguments, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ACCESS, BASENAME, CHECK_HASH, DIRECTORY_EXISTS, DIRNAME, DISKUSAGE, FILE_EXISTS, GET_GID, GET_GROUP, GET_HASH,
    GET_MODE, GET_SUM, GET_UID, GET_USER, GID_TO_GROUP, GROUP_TO_GID, IS_BLKDEV, IS_CHRDEV, IS_FIFO, IS_HARDLINK,
    IS_LINK, JOIN, LSTAT, NORMPATH, PARDIR, PATH_EXISTS_GLOB, READDIR, READLINK, STATS, STATVFS, UID_TO_USER,
    USER_TO_UID,
];

/// The last part of a path.
#[function(quick)]
fn basename(path: String) -> String {
    path.rsplit('/').next().unwrap_or_default().into()
}

/// A path without its last part.
#[function(quick)]
fn dirname(path: String) -> String {
    let head = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    Some(head.trim_end_matches('/')).filter(|folder| !folder.is_empty()).unwrap_or(head).into()
}

/// Joins the parts of a path. An absolute part starts it anew.
#[function(quick)]
fn join(#[arg(rest)] args: Vec<String>) -> String {
    path::text(args.iter().collect::<PathBuf>())
}

/// A path without `.`, `..` and repeated slashes.
#[function(quick)]
fn normpath(path: String) -> String {
    brine_sls::python::text::normalize_path(&path)
}

/// The name of the parent folder: `..`.
#[function(quick)]
fn pardir() -> String {
    "..".into()
}

/// Whether a path leads to a regular file.
#[function(read_only)]
fn file_exists(path: UserPath) -> bool {
    path.is_file()
}

/// Whether a path leads to a folder.
#[function(read_only)]
fn directory_exists(path: UserPath) -> bool {
    path.is_dir()
}

/// Whether any path matches a shell pattern.
#[function(read_only)]
fn path_exists_glob(path: UserPath) -> bool {
    !path::glob(&path).is_empty()
}

/// Whether a path is a symbolic link.
#[function(read_only)]
fn is_link(path: UserPath) -> bool {
    path.is_symlink()
}

/// Whether a file has more than one name.
#[function(read_only)]
fn is_hardlink(path: UserPath) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.nlink() > 1)
}

/// Whether a path leads to a block device.
#[function(read_only)]
fn is_blkdev(name: UserPath) -> bool {
    name.metadata().is_ok_and(|found| found.file_type().is_block_device())
}

/// Whether a path leads to a character device.
#[function(read_only)]
fn is_chrdev(name: UserPath) -> bool {
    name.metadata().is_ok_and(|found| found.file_type().is_char_device())
}

/// Whether a path leads to a named pipe.
#[function(read_only)]
fn is_fifo(name: UserPath) -> bool {
    name.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

/// Whether the agent may use a path so: `f` for exists, `r`, `w` or `x`.
#[function(read_only)]
fn access(path: UserPath, mode: String) -> Result<bool> {
    let flags = match mode.as_str() {
        "f" => AccessFlags::F_OK,
        "r" => AccessFlags::R_OK,
        "w" => AccessFlags::W_OK,
        "x" => AccessFlags::X_OK,
        _ => bail!("Invalid mode specified: give f, r, w or x"),
    };
    Ok(nix::unistd::access(path.absolute()?, flags).is_ok())
}

/// Where a symbolic link points, or with `canonicalize` where it ends up.
#[function(read_only)]
fn readlink(path: UserPath, #[arg(default)] canonicalize: bool) -> Result<String> {
    let target =
        fs::read_link(path.absolute()?).with_context(|| format!("A valid link was not specified: {path}"))?;
    Ok(path::text(if canonicalize { real_path(&path)? } else { target }))
}

fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().or_else(|_| Ok(path::normalize(&disk::follow(path)?)))
}

/// The names in a folder, with `.` and `..`.
#[function(read_only)]
fn readdir(path: UserPath) -> Result<Vec<String>> {
    ensure!(path.absolute()?.is_dir(), "A valid directory was not specified: {path}");
    let names = fs::read_dir(&path)
        .and_then(|entries| entries.map(|entry| Ok(path::text(entry?.file_name()))).collect());
    let mut names: Vec<_> = names.doing("read", &path)?;
    names.sort();
    Ok([".".into(), "..".into()].into_iter().chain(names).collect())
}

#[derive(Arguments)]
struct Subject {
    path: UserPath,
    /// Looks at what a link leads to, and not at the link.
    #[arg(default = true)]
    follow_symlinks: bool,
}

impl Subject {
    fn metadata(&self) -> Result<Metadata> {
        let followed = self.path.metadata().ok().filter(|_| self.follow_symlinks);
        followed.or(disk::inspect(&self.path)?).with_context(|| format!("Path not found: {}", self.path))
    }
}

/// The name of the user who owns a path.
#[function(read_only)]
fn get_user(#[arg(flatten)] subject: Subject) -> Result<Value> {
    Ok(Owner::user_label(subject.metadata()?.uid()))
}

/// The number of the user who owns a path.
#[function(read_only)]
fn get_uid(#[arg(flatten)] subject: Subject) -> Result<u32> {
    Ok(subject.metadata()?.uid())
}

/// The name of the group that owns a path.
#[function(read_only)]
fn get_group(#[arg(flatten)] subject: Subject) -> Result<Value> {
    Ok(Owner::group_label(subject.metadata()?.gid()))
}

/// The number of the group that owns a path.
#[function(read_only)]
fn get_gid(#[arg(flatten)] subject: Subject) -> Result<u32> {
    Ok(subject.metadata()?.gid())
}

/// A path's mode, as four octal digits.
#[function(read_only)]
fn get_mode(#[arg(flatten)] subject: Subject) -> Result<Mode> {
    Ok(Mode::of(&subject.metadata()?))
}

/// A path's type, owner, mode, size and times, and its `sum` if a `hash_type` is given.
#[function(read_only)]
fn stats(
    path: UserPath,
    hash_type: Option<Algorithm>,
    #[arg(default = true)] follow_symlinks: bool,
) -> Result<Map> {
    let found = Subject { path: path.clone(), follow_symlinks }.metadata()?;
    let [atime, mtime, ctime] = times(&found);
    let mut stats = map! {
        "inode" => found.ino(), "uid" => found.uid(), "gid" => found.gid(),
        "group" => Owner::group_label(found.gid()), "user" => Owner::user_label(found.uid()),
        "atime" => atime, "mtime" => mtime, "ctime" => ctime, "size" => found.len(), "mode" => Mode::of(&found),
    };
    if let Some(algorithm) = hash_type {
        stats.insert("sum", algorithm.of_file(&path)?);
    }
    stats.insert("type", kind(&found).1);
    let target =
        if follow_symlinks { real_path(&path)? } else { path::normalize(&std::path::absolute(&path)?) };
    stats.insert("target", path::text(target));
    Ok(stats)
}

/// A file's type, as a letter of `find` and as a word.
pub fn kind(found: &Metadata) -> (char, &'static str) {
    match found.mode() & libc::S_IFMT {
        libc::S_IFDIR => ('d', "dir"),
        libc::S_IFLNK => ('l', "link"),
        libc::S_IFCHR => ('c', "char"),
        libc::S_IFBLK => ('b', "block"),
        libc::S_IFIFO => ('p', "pipe"),
        libc::S_IFSOCK => ('s', "socket"),
        _ => ('f', "file"),
    }
}

fn times(found: &Metadata) -> [f64; 3] {
    [
        (found.atime(), found.atime_nsec()),
        (found.mtime(), found.mtime_nsec()),
        (found.ctime(), found.ctime_nsec()),
    ]
    .map(|(seconds, nanoseconds)| seconds as f64 + nanoseconds as f64 / 1e9)
}

/// The fields of `lstat` for a path, or none if it is missing.
#[function(read_only)]
fn lstat(path: UserPath) -> Result<Map> {
    let Some(found) = disk::inspect(path.absolute()?)? else { return Ok(Map::new()) };
    let [atime, mtime, ctime] = times(&found);
    Ok(map! {
        "st_atime" => atime, "st_ctime" => ctime, "st_gid" => found.gid(), "st_mode" => found.mode(),
        "st_mtime" => mtime, "st_nlink" => found.nlink(), "st_size" => found.len(), "st_uid" => found.uid(),
    })
}

/// The fields of `statvfs` for the file system that holds a path.
#[function(read_only)]
fn statvfs(path: UserPath) -> Result<Map> {
    let system = nix::sys::statvfs::statvfs(path.absolute()?).doing("inspect the file system of", &path)?;
    Ok(map! {
        "f_bavail" => system.blocks_available(), "f_bfree" => system.blocks_free(), "f_blocks" => system.blocks(),
        "f_bsize" => system.block_size(), "f_favail" => system.files_available(), "f_ffree" => system.files_free(),
        "f_files" => system.files(), "f_flag" => system.flags().bits(), "f_frsize" => system.fragment_size(),
        "f_namemax" => system.name_max(),
    })
}

/// The size in bytes of a file, or of all the files below a folder.
#[function(read_only)]
fn diskusage(path: UserPath) -> u64 {
    let mut counted = HashSet::new();
    let found =
        walkdir::WalkDir::new(&path).into_iter().flatten().filter_map(|entry| entry.path().metadata().ok());
    found
        .filter(|file| !file.is_dir() && counted.insert((file.dev(), file.ino())))
        .map(|file| file.len())
        .sum()
}

/// A file's hash.
#[function(lenient, read_only)]
fn get_hash(path: UserPath, #[arg(default = "sha256")] form: Algorithm) -> Result<String> {
    form.of_file(&path)
}

/// A file's hash, or `File not found`.
#[function(read_only)]
fn get_sum(path: UserPath, #[arg(default = "sha256")] form: Algorithm) -> Result<String> {
    if path.is_file() { form.of_file(&path) } else { Ok("File not found".into()) }
}

/// Whether a file has this hash, given as digits or as `TYPE:DIGITS`.
#[function(read_only)]
fn check_hash(path: UserPath, file_hash: String) -> Result<bool> {
    Checksum::parse(&file_hash)?.matches(&path)
}

/// A user's number, or empty text.
#[function(read_only)]
fn user_to_uid(user: Option<Value>) -> Result<Value> {
    let user = user.unwrap_or_else(|| nix::unistd::geteuid().as_raw().into());
    Ok(Account::user(&user)?.id.map_or("".into(), Value::from))
}

/// A group's number, or empty text.
#[function(read_only)]
fn group_to_gid(group: Option<Value>) -> Result<Value> {
    Ok(group
        .as_ref()
        .map(Account::group)
        .transpose()?
        .and_then(|group| group.id)
        .map_or("".into(), Value::from))
}

/// A user's name, or the number if it has none.
#[function(read_only)]
fn uid_to_user(uid: u32) -> Value {
    Owner::user_label(uid)
}

/// A group's name, or the number if it has none.
#[function(read_only)]
fn gid_to_group(gid: Value) -> Result<Value> {
    Ok(Account::group(&gid)?.id.map_or("".into(), Owner::group_label))
}

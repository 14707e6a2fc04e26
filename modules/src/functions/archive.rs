//! `archive`: listing, making and extracting archives.

use std::path::PathBuf;

use anyhow::ensure;
use brine_proto::{Value, map};

use super::cmd::{Listed, split_words};
use crate::disk::{self, Access, UserPath, path};
use crate::process::Command;
use crate::source::{Candidates, Reuse, Trust};
use crate::unpack::{Archive, Extraction, Format, Kind, Member, check_members};
use crate::{Arguments, Context, FromValue, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[CMD_ZIP, GUNZIP, GZIP, LIST, TAR, UNZIP];

/// The `trim_output` argument: how many names to report, where `True` is 100.
#[derive(Clone, Copy, Default)]
pub struct Trim(pub Option<usize>);

impl FromValue for Trim {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Bool(true) => Some(100),
            value => value.is_truthy().then(|| usize::from_value(value)).transpose()?,
        }))
    }
}

impl Trim {
    /// Cuts the list, and ends it with a note if that dropped any.
    pub fn noted(self, mut names: Vec<String>) -> Vec<String> {
        if let Some(most) = self.0.filter(|most| names.len() > *most) {
            names.truncate(most);
            names.push(format!("List trimmed after {most} files."));
        }
        names
    }
}

/// The names in an archive from any source.
#[function(read_only, reads_content)]
fn list(
    context: &Context,
    name: Candidates,
    /// `tar` or `zip`. By default the file's contents tell.
    archive_format: Option<Format>,
    /// How many leading parts to drop from each name.
    #[arg(default)]
    strip_components: usize,
    /// Returns `dirs`, `files` and `links` apart, and those at the top level.
    #[arg(default)]
    verbose: bool,
    source_hash: Option<String>,
) -> Result<Value> {
    let file = Trust::by_optional(source_hash.as_ref())
        .choose(context, &name, "".as_ref())?
        .fetch(context, Reuse::Never)?;
    let members = Archive::open(&file, archive_format, None)?.members()?;
    let mut members: Vec<_> = members.iter().filter_map(|member| member.stripped(strip_components)).collect();
    members.sort_by_cached_key(Member::listed);
    if !verbose {
        return Ok(members.iter().map(Member::listed).collect());
    }
    let mut groups = map! {};
    for (prefix, only_top) in [("", false), ("top_level_", true)] {
        for group in ["dirs", "files", "links"] {
            let belongs =
                |member: &&Member| group_of(member) == group && (!only_top || member.is_top_level());
            groups.insert(
                format!("{prefix}{group}"),
                members.iter().filter(belongs).map(Member::listed).collect::<Value>(),
            );
        }
    }
    Ok(groups.into())
}

fn group_of(member: &Member) -> &'static str {
    match member.kind {
        Kind::Folder => "dirs",
        Kind::Symlink(_) => "links",
        _ => "files",
    }
}

/// Extracts a zip archive into `dest`, and returns the names.
#[function(alias = "cmd_unzip", lacks = "options runas template")]
fn unzip(
    zip_file: UserPath,
    dest: UserPath,
    /// The names to leave out.
    #[arg(default)]
    excludes: Listed<String>,
    #[arg(default)] trim_output: Trim,
    password: Option<String>,
    /// Gives the files the modes that the archive records.
    #[arg(default = true)]
    extract_perms: bool,
) -> Result<Vec<String>> {
    let archive = Archive::open(&zip_file, Some(Format::Zip), password.as_deref())?;
    check_members(&archive.members()?)?;
    let (target, owner) = (dest.absolute()?, Access::default());
    disk::make_dirs(target, &owner)?;
    Ok(trim_output
        .noted(Extraction { target, owner, keep_modes: extract_perms, excluded: &excludes.0 }.run(&archive)?))
}

#[derive(Arguments)]
#[arguments(lacks = "template")]
struct Tool {
    /// The working folder.
    cwd: Option<PathBuf>,
    /// The user to run as.
    runas: Option<String>,
}

impl Tool {
    /// The lines that the program prints.
    fn run(&self, command: Command) -> Result<Vec<String>> {
        let command = command.cwd(self.folder()).runas(self.runas.as_deref()).merge_stderr(true);
        Ok(command.checked()?.lines().map(Into::into).collect())
    }

    fn folder(&self) -> PathBuf {
        self.cwd
            .clone()
            .or_else(std::env::home_dir)
            .filter(|folder| self.cwd.is_some() || folder.is_dir())
            .unwrap_or("/".into())
    }

    /// The paths that the patterns match, as relative as they were given.
    fn expand(&self, sources: &Listed<String>) -> Vec<PathBuf> {
        let folder = self.folder();
        let expand = |source: &String| {
            let relative = |found: PathBuf| {
                found
                    .strip_prefix(&folder)
                    .ok()
                    .filter(|_| !source.starts_with('/'))
                    .unwrap_or(&found)
                    .to_owned()
            };
            let found =
                if source.contains(['*', '?', '[']) { path::glob(&folder.join(source)) } else { Vec::new() };
            if found.is_empty() { vec![source.into()] } else { found.into_iter().map(relative).collect() }
        };
        sources.0.iter().flat_map(expand).collect()
    }
}

/// Runs `tar`, and returns the lines that it prints.
#[function]
fn tar(
    /// Its options, ending with the `f` that `tarfile` follows, such as `czf`.
    options: String,
    tarfile: PathBuf,
    /// The paths or patterns to pack or extract.
    #[arg(default)]
    sources: Listed<String>,
    /// The folder for `-C`.
    dest: Option<PathBuf>,
    #[arg(flatten)] tool: Tool,
) -> Result<Vec<String>> {
    ensure!(!options.trim().is_empty(), "Tar options can not be empty");
    let folder = dest.into_iter().flat_map(|dest| ["-C".into(), dest]);
    tool.run(
        Command::new("tar")
            .args(split_words(&options)?)
            .arg(tarfile)
            .args(folder)
            .arg("--")
            .args(tool.expand(&sources)),
    )
}

/// Runs `zip -r`, and returns the lines that it prints.
#[function(alias = "zip")]
fn cmd_zip(zip_file: PathBuf, sources: Listed<String>, #[arg(flatten)] tool: Tool) -> Result<Vec<String>> {
    tool.run(Command::new("zip").arg("-r").arg(zip_file).arg("--").args(tool.expand(&sources)))
}

/// Compresses a file with `gzip`.
#[function]
fn gzip(
    sourcefile: PathBuf,
    #[arg(flatten)] tool: Tool,
    #[arg(default)] options: String,
) -> Result<Vec<String>> {
    tool.run(Command::new("gzip").args(split_words(&options)?).arg("--").arg(sourcefile))
}

/// Decompresses a file with `gunzip`.
#[function]
fn gunzip(
    gzipfile: PathBuf,
    #[arg(flatten)] tool: Tool,
    #[arg(default)] options: String,
) -> Result<Vec<String>> {
    tool.run(Command::new("gunzip").args(split_words(&options)?).arg("--").arg(gzipfile))
}

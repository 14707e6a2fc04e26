//! `archive.extracted`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use brine_proto::{Hash, Map, Value, map};
use brine_sls::python::Regex;

use super::file::tree::{Repair, walk};
use crate::disk::{self, Access, Owner, UserPath, path};
use crate::functions::archive::Trim;
use crate::functions::cmd::split_words;
use crate::process::Command;
use crate::source::{self, Candidates, Chosen, Fetched, Reuse, Trust};
use crate::unpack::{self, Archive, Extraction, Format, Kind, Member};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Extracted>("extracted")];

const ALL_PRESENT: &str = "All files in archive are already present";

/// Extracts a tar or zip archive into a folder, whenever one of its files is missing there.
#[derive(Arguments)]
#[arguments(lenient)]
struct Extracted {
    /// The folder.
    name: UserPath,
    /// A `salt://`, HTTP(S) or local file, or a list of which the first that exists is taken.
    source: Candidates,
    #[arg(flatten)]
    trust: Trust,
    /// Extracts again when `source_hash` has changed since the last time.
    #[arg(default)]
    source_hash_update: bool,
    /// Does nothing at all while `source_hash` is that of the last extraction.
    #[arg(default)]
    skip_files_list_verify: bool,
    /// The password of a zip archive.
    password: Option<String>,
    /// Options for the `tar` or `unzip` program, which then extracts in Brine's place.
    options: Option<String>,
    /// Removes what is of another type than the member that belongs there.
    #[arg(default)]
    force: bool,
    /// Extracts on every run.
    #[arg(default)]
    overwrite: bool,
    /// Before extracting, removes the archive's top-level paths.
    #[arg(default)]
    clean: bool,
    /// Before extracting, removes the whole folder.
    #[arg(default)]
    clean_parent: bool,
    #[arg(flatten)]
    owner: Owner,
    /// Does nothing at all while this path exists.
    if_missing: Option<UserPath>,
    /// How many of the extracted names to report. `True` is 100.
    #[arg(default)]
    trim_output: Trim,
    /// Gives a zip archive's files the modes that it records.
    #[arg(default = true)]
    extract_perms: bool,
    /// Refuses an archive that does not have a single top-level folder.
    #[arg(default = true)]
    enforce_toplevel: bool,
    /// The path whose owner is kept, in place of the archive's top-level paths.
    enforce_ownership_on: Option<UserPath>,
    /// `tar` or `zip`. By default the file's contents tell.
    archive_format: Option<Format>,
}

enum Seen {
    Skipped(String),
    Compared(Box<Work>),
}

struct Work {
    chosen: Chosen,
    file: Fetched,
    members: Vec<Member>,
    /// What is of the wrong type.
    obstacles: Vec<PathBuf>,
    /// Why it must be extracted, as the end of a comment.
    reason: Option<&'static str>,
    wrong_owner: bool,
}

impl Extracted {
    fn archive<'a>(&'a self, file: &'a Path) -> Result<Archive<'a>> {
        Archive::open(file, self.archive_format, self.password.as_deref())
    }

    /// The members, under the names that they get on disk.
    fn members(&self, file: &Path) -> Result<Vec<Member>> {
        let members = self.archive(file)?.members()?;
        unpack::check_members(&members)?;
        let option = Regex::new(r#"--strip(?:-components)?[\s=]+["']?(\d+)"#)?
            .search(self.options.as_deref().unwrap_or_default())?;
        let count = option.and_then(|option| option.group(1)?.parse().ok()).unwrap_or(0);
        let members: Vec<_> = members.iter().filter_map(|member| member.stripped(count)).collect();
        ensure!(!members.is_empty(), "The archive holds no files to extract");
        let at_top = |kind: fn(&Kind) -> bool| {
            members.iter().filter(|member| member.is_top_level() && kind(&member.kind)).count()
        };
        ensure!(
            !self.enforce_toplevel
                || at_top(|kind| *kind == Kind::Folder) <= 1 && at_top(|kind| *kind == Kind::File) == 0,
            "Archive does not have a single top-level directory. To allow this archive to be extracted, set 'enforce_toplevel' to False."
        );
        Ok(members)
    }

    /// Whether any member is missing, and the paths that are of the wrong type.
    fn compare(&self, name: &Path, members: &[Member]) -> Result<(bool, Vec<PathBuf>)> {
        let (mut missing, mut obstacles) = (false, Vec::new());
        for member in members {
            let place = path::confined(name, &member.name);
            let Some(found) = disk::inspect(&place)? else {
                missing = true;
                continue;
            };
            let fits = match member.kind {
                Kind::Folder => found.is_dir() || place == name,
                Kind::Symlink(_) => found.is_symlink(),
                Kind::Hardlink(_) => !found.is_dir(),
                Kind::File | Kind::Node(..) => !found.is_dir() && !found.is_symlink(),
            };
            obstacles.extend((!fits).then_some(place));
        }
        ensure!(
            obstacles.is_empty() || self.force || self.clean || self.clean_parent,
            "These paths exist, but are of the incorrect type. Set 'force' to True to remove them before extracting:\n- {}",
            obstacles.iter().map(path::text).collect::<Vec<_>>().join("\n- ")
        );
        Ok((missing, obstacles))
    }

    fn repairs(&self, name: &Path, members: &[Member]) -> Result<Vec<Repair>> {
        if self.owner.user.is_none() && self.owner.group.is_none() {
            return Ok(Vec::new());
        }
        let first = |member: &Member| member.name.components().next().map(|part| path::confined(name, part));
        let tops: BTreeSet<_> = match &self.enforce_ownership_on {
            Some(top) => [top.absolute()?.into()].into(),
            None => members.iter().filter_map(first).collect(),
        };
        let (access, mut repairs) = (self.owner.with_mode(None)?, Vec::new());
        for top in &tops {
            repairs.extend(Repair::needed(top, &access, false)?);
            for entry in walk(top, None).take_while(|_| top.is_dir() && !top.is_symlink()) {
                repairs.extend(Repair::needed(entry?.path(), &access, false)?);
            }
        }
        Ok(repairs)
    }

    /// The file in the cache that holds the hash of the last extraction.
    fn record(&self, context: &Context, chosen: &Chosen) -> Result<PathBuf> {
        let key = Hash::of(format!("{}\0{}", self.name, chosen.source).as_bytes());
        Ok(context.cache_path("archive_hash")?.join(key.to_string()))
    }

    fn remember(&self, context: &Context, chosen: &Chosen) -> Result<()> {
        let Some(checksum) = &chosen.checksum else { return Ok(()) };
        let record = self.record(context, chosen)?;
        source::make_cache_folder(&record)?;
        disk::write(&record, checksum.hex.as_bytes())
    }

    /// Removes what `force` and the `clean` arguments ask to, and returns that for `changes`.
    fn make_room(&self, name: &Path, work: &Work) -> Result<Option<Value>> {
        if self.clean_parent {
            return Ok(disk::remove(name)?.then(|| {
                format!("Directory {}/ was removed prior to the extraction", name.display()).into()
            }));
        }
        let first = |member: &Member| {
            Some(name.join(path::confined(Path::new(""), &member.name).components().next()?))
        };
        let doomed: BTreeSet<_> = match self.clean {
            true => work.members.iter().filter_map(first).collect(),
            false => work.obstacles.iter().cloned().collect(),
        };
        let mut removed = Vec::new();
        for path in &doomed {
            unpack::check_way(name, path)?;
            removed.extend(disk::remove(path)?.then(|| path::text(path)));
        }
        Ok((!removed.is_empty()).then(|| removed.into()))
    }

    fn extract(&self, name: &Path, work: &Work) -> Result<Vec<String>> {
        let archive = self.archive(&work.file)?;
        let mut names = match &self.options {
            Some(options) => {
                work.members
                    .iter()
                    .try_for_each(|member| unpack::check_way(name, &path::confined(name, &member.name)))?;
                let program = self.program(&archive, split_words(options)?).cwd(name);
                program.checked()?.lines().map(Into::into).collect()
            }
            None => {
                let keep_modes = self.extract_perms || archive.format == Format::Tar;
                let owner = if self.enforce_ownership_on.is_some() {
                    Access::default()
                } else {
                    self.owner.with_mode(None)?
                };
                Extraction { target: name, owner, keep_modes, excluded: &[] }.run(&archive)?
            }
        };
        if archive.format == Format::Zip {
            return Ok(self.trim_output.noted(names));
        }
        names.truncate(self.trim_output.0.unwrap_or(usize::MAX));
        if self.options.is_none() {
            names.iter_mut().for_each(|name| name.truncate(name.trim_end_matches('/').len()));
        }
        Ok(names)
    }

    fn program(&self, archive: &Archive, mut options: Vec<String>) -> Command {
        if archive.format == Format::Zip {
            let password = self.password.iter().flat_map(|password| ["-P", password]);
            return Command::new("unzip").arg("-o").args(password).args(options).arg(archive.path);
        }
        // `tar` lists in another form when told twice to be verbose.
        options.retain(|option| !["-v", "--verbose"].contains(&option.as_str()));
        let bundled = options.first().is_some_and(|first| !first.starts_with('-'));
        let letters = if bundled { options.remove(0).replace(['x', 'v', 'f'], "") } else { String::new() };
        Command::new("tar").arg(format!("xv{letters}")).args(options).arg("-f").arg(archive.path)
    }
}

impl State for Extracted {
    type Seen = Seen;
    type Change = Box<Work>;

    fn observe(&self, context: &Context) -> Result<Seen> {
        let name = self.name.absolute()?;
        ensure!(name.is_dir() || !name.exists(), "{} exists and is not a directory", self.name);
        ensure!(
            !(self.clean && self.clean_parent),
            "Only one of 'clean' and 'clean_parent' can be set to True"
        );
        let within = self
            .enforce_ownership_on
            .as_ref()
            .is_none_or(|top| path::normalize(top).starts_with(path::normalize(name)));
        ensure!(within, "Value for 'enforce_ownership_on' must be within {}", self.name);
        if let Some(marker) = &self.if_missing
            && marker.absolute()?.exists()
        {
            return Ok(Seen::Skipped(format!("Path {marker} exists")));
        }
        let chosen = self.trust.choose(context, &self.source, "".as_ref())?;
        let last = fs::read_to_string(self.record(context, &chosen)?).ok();
        let same_hash = last.zip(chosen.checksum.as_ref()).map(|(last, checksum)| last == checksum.hex);
        if self.skip_files_list_verify && same_hash == Some(true) {
            return Ok(Seen::Skipped(format!(
                "Archive {} has the hash of the last extraction",
                chosen.source
            )));
        }
        let file = chosen.fetch(context, Reuse::Never)?;
        let members = self.members(&file).with_context(|| format!("Cannot extract {}", chosen.source))?;
        let (missing, obstacles) = self.compare(name, &members)?;
        let reason = match () {
            () if missing => Some(", due to absence of one or more files/dirs"),
            () if self.overwrite || !obstacles.is_empty() => Some(""),
            () if self.source_hash_update && same_hash == Some(false) => Some(", due to source_hash update"),
            () => None,
        };
        // What Salt or a person extracted has no record yet. Only the cache is written.
        if reason.is_none() && same_hash.is_none() {
            self.remember(context, &chosen)?;
        }
        let wrong_owner = !self.repairs(name, &members)?.is_empty();
        Ok(Seen::Compared(Work { chosen, file, members, obstacles, reason, wrong_owner }.into()))
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Box<Work>>> {
        let work = match seen {
            Seen::Skipped(comment) => return Ok(Plan::done(comment)),
            Seen::Compared(work) => work,
        };
        Ok(match work.reason {
            Some(reason) => {
                let comment =
                    format!("Archive {} would be extracted to {}{reason}", work.chosen.source, self.name);
                Plan::change(work, comment, Map::new())
            }
            None if work.wrong_owner => {
                let comment =
                    format!("{ALL_PRESENT}. Ownership would be updated on one or more files/directories.");
                Plan::change(work, comment, map! { "updated ownership" => true })
            }
            None => Plan::done(ALL_PRESENT),
        })
    }

    fn apply(&self, work: Box<Work>, context: &Context) -> Result<Outcome> {
        let (name, owner) = (self.name.absolute()?, self.owner.with_mode(None)?);
        owner.verify()?;
        let mut outcome = Outcome::ok(ALL_PRESENT);
        if let Some(reason) = work.reason {
            outcome.changes.extend(self.make_room(name, &work)?.map(|removed| ("removed".into(), removed)));
            if !name.is_dir() {
                disk::make_dirs(name, &Access { group: None, ..owner.clone() })?;
                outcome.changes.insert("directories_created", vec![format!("{}/", name.display())]);
            }
            outcome.changes.insert("extracted_files", self.extract(name, &work)?);
            outcome.comment = format!("{} extracted to {}/{reason}", work.chosen.source, name.display());
            self.remember(context, &work.chosen)?;
        }
        let repairs = self.repairs(name, &work.members)?;
        repairs.iter().try_for_each(Repair::apply)?;
        let overrode =
            work.reason.is_some() && work.members.iter().any(|member| owner.overrides(&member.access));
        if overrode || !repairs.is_empty() {
            outcome.changes.insert("updated ownership", true);
        }
        Ok(outcome)
    }
}

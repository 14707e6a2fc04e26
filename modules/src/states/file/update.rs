//! Bringing one file to the contents, owner and mode that it should have.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use brine_proto::{Hash, Map, Value, map};
use nix::unistd::{getegid, geteuid};

use crate::disk::{self, Access, Doing, Draft, Mode, path};
use crate::edit::diff::{self, DIFF_SIZE_MAX};
use crate::functions::cmd::split_words;
use crate::process::Command;
use crate::source::{self, Fetched};
use crate::{Arguments, Context, Outcome, Result};

pub const HIDDEN_DIFF: &str = "<show_changes=False>";

/// The arguments on how a file is written.
#[derive(Arguments)]
pub struct Writing {
    /// Creates missing parent folders.
    #[arg(default)]
    pub makedirs: bool,
    /// The mode of the folders that are created. By default it follows the file's.
    pub dir_mode: Option<Mode>,
    /// `minion` keeps the old file under `file_backup` in the cache. The default is `backup_mode`.
    backup: Option<Value>,
    /// Reports a diff.
    #[arg(default = true, alias = "show_diff")]
    pub show_changes: bool,
    /// Reports a diff for a new file too.
    #[arg(default)]
    new_file_diff: bool,
    /// Writes to where a symbolic link leads. Otherwise the link is replaced.
    #[arg(default = true)]
    follow_symlinks: bool,
    /// A command that is given the path of the new contents, and must succeed before they are put in place.
    #[arg(default)]
    check_cmd: Vec<String>,
    /// The folder of the file for `check_cmd`.
    tmp_dir: Option<PathBuf>,
    /// The suffix of the file for `check_cmd`.
    #[arg(default)]
    tmp_ext: String,
}

/// A file as it is now.
pub struct Target {
    /// The file itself, past any links that are followed.
    pub path: PathBuf,
    pub found: Option<Metadata>,
}

impl Target {
    /// Its size, if it is a regular file.
    pub fn size(&self) -> Option<u64> {
        self.found.as_ref().filter(|found| found.is_file()).map(Metadata::len)
    }
}

/// What a file should hold.
pub enum Body {
    Bytes(Vec<u8>),
    /// Streamed, so it may be of any size.
    File(Fetched),
}

impl Body {
    fn open(&self) -> Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(&bytes[..]),
            Self::File(file) => Box::new(File::open(&**file).doing("read", file)?),
        })
    }

    /// Given a file as such, the kernel does the copying.
    fn draft(&self, path: &Path, access: &Access) -> Result<Draft> {
        match self {
            Self::Bytes(bytes) => Draft::filled(path, access, &bytes[..]),
            Self::File(file) => Draft::filled(path, access, File::open(&**file).doing("read", file)?),
        }
    }

    fn is_at(&self, target: &Target) -> Result<bool> {
        let hash = |path: &Path| File::open(path).and_then(Hash::of_reader).doing("read", path);
        let path = &target.path;
        Ok(match self {
            Self::Bytes(bytes) => {
                target.size() == Some(bytes.len() as u64) && fs::read(path).doing("read", path)? == *bytes
            }
            Self::File(file) => target.size() == Some(file.metadata()?.len()) && hash(file)? == hash(path)?,
        })
    }
}

/// What has to be done to a file.
pub struct Update {
    target: Target,
    /// `None` when only the owner or mode is wrong.
    body: Option<Body>,
    access: Access,
    /// What a real run reports, but for the mode that the umask gives a new file.
    pub changes: Map,
    /// What a test run reports.
    pub preview: Map,
    /// Salt reports a new file's mode when it came from a source, even if none was asked for.
    reports_mode: bool,
}

impl Update {
    /// Marks the contents as coming from a source.
    pub fn sourced(self) -> Self {
        Self { reports_mode: true, ..self }
    }
}

impl Writing {
    pub fn target(&self, name: &Path) -> Result<Target> {
        let path = if self.follow_symlinks { disk::follow(name)? } else { name.into() };
        let found = disk::inspect(&path)?;
        ensure!(
            !found.as_ref().is_some_and(Metadata::is_dir),
            "Specified target {} is a directory",
            name.display()
        );
        Ok(Target { path, found })
    }

    /// What it takes to give `target` this body and access. Without a body, its contents do not matter.
    pub fn compare(
        &self,
        context: &Context,
        target: Target,
        body: Option<Body>,
        access: Access,
    ) -> Result<Option<Update>> {
        let Some(found) = &target.found else {
            return self.creation(context, target, body, access).map(Some);
        };
        let body = match body {
            Some(body) if !body.is_at(&target)? => Some(body),
            _ => None,
        };
        let mut changes = Map::new();
        if let Some(body) = &body {
            ensure!(found.is_file() || found.is_symlink(), "{} is not a regular file", target.path.display());
            let diff = Some(self.diff(context, &target.path, body)?).filter(|diff| !diff.is_empty());
            changes.insert("diff", diff.unwrap_or_else(|| "Replace symbolic link with regular file".into()));
        }
        changes.extend(access.differences(found));
        let preview = changes.clone();
        Ok((!changes.is_empty()).then_some(Update {
            target,
            body,
            access,
            changes,
            preview,
            reports_mode: false,
        }))
    }

    fn creation(
        &self,
        context: &Context,
        target: Target,
        body: Option<Body>,
        access: Access,
    ) -> Result<Update> {
        let name = path::text(&target.path);
        let (mut changes, mut preview) = (map! { "diff" => "New file" }, map! { "newfile" => &name });
        match &body {
            None => changes = map! { "new" => format!("file {name} created") },
            Some(body) if self.new_file_diff => {
                changes = map! { "diff" => self.diff(context, &target.path, body)? };
                preview = changes.clone();
            }
            Some(_) => {}
        }
        changes.extend(access.differences_from(geteuid().as_raw(), getegid().as_raw(), Some(Mode::PRIVATE)));
        let body = body.or(Some(Body::Bytes(Vec::new())));
        Ok(Update { target, body, access, changes, preview, reports_mode: false })
    }

    fn diff(&self, context: &Context, old: &Path, new: &Body) -> Result<String> {
        if context.is_set("obfuscate_templates") {
            return Ok("<Obfuscated Template>".into());
        }
        if !self.show_changes {
            return Ok(HIDDEN_DIFF.into());
        }
        let (mut before, mut after, most) = (Vec::new(), Vec::new(), DIFF_SIZE_MAX as u64 + 1);
        if old.is_file() {
            File::open(old).and_then(|file| file.take(most).read_to_end(&mut before)).doing("read", old)?;
        }
        new.open()?.take(most).read_to_end(&mut after)?;
        Ok(diff::describe(&before, &after))
    }

    /// Carries out an update. `name` is the file as the user wrote it.
    pub fn apply(&self, context: &Context, name: &Path, update: Update) -> Result<Outcome> {
        let Update { target, body, access, mut changes, reports_mode, .. } = update;
        access.verify()?;
        match &body {
            None => access.apply(&target.path)?,
            Some(body) => {
                if let Some(refusal) = self.check(&target, body, &access)? {
                    return Ok(Outcome { extra: map! { "skip_watch" => true }, ..Outcome::failed(refusal) });
                }
                self.make_parents(&target.path, &access)?;
                let draft = body.draft(&target.path, &access)?;
                self.back_up(context, &target)?;
                draft.commit()?;
            }
        }
        if reports_mode && target.found.is_none() && access.mode.is_none() {
            changes.insert("mode", Mode::of(&target.path.metadata()?));
        }
        let comment = if changes.contains_key("new") {
            "Empty file".into()
        } else {
            format!("File {} updated", name.display())
        };
        Ok(Outcome::ok(comment).with_changes(changes))
    }

    fn make_parents(&self, path: &Path, access: &Access) -> Result<()> {
        let folder = disk::parent(path);
        ensure!(self.makedirs || folder.is_dir(), "Parent directory not present");
        disk::make_dirs(folder, &access.with_mode(self.dir_mode.or(access.mode.map(Mode::for_folder))))
    }

    /// What `check_cmd` has against the new contents, if anything.
    fn check(&self, target: &Target, body: &Body, access: &Access) -> Result<Option<String>> {
        for line in &self.check_cmd {
            let words = split_words(line)?;
            let Some((program, arguments)) = words.split_first() else { continue };
            let folder = self.tmp_dir.clone().unwrap_or_else(std::env::temp_dir);
            let mut copy = tempfile::Builder::new()
                .suffix(&self.tmp_ext)
                .tempfile_in(&folder)
                .doing("write in", &folder)?;
            std::io::copy(&mut body.open()?, &mut copy).doing("write in", &folder)?;
            // Checkers such as `visudo` look at the owner and mode too.
            let kept = target.found.as_ref().filter(|found| found.is_file()).map(Access::of);
            access.or(kept.unwrap_or_default()).apply_to(copy.as_file())?;
            let copy = copy.into_temp_path();
            let output = Command::new(program).args(arguments).arg(&copy).run()?;
            if !output.succeeded() {
                let said = ["check_cmd execution failed".into(), output.stdout_text(), output.stderr_text()];
                return Ok(Some(
                    said.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"),
                ));
            }
        }
        Ok(None)
    }

    fn back_up(&self, context: &Context, target: &Target) -> Result<()> {
        let Some(found) = target.found.as_ref().filter(|found| found.is_file()) else { return Ok(()) };
        let wanted = self.backup.as_ref().filter(|backup| backup.is_truthy());
        match wanted.or(context.settings().get("backup_mode")).and_then(Value::as_str) {
            Some("minion" | "both") => {}
            None | Some("") => return Ok(()),
            Some(other) => {
                tracing::warn!(
                    "no backup of {} is made: `backup` is {other}, not minion",
                    target.path.display()
                );
                return Ok(());
            }
        }
        let stamp = chrono::Local::now().format("%a_%b_%d_%H:%M:%S_%6f_%Y");
        let folder = context.cache_path("file_backup")?;
        let copy = path::confined(&folder, format!("{}_{stamp}", target.path.display()));
        source::make_cache_folder(&copy)?;
        disk::copy_file(&target.path, &copy, &Access::of(found))
    }
}

//! `file.recurse`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Error, ensure};
use brine_proto::{Map, map};

use super::links::Link;
use super::managed::{FileMode, Filling};
use super::tree::{Repair, Strays};
use super::update::{Target, Update, Writing};
use crate::disk::filter::Filter;
use crate::disk::{self, Access, Mode, Owner, UserPath, path};
use crate::source::Source;
use crate::source::template::Language;
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Keeps a folder as a copy of one in the file roots.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Recurse {
    name: UserPath,
    /// A `salt://` folder, or a list of which the first that exists is taken.
    source: Vec<String>,
    /// Takes every folder of the list. For a path that several have, the first wins.
    #[arg(default)]
    merge: bool,
    /// Removes what is not in the source, but for `exclude_pat` and what required `file` states manage.
    #[arg(default)]
    clean: bool,
    #[arg(flatten)]
    owner: Owner,
    /// The files' mode, or `keep` for those of the source.
    #[arg(default)]
    file_mode: FileMode,
    /// Refused, as it could mean `file_mode` or `dir_mode`.
    mode: Option<Mode>,
    /// The mode of the folders that are created for links.
    sym_mode: Option<Mode>,
    /// Copies empty folders too.
    #[arg(default)]
    include_empty: bool,
    #[arg(flatten)]
    filter: Filter,
    /// How many folders deep to go. 0 takes only the top.
    maxdepth: Option<usize>,
    /// Copies symbolic links as links.
    #[arg(default)]
    keep_symlinks: bool,
    /// Removes a file or folder that is in the way of a link.
    #[arg(default)]
    force_symlinks: bool,
    #[arg(flatten)]
    writing: Writing,
    #[arg(flatten)]
    filling: Filling,
}

/// What the source says that the folder should hold.
#[derive(Default)]
struct Layout {
    folders: BTreeSet<PathBuf>,
    /// Each with its size.
    files: BTreeMap<PathBuf, (Source, u64)>,
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    /// Whether `path` or a folder above it is a file or link already, or `path` is a folder.
    fn is_taken(&self, path: &Path) -> bool {
        let holds_more =
            self.folders.range(path.to_owned()..).next().is_some_and(|folder| folder.starts_with(path));
        holds_more
            || path.ancestors().any(|above| self.files.contains_key(above) || self.links.contains_key(above))
    }

    fn paths(&self) -> Vec<&Path> {
        self.folders.iter().chain(self.files.keys()).chain(self.links.keys()).map(PathBuf::as_path).collect()
    }
}

enum Step {
    /// With `true`, something else is in its way and goes first.
    Create(bool),
    Repair(Box<Repair>),
    Write(Box<Update>, bool),
    Link(Box<Link>, PathBuf),
    /// One bad file does not hold up the others.
    Fail(Error),
}

pub struct Work {
    access: Access,
    /// Parents first.
    steps: Vec<(PathBuf, Step)>,
    strays: Strays,
}

impl Recurse {
    fn layout(&self, context: &Context, name: &Path) -> Result<Layout> {
        let (mut layout, mut found) = (Layout::default(), false);
        for address in &self.source {
            let folder = Source::parse(address, context.saltenv())?;
            let entries = folder.list(context)?;
            if entries.is_empty() && !folder.is_folder(context)? || found && !self.merge {
                continue;
            }
            found = true;
            for entry in entries {
                let place = path::confined(name, &entry.path);
                let too_deep = self.maxdepth.is_some_and(|most| entry.path.matches('/').count() > most);
                if too_deep || !self.filter.admits(&entry.path)? || layout.is_taken(&place) {
                    continue;
                }
                match entry.link.filter(|_| self.keep_symlinks) {
                    Some(target) => _ = layout.links.insert(place, target.into()),
                    None if entry.is_dir => layout.folders.extend(self.include_empty.then_some(place)),
                    None => {
                        layout.folders.insert(disk::parent(&place).into());
                        layout.files.insert(place, (folder.join(&entry.path), entry.size));
                    }
                }
            }
        }
        ensure!(found, "none of the specified sources were found");
        Ok(layout)
    }

    fn folder_step(&self, folder: &Path, access: &Access) -> Result<Option<Step>> {
        if folder.is_dir() {
            return Ok(Repair::needed(folder, access, false)?.map(|repair| Step::Repair(repair.into())));
        }
        let blocked = disk::inspect(folder)?.is_some();
        ensure!(self.clean || !blocked, "Specified location {} exists and is a file", folder.display());
        Ok(Some(Step::Create(blocked)))
    }

    fn file_step(
        &self,
        context: &Context,
        file: &Path,
        source: &Source,
        access: &Access,
    ) -> Result<Option<Step>> {
        let blocked = self.clean && self.filling.replace && file.is_dir();
        let target =
            if blocked { Target { path: file.into(), found: None } } else { self.writing.target(file)? };
        let access = access.with_mode(self.file_mode.resolve(context, Some(source))?);
        let body = match self.filling.wants_contents(&target) {
            true => self.filling.body(context, file, &target, &source.clone().into(), &access)?,
            false => None,
        };
        let update = self.writing.compare(context, target, body, access)?;
        Ok(update.map(|update| Step::Write(update.sourced().into(), blocked)))
    }

    fn link_step(&self, name: &Path, target: &Path) -> Result<Option<Step>> {
        let link = Link::observe(name, &self.owner, false)?;
        ensure!(
            self.force_symlinks || link.obstacle().is_none(),
            "Something else is where the symlink should be"
        );
        Ok((!link.is_correct(target)?).then(|| Step::Link(link.into(), target.into())))
    }

    /// Fetches in one request the templates, and the files that are missing or of the wrong size.
    fn prefetch(&self, context: &Context, layout: &Layout) -> Result<()> {
        let is_needed = |(file, (_, size)): &(&PathBuf, &(Source, u64))| {
            let differs = |found: Metadata| self.filling.template != Language::Plain || found.len() != *size;
            file.metadata().map_or(true, |found| self.filling.replace && differs(found))
        };
        Source::prefetch(context, layout.files.iter().filter(is_needed).map(|(_, (source, _))| source))
    }

    fn carry_out(&self, context: &Context, path: &Path, step: Step, folders: &Access) -> Result<Map> {
        if matches!(step, Step::Create(true) | Step::Write(_, true)) {
            disk::remove(path)?;
        }
        match step {
            Step::Create(_) => disk::make_dirs(path, folders).map(|()| created(path)),
            Step::Repair(repair) => repair.apply().map(|()| map! { path::text(path) => repair.changes }),
            Step::Write(update, _) => {
                let outcome = self.writing.apply(context, path, *update)?;
                ensure!(outcome.result == Some(true), outcome.comment);
                Ok(outcome.changes)
            }
            Step::Link(link, target) => {
                disk::make_dirs(disk::parent(path), &folders.with_mode(self.sym_mode))?;
                link.place(path, &target)
            }
            Step::Fail(error) => Err(error),
        }
    }
}

fn created(folder: &Path) -> Map {
    map! { path::text(folder) => map! { "directory" => "new" } }
}

fn paragraph(heading: impl AsRef<Path>, text: &str) -> String {
    format!("#### {} ####\n{text}", heading.as_ref().display())
}

impl State for Recurse {
    type Seen = Work;
    type Change = Work;

    fn observe(&self, context: &Context) -> Result<Work> {
        ensure!(
            self.mode.is_none(),
            "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
        );
        let (name, access) = (self.name.absolute()?, self.owner.with_mode(self.writing.dir_mode)?);
        ensure!(name.is_dir() || !name.exists(), "The path {} exists and is not a directory", self.name);
        let mut layout = self.layout(context, name).context("Recurse failed")?;
        if layout.folders.is_empty() && !name.exists() {
            layout.folders.insert(name.into());
        }
        self.filling.warn_of_unused();
        self.prefetch(context, &layout)?;
        let folders = layout.folders.iter().map(|folder| (folder, self.folder_step(folder, &access)));
        let files = layout
            .files
            .iter()
            .map(|(file, (source, _))| (file, self.file_step(context, file, source, &access)));
        let links = layout.links.iter().map(|(link, target)| (link, self.link_step(link, target)));
        let needed = |(path, step): (&PathBuf, Result<_>)| {
            Some((path.clone(), step.unwrap_or_else(|error| Some(Step::Fail(error)))?))
        };
        let steps = folders.chain(files).chain(links).filter_map(needed).collect();
        let strays = if self.clean {
            Strays::find(context, name, &layout.paths(), &self.filter.exclude_pat)?
        } else {
            Strays::default()
        };
        Ok(Work { access, steps, strays })
    }

    fn plan(&self, work: Work) -> Result<Plan<Work>> {
        let (mut preview, mut paragraphs) = (Outcome::pending(""), Vec::new());
        for (path, step) in &work.steps {
            let changes = match step {
                Step::Create(_) => created(path),
                Step::Repair(repair) => map! { path::text(path) => repair.changes.clone() },
                Step::Write(update, _) => update.preview.clone(),
                Step::Link(..) => map! { "new" => path::text(path) },
                Step::Fail(error) => {
                    preview.result = Some(false);
                    paragraphs.push(paragraph(path, &format!("{error:#}")));
                    continue;
                }
            };
            paragraphs.push(paragraph(path, &format!("{} is set to be changed", path.display())));
            preview.changes.insert(path::text(path), changes);
        }
        let strays: Vec<_> = work.strays.outermost().into_iter().map(path::text).collect();
        paragraphs.extend((!strays.is_empty()).then(|| paragraph("removed", &strays.join("\n"))));
        if paragraphs.is_empty() {
            return Ok(Plan::done(format!("The directory {} is in the correct state", self.name)));
        }
        Ok(Plan::Pending { change: work, preview: Outcome { comment: paragraphs.join("\n\n"), ..preview } })
    }

    fn apply(&self, work: Work, context: &Context) -> Result<Outcome> {
        work.access.verify()?;
        let (mut changes, mut failures) = (Map::new(), Vec::new());
        let only_the_top = work.steps.len() == 1;
        for (path, step) in work.steps {
            // The top folder goes without saying, unless it is all that happens.
            let reported = only_the_top || path != *self.name || !matches!(step, Step::Create(_));
            match self.carry_out(context, &path, step, &work.access) {
                Ok(changed) => changes.extend(reported.then(|| (path::text(&path).into(), changed.into()))),
                Err(error) => failures.push(paragraph(&path, &format!("{error:#}"))),
            }
        }
        if !work.strays.all.is_empty() {
            changes.insert("removed", work.strays.remove()?);
        }
        let comment = if failures.is_empty() {
            format!("Recursively updated {}", self.name)
        } else {
            failures.join("\n\n")
        };
        Ok(Outcome::new(Some(failures.is_empty()), comment).with_changes(changes))
    }
}

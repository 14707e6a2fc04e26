//! `inotify`: changes to files and folders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value, map};
use brine_sls::python::{self, Regex};
use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Mask, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

use super::{Beacon, SIGHTINGS_MAX, Sighting, each_named};
use crate::{Arguments, Context, FromValue, Result};

#[derive(Arguments)]
struct Options {
    files: Map,
    /// Tell of equal events in one look only once.
    #[arg(default)]
    coalesce: bool,
}

#[derive(Arguments)]
struct Wishes {
    #[arg(default = vec![Change(Mask::IN_CREATE | Mask::IN_DELETE | Mask::IN_MODIFY)])]
    mask: Vec<Change>,
    #[arg(default)]
    recurse: bool,
    /// Watch the folders that appear, too.
    #[arg(default)]
    auto_add: bool,
    #[arg(default)]
    exclude: Vec<Exclusion>,
}

struct Change(Mask);

impl FromValue for Change {
    fn from_value(value: Value) -> Result<Self> {
        let name = String::from_value(value)?;
        let mask = match name.as_str() {
            "excl_unlink" => Some(Mask::from_bits_retain(libc::IN_EXCL_UNLINK)),
            name => Mask::from_name(&format!("IN_{}", name.to_uppercase())),
        };
        mask.map(Self)
            .with_context(|| format!("expected a change such as `modify` or `close_write`, not `{name}`"))
    }
}

enum Exclusion {
    Regex(Regex),
    /// A glob if it has a `*`, and otherwise the start of a path.
    Plain(String),
}

impl FromValue for Exclusion {
    fn from_value(value: Value) -> Result<Self> {
        let Value::Map(entry) = value else { return String::from_value(value).map(Self::Plain) };
        let (pattern, how) = entry.first().context("expected a pattern")?;
        Ok(match how.get("regex").is_some_and(Value::is_truthy) {
            true => Self::Regex(Regex::new(&python::str(pattern))?),
            false => Self::Plain(python::str(pattern)),
        })
    }
}

impl Wishes {
    fn changes(&self) -> Mask {
        self.mask.iter().map(|change| change.0).collect()
    }

    /// What the kernel is asked for.
    fn needs(&self) -> Mask {
        self.changes() | if self.auto_add { Mask::IN_CREATE | Mask::IN_MOVED_TO } else { Mask::empty() }
    }

    fn excludes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.exclude.iter().any(|exclusion| match exclusion {
            Exclusion::Regex(regex) => matches!(regex.search(&path), Ok(Some(_))),
            Exclusion::Plain(glob) if glob.contains('*') => python::fnmatch(glob, &path),
            Exclusion::Plain(start) => path.starts_with(start),
        })
    }
}

struct Files {
    roots: Vec<(PathBuf, Wishes)>,
    coalesce: bool,
    kernel: Option<Inotify>,
    /// Each watched path, with the place of its root.
    watched: HashMap<WatchDescriptor, (PathBuf, usize)>,
}

pub fn make(options: Map) -> Result<Box<dyn Beacon>> {
    let Options { files, coalesce } = Options::from_named(options)?;
    let tidy = |(path, wishes): (String, _)| (Path::new(&path).components().collect(), wishes);
    let roots = each_named(files)?.into_iter().map(tidy).collect();
    Ok(Box::new(Files { roots, coalesce, kernel: None, watched: HashMap::new() }))
}

impl Files {
    /// Says whether the path is newly watched. One that is not there is tried again at the next look.
    fn watch(&mut self, kernel: &Inotify, path: &Path, root: usize) -> Result<bool> {
        let watch = match kernel.add_watch(path, self.roots[root].1.needs()) {
            Err(Errno::ENOENT | Errno::ENOTDIR) => return Ok(false),
            Err(Errno::ENOSPC) => {
                bail!("cannot watch {}; raise `fs.inotify.max_user_watches`", path.display())
            }
            watch => watch.with_context(|| format!("cannot watch {}", path.display()))?,
        };
        Ok(self.watched.insert(watch, (path.to_owned(), root)).is_none_or(|(known, _)| known != path))
    }

    fn watch_below(&mut self, kernel: &Inotify, folder: &Path, root: usize) -> Result<()> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let has_own_wishes = self.roots.iter().any(|(other, _)| other == entry.path());
            entry.depth() == 0
                || (entry.file_type().is_dir()
                    && !has_own_wishes
                    && !self.roots[root].1.excludes(entry.path()))
        };
        let folders =
            Vec::from_iter(walkdir::WalkDir::new(folder).into_iter().filter_entry(is_wanted).flatten());
        folders.iter().try_for_each(|entry| self.watch(kernel, entry.path(), root).map(drop))
    }

    fn read(&mut self, kernel: &Inotify, event: InotifyEvent) -> Result<Option<Sighting>> {
        if event.mask.contains(Mask::IN_Q_OVERFLOW) {
            tracing::warn!(
                "files changed faster than the kernel could queue, so an inotify beacon missed some"
            );
        }
        let Some((watched, root)) = self.watched.get(&event.wd).cloned() else { return Ok(None) };
        if event.mask.contains(Mask::IN_IGNORED) {
            self.watched.remove(&event.wd);
        }
        let (path, wishes) =
            (event.name.map_or(watched.clone(), |name| watched.join(name)), &self.roots[root].1);
        if wishes.excludes(&path) {
            return Ok(None);
        }
        // The end of a watch is how a file that was replaced shows, and Salt tells of it unasked.
        let is_wanted = event.mask.intersects(wishes.changes() | Mask::IN_IGNORED | Mask::IN_UNMOUNT);
        let has_appeared = event.mask.intersects(Mask::IN_CREATE | Mask::IN_MOVED_TO);
        if wishes.auto_add && has_appeared && event.mask.contains(Mask::IN_ISDIR) {
            self.watch_below(kernel, &path, root)?;
        }
        let change = Vec::from_iter(event.mask.iter_names().map(|(name, _)| name)).join("|");
        let data = map! { "path" => &*path.to_string_lossy(), "change" => change };
        Ok(is_wanted.then(|| (watched.to_string_lossy().into_owned(), data)))
    }

    fn look_with(&mut self, kernel: &Inotify) -> Result<Vec<Sighting>> {
        let mut sightings = Vec::new();
        while sightings.len() <= SIGHTINGS_MAX
            && let Ok(events) = kernel.read_events()
        {
            for event in events {
                let sighting = self.read(kernel, event)?;
                let is_repeat = |sighting: &Sighting| self.coalesce && sightings.contains(sighting);
                sightings.extend(sighting.filter(|sighting| !is_repeat(sighting)));
            }
        }
        for root in 0..self.roots.len() {
            let (path, recurse) = (self.roots[root].0.clone(), self.roots[root].1.recurse);
            let watched = self.watch(kernel, &path, root).and_then(|is_new| match is_new && recurse {
                true => self.watch_below(kernel, &path, root),
                false => Ok(()),
            });
            // What was seen is not lost to a path that cannot be watched.
            watched.or_else(|error| if sightings.is_empty() { Err(error) } else { Ok(()) })?;
        }
        Ok(sightings)
    }
}

impl Beacon for Files {
    fn look(&mut self, _: &Context) -> Result<Vec<Sighting>> {
        let open = || Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC);
        let kernel = self.kernel.take().map_or_else(open, Ok).context("cannot use inotify")?;
        let sightings = self.look_with(&kernel);
        self.kernel = Some(kernel);
        sightings
    }

    fn follows_changes(&self) -> bool {
        true
    }
}

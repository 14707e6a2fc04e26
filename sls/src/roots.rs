//! File roots and pillar roots that are folders on this machine.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

pub use brine_proto::manifest::ANY_ENV;
use brine_proto::{Hash, Settings};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::files::Entry;
use crate::{Error, Files, python};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tree {
    Files,
    Pillar,
}

#[derive(Deserialize)]
struct Options {
    file_roots: IndexMap<String, Vec<String>>,
    pillar_roots: IndexMap<String, Vec<String>>,
    file_ignore_glob: Option<Vec<String>>,
    file_ignore_regex: Option<Vec<String>>,
    fileserver_followsymlinks: bool,
    fileserver_ignoresymlinks: bool,
}

/// Where several folders of an environment hold the same path, the first wins.
pub struct LocalRoots {
    folders: Vec<(String, Vec<PathBuf>)>,
    ignore_globs: Vec<String>,
    ignore_regexes: Vec<python::Regex>,
    follow_links: bool,
    ignore_links: bool,
}

/// A file or folder, where it lies, and what it is once links are followed.
pub type Found = (Entry, PathBuf, Metadata);

impl LocalRoots {
    pub fn new(settings: &Settings, tree: Tree) -> Result<Self, Error> {
        let options: Options = settings.view()?;
        let of_files = tree == Tree::Files;
        let roots = if of_files { options.file_roots } else { options.pillar_roots };
        let regexes = options.file_ignore_regex.unwrap_or_default();
        Ok(Self {
            folders: roots.into_iter().map(|(env, folders)| (env, expand_globs(&folders))).collect(),
            ignore_globs: options.file_ignore_glob.unwrap_or_default(),
            ignore_regexes: regexes
                .iter()
                .map(|pattern| python::Regex::new(pattern))
                .collect::<Result<_, _>>()?,
            follow_links: options.fileserver_followsymlinks || !of_files,
            ignore_links: options.fileserver_ignoresymlinks && of_files,
        })
    }

    /// One folder as one environment, with nothing ignored.
    pub fn single(env: &str, folder: &Path) -> Self {
        Self {
            folders: vec![(env.to_owned(), vec![folder.to_owned()])],
            ignore_globs: Vec::new(),
            ignore_regexes: Vec::new(),
            follow_links: true,
            ignore_links: false,
        }
    }

    /// Each environment and its folders, which need not exist.
    pub fn folders(&self) -> &[(String, Vec<PathBuf>)] {
        &self.folders
    }

    /// The environments that have files of their own: the named ones, and those that `__env__` can stand for.
    pub fn distinct_envs(&self) -> Vec<String> {
        let mut envs: IndexSet<String> = self.folders.iter().map(|(env, _)| env.clone()).collect();
        for folder in self.folders_of(ANY_ENV) {
            let folder = folder.to_string_lossy();
            let Some((before, after)) = folder.split_once(ANY_ENV) else { continue };
            let after = after.split('/').next().unwrap_or_default();
            let pattern = format!("{}*{}", glob::Pattern::escape(before), glob::Pattern::escape(after));
            let found = glob::glob(&pattern).into_iter().flatten().flatten();
            envs.extend(found.filter_map(|path| {
                Some(path.to_str()?.strip_prefix(before)?.strip_suffix(after)?.to_owned())
            }));
        }
        envs.into_iter().collect()
    }

    /// Everything in `env`, sorted by path. Anything unreadable is an error that names it.
    pub fn walk(&self, env: &str) -> io::Result<Vec<Found>> {
        self.walk_from(env, "")
    }

    pub fn folders_of(&self, env: &str) -> Vec<PathBuf> {
        let named = |name: &str| self.folders.iter().find(|(env, _)| env == name).map(|(_, folders)| folders);
        let fill_in = |folder: &PathBuf| folder.to_string_lossy().replace(ANY_ENV, env).into();
        match (named(env), named(ANY_ENV)) {
            (Some(folders), _) => folders.clone(),
            (None, Some(folders)) if stays_inside(env) => folders.iter().map(fill_in).collect(),
            _ => Vec::new(),
        }
    }

    fn walk_from(&self, env: &str, prefix: &str) -> io::Result<Vec<Found>> {
        let start = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
        let mut found = BTreeMap::new();
        for root in self.folders_of(env).iter().filter(|_| stays_inside(start)) {
            let wanted = |place: &Path| {
                let path = place.strip_prefix(root).ok().and_then(Path::to_str);
                path.is_some_and(|path| path.starts_with(prefix) && stays_inside(path))
            };
            let walker = WalkDir::new(root.join(start)).min_depth(1).follow_links(self.follow_links);
            for item in walker.into_iter().filter_entry(|item| wanted(item.path())) {
                let place = match item {
                    Ok(item) => item.into_path(),
                    Err(error) if error.io_error().is_none_or(is_absence) => continue,
                    Err(error) if error.path().is_some_and(|place| !wanted(place)) && error.depth() > 0 => {
                        continue;
                    }
                    Err(error) => return Err(error.into()),
                };
                let path = place.strip_prefix(root).unwrap_or(&place).to_string_lossy().into_owned();
                if !found.contains_key(&path) {
                    found.extend(self.examine(root, &path)?.map(|entry| (path, entry)));
                }
            }
        }
        Ok(found.into_values().collect())
    }

    /// What is at `path`, if it is a file or folder that may be served.
    fn examine(&self, root: &Path, path: &str) -> io::Result<Option<Found>> {
        let place = root.join(path);
        if self.is_ignored(path) || self.is_ignored(&place.to_string_lossy()) {
            return Ok(None);
        }
        let metadata = match fs::metadata(&place) {
            Ok(metadata) if metadata.is_file() || metadata.is_dir() => metadata,
            Err(error) if !is_absence(&error) => {
                return Err(io::Error::new(error.kind(), format!("{}: {error}", place.display())));
            }
            _ => return Ok(None),
        };
        let link = fs::read_link(&place).ok().map(|target| target.to_string_lossy().into_owned());
        let escapes = !self.follow_links && !place.canonicalize()?.starts_with(root.canonicalize()?);
        if escapes || self.ignore_links && link.is_some() {
            return Ok(None);
        }
        let (is_dir, mode) = (metadata.is_dir(), metadata.mode() & 0o7777);
        let size = if is_dir { 0 } else { metadata.len() };
        Ok(Some((Entry { path: path.to_owned(), is_dir, size, mode, link }, place, metadata)))
    }

    fn is_ignored(&self, path: &str) -> bool {
        self.ignore_globs.iter().any(|glob| python::fnmatch(glob, path))
            || self.ignore_regexes.iter().any(|regex| matches!(regex.search(path), Ok(Some(_))))
    }

    fn find_file(&self, env: &str, path: &str) -> io::Result<Option<Found>> {
        let Some(path) = normalize(path).filter(|path| stays_inside(path)) else { return Ok(None) };
        for root in self.folders_of(env) {
            if let Some(found) = self.examine(&root, &path)?.filter(|(entry, ..)| !entry.is_dir) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

impl Files for LocalRoots {
    fn envs(&self) -> io::Result<Vec<String>> {
        Ok(self.folders.iter().map(|(env, _)| env.clone()).collect())
    }

    fn list(&self, env: &str, prefix: &str) -> io::Result<Vec<Entry>> {
        Ok(self.walk_from(env, prefix)?.into_iter().map(|(entry, ..)| entry).collect())
    }

    fn stat(&self, env: &str, path: &str) -> io::Result<Option<Entry>> {
        Ok(self.find_file(env, path)?.map(|(entry, ..)| entry))
    }

    fn hash(&self, env: &str, path: &str) -> io::Result<Option<Hash>> {
        self.fetch(env, path)?.map(|place| Ok(Hash::of_reader(fs::File::open(place)?)?.0)).transpose()
    }

    fn fetch(&self, env: &str, path: &str) -> io::Result<Option<PathBuf>> {
        Ok(self.find_file(env, path)?.map(|(_, place, _)| place))
    }
}

/// `path` without `.`, `..` and doubled slashes, unless it is absolute or would leave its root.
pub fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::ParentDir => _ = parts.pop()?,
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}

/// Whether `path` leads neither out of its root nor into a repository's history.
pub(crate) fn stays_inside(path: &str) -> bool {
    !path.starts_with('/')
        && !path.contains('\0')
        && path.split('/').all(|part| part != ".." && part != ".git")
}

/// Nothing is there, or only a link that leads nowhere.
fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
        || error.raw_os_error() == Some(libc::ELOOP)
}

fn expand_globs(folders: &[String]) -> Vec<PathBuf> {
    let expand = |folder: &String| match glob::glob(folder) {
        Ok(matches) if crate::tree::is_glob(folder) => matches.flatten().collect(),
        _ => vec![PathBuf::from(folder)],
    };
    folders.iter().flat_map(expand).collect()
}

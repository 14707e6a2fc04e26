//! The folders that hold a tree's own modules, and what their text seems to define.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use brine_proto::{Map, Value};
use regex::Regex;
use tempfile::TempDir;

use super::sync::{self, Selection};
use super::{Kind, Supply};
use crate::disk::path;
use crate::{Context, FromValue, Result};

/// The kinds of module that a worker loads, each with the setting that names further folders of them.
pub const LOADED: &[(&str, &str)] = &[
    ("modules", "module_dirs"),
    ("states", "states_dirs"),
    ("grains", "grains_dirs"),
    ("renderers", "render_dirs"),
    ("utils", "utils_dirs"),
    ("pillar", "pillar_dirs"),
    ("runners", "runner_dirs"),
    ("serializers", ""),
];

pub struct Tree {
    /// By kind. Of two files with one name, that in the earlier folder counts.
    folders: Vec<(&'static str, Vec<PathBuf>)>,
    outlines: [OnceLock<BTreeSet<String>>; 3],
    _copy: Option<TempDir>,
}

impl Tree {
    pub fn open(context: &Context, supply: Supply) -> Result<Self> {
        let copy = (supply != Supply::Synced).then(|| copy_of_roots(context)).transpose()?;
        let listed = |setting| {
            Vec::<PathBuf>::from_value(context.settings().get(setting).cloned().unwrap_or_default())
        };
        // A master's cache may hold what a Salt master once synced, which the other masters lack.
        let synced = if copy.is_some() { sync::chosen_folder(context) } else { sync::folder(context).ok() };
        let mut parents = listed("module_dirs")?;
        parents.extend(copy.iter().map(|copy| copy.path().to_owned()).chain(synced));
        let mut folders = Vec::new();
        for (kind, setting) in LOADED {
            let mut own = listed(setting)?;
            own.extend(parents.iter().map(|parent| parent.join(kind)));
            folders.push((*kind, own));
        }
        Ok(Self { folders, outlines: Default::default(), _copy: copy })
    }

    pub fn to_map(&self) -> Map {
        let paths = |folders: &[PathBuf]| folders.iter().map(path::text).collect::<Value>();
        self.folders.iter().map(|(kind, folders)| (*kind, paths(folders))).collect()
    }

    pub fn has(&self, kind: &str) -> bool {
        self.files(kind).next().is_some()
    }

    /// Each module's name and file.
    fn files(&self, kind: &str) -> impl Iterator<Item = (String, PathBuf)> {
        let folders =
            self.folders.iter().filter(move |(each, _)| *each == kind).flat_map(|(_, folders)| folders);
        folders.flat_map(fs::read_dir).flatten().flatten().filter_map(|entry| module_at(&entry.path()))
    }

    /// The full names of the functions that the modules' text seems to define.
    pub fn outline(&self, kind: Kind) -> &BTreeSet<String> {
        self.outlines[kind as usize].get_or_init(|| {
            let read = |(name, file): (String, PathBuf)| Some(outline(&name, &fs::read(file).ok()?));
            self.files(kind.folder()).filter_map(read).flatten().collect()
        })
    }
}

fn module_at(place: &Path) -> Option<(String, PathBuf)> {
    let name = place.file_name()?.to_str().filter(|name| !name.starts_with(['_', '.']))?;
    match name.strip_suffix(".py") {
        Some(name) => Some((name.to_owned(), place.to_owned())),
        None => Some((name.to_owned(), place.join("__init__.py"))).filter(|(_, file)| file.is_file()),
    }
}

fn copy_of_roots(context: &Context) -> Result<TempDir> {
    let copy = tempfile::Builder::new().prefix("brine-python-").tempdir()?;
    let selection = Selection::of(vec![context.saltenv().to_owned()]);
    for (kind, _) in LOADED {
        selection.copy(&*context.files()?, kind, copy.path())?;
    }
    Ok(copy)
}

/// A guess that errs towards too many names. Only running a module tells for certain.
pub fn outline(file_name: &str, source: &[u8]) -> Vec<String> {
    static NAMING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^__virtual(name|_aliases)__\b.*|^def __virtual__\b.*(\n([\s#].*)?)*"));
    static ALIASES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^__func_alias__\b[^}]*"));
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\x{feff}?def +([^\W_]\w*)"));
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["'](\w+)["']"#));

    let source = String::from_utf8_lossy(source);
    let words = |regex: &Regex, text: &str| -> Vec<String> {
        regex.captures_iter(text).map(|captures| captures[1].to_owned()).collect()
    };
    let quoted_in = |regex: &Regex| -> Vec<String> {
        regex.find_iter(&source).flat_map(|part| words(&QUOTED, part.as_str())).collect()
    };
    let modules = [vec![file_name.to_owned()], quoted_in(&NAMING)].concat();
    let functions = [words(&DEFINITION, &source), quoted_in(&ALIASES)].concat();
    modules.iter().flat_map(|module| functions.iter().map(move |name| format!("{module}.{name}"))).collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed, and tested")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_has_virtual_names_and_aliases_but_nothing_private() {
        let source = "__func_alias__ = {\r\n 'list_': 'list'}\r\ndef __virtual__():\r\n\r\n    return 'pkg'\r\n\
                      def _helper(): return 'other'\r\ndef list_(): pass";
        let names: BTreeSet<_> = outline("mine", source.as_bytes()).into_iter().collect();
        assert_eq!(Vec::from_iter(names), ["mine.list", "mine.list_", "pkg.list", "pkg.list_"]);
    }
}

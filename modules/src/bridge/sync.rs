//! Copying a tree's own modules from the file roots to this machine, where Salt keeps them too.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use brine_proto::Hash;
use brine_proto::disk::{create_private_dir, read_if_present};
use brine_sls::Files;
use walkdir::WalkDir;

use super::{Kind, tree};
use crate::disk::{self, Doing, path};
use crate::{Context, Result};

const SUFFIXES: [&str; 4] = [".py", ".pyx", ".so", ".zip"];

/// The folder that `extension_modules` names, if it is set.
pub fn chosen_folder(context: &Context) -> Option<PathBuf> {
    context.text_setting("extension_modules").filter(|folder| !folder.is_empty()).map(Into::into)
}

/// It has a folder for each kind of module.
pub fn folder(context: &Context) -> Result<PathBuf> {
    chosen_folder(context).map_or_else(|| context.cache_path("extmods"), Ok)
}

/// Whether a worker ever loads modules of this kind.
pub fn is_loaded(kind: &str) -> bool {
    tree::LOADED.iter().any(|(loaded, _)| *loaded == kind)
}

/// Which modules of one kind to copy.
#[derive(Default)]
pub struct Selection {
    /// Of two files with one name, that of the later environment counts.
    pub envs: Vec<String>,
    pub only: Option<Vec<String>>,
    pub except: Vec<String>,
    /// Leave the copies of modules that are no longer selected.
    pub keep_others: bool,
}

#[derive(Default)]
pub struct Copied {
    /// The new and changed modules, as `KIND.NAME`, sorted.
    pub names: Vec<String>,
    pub removed_any: bool,
}

impl Copied {
    pub fn changed_anything(&self) -> bool {
        self.removed_any || !self.names.is_empty()
    }
}

impl Selection {
    pub fn of(envs: Vec<String>) -> Self {
        Self { envs, ..Self::default() }
    }

    /// Makes `parent/KIND` hold the selected files of `_KIND`.
    pub fn copy(&self, files: &dyn Files, kind: &str, parent: &Path) -> Result<Copied> {
        let (folder, wanted) = (parent.join(kind), self.list(files, kind)?);
        let mut copied = Copied::default();
        for (name, env) in &wanted {
            let (source, place) = (format!("_{kind}/{name}"), folder.join(name));
            let present = read_if_present(&place).doing("read", &place)?;
            if present.map(|bytes| Hash::of(&bytes)) != files.hash(env, &source)? {
                create_private_dir(disk::parent(&place)).doing("make", disk::parent(&place))?;
                disk::write(&place, &files.read(env, &source)?.unwrap_or_default())?;
                copied.names.push(format!("{kind}.{}", dotted(name)));
            }
        }
        copied.names.sort();
        for entry in WalkDir::new(&folder).min_depth(1).into_iter().flatten().filter(|_| !self.keep_others) {
            let name = path::text(entry.path().strip_prefix(&folder)?);
            if is_module(&name) && !entry.file_type().is_dir() && !wanted.contains_key(&name) {
                copied.removed_any |= disk::remove(entry.path())?;
            }
        }
        Ok(copied)
    }

    /// Each file's path within `_KIND`, with its environment.
    fn list(&self, files: &dyn Files, kind: &str) -> Result<BTreeMap<String, &str>> {
        let (prefix, mut wanted) = (format!("_{kind}/"), BTreeMap::new());
        for env in &self.envs {
            let entries = files.list(env, &prefix)?;
            let names = entries
                .iter()
                .filter(|entry| !entry.is_dir)
                .filter_map(|entry| entry.path.strip_prefix(&prefix));
            wanted.extend(names.filter(|name| self.admits(name)).map(|name| (name.to_owned(), env.as_str())));
        }
        Ok(wanted)
    }

    fn admits(&self, name: &str) -> bool {
        let module = dotted(name);
        is_module(name)
            && self.only.as_ref().is_none_or(|only| only.contains(&module))
            && !self.except.contains(&module)
    }
}

fn is_module(name: &str) -> bool {
    SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// `a/b.py` as `a.b`.
fn dotted(name: &str) -> String {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).replace('/', ".")
}

/// The modules that have been copied, by kind.
pub fn present(context: &Context) -> Result<BTreeMap<String, Vec<String>>> {
    let (parent, mut modules) = (folder(context)?, BTreeMap::<_, Vec<_>>::new());
    for entry in WalkDir::new(&parent).min_depth(2).sort_by_file_name().into_iter().flatten() {
        let name = path::text(entry.path().strip_prefix(&parent)?);
        if let Some((kind, name)) = name.split_once('/').filter(|_| is_module(&name)) {
            modules.entry(kind.to_owned()).or_default().push(dotted(name));
        }
    }
    Ok(modules)
}

/// Whether a file in the roots seems to define this function, and is not what this machine has.
pub fn awaits_sync(context: &Context, kind: Kind, function: &str) -> bool {
    let search = || {
        let (files, folder) = (context.files()?, folder(context)?.join(kind.folder()));
        for (name, env) in Selection::of(vec![context.saltenv().to_owned()]).list(&*files, kind.folder())? {
            let source = files.read(env, &format!("_{}/{name}", kind.folder()))?.unwrap_or_default();
            if tree::outline(super::module_of(&dotted(&name)), &source).iter().any(|each| each == function) {
                return anyhow::Ok(fs::read(folder.join(name)).ok() != Some(source));
            }
        }
        Ok(false)
    };
    // This is only for a hint.
    search().unwrap_or(false)
}

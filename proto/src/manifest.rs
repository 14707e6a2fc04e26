//! The list of a revision's files, by which it is named.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::Hash;

const FORMAT: u32 = 1;

/// The environment that stands for every other. In its folders, it is replaced by the name asked for.
pub const ANY_ENV: &str = "__env__";

/// Starts the name of an environment that holds one ref of a git remote. Nobody is shown it.
pub const HIDDEN_ENV: char = '\0';

/// A file or a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// `None` for a folder.
    pub body: Option<Hash>,
    pub size: u64,
    pub mode: u32,
    /// Where it points, if it was a symbolic link. The other fields describe what it pointed at.
    pub link: Option<String>,
}

/// Each environment's items by path. Equal trees encode to equal bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub envs: IndexMap<String, BTreeMap<String, Item>>,
}

impl Manifest {
    pub fn encode(&self) -> Vec<u8> {
        crate::value::encode(&(FORMAT, &self.envs))
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let (format, envs): (u32, _) = ciborium::from_reader(bytes).map_err(io::Error::other)?;
        let manifest = Self { envs };
        if format != FORMAT {
            return Err(io::Error::other(format!("the manifest has format {format}; upgrade this program")));
        }
        let escapes = |path: &str| path.split('/').any(|part| matches!(part, "" | "." | ".."));
        if let Some((_, path, _)) = manifest.items().find(|(_, path, _)| escapes(path)) {
            return Err(io::Error::other(format!("the manifest's path {path:?} leaves its root")));
        }
        Ok(manifest)
    }

    /// What a cluster with no revision serves.
    pub fn empty() -> Self {
        Self { envs: [("base".to_owned(), BTreeMap::new())].into() }
    }

    pub fn items_of(&self, env: &str) -> Option<&BTreeMap<String, Item>> {
        self.envs.get(env).or_else(|| self.envs.get(ANY_ENV).filter(|_| !env.starts_with(HIDDEN_ENV)))
    }

    pub fn get(&self, env: &str, path: &str) -> Option<&Item> {
        self.items_of(env)?.get(path)
    }

    /// Every item with its environment and path. A folder comes before what is in it.
    pub fn items(&self) -> impl DoubleEndedIterator<Item = (&str, &str, &Item)> {
        self.envs.iter().flat_map(|(env, items)| {
            items.iter().map(move |(path, item)| (env.as_str(), path.as_str(), item))
        })
    }

    /// The hash of each file, with repeats.
    pub fn bodies(&self) -> impl Iterator<Item = Hash> {
        self.items().filter_map(|(_, _, item)| item.body)
    }

    /// What differs between two trees, each as `ENV:PATH`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let differing: BTreeSet<_> = (self.items().chain(other.items()))
            .filter(|(env, path, _)| self.get(env, path) != other.get(env, path))
            .map(|(env, path, _)| format!("{env}:{path}"))
            .collect();
        differing.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(path: &str) -> Manifest {
        let item = Item { body: Some(Hash::of(b"x")), size: 1, mode: 0o644, link: None };
        Manifest { envs: [("base".to_owned(), [(path.to_owned(), item)].into())].into() }
    }

    #[test]
    fn a_manifest_cannot_name_a_path_outside_its_root() {
        assert_eq!(Manifest::decode(&with_file("a/b..c").encode()).unwrap(), with_file("a/b..c"));
        for path in ["../x", "/etc/passwd", "a/../../x", ""] {
            assert!(Manifest::decode(&with_file(path).encode()).is_err(), "{path}");
        }
    }
}

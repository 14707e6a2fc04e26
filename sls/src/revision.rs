//! One revision of the cluster's content, read as a tree of files.

use std::io;
use std::ops::Bound;
use std::path::PathBuf;

use brine_proto::Hash;
use brine_proto::manifest::{HIDDEN_ENV, Item, Manifest};

use crate::Files;
use crate::files::Entry;

/// Where a revision's bodies are.
pub trait BodySource: Send + Sync {
    /// Brings these bodies onto this machine, if they are not here.
    fn obtain(&self, hashes: &[Hash]) -> io::Result<()>;

    fn path(&self, hash: Hash) -> PathBuf;
}

pub struct Revision<B> {
    pub manifest: Manifest,
    pub bodies: B,
}

impl<B> Revision<B> {
    fn file(&self, env: &str, path: &str) -> Option<(String, &Item, Hash)> {
        let path = crate::roots::normalize(path)?;
        let item = self.manifest.get(env, &path)?;
        Some((path, item, item.body?))
    }
}

fn entry(path: String, item: &Item) -> Entry {
    Entry { path, is_dir: item.body.is_none(), size: item.size, mode: item.mode, link: item.link.clone() }
}

impl<B: BodySource> Files for Revision<B> {
    fn envs(&self) -> io::Result<Vec<String>> {
        Ok(self.manifest.envs.keys().filter(|env| !env.starts_with(HIDDEN_ENV)).cloned().collect())
    }

    fn list(&self, env: &str, prefix: &str) -> io::Result<Vec<Entry>> {
        let Some(items) = self.manifest.items_of(env) else { return Ok(Vec::new()) };
        let from_prefix = items.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let under_prefix = from_prefix.take_while(|(path, _)| path.starts_with(prefix));
        Ok(under_prefix.map(|(path, item)| entry(path.clone(), item)).collect())
    }

    fn stat(&self, env: &str, path: &str) -> io::Result<Option<Entry>> {
        Ok(self.file(env, path).map(|(path, item, _)| entry(path, item)))
    }

    fn hash(&self, env: &str, path: &str) -> io::Result<Option<Hash>> {
        Ok(self.file(env, path).map(|(_, _, hash)| hash))
    }

    fn fetch(&self, env: &str, path: &str) -> io::Result<Option<PathBuf>> {
        let Some(hash) = self.hash(env, path)? else { return Ok(None) };
        self.bodies.obtain(&[hash])?;
        Ok(Some(self.bodies.path(hash)))
    }

    fn prefetch(&self, env: &str, paths: &[&str]) -> io::Result<()> {
        let hashes: Vec<_> = paths.iter().filter_map(|path| Some(self.file(env, path)?.2)).collect();
        self.bodies.obtain(&hashes)
    }
}

//! A tree of environments and files, wherever it is kept.

use std::io;
use std::path::PathBuf;

use brine_proto::Hash;

/// One name in an environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the environment's root, with `/` between its parts.
    pub path: String,
    pub is_dir: bool,
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// Where it points, if it is a symbolic link. The other fields describe what it points at.
    pub link: Option<String>,
}

/// File roots or pillar roots: local folders, or one revision that the cluster holds.
///
/// A path that is absent, or that would leave its root, is `None`.
pub trait Files: Send + Sync {
    /// The environments, in the order of the settings.
    fn envs(&self) -> io::Result<Vec<String>>;

    /// The files and folders whose paths start with `prefix`, sorted by path.
    fn list(&self, env: &str, prefix: &str) -> io::Result<Vec<Entry>>;

    /// The file at `path`. Folders are `None`.
    fn stat(&self, env: &str, path: &str) -> io::Result<Option<Entry>>;

    /// The file's SHA-256, without fetching it.
    fn hash(&self, env: &str, path: &str) -> io::Result<Option<Hash>>;

    /// A place on this machine where the file can be read, and must not be changed.
    fn fetch(&self, env: &str, path: &str) -> io::Result<Option<PathBuf>>;

    /// Fetches many files in one request, ahead of their use.
    fn prefetch(&self, _env: &str, _paths: &[&str]) -> io::Result<()> {
        Ok(())
    }

    fn read(&self, env: &str, path: &str) -> io::Result<Option<Vec<u8>>> {
        self.fetch(env, path)?.map(std::fs::read).transpose()
    }
}

//! SLS names: the files that they stand for, and the globs that select them.

use std::collections::BTreeSet;
use std::io;

use crate::Files;

/// The names of all SLS files in `env`, sorted.
pub fn available(files: &dyn Files, env: &str) -> io::Result<Vec<String>> {
    let entries = files.list(env, "")?;
    let stems =
        entries.iter().filter(|entry| !entry.is_dir).filter_map(|entry| entry.path.strip_suffix(".sls"));
    let names: BTreeSet<_> =
        stems.map(|stem| stem.strip_suffix("/init").unwrap_or(stem).replace('/', ".")).collect();
    Ok(names.into_iter().collect())
}

pub(crate) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

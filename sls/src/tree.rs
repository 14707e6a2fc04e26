//! SLS names: the files that they stand for, and the globs that select them.

use std::collections::{BTreeSet, HashMap};
use std::io;

use crate::{Error, Files, python};

/// How long a chain of SLS files that include each other may be.
pub const INCLUDE_DEPTH_MAX: usize = 200;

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

/// Refuses one more include below `depth` others, once they are too many.
pub(crate) fn check_include_depth(depth: usize) -> Result<(), Error> {
    match depth {
        ..INCLUDE_DEPTH_MAX => Ok(()),
        _ => Err(Error::new(format!("includes are nested more than {INCLUDE_DEPTH_MAX} files deep"))),
    }
}

/// Finds SLS files. It lists an environment only for a glob or a hint, and then only once.
pub(crate) struct Catalog<'a> {
    files: &'a dyn Files,
    names: HashMap<String, Vec<String>>,
}

impl<'a> Catalog<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, names: HashMap::new() }
    }

    /// The path of `name`: `a/b.sls`, or else `a/b/init.sls`.
    pub fn path_of(&self, env: &str, name: &str) -> Result<Option<String>, Error> {
        let stem = name.replace('.', "/");
        for path in [format!("{stem}.sls"), format!("{stem}/init.sls")] {
            if self.files.stat(env, &path)?.is_some() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// The names that `pattern` matches, or the pattern itself if there are none.
    pub fn expand(&mut self, env: &str, pattern: &str) -> Result<Vec<String>, Error> {
        let names = if is_glob(pattern) { self.names(env)? } else { &[] };
        let matching: Vec<_> = names.iter().filter(|name| python::fnmatch(pattern, name)).cloned().collect();
        Ok(if matching.is_empty() { vec![pattern.to_owned()] } else { matching })
    }

    /// An error for an SLS that is not there, with a hint at what was meant.
    pub fn missing(&mut self, env: &str, name: &str, message: String) -> Error {
        let envs = self.files.envs().unwrap_or_default();
        if !envs.iter().any(|known| known == env || known == crate::roots::ANY_ENV) {
            return Error::new(message)
                .hint(format!("there is no environment `{env}`, only {}", envs.join(", ")));
        }
        let stem = name.replace('.', "/");
        let error = Error::new(message).hint(match name.strip_suffix(".sls") {
            Some(name) => format!("leave out the extension: `{name}`"),
            None => format!("looked for {stem}.sls and {stem}/init.sls"),
        });
        error.suggest(name, self.names(env).unwrap_or_default().iter().map(String::as_str))
    }

    fn names(&mut self, env: &str) -> Result<&[String], Error> {
        if !self.names.contains_key(env) {
            self.names.insert(env.to_owned(), available(self.files, env)?);
        }
        Ok(&self.names[env])
    }
}

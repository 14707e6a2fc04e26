//! Keeps templates from changing anything, and notes which files they read.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use brine_modules::{PillarQuery, Upstream};
use brine_proto::{Args, Hash, Map, Value};
use brine_sls::files::Entry;
use brine_sls::functions::Rendering;
use brine_sls::roots::LocalRoots;
use brine_sls::{Error, Files, Functions, python};

const REFUSAL: &str = "may change something, so the check did not call it and goes no further here";

/// The functions that may be called although they are not read-only.
#[derive(Clone)]
pub struct Permissions(Arc<[String]>);

impl Permissions {
    pub fn new(globs: Vec<String>) -> Self {
        Self(globs.into())
    }

    pub fn allow(&self, function: &str) -> bool {
        self.0.iter().any(|glob| python::fnmatch(glob, function))
    }

    fn require_python(&self, what: &str) -> Result<(), Error> {
        let refusal =
            || Error::new(format!("{what} would run in Python and {REFUSAL}; `--allow python` lets it"));
        self.allow("python").then_some(()).ok_or_else(refusal)
    }

    pub fn guard(&self, functions: Arc<dyn Functions>) -> Arc<dyn Functions> {
        Arc::new(Guarded { functions, permissions: self.clone() })
    }
}

/// Whether this error is only the guard at work, and no fault of the tree.
pub fn is_refusal(error: &Error) -> bool {
    error.message.contains(REFUSAL)
}

struct Guarded {
    functions: Arc<dyn Functions>,
    permissions: Permissions,
}

impl Functions for Guarded {
    fn exists(&self, name: &str) -> bool {
        self.functions.exists(name)
    }

    fn has_module(&self, module: &str) -> bool {
        self.functions.has_module(module)
    }

    fn remedy(&self, name: &str) -> Option<String> {
        self.functions.remedy(name)
    }

    fn render(&self, step: &Rendering) -> Result<Option<Value>, Error> {
        self.permissions.require_python(&format!("the renderer `{}`", step.renderer))?;
        self.functions.render(step)
    }

    fn external_pillar(&self, name: &str, options: &Value) -> Result<Option<Value>, Error> {
        self.permissions.require_python("it")?;
        self.functions.external_pillar(name, options)
    }

    fn names(&self) -> Vec<String> {
        self.functions.names()
    }

    fn call(&self, name: &str, args: Args) -> Result<Value, String> {
        if self.exists(name) && !brine_modules::is_read_only(name) && !self.permissions.allow(name) {
            return Err(format!("`{name}` {REFUSAL}; `--allow {name}` lets it"));
        }
        self.functions.call(name, args)
    }
}

/// Local roots that remember what was read from them.
pub struct WatchedRoots {
    pub roots: LocalRoots,
    read: Mutex<HashSet<(String, String)>>,
}

impl WatchedRoots {
    pub fn new(roots: LocalRoots) -> Self {
        Self { roots, read: Mutex::default() }
    }

    pub fn was_read(&self, env: &str, path: &str) -> bool {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).contains(&(env.to_owned(), path.to_owned()))
    }
}

impl Files for WatchedRoots {
    fn envs(&self) -> io::Result<Vec<String>> {
        self.roots.envs()
    }

    fn list(&self, env: &str, prefix: &str) -> io::Result<Vec<Entry>> {
        self.roots.list(env, prefix)
    }

    fn stat(&self, env: &str, path: &str) -> io::Result<Option<Entry>> {
        self.roots.stat(env, path)
    }

    fn hash(&self, env: &str, path: &str) -> io::Result<Option<Hash>> {
        self.roots.hash(env, path)
    }

    fn fetch(&self, env: &str, path: &str) -> io::Result<Option<PathBuf>> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert((env.to_owned(), path.to_owned()));
        self.roots.fetch(env, path)
    }
}

/// An upstream that hands out the pillar at hand, since compiling it anew would bypass the guard.
pub struct Frozen {
    pub files: Arc<dyn Files>,
    pub pillar_files: Arc<dyn Files>,
    pub pillar: Arc<Map>,
}

impl Upstream for Frozen {
    fn files(&self) -> io::Result<Arc<dyn Files>> {
        Ok(Arc::clone(&self.files))
    }

    fn pillar_files(&self) -> io::Result<Arc<dyn Files>> {
        Ok(Arc::clone(&self.pillar_files))
    }

    fn pillar(&self, _: &PillarQuery) -> io::Result<Map> {
        Ok(Map::clone(&self.pillar))
    }

    fn current_pillar(&self, _: &Map) -> io::Result<Arc<Map>> {
        Ok(Arc::clone(&self.pillar))
    }

    fn master_settings(&self) -> io::Result<Map> {
        Ok(Map::new())
    }

    fn grains_changed(&self, _: &Map) -> io::Result<()> {
        Ok(())
    }

    fn refresh_pillar(&self) -> io::Result<()> {
        Ok(())
    }
}

//! A temporary tree with `salt/` and `pillar/` roots.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use brine_proto::settings::{Role, known_to};
use brine_proto::{Args, Map, Settings, Value};
use brine_sls::jinja::Scope;
use brine_sls::roots::{LocalRoots, Tree};
use brine_sls::{Error, Functions, yaml};
use tempfile::TempDir;

pub fn value(text: &str) -> Value {
    yaml::load(text, "test").unwrap()
}

pub fn map(text: &str) -> Map {
    value(text).into_map().unwrap()
}

/// `file:line:column`.
pub fn place(error: &Error) -> String {
    let at = error.at.as_ref().unwrap_or_else(|| panic!("no place in: {error}"));
    format!("{}:{}:{}", at.file, at.line, at.column)
}

#[track_caller]
pub fn assert_mentions(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{words:?} is not in:\n{error}");
}

pub struct NoFunctions;

impl Functions for NoFunctions {
    fn exists(&self, _: &str) -> bool {
        false
    }

    fn call(&self, name: &str, _: Args) -> Result<Value, String> {
        Err(format!("no {name} in these tests"))
    }
}

pub struct Site {
    folder: TempDir,
    pub settings: Settings,
}

impl Site {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let defaults = known_to(Role::Agent).map(|setting| (setting.name, value(setting.default)));
        let site = Self { folder: TempDir::new().unwrap(), settings: Settings(defaults.collect()) };
        files.iter().for_each(|(path, text)| site.write(path, text));
        site.with(
            "{file_client: local, file_roots: {base: [ROOT/salt]}, pillar_roots: {base: [ROOT/pillar]}}",
        )
    }

    /// Changes settings, in which `ROOT` stands for the temporary folder.
    pub fn with(mut self, settings: &str) -> Self {
        self.settings.0.extend(map(&settings.replace("ROOT", self.folder.path().to_str().unwrap())));
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub fn roots(&self, tree: Tree) -> Arc<LocalRoots> {
        Arc::new(LocalRoots::new(&self.settings, tree).unwrap())
    }

    pub fn scope(&self) -> Scope {
        let (settings, grains) = (Arc::new(self.settings.clone()), Arc::new(map("os: Debian")));
        Scope::new(self.roots(Tree::Files), Arc::new(NoFunctions), settings, grains, Arc::default())
    }
}

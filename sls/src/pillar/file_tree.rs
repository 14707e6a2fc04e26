//! The `file_tree` source: folders become keys, and files their values.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_proto::{Map, Value};
use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use super::Compiler;
use super::layers::{Layered, Merging, nest};
use crate::data::{DELIMITER, Strategy};
use crate::jinja::{Scope, Template};
use crate::matcher::{Subject, Target};
use crate::roots::{LocalRoots, Tree};
use crate::{Error, python, render};

const RECURSE: Merging = Merging { strategy: Strategy::Recurse, merge_lists: false };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    root_dir: PathBuf,
    #[serde(default)]
    follow_dir_links: bool,
    /// `true`, or globs of the files that keep their last newline.
    #[serde(default)]
    keep_newline: Value,
    #[serde(default)]
    template: bool,
    render_default: Option<String>,
    renderer_blacklist: Option<Vec<String>>,
    renderer_whitelist: Option<Vec<String>>,
    #[serde(default)]
    debug: bool,
}

impl Compiler<'_> {
    pub(super) fn file_tree(&self, options: &Value, known: &Map) -> Result<Layered, Error> {
        let options: Options = options.parse()?;
        let mut scope = self.scope(Arc::clone(&self.request.roots), self.visible(known));
        let settings = &mut Arc::make_mut(&mut scope.settings).0;
        settings.insert("renderer_blacklist", options.renderer_blacklist.clone().unwrap_or_default());
        settings.insert("renderer_whitelist", options.renderer_whitelist.clone().unwrap_or_default());
        let mut pillar = Layered::default();
        for root in self.tree_roots(&options.root_dir)? {
            for folder in self.own_folders(&root, known)? {
                if options.debug {
                    tracing::debug!("file_tree: reading {}", folder.display());
                }
                for item in WalkDir::new(&folder)
                    .min_depth(1)
                    .follow_links(options.follow_dir_links)
                    .sort_by_file_name()
                {
                    let item = item.map_err(std::io::Error::from)?;
                    pillar.merge(options.read(&folder, &item, &scope)?, RECURSE);
                }
            }
        }
        Ok(pillar)
    }

    /// A relative `root_dir` is looked for in each folder of the pillar environment.
    fn tree_roots(&self, root_dir: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut roots = vec![root_dir.to_owned()];
        if root_dir.is_relative() {
            let folders = LocalRoots::new(&self.settings, Tree::Pillar)?.folders_of(self.current_env());
            roots = folders.iter().map(|folder| folder.join(root_dir)).collect();
        } else if !root_dir.is_dir() {
            return Err(Error::new(format!("{} is not a folder", root_dir.display())));
        }
        Ok(roots)
    }

    /// The folders of the agent's nodegroups, then its own.
    fn own_folders(&self, root: &Path, pillar: &Map) -> Result<Vec<PathBuf>, Error> {
        let no_groups = Map::new();
        let nodegroups = self.settings.get("nodegroups").and_then(Value::as_map).unwrap_or(&no_groups);
        let subject = Subject { id: self.request.id, grains: &self.grains, pillar };
        let mut folders = Vec::new();
        for group in nodegroups.keys() {
            let folder = root.join("nodegroups").join(python::str(group));
            if folder.is_dir() && Target::parse("nodegroup", group, DELIMITER, nodegroups)?.matches(&subject)
            {
                folders.push(folder);
            }
        }
        folders.extend(Some(root.join("hosts").join(self.request.id)).filter(|folder| folder.is_dir()));
        Ok(folders)
    }
}

impl Options {
    fn read(&self, folder: &Path, item: &DirEntry, scope: &Scope) -> Result<Layered, Error> {
        let place = item.path();
        let relative = place.strip_prefix(folder).unwrap_or(place);
        let mut keys: Vec<Value> =
            relative.iter().map(|part| part.to_string_lossy().as_ref().into()).collect();
        if place.is_dir() {
            let mut folder = Layered::default();
            folder.data = nest(Map::new(), &keys);
            return Ok(folder);
        }
        let name = place.display().to_string();
        if !place.is_file() {
            return Err(Error::new(format!("{name} is not a regular file")));
        }
        let mut bytes = fs::read(place).map_err(|error| Error::from(error).during(&name))?;
        bytes.pop_if(|last| *last == b'\n' && !self.keeps_newline(relative));
        let value = match String::from_utf8(bytes) {
            Ok(text) if self.template => {
                let template = Template { env: "base", path: Some(&name), text: &text };
                render::render(&template, scope, self.render_default.as_deref(), &Map::new())?
            }
            Ok(text) => text.into(),
            Err(binary) => Value::Bytes(binary.into_bytes()),
        };
        let leaf = keys.pop().into_iter().zip([value]).collect();
        Ok(Layered::described(nest(leaf, &keys), &name))
    }

    fn keeps_newline(&self, path: &Path) -> bool {
        let Some(globs) = self.keep_newline.as_list() else { return self.keep_newline.is_truthy() };
        let spellings = [path.display().to_string(), format!("./{}", path.display())];
        globs.iter().any(|glob| spellings.iter().any(|path| python::fnmatch(&python::str(glob), path)))
    }
}

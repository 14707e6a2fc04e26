//! Reads each environment's top file, and those that it includes.

use brine_proto::{Map, Value};
use indexmap::IndexMap;

use crate::jinja::Scope;
use crate::source::Place;
use crate::tree::Catalog;
use crate::{Error, Errors, python, render};

/// What stands under each target of one environment.
pub(super) type Section = IndexMap<Value, (Value, Place)>;

/// Sections by the environment that they are for.
pub(super) type Top = IndexMap<String, Section>;

/// Top files by the environment that they lie in.
pub(super) type Tops = IndexMap<String, Vec<Top>>;

const SHAPE: &str = "a top file has environments, targets under them, and lists under those: \
                     `base:`, `  '*':`, `    - common`";

pub(super) struct Reader<'a> {
    scope: &'a Scope,
    path: &'a str,
    catalog: Catalog<'a>,
    errors: Errors,
}

impl<'a> Reader<'a> {
    pub fn new(scope: &'a Scope, name: &'a str) -> Self {
        let path = super::path(name);
        Self { scope, path, catalog: Catalog::new(&*scope.files), errors: Errors::new() }
    }

    pub fn read(mut self, envs: &[String]) -> Result<Tops, Errors> {
        let mut tops = Tops::new();
        for env in envs {
            match self.read_env(env) {
                Ok(files) => _ = tops.insert(env.clone(), files),
                Err(error) => {
                    self.errors.push(error.during(format_args!("Rendering the top file of '{env}' failed")))
                }
            }
        }
        if self.errors.is_empty() { Ok(tops) } else { Err(self.errors) }
    }

    fn read_env(&mut self, env: &str) -> Result<Vec<Top>, Error> {
        if self.scope.files.stat(env, self.path)?.is_none() {
            return Ok(Vec::new());
        }
        let (top, includes) = self.read_file(env, self.path)?;
        let mut files = vec![top];
        for pattern in includes {
            for name in self.catalog.expand(env, &pattern)? {
                match self.catalog.path_of(env, &name)? {
                    Some(path) => files.push(self.read_file(env, &path)?.0),
                    None => {
                        tracing::warn!("{} in '{env}' includes `{name}`, which does not exist", self.path)
                    }
                }
            }
        }
        Ok(files)
    }

    fn read_file(&self, env: &str, path: &str) -> Result<(Top, Vec<String>), Error> {
        let document = render::sls(self.scope, env, path, "", &Map::new())?;
        let mut sections = into_map(document.value, &document.place)?;
        let includes = match sections.remove("include") {
            None => Vec::new(),
            Some(Value::List(names)) => names.iter().map(python::str).collect(),
            Some(_) => return Err(document.place.child("include").error("`include` takes a list of names")),
        };
        let mut top = Top::new();
        for (env, targets) in sections {
            let place = document.place.child(env.clone());
            let entry = |(target, items): (Value, Value)| (target.clone(), (items, place.child(target)));
            top.insert(python::str(&env), into_map(targets, &place)?.into_iter().map(entry).collect());
        }
        Ok((top, includes))
    }
}

fn into_map(value: Value, place: &Place) -> Result<Map, Error> {
    let error = match value {
        Value::Map(map) => return Ok(map),
        // Without its colon, a key runs on into the lines below it as one long text.
        Value::Str(text) => {
            let key = text.split(" -").next().unwrap_or_default();
            place.scalar().error(format!("a colon is missing after `{key}`"))
        }
        other => place.error(format!("this holds {}, where a dictionary belongs", other.kind())),
    };
    Err(error.hint(SHAPE))
}

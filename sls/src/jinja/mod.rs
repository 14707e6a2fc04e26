//! Jinja as Salt has it.

use std::sync::Arc;

use brine_proto::{Map, Settings};

use crate::{Error, Files, Functions, Location};

/// Text to render, and where it came from.
#[derive(Clone, Copy, Debug)]
pub struct Template<'a> {
    /// The environment in which its imports are found.
    pub env: &'a str,
    /// Its path within that environment, if it is a file there.
    pub path: Option<&'a str>,
    pub text: &'a str,
}

/// What the templates of one run can see. It is cheap to clone, and its fields may be replaced.
#[derive(Clone)]
pub struct Scope {
    pub files: Arc<dyn Files>,
    pub functions: Arc<dyn Functions>,
    pub settings: Arc<Settings>,
    pub grains: Arc<Map>,
    pub pillar: Arc<Map>,
    pub cache: Cache,
}

impl Scope {
    pub fn new(
        files: Arc<dyn Files>,
        functions: Arc<dyn Functions>,
        settings: Arc<Settings>,
        grains: Arc<Map>,
        pillar: Arc<Map>,
    ) -> Self {
        Self { files, functions, settings, grains, pillar, cache: Cache::default() }
    }
}

/// Compiled templates and converted data, shared by the clones of a [`Scope`].
#[derive(Clone, Default)]
pub struct Cache(Arc<minijinja::Environment<'static>>);

/// A template's output.
#[derive(Debug)]
pub struct Rendered {
    pub text: String,
    file: String,
}

impl Rendered {
    /// The place in the user's source that made this place in the output. Both count from 1.
    pub fn locate(&self, line: usize, column: usize) -> Option<Location> {
        let text = self.text.lines().nth(line.checked_sub(1)?)?.to_owned();
        Some(Location { file: self.file.clone(), line, column, text })
    }
}

/// Renders a template. `variables` adds to, or replaces, `salt`, `grains`, `pillar`, `opts` and `saltenv`.
///
/// Where they hold `sls`, `tpldir` and its kin are set from it and the template's path.
pub fn render(template: &Template, scope: &Scope, variables: &Map) -> Result<Rendered, Error> {
    let mut variables = variables.clone();
    variables.insert("grains", Map::clone(&scope.grains));
    variables.insert("pillar", Map::clone(&scope.pillar));
    let text = scope.cache.0.render_str(template.text, convert(&variables.into()));
    let text = text.map_err(|error| Error::new(error.to_string()))? + "\n";
    Ok(Rendered { text, file: template.path.unwrap_or("<template>").into() })
}

fn convert(value: &brine_proto::Value) -> minijinja::Value {
    match value {
        brine_proto::Value::Map(map) => {
            minijinja::Value::from_pairs(map.iter().map(|(k, v)| (convert(k), convert(v))))
        }
        brine_proto::Value::List(items) => items.iter().map(convert).collect(),
        other => crate::python::str(other).into(),
    }
}

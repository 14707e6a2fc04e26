//! What the fuzz targets share.

use std::sync::Arc;

use brine_proto::{Args, Map, Value};
use brine_sls::Functions;
use brine_sls::jinja::{self, Scope, Template};
use brine_sls::roots::LocalRoots;

/// Has every function, and each returns its own arguments.
struct Echo;

impl Functions for Echo {
    fn exists(&self, _: &str) -> bool {
        true
    }

    fn call(&self, _: &str, args: Args) -> Result<Value, String> {
        Ok(args.to_list())
    }
}

/// A scope whose file root is the seeds of the `template` target.
pub fn scope() -> Scope {
    let files = LocalRoots::single("base", concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/template").as_ref());
    Scope::new(Arc::new(files), Arc::new(Echo), Arc::default(), Arc::default(), Arc::default())
}

/// Renders a template, and then uses its source map or prints its error.
pub fn render(text: &str, scope: &Scope, variables: &Map) {
    match jinja::render(&Template { env: "base", path: Some("init.sls"), text }, scope, variables) {
        Ok(rendered) => drop([(1, 1), (2, 5), (99, 99)].map(|(line, column)| rendered.locate(line, column))),
        Err(error) => drop(error.to_string()),
    }
}

//! The execution functions that templates reach through `salt`, and the renderers and pillar sources in Python.

use brine_proto::{Args, Map, Value};

use crate::Error;
use crate::jinja::Template;

pub trait Functions: Send + Sync {
    fn exists(&self, name: &str) -> bool;

    fn has_module(&self, module: &str) -> bool {
        self.names().iter().any(|name| name.split('.').next() == Some(module))
    }

    /// The names of the functions that are known without effort, for hints.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// What would make a function or module available that does not exist.
    fn remedy(&self, _name: &str) -> Option<String> {
        None
    }

    /// Calls a function. The error is a message for the user.
    fn call(&self, name: &str, args: Args) -> Result<Value, String>;

    /// Runs a renderer that is not built in, if there is one of that name.
    fn render(&self, _step: &Rendering) -> Result<Option<Value>, Error> {
        Ok(None)
    }

    /// Asks an `ext_pillar` source that is not built in, if there is one of that name.
    fn external_pillar(&self, _name: &str, _options: &Value) -> Result<Option<Value>, Error> {
        Ok(None)
    }
}

/// One step of a pipeline.
#[derive(Clone, Copy)]
pub struct Rendering<'a> {
    pub renderer: &'a str,
    /// What follows its name in the `#!` line.
    pub options: &'a str,
    pub template: &'a Template<'a>,
    /// The text or data that the earlier steps made.
    pub input: &'a Value,
    pub variables: &'a Map,
}

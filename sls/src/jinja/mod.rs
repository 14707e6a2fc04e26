//! Jinja as Salt has it.
//!
//! minijinja runs the control flow. Its values are immutable and its operators are not Python's, so
//! `translate` rewrites each template until every operation on a value is a call into `intrinsics`.

mod args;
mod cache;
mod error;
mod format;
mod intrinsics;
mod library;
mod limits;
mod live_pillar;
mod memory;
mod methods;
mod run;
mod salt;
mod seal;
mod source;
mod syntax;
mod translate;
mod values;
mod variables;

use std::sync::Arc;

use brine_proto::{Map, Settings};

pub use self::cache::Cache;
pub use self::seal::Seal;
pub use self::source::Rendered;
use crate::{Error, Files, Functions};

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
    /// Set for a template that is given a stranger's data.
    pub seal: Option<Arc<Seal>>,
}

impl Scope {
    pub fn new(
        files: Arc<dyn Files>,
        functions: Arc<dyn Functions>,
        settings: Arc<Settings>,
        grains: Arc<Map>,
        pillar: Arc<Map>,
    ) -> Self {
        Self { files, functions, settings, grains, pillar, cache: Cache::default(), seal: None }
    }
}

/// Renders a template. `variables` adds to, or replaces, `salt`, `grains`, `pillar`, `opts` and `saltenv`.
///
/// Where they hold `sls`, `tpldir` and its kin are set from it and the template's path.
pub fn render(template: &Template, scope: &Scope, variables: &Map) -> Result<Rendered, Error> {
    limits::metered(|| run::render(template, scope, variables))
}

/// Compiles an SLS file's template, and runs none of it.
pub fn check_syntax(template: &Template, scope: &Scope) -> Result<(), Error> {
    run::compile(template, scope, true).map(drop)
}

//! Compiles one agent's pillar from the pillar roots and the external sources.

mod external;
mod file_tree;
mod git;
mod layers;
mod sls;
mod stack;

use std::sync::Arc;

use brine_proto::{Map, Settings, Value};
pub use layers::{Definition, Origin};
use layers::{Layer, Layered, Merging};
use serde::Deserialize;

use crate::data::{self, Strategy};
use crate::jinja::Scope;
use crate::matcher::Subject;
use crate::roots::ANY_ENV;
use crate::{Error, Errors, Files, Functions, python, render, top};

/// Whose pillar to compile, and from what.
pub struct Request<'a> {
    /// The id on the agent's key. It replaces whatever id the grains claim.
    pub id: &'a str,
    pub settings: &'a Arc<Settings>,
    pub roots: Arc<dyn Files>,
    pub grains: &'a Arc<Map>,
    pub saltenv: Option<&'a str>,
    pub pillarenv: Option<&'a str>,
    /// Pillar from the command line, which wins over every source.
    pub overrides: &'a Map,
    /// Makes the `salt` of templates, given the pillar that its functions should see.
    pub functions: &'a dyn Fn(Arc<Map>) -> Arc<dyn Functions>,
}

#[derive(Default)]
pub struct Compiled {
    /// Incomplete if there are errors.
    pub data: Map,
    pub errors: Errors,
    /// Targets in the top file that cannot be understood.
    pub warnings: Errors,
    layers: Vec<Layer>,
    /// Whether the agent must not be shown the sources, which may hold others' secrets.
    discreet: bool,
}

impl Compiled {
    /// The pillar as the agent gets it, with any errors under `_errors`.
    pub fn into_map(mut self) -> Map {
        let for_agent = |error: &Error| {
            if !self.discreet {
                return error.to_string();
            }
            tracing::error!("pillar: {}", without_source(error));
            let what = error.message.split(": ").next().unwrap_or_default();
            let place = error.at.iter().map(|at| format!(" at {}:{}:{}", at.file, at.line, at.column));
            format!("{what}{}. Please see master log for details.", place.collect::<String>())
        };
        self.warnings.iter().for_each(|warning| tracing::warn!("pillar: {warning}"));
        if !self.errors.is_empty() {
            self.data.insert("_errors", self.errors.iter().map(for_agent).collect::<Value>());
        }
        self.data
    }

    /// Every source that sets `key`, in the order in which they were merged.
    pub fn definitions(&self, key: &str, delimiter: &str) -> Vec<Definition> {
        self.layers.iter().filter_map(|layer| layer.definition(key, delimiter)).collect()
    }
}

/// The error without its quoted line, which may be a secret.
fn without_source(error: &Error) -> String {
    let place = error.at.iter().map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
    place.collect::<String>() + &Error { at: None, ..error.clone() }.to_string()
}

#[derive(Deserialize)]
struct Options {
    renderer: String,
    file_client: Option<String>,
    #[serde(rename = "__role")]
    role: Option<String>,
    saltenv: Option<String>,
    pillarenv: Option<String>,
    pillarenv_from_saltenv: bool,
    env_order: Vec<String>,
    pillar_source_merging_strategy: String,
    pillar_merge_lists: bool,
    pillar_includes_override_sls: bool,
    pillar_safe_render_error: bool,
    ext_pillar: Vec<Value>,
    ext_pillar_first: bool,
    exclude_ext_pillar: Vec<String>,
    decrypt_pillar: Value,
    decrypt_pillar_delimiter: String,
}

pub fn compile(request: &Request) -> Compiled {
    match Compiler::new(request) {
        Ok(compiler) => compiler.run(),
        Err(error) => Compiled { errors: vec![error], ..Compiled::default() },
    }
}

/// The pillar as the agent gets it, with any errors under `_errors`.
pub fn for_agent(request: &Request) -> Map {
    compile(request).into_map()
}

/// The top files merged into one, before any matching. Errors are under `_errors`.
pub fn merged_top(request: &Request) -> Map {
    let read = || {
        let compiler = Compiler::new(request)?;
        let scope = compiler.scope(Arc::clone(&request.roots), Map::new());
        top::merged_for_pillar(&scope, &compiler.environments(&scope)?)
    };
    read().unwrap_or_else(|errors| Compiled { errors, ..Compiled::default() }.into_map())
}

struct Compiler<'a> {
    request: &'a Request<'a>,
    /// With the request's environments in place of the settings'.
    options: Options,
    merging: Merging,
    settings: Arc<Settings>,
    grains: Arc<Map>,
}

impl<'a> Compiler<'a> {
    fn new(request: &'a Request) -> Result<Self, Error> {
        let mut options: Options = request.settings.view()?;
        options.saltenv = request.saltenv.map(str::to_owned).or(options.saltenv);
        let from_saltenv = options.saltenv.clone().filter(|_| options.pillarenv_from_saltenv);
        options.pillarenv = request.pillarenv.map(str::to_owned).or(from_saltenv).or(options.pillarenv);

        let mut settings = Settings::clone(request.settings);
        settings.0.insert("id", request.id);
        settings.0.insert("saltenv", options.saltenv.clone());
        settings.0.insert("pillarenv", options.pillarenv.clone());
        let mut grains = Arc::clone(request.grains);
        if grains.get("id").and_then(Value::as_str) != Some(request.id) {
            Arc::make_mut(&mut grains).insert("id", request.id);
        }
        let strategy = Strategy::parse(&options.pillar_source_merging_strategy, &options.renderer)?;
        let merging = Merging { strategy, merge_lists: options.pillar_merge_lists };
        Ok(Self { request, options, merging, settings: Arc::new(settings), grains })
    }

    fn run(self) -> Compiled {
        let discreet = self.options.pillar_safe_render_error && !self.is_masterless();
        let mut compiled = Compiled { discreet, ..Compiled::default() };
        let mut pillar = Layered::default();
        if self.options.ext_pillar_first {
            self.add_external(&mut pillar, &mut compiled.errors);
        }
        match self.read_files(&pillar.data, &mut compiled) {
            Ok(files) => pillar.merge(files, self.merging),
            Err(errors) => compiled.errors.extend(errors),
        }
        if !self.options.ext_pillar_first {
            self.add_external(&mut pillar, &mut compiled.errors);
        }
        let mut pillar = self.overridden(pillar);
        let decrypted = self.refuse_foreign_messages().and_then(|()| self.decrypt_listed(&mut pillar.data));
        compiled.errors.extend(decrypted.err());
        Compiled { data: pillar.data, layers: pillar.layers, ..compiled }
    }

    fn is_masterless(&self) -> bool {
        self.options.file_client.as_deref() == Some("local") && self.options.role.as_deref() != Some("master")
    }

    /// The overrides come in only now, so that they have had no say in which sources are read.
    fn overridden(&self, sources: Layered) -> Layered {
        let overrides = Layered::described(self.request.overrides.clone(), "the command line");
        if overrides.data.is_empty() {
            return sources;
        }
        // As in Salt, their keys and list items come first, and their values win.
        let mut pillar = overrides.clone();
        pillar.layers.clear();
        pillar.merge(sources, self.merging);
        pillar.merge(overrides, self.merging);
        pillar
    }

    /// A master that decrypted what an agent sends would open every other agent's secrets for it.
    fn refuse_foreign_messages(&self) -> Result<(), Error> {
        let would_decrypt = !self.is_masterless() && self.options.decrypt_pillar.is_truthy();
        if would_decrypt && self.request.overrides.values().any(render::holds_message) {
            return Err(Error::new("A master does not decrypt messages given with `pillar=`")
                .hint("put them in a pillar file, or add `pillar_enc=gpg` to use the agent's own keys"));
        }
        Ok(())
    }

    /// `known` with the overrides on top, for templates and external sources to see.
    fn visible(&self, known: &Map) -> Map {
        let mut visible = known.clone();
        data::update(&mut visible, self.request.overrides.clone(), self.merging.merge_lists);
        visible
    }

    fn scope(&self, files: Arc<dyn Files>, pillar: Map) -> Scope {
        let pillar = Arc::new(pillar);
        let functions = (self.request.functions)(Arc::clone(&pillar));
        Scope::new(files, functions, Arc::clone(&self.settings), Arc::clone(&self.grains), pillar)
    }

    /// The environment that stands in where one is needed and none was named.
    fn current_env(&self) -> &str {
        self.options.pillarenv.as_deref().or(self.options.saltenv.as_deref()).unwrap_or("base")
    }

    fn environments(&self, scope: &Scope) -> Result<Vec<String>, Error> {
        if let Some(only) = &self.options.pillarenv {
            return Ok(vec![only.clone()]);
        }
        let mut envs = top::environments(scope)?;
        let current = self.current_env().to_owned();
        if self.merging.strategy == Strategy::None {
            envs = vec![current];
        } else if scope.files.envs()?.iter().any(|env| env == ANY_ENV) && !envs.contains(&current) {
            envs.push(current);
        }
        Ok(envs)
    }

    /// Targets see `known` without the overrides, or an agent could choose its own pillar files.
    fn read_files(&self, known: &Map, compiled: &mut Compiled) -> Result<Layered, Errors> {
        let roots = &self.request.roots;
        let top_scope = self.scope(Arc::clone(roots), known.clone());
        let subject = Subject { id: self.request.id, grains: &self.grains, pillar: known };
        let mut matches = top::pillar(&top_scope, &self.environments(&top_scope)?, &subject)?;
        compiled.warnings = std::mem::take(&mut matches.warnings);
        matches.retain(|env, _| self.options.pillarenv.as_ref().is_none_or(|only| only == env));
        let order = &self.options.env_order;
        matches.sort_by_cached_key(|env, _| {
            order.iter().position(|listed| listed == env).unwrap_or(order.len())
        });

        let unchanged = self.request.overrides.is_empty();
        let scope = if unchanged { top_scope } else { self.scope(Arc::clone(roots), self.visible(known)) };
        let mut pillar = Layered::default();
        for env in matches.keys() {
            let includes_win = self.options.pillar_includes_override_sls;
            sls::Reader::new(&scope, env, self.merging, includes_win, &mut compiled.errors)
                .read(&matches, &mut pillar);
        }
        Ok(pillar)
    }

    /// Decrypts what lies under the keys of the `decrypt_pillar` setting.
    fn decrypt_listed(&self, pillar: &mut Map) -> Result<(), Error> {
        let entries = data::one_or_many(&self.options.decrypt_pillar);
        let keys =
            entries.iter().flat_map(|entry| entry.as_map().map_or(vec![entry], |map| map.keys().collect()));
        for key in keys.map(python::str) {
            let mut parts = key.split(&self.options.decrypt_pillar_delimiter);
            let first = parts.next().and_then(|part| pillar.get_mut(part));
            let found = first
                .and_then(|first| parts.try_fold(first, |value, part| value.as_map_mut()?.get_mut(part)));
            if let Some(value) = found {
                render::decrypt(value, &self.settings)
                    .map_err(|error| error.during(format_args!("Failed to decrypt pillar key '{key}'")))?;
            }
        }
        Ok(())
    }
}

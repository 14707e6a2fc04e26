//! Top files, which say what SLS files each agent gets.

mod file;
mod merge;
mod rule;

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use brine_proto::{Map, Value};
use file::{Reader, Top};
use indexmap::IndexMap;
use rule::Rule;
use serde::Deserialize;

use crate::jinja::Scope;
use crate::matcher::Subject;
use crate::roots::ANY_ENV;
use crate::source::Place;
use crate::{Error, Errors};

/// The SLS names, or globs, that an agent gets from each environment.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    names: IndexMap<String, Vec<String>>,
    mentions: HashMap<(String, String), Mention>,
    /// Targets that cannot be understood. As in Salt, they match nobody.
    pub warnings: Errors,
}

/// Where a top file names an SLS.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mention {
    pub place: Place,
    pub ignore_missing: bool,
}

impl Matches {
    /// What `state.show_top` prints.
    pub fn to_value(&self) -> Value {
        Value::Map(self.names.clone().into_iter().collect())
    }

    pub(crate) fn mention(&self, env: &str, name: &str) -> Mention {
        self.mentions.get(&(env.to_owned(), name.to_owned())).cloned().unwrap_or_default()
    }

    fn add(&mut self, env: &str, name: &str, mention: Mention) {
        self.names.entry(env.to_owned()).or_default().push(name.to_owned());
        self.mentions.entry((env.to_owned(), name.to_owned())).or_insert(mention);
    }
}

impl<const N: usize> From<[(String, Vec<String>); N]> for Matches {
    fn from(names: [(String, Vec<String>); N]) -> Self {
        Self { names: names.into(), ..Self::default() }
    }
}

impl Deref for Matches {
    type Target = IndexMap<String, Vec<String>>;

    fn deref(&self) -> &Self::Target {
        &self.names
    }
}

impl DerefMut for Matches {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.names
    }
}

/// What a state run asks of the top files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// The one environment to use, rather than all.
    pub saltenv: Option<&'a str>,
    /// The top file's name, if it is not the `state_top` setting.
    pub file: Option<&'a str>,
}

#[derive(Deserialize)]
struct Options {
    state_top: String,
    state_top_saltenv: Option<String>,
    top_file_merging_strategy: merge::Strategy,
    env_order: Vec<String>,
    default_top: String,
    nodegroups: Map,
}

/// The states of the agent `id`, whose grains and pillar are in `scope`.
pub fn states(scope: &Scope, id: &str, query: &Query) -> Result<Matches, Errors> {
    let options: Options = scope.settings.view().map_err(Error::from)?;
    let mut top = state_top(scope, query, &options)?;
    top.retain(|env, _| query.saltenv.is_none_or(|only| only == env));
    let subject = Subject { id, grains: &scope.grains, pillar: &scope.pillar };
    Ok(select(parse_rules(top)?, &subject, &options.nodegroups))
}

/// Where the top file called `name`, such as `salt://top.sls`, lies in its root.
pub fn path(name: &str) -> &str {
    name.trim_start_matches("salt://").trim_start_matches('/')
}

/// The state top files merged into one, before any matching.
pub fn merged(scope: &Scope, query: &Query) -> Result<Map, Errors> {
    Ok(without_places(state_top(scope, query, &scope.settings.view().map_err(Error::from)?)?))
}

/// The same for the pillar top files of `envs`.
pub(crate) fn merged_for_pillar(scope: &Scope, envs: &[String]) -> Result<Map, Errors> {
    Ok(without_places(pillar_top(scope, envs, &scope.settings.view().map_err(Error::from)?)?))
}

fn without_places(top: Top) -> Map {
    let section = |targets: file::Section| targets.into_iter().map(|(target, (items, _))| (target, items));
    top.into_iter().map(|(env, targets)| (env, section(targets).collect::<Map>())).collect()
}

fn pillar_top(scope: &Scope, envs: &[String], options: &Options) -> Result<Top, Errors> {
    Ok(merge::later_wins(Reader::new(scope, &options.state_top).read(envs)?.into_values().flatten()))
}

/// The pillar files of `subject`, by the top files of `envs`.
pub(crate) fn pillar(scope: &Scope, envs: &[String], subject: &Subject) -> Result<Matches, Errors> {
    let options: Options = scope.settings.view().map_err(Error::from)?;
    let mut rules = parse_rules(pillar_top(scope, envs, &options)?)?;
    rules.values_mut().for_each(|rules| rules.sort_by_key(|rule| rule.order));
    Ok(select(rules, subject, &options.nodegroups))
}

/// `base`, then the other environments of `scope` in the order of the settings.
pub(crate) fn environments(scope: &Scope) -> Result<Vec<String>, Error> {
    let others = scope.files.envs()?.into_iter().filter(|env| env != "base" && env != ANY_ENV);
    Ok(std::iter::once("base".to_owned()).chain(others).collect())
}

fn state_top(scope: &Scope, query: &Query, options: &Options) -> Result<Top, Errors> {
    let envs = match query.saltenv.or(options.state_top_saltenv.as_deref()) {
        Some(only) => vec![only.to_owned()],
        None if options.env_order.is_empty() => environments(scope)?,
        None => options.env_order.clone(),
    };
    let tops = Reader::new(scope, query.file.unwrap_or(&options.state_top)).read(&envs)?;
    Ok(options.top_file_merging_strategy.apply(tops, &options.default_top))
}

fn parse_rules(top: Top) -> Result<IndexMap<String, Vec<Rule>>, Errors> {
    let mut errors = Errors::new();
    let rules = top.into_iter().map(|(env, section)| (env, Rule::parse_all(section, &mut errors))).collect();
    if errors.is_empty() { Ok(rules) } else { Err(errors) }
}

fn select(rules: IndexMap<String, Vec<Rule>>, subject: &Subject, nodegroups: &Map) -> Matches {
    let mut matches = Matches::default();
    for (env, rules) in &rules {
        rules.iter().for_each(|rule| rule.apply(env, subject, nodegroups, &mut matches));
    }
    matches
}

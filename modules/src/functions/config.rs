//! `config`: values from wherever they are set: the settings, then grains, then pillar.

use brine_proto::{Map, Value};
use brine_sls::data::{self, Strategy, traverse};
use brine_sls::python;

use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[GET, OPTION, MERGE, ITEMS, DOT_VALS, VALID_FILEPROTO];

/// Which of the sources to leave out.
#[derive(Default)]
struct Omit {
    opts: bool,
    grains: bool,
    pillar: bool,
    master: bool,
}

impl Omit {
    /// Gives `read` the remaining sources, the one that wins first. `master` is the pillar key of that name.
    fn with_sources<T>(&self, context: &Context, read: impl FnOnce(Vec<&Map>) -> T) -> Result<T> {
        let (grains, pillar) = (context.grains(), context.pillar()?);
        let sources = [
            (self.opts, Some(&context.settings().0)),
            (self.grains, Some(&*grains)),
            (self.pillar, Some(&*pillar)),
            (self.master, pillar.get("master").and_then(Value::as_map)),
        ];
        Ok(read(sources.into_iter().filter_map(|(omitted, source)| source.filter(|_| !omitted)).collect()))
    }
}

/// The value at a nested key, from the first source that has it.
#[function(quick, reads_content)]
fn get(
    context: &Context,
    key: String,
    #[arg(default = "")] default: Value,
    #[arg(default = ":")] delimiter: String,
    /// `recurse` or `overwrite`: merge all the sources instead.
    merge: Option<String>,
    #[arg(default)] omit_opts: bool,
    #[arg(default)] omit_pillar: bool,
    #[arg(default)] omit_master: bool,
    #[arg(default)] omit_grains: bool,
) -> Result<Value> {
    let found = if let Some(strategy) = merge {
        let strategy = if strategy == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
        let top = key.split(&delimiter).next().unwrap_or_default();
        let mut merged = Map::new();
        Omit::default().with_sources(context, |sources| {
            for (name, value) in sources.iter().rev().filter_map(|source| source.get_key_value(top)) {
                let layer = Map::from_iter([(name.clone(), value.clone())]);
                data::merge(&mut merged, layer, strategy, context.is_set("pillar_merge_lists"));
            }
        })?;
        traverse(&merged, &key, &delimiter).cloned()
    } else {
        let omit = Omit { opts: omit_opts, grains: omit_grains, pillar: omit_pillar, master: omit_master };
        omit.with_sources(context, |sources| {
            sources.into_iter().find_map(|source| traverse(source, &key, &delimiter)).cloned()
        })?
    };
    Ok(found.unwrap_or(default))
}

/// The value of a top-level key, from the first source that has it.
#[function(quick, reads_content)]
fn option(
    context: &Context,
    value: String,
    default: Option<Value>,
    #[arg(default)] omit_opts: bool,
    #[arg(default)] omit_grains: bool,
    #[arg(default)] omit_pillar: bool,
    #[arg(default)] omit_master: bool,
    #[arg(default)] omit_all: bool,
    /// Take `value` as a glob, and return a dictionary of all that match.
    #[arg(default)]
    wildcard: bool,
) -> Result<Value> {
    let omit = Omit { opts: omit_opts, grains: omit_grains, pillar: omit_pillar, master: omit_master };
    omit.with_sources(context, |mut sources| {
        sources.retain(|_| !omit_all);
        if wildcard {
            let matched = entries_where(&sources, |name| python::fnmatch(&value, name));
            return default.filter(|_| matched.is_empty()).unwrap_or(matched.into());
        }
        sources.iter().find_map(|source| source.get(value.as_str())).cloned().or(default).unwrap_or("".into())
    })
}

fn entries_where(sources: &[&Map], wanted: impl Fn(&str) -> bool) -> Map {
    let entries = sources.iter().rev().flat_map(|source| source.iter());
    let entries = entries.filter(|(name, _)| name.as_str().is_some_and(&wanted));
    entries.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// A top-level key's dictionaries or lists from the settings and pillar, joined.
#[function(quick)]
pub(super) fn merge(
    context: &Context,
    value: String,
    #[arg(default = "")] default: Value,
    #[arg(default)] omit_opts: bool,
    #[arg(default)] omit_master: bool,
    #[arg(default)] omit_pillar: bool,
) -> Result<Value> {
    let omit = Omit { opts: omit_opts, grains: true, pillar: omit_pillar, master: omit_master };
    omit.with_sources(context, |sources| {
        let found =
            sources.iter().filter_map(|source| source.get(value.as_str())).filter(|found| !found.is_null());
        let joined = found.cloned().reduce(|winner, other| match (winner, other) {
            (Value::Map(winner), Value::Map(other)) => {
                other.into_iter().chain(winner).collect::<Map>().into()
            }
            (Value::List(winner), Value::List(other)) => winner.into_iter().chain(other).collect(),
            (winner, _) => winner,
        });
        joined.unwrap_or(default)
    })
}

/// All the settings.
#[function(quick)]
fn items(context: &Context) -> Map {
    context.settings().0.clone()
}

/// The settings whose names start with this and a dot.
#[function(quick)]
fn dot_vals(context: &Context, value: String) -> Result<Map> {
    let prefix = format!("{value}.");
    let omit = Omit { grains: true, pillar: true, ..Omit::default() };
    omit.with_sources(context, |sources| entries_where(&sources, |name| name.starts_with(&prefix)))
}

/// Whether an address has a scheme that Salt knows for file sources.
#[function(quick)]
fn valid_fileproto(uri: String) -> bool {
    uri.split_once(':').is_some_and(|(scheme, _)| {
        matches!(scheme, "salt" | "file" | "http" | "https" | "ftp" | "swift" | "s3")
    })
}

//! `pillar`: reading the data that is compiled for this machine.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value};
use brine_sls::data::{self, DELIMITER, traverse};
use brine_sls::{python, render};

use super::grains::{Layers, pick};
use crate::arguments::FromValue;
use crate::{Arguments, Caller, Context, Function, PillarQuery, Result, function};

pub const FUNCTIONS: &[Function] = &[GET, ITEM, ITEMS, RAW, KEYS, LS, OBFUSCATE, FILTER_BY, FILE_EXISTS, EXT];

const MASK: &str = "**********";

/// Which pillar to read, and how to show it.
#[derive(Arguments)]
struct View {
    /// Compile the pillar afresh from this environment.
    pillarenv: Option<String>,
    /// Stands for `pillarenv` under `pillarenv_from_saltenv`.
    saltenv: Option<String>,
    /// Show the values. By default they are hidden wherever the result would be printed.
    unmask: Option<bool>,
}

impl View {
    fn compile(&self, context: &Context, overrides: Map) -> Result<Map> {
        let usual = PillarQuery::new(context.settings(), &context.grains());
        let from_saltenv = self.saltenv.clone().filter(|_| context.is_set("pillarenv_from_saltenv"));
        let pillarenv = self.pillarenv.clone().or(from_saltenv).or(usual.pillarenv.clone());
        Ok(context.upstream().pillar(&PillarQuery { pillarenv, overrides, ..usual })?)
    }

    fn pillar(&self, context: &Context) -> Result<Arc<Map>> {
        match (&self.pillarenv, &self.saltenv) {
            (None, None) => context.pillar(),
            _ => self.compile(context, Map::new()).map(Arc::new),
        }
    }

    fn show(&self, context: &Context, value: impl Into<Value>) -> Value {
        let is_printed = match context.caller() {
            Caller::Job => true,
            Caller::Module => context.state().is_some_and(|state| state.module == "module"),
            Caller::Template | Caller::Python => false,
        };
        if self.unmask.unwrap_or(!is_printed) { value.into() } else { masked(value.into()) }
    }
}

/// Hides every value that is not empty, and keeps the keys.
pub(crate) fn masked(value: Value) -> Value {
    map_leaves(value, &|leaf| if leaf.is_truthy() { MASK.into() } else { leaf })
}

fn map_leaves(value: Value, change: &dyn Fn(Value) -> Value) -> Value {
    match value {
        Value::Map(map) => {
            map.into_iter().map(|(key, inner)| (key, map_leaves(inner, change))).collect::<Map>().into()
        }
        Value::List(items) => items.into_iter().map(|item| map_leaves(item, change)).collect(),
        leaf => change(leaf),
    }
}

/// An argument for which `None` differs from not being given.
#[derive(Default)]
struct IfGiven(Option<Value>);

impl FromValue for IfGiven {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(Some(value)))
    }
}

/// The pillar value at a key such as `users:al:shell`.
#[function(quick, reads_content, alias = "fetch")]
fn get(
    context: &Context,
    key: String,
    /// The answer for a missing key. Without it that is an empty string.
    #[arg(default)]
    default: IfGiven,
    /// Merge the value over `default`, if both are dictionaries or both lists.
    #[arg(default)]
    merge: bool,
    /// Join the lists within merged dictionaries. The default is `pillar_merge_lists`.
    merge_nested_lists: Option<bool>,
    #[arg(default = ":")] delimiter: String,
    #[arg(flatten)] view: View,
) -> Result<Value> {
    let found = traverse(&*view.pillar(context)?, &key, &delimiter).cloned();
    let value = match (found, default.0) {
        (Some(Value::Map(found)), Some(Value::Map(mut merged))) if merge => {
            let merge_lists = merge_nested_lists.unwrap_or_else(|| context.is_set("pillar_merge_lists"));
            data::update(&mut merged, found, merge_lists);
            merged.into()
        }
        (Some(Value::List(mut found)), Some(Value::List(default))) if merge => {
            found.retain(|item| !default.contains(item));
            default.into_iter().chain(found).collect()
        }
        (Some(value), _) | (None, Some(value)) => value,
        (None, None) if context.is_set("pillar_raise_on_missing") => bail!("Pillar key not found: {key}"),
        (None, None) => "".into(),
    };
    Ok(view.show(context, value))
}

/// The pillar values at these keys.
#[function(quick, reads_content)]
fn item(
    context: &Context,
    #[arg(rest)] keys: Vec<String>,
    default: Option<Value>,
    #[arg(default = ":")] delimiter: String,
    #[arg(flatten)] view: View,
) -> Result<Value> {
    let found = pick(&*view.pillar(context)?, keys, &default.unwrap_or("".into()), &delimiter);
    Ok(view.show(context, found))
}

/// Pillar from the command line.
#[derive(Arguments, Clone)]
pub struct Overrides {
    /// Data to merge over the pillar.
    #[arg(default)]
    pillar: Map,
    /// `gpg` decrypts the messages in `pillar` with this machine's keys.
    pillar_enc: Option<String>,
}

impl Overrides {
    pub fn read(&self, context: &Context) -> Result<Map> {
        let mut pillar = self.pillar.clone();
        if let Some(cipher) = &self.pillar_enc {
            ensure!(cipher == "gpg", "`pillar_enc` can only be `gpg`, not `{cipher}`");
            let decrypted =
                pillar.values_mut().try_for_each(|value| render::decrypt(value, context.settings()));
            decrypted.context("Failed to decrypt pillar override")?;
        }
        Ok(pillar)
    }
}

#[derive(Arguments)]
struct Selection {
    /// Only these keys, from the pillar as it was last compiled.
    #[arg(rest)]
    keys: Vec<String>,
    #[arg(flatten)]
    overrides: Overrides,
    #[arg(flatten)]
    view: View,
}

impl Selection {
    fn read(&self, context: &Context) -> Result<Map> {
        if self.keys.is_empty() {
            return self.view.compile(context, self.overrides.read(context)?);
        }
        Ok(pick(&*self.view.pillar(context)?, self.keys.clone(), &"".into(), DELIMITER))
    }
}

/// The whole pillar, compiled afresh.
#[function(read_only, reads_content, alias = "data")]
fn items(context: &Context, #[arg(flatten)] mut selection: Selection) -> Result<Value> {
    if !context.is_set("pillar_mask_output") {
        selection.view.unmask.get_or_insert(true);
    }
    let mut pillar = selection.read(context)?;
    // Problems name no values, and are of no use hidden.
    let problems = pillar.remove("_errors");
    let mut shown = selection.view.show(context, pillar).into_map().unwrap_or_default();
    shown.extend(problems.map(|problems| ("_errors".into(), problems)));
    Ok(shown.into())
}

/// The pillar with one more external source, which `on_demand_ext_pillar` must allow.
#[function(reads_content)]
fn ext(
    context: &Context,
    /// The source with its options, as in `ext_pillar`.
    external: Value,
    #[arg(default)] pillar: Map,
    unmask: Option<bool>,
) -> Result<Value> {
    let external =
        external.as_str().map_or(Ok(external.clone()), |text| brine_sls::yaml::load(text, "`external`"))?;
    let usual = PillarQuery::new(context.settings(), &context.grains());
    let compiled = context.upstream().pillar(&PillarQuery {
        external: Map::from_value(external)?,
        overrides: pillar,
        ..usual
    })?;
    if let Some(problems) = compiled.get("_errors") {
        bail!("{}", Vec::<String>::from_value(problems.clone())?.join("\n"));
    }
    Ok(View { pillarenv: None, saltenv: None, unmask }.show(context, compiled))
}

/// The top-level keys of the pillar, compiled afresh.
#[function(read_only, reads_content)]
fn ls(context: &Context, #[arg(flatten)] selection: Selection) -> Result<Vec<Value>> {
    Ok(selection.read(context)?.keys().cloned().collect())
}

/// The pillar, compiled afresh, with the type of each value in its place.
#[function(read_only, reads_content)]
fn obfuscate(context: &Context, #[arg(flatten)] selection: Selection) -> Result<Value> {
    let shown = selection.view.show(context, selection.read(context)?);
    Ok(map_leaves(shown, &|leaf| format!("<{}>", python::type_name(&leaf)).into()))
}

/// The pillar as it was last compiled, or one top-level key of it. Its values show.
#[function(quick, reads_content)]
fn raw(context: &Context, key: Option<String>, unmask: Option<bool>) -> Result<Value> {
    let pillar = context.pillar()?;
    let value = match key {
        Some(key) => pillar.get(key.as_str()).cloned().unwrap_or(Map::new().into()),
        None => Map::clone(&pillar).into(),
    };
    Ok(if unmask == Some(false) { masked(value) } else { value })
}

/// The keys of the dictionary at a key.
#[function(quick, reads_content)]
fn keys(
    context: &Context,
    key: String,
    #[arg(default = ":")] delimiter: String,
    /// Has no effect: keys are never hidden.
    _unmask: Option<bool>,
) -> Result<Vec<Value>> {
    let pillar = context.pillar()?;
    let found =
        traverse(&*pillar, &key, &delimiter).with_context(|| format!("Pillar key not found: {key}"))?;
    let found = found.as_map().with_context(|| format!("Pillar value in key {key} is not a dict"))?;
    Ok(found.keys().cloned().collect())
}

/// Whether the pillar roots hold a file. It works in pillar templates, and masterless.
#[function(quick, reads_content)]
fn file_exists(
    context: &Context,
    path: String,
    /// The one environment to look in, rather than all.
    saltenv: Option<String>,
) -> Result<bool> {
    let files = context.upstream().pillar_files()?;
    for env in saltenv.map_or_else(|| files.envs(), |only| Ok(vec![only]))? {
        if files.stat(&env, &path)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Picks the entry of a table whose key, a glob, matches a pillar value.
#[function(quick, reads_content)]
fn filter_by(
    context: &Context,
    lookup_dict: Map,
    pillar: String,
    #[arg(flatten)] layers: Layers,
) -> Result<Value> {
    layers.choose(&lookup_dict, traverse(&*context.pillar()?, &pillar, DELIMITER))
}

//! `mine`: kept results of functions. Only a masterless machine has one, and it holds that machine's alone.

use anyhow::ensure;
use brine_proto::disk::{read_if_present, write_durably};
use brine_proto::{Args, Map, Value, map};
use brine_sls::python;

use super::matching::matches;
use crate::states::module::listed_arguments;
use crate::{Context, FromValue, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[GET, UPDATE, SEND, DELETE, FLUSH];

const FILE: &str = "mine";

pub(crate) fn is_masterless(context: &Context) -> bool {
    context.text_setting("file_client") == Some("local") && context.text_setting("__role") != Some("master")
}

/// An empty answer reads as "no such machines" and a template acts on that, so it never comes silently.
pub(super) fn warn_of_none(function: &str, wanted: Option<&Value>) {
    let wanted = wanted.map(|name| format!(" for {}", python::repr(name))).unwrap_or_default();
    tracing::warn!("{function} finds nothing{wanted}, because Brine's masters keep no mine");
}

fn read(context: &Context) -> Result<Map> {
    ensure!(is_masterless(context), "Brine's masters keep no mine; it works only masterless");
    Ok(Map::decode(&read_if_present(&context.cache_path(FILE)?)?.unwrap_or_default())?)
}

fn change(context: &Context, edit: impl FnOnce(&mut Map)) -> Result<bool> {
    let mut mine = read(context)?;
    edit(&mut mine);
    write_durably(&context.cache_path(FILE)?, &mine.encode())?;
    Ok(true)
}

/// Calls the function of a mine entry, which is its name unless the arguments give a `mine_function`.
fn mined(context: &Context, name: &str, mut args: Args) -> Result<Value> {
    // With one machine there is nobody to keep out.
    args.named.retain(|key, _| !matches!(key.as_str(), Some("allow_tgt" | "allow_tgt_type")));
    let function = args.named.remove("mine_function").map_or(Ok(name.to_owned()), String::from_value)?;
    context.call(&function, args)
}

/// The kept result of a function, by the id of each machine that a target names.
///
/// Through masters it warns, and finds nothing.
#[function(quick)]
fn get(
    context: &Context,
    tgt: Value,
    /// A name. A list, or names with commas between, gives a dictionary by name.
    fun: Value,
    #[arg(default = "glob", alias = "expr_form")] tgt_type: String,
    #[arg(default)] exclude_minion: bool,
) -> Result<Value> {
    if !is_masterless(context) {
        warn_of_none("mine.get", Some(&fun));
        return Ok(Map::new().into());
    }
    let mine = read(context)?;
    if exclude_minion || !matches(context, &tgt_type, &tgt)? {
        return Ok(Map::new().into());
    }
    let is_list = fun.as_list().is_some();
    let names = super::state::Names::from_value(fun)?.0;
    let mut found = names
        .iter()
        .filter_map(|name| Some((name, map! { context.id() => mine.get(name.as_str())?.clone() })));
    Ok(if is_list || names.len() > 1 {
        found.collect()
    } else {
        found.next().map(|(_, by_id)| by_id).unwrap_or_default()
    }
    .into())
}

/// Calls the `mine_functions` of the settings and pillar, and keeps their results.
#[function(reads_content)]
fn update(
    context: &Context,
    /// Forget what was kept before.
    #[arg(default)]
    clear: bool,
    /// Functions to call instead.
    mine_functions: Option<Map>,
) -> Result<bool> {
    let configured =
        || super::config::merge(context, "mine_functions".to_owned(), Value::Null, false, false, false);
    let functions =
        mine_functions.map_or_else(|| Ok(configured()?.into_map().unwrap_or_default()), anyhow::Ok)?;
    let call = |(name, args): (Value, Value)| {
        mined(context, &python::str(&name), listed_arguments(&args)).map(|result| (name, result))
    };
    let results: Map = functions.into_iter().map(call).collect::<Result<_>>()?;
    change(context, |mine| if clear { *mine = results } else { mine.extend(results) })
}

/// Calls one function and keeps its result.
#[function(reads_content)]
fn send(
    context: &Context,
    name: String,
    #[arg(rest)] args: Vec<Value>,
    #[arg(extra)] kwargs: Map,
) -> Result<bool> {
    let result = mined(context, &name, Args { positional: args, named: kwargs })?;
    change(context, |mine| _ = mine.insert(name, result))
}

/// Forgets one function's result.
#[function]
fn delete(context: &Context, fun: String) -> Result<bool> {
    change(context, |mine| _ = mine.remove(fun.as_str()))
}

/// Forgets all results.
#[function]
fn flush(context: &Context) -> Result<bool> {
    change(context, |mine| mine.clear())
}

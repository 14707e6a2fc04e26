//! The pillar as `pillar.get` and `config.get` hand it to templates.
//!
//! In Salt they return the pillar's own lists and dictionaries, so what one template changes in them, later calls
//! see. Formulas rely on it. The `pillar` variable is a separate copy.

use brine_proto::Value as Data;
use minijinja::Value;

use super::Scope;
use super::args::Args;
use super::error::Result;
use super::limits::Depth;
use super::salt::{absorb, is_pillar_ordered};
use super::values::{Python, View, from_map, to_data, with_order};
use crate::data::{self, DELIMITER};

/// The answer to a plain call for a key that dictionaries lead to. The function itself answers all others.
pub fn get(scope: &Scope, function: &str, args: &Args) -> Result<Option<Value>> {
    let is_config = function == "config.get";
    let is_plain = args.positional.len() <= if is_config { 2 } else { 3 }
        && args
            .named
            .iter()
            .all(|(name, _)| matches!(name.as_str(), Some("default" | "merge" | "delimiter")));
    let Some(key) = args.positional.first().and_then(Value::as_str).filter(|_| is_plain) else {
        return Ok(None);
    };
    let (default, merge) = (args.find(1, "default").0, args.find(2, "merge").flag(false)?);
    let path = Vec::from_iter(key.split(args.find(4, "delimiter").text(DELIMITER)?));
    if is_config && (merge || scope.settings.get(path[0]).is_some() || scope.grains.contains_key(path[0])) {
        return Ok(None);
    }
    let is_ordered = is_pillar_ordered(&scope.settings);
    let convert = |pillar: &_| with_order(from_map(pillar), &[], is_ordered);
    let pillar = scope.cache.converted("pillar.get", &scope.pillar, convert);
    let found = path.iter().try_fold(pillar, |inner, part| match inner.view() {
        View::Dict(dict) => dict.get(&(*part).into()).ok()?,
        _ => None,
    });
    let Some(found) = found else {
        let original = path[1..].iter().fold(scope.pillar.get(path[0]), |inner, part| inner?.get(part));
        // It was there, so a template has removed it.
        return Ok(original.map(|_| default.cloned().unwrap_or_else(|| "".into())));
    };
    match default.filter(|_| merge) {
        Some(default) => merged(scope, default, &found),
        None => Ok(Some(found)),
    }
}

/// A copy of `default` with `found` merged over it, which shares what came from `found`.
fn merged(scope: &Scope, default: &Value, found: &Value) -> Result<Option<Value>> {
    let (Data::Map(mut merged), Data::Map(update)) = (to_data(default)?, to_data(found)?) else {
        return Ok(None);
    };
    let models = std::slice::from_ref(default);
    let copy = with_order(from_map(&merged), models, false);
    data::update(&mut merged, update, scope.settings.get("pillar_merge_lists").is_some_and(Data::is_truthy));
    let merged = with_order(from_map(&merged), models, is_pillar_ordered(&scope.settings));
    absorb(&copy, &merged, Some(found), Depth::default())?;
    Ok(Some(copy))
}

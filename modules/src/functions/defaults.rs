//! `defaults`: layering a formula's settings. In templates, the results also replace `dest`.

use anyhow::ensure;
use brine_proto::{Map, Value};
use brine_sls::data::{self, DELIMITER, traverse};

use crate::{Arguments, Context, FromValue, Function, Result, function, serializers};

pub const FUNCTIONS: &[Function] = &[GET, MERGE, UPDATE, DEEPCOPY];

/// A value from a formula's `defaults.yaml` or `defaults.json`, by a key such as `nginx:port`.
#[function(read_only, reads_content)]
fn get(context: &Context, key: String, #[arg(default = "")] default: Value) -> Result<Value> {
    let (formula, key) =
        key.split_once(DELIMITER).map_or((&*key, None), |(formula, key)| (formula, Some(key)));
    let mut defaults = Value::Null;
    for format in ["yaml", "json"] {
        let path = format!("{formula}/defaults.{format}");
        if let Some(bytes) = context.files()?.read(context.saltenv(), &path)? {
            defaults = serializers::deserialize(format, &String::from_utf8(bytes)?, &path)?;
            break;
        }
    }
    Ok(match key {
        Some(key) => traverse(&defaults, key, DELIMITER).cloned().unwrap_or(default),
        None => defaults,
    })
}

#[derive(Arguments)]
struct Manner {
    /// Change `dest` itself, not a copy.
    #[arg(default = true)]
    in_place: bool,
    /// Take `None` as an empty dictionary.
    #[arg(default = true)]
    convert_none: bool,
}

impl Manner {
    fn source(&self, value: Value) -> Result<Map> {
        if value.is_null() && self.convert_none { Ok(Map::new()) } else { Map::from_value(value) }
    }

    fn destination(&self, value: Value) -> Result<Map> {
        ensure!(!(value.is_null() && self.in_place), "`dest` is None, so it cannot be changed in place");
        self.source(value)
    }
}

/// Merges `src` over `dest`, at every depth.
#[function(quick)]
fn merge(
    dest: Value,
    src: Value,
    #[arg(default)] merge_lists: bool,
    #[arg(flatten)] manner: Manner,
) -> Result<Map> {
    let mut merged = manner.destination(dest)?;
    data::update(&mut merged, manner.source(src)?, merge_lists);
    Ok(merged)
}

/// Merges each value of `dest` over `defaults`.
#[function(quick)]
fn update(
    dest: Value,
    defaults: Value,
    #[arg(default = true)] merge_lists: bool,
    #[arg(flatten)] manner: Manner,
) -> Result<Map> {
    let (mut nodes, defaults) = (manner.destination(dest)?, manner.source(defaults)?);
    for node in nodes.values_mut() {
        let mut merged = defaults.clone();
        data::update(&mut merged, manner.source(std::mem::take(node))?, merge_lists);
        *node = merged.into();
    }
    Ok(nodes)
}

/// A copy that shares nothing with the original.
#[function(quick)]
fn deepcopy(source: Value) -> Value {
    source
}

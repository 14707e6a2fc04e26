//! Changing a grain at a nested key.

use anyhow::bail;
use brine_proto::{Map, Value, map};
use brine_sls::data::traverse;
use brine_sls::python;

use super::file;
use crate::{Context, Result};

/// A missing grain is an empty list. With `convert`, any other is a list of itself.
pub fn as_list(grain: Option<&Value>, convert: bool) -> Option<Vec<Value>> {
    match grain {
        Some(Value::List(items)) => Some(items.clone()),
        None => Some(Vec::new()),
        Some(Value::Null) => convert.then(Vec::new),
        Some(other) => convert.then(|| vec![other.clone()]),
    }
}

/// A change at a nested key, as the new value of the top-level grain that holds it.
pub struct Edit {
    name: String,
    value: Option<Value>,
}

impl Edit {
    /// `None` as `value` deletes the key. There is no edit if the grains already agree.
    pub fn plan(
        grains: &Map,
        key: &str,
        delimiter: &str,
        value: Option<Value>,
        force: bool,
    ) -> Result<Option<Self>> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        match traverse(grains, key, delimiter) {
            old if old == value.as_ref() => return Ok(None),
            Some(old) if !force && is_nested(old) => {
                bail!("The key '{key}' exists but is a dict or a list. Use 'force=True' to overwrite.")
            }
            Some(old) if !force && !old.is_null() && value.as_ref().is_some_and(is_nested) => bail!(
                "The key '{key}' exists and the given value is a dict or a list. Use 'force=True' to overwrite."
            ),
            _ => {}
        }
        let parts: Vec<_> = key.splitn(brine_proto::value::NESTING_MAX / 2, delimiter).collect();
        let name = parts.first().copied().unwrap_or_default();
        let value = replaced(grains.get(name).cloned(), &parts[1..], value, force)?;
        Ok(Some(Self { name: name.to_owned(), value }))
    }

    /// The top-level grain that changes, with its new value.
    pub fn changes(&self) -> Map {
        map! { &self.name => self.value.clone() }
    }

    pub fn save(self, context: &Context) -> Result<Map> {
        let changed = self.changes();
        file::save(context, [(self.name.into(), self.value)])?;
        Ok(changed)
    }
}

/// `holder` with what lies at `path` within it replaced.
fn replaced(
    holder: Option<Value>,
    path: &[&str],
    value: Option<Value>,
    force: bool,
) -> Result<Option<Value>> {
    let Some((&key, deeper)) = path.split_first() else { return Ok(value) };
    let mut map = match holder {
        Some(Value::Map(map)) => map,
        Some(Value::List(mut items)) => {
            let at = items.iter().position(|item| item.as_str() == Some(key) || item.get(key).is_some());
            let item = replaced(at.map(|at| items.remove(at)), path, value, force)?;
            items.insert(at.unwrap_or(items.len()), item.unwrap_or_default());
            return Ok(Some(items.into()));
        }
        Some(other) if !force && other.as_str() != Some(key) => bail!(
            "The value '{}' is in the way of the key '{key}'. Use 'force=True' to overwrite.",
            python::str(&other)
        ),
        _ => Map::new(),
    };
    match replaced(map.get(key).cloned(), deeper, value, force)? {
        Some(inner) => map.insert(key, inner),
        None => map.remove(key),
    };
    Ok(Some(map.into()))
}

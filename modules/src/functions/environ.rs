//! `environ`: the environment variables of this job.

use anyhow::ensure;
use brine_proto::{Map, Value, map};

use crate::{Arguments, Context, FromValue, Function, Result, environment, function};

pub const FUNCTIONS: &[Function] = &[GET, HAS_VALUE, ITEM, ITEMS, SETVAL, SETENV];

/// One variable.
#[function(quick)]
fn get(key: String, #[arg(default = "")] default: Value) -> Value {
    environment::get_text(&key).map_or(default, Value::from)
}

/// Whether a variable is set, and to `value` if that is given.
#[function(quick)]
fn has_value(key: String, value: Option<String>) -> bool {
    environment::get_text(&key).is_some_and(|actual| value.is_none_or(|value| value == actual))
}

/// Some variables.
#[function(quick)]
fn item(keys: Vec<String>, #[arg(default = "")] default: Value) -> Map {
    keys.into_iter().map(|key| (key.clone(), get(key, default.clone()))).collect()
}

/// All variables.
#[function(quick)]
fn items() -> Map {
    environment::all().into_iter().collect()
}

/// Sets one variable for the rest of this job.
#[function]
fn setval(context: &Context, key: String, val: Value, #[arg(flatten)] effects: Effects) -> Result<Value> {
    Ok(setenv(context, map! { &key => val }, effects)?.remove(key.as_str()).unwrap_or_default())
}

/// Sets variables for the rest of this job.
#[function]
fn setenv(context: &Context, environ: Map, #[arg(flatten)] effects: Effects) -> Result<Map> {
    // On a master, the process is not the job's own.
    ensure!(context.job().is_some(), "only a job can change the environment");
    let variables = effects.resolve(environ)?;
    set_all(&variables);
    effects.shortfall(context).inspect(|shortfall| tracing::warn!("{shortfall}"));
    Ok(variables)
}

#[derive(Arguments)]
pub(crate) struct Effects {
    /// A value of `False` unsets its variable, rather than emptying it.
    #[arg(default)]
    false_unsets: bool,
    /// Treat all other variables as `False`.
    #[arg(default)]
    clear_all: bool,
    /// Has no effect on later jobs, and says so.
    #[arg(default)]
    update_minion: bool,
    /// Has no effect outside Windows.
    _permanent: Option<Value>,
}

impl Effects {
    /// Each variable's new text, or `None` to unset it.
    pub fn resolve(&self, given: Map) -> Result<Map> {
        let others = if self.clear_all { items() } else { Map::new() };
        let mut variables = Map::new();
        for (name, value) in others.into_iter().map(|(name, _)| (name, false.into())).chain(given) {
            let name = String::from_value(name)?;
            ensure!(!name.is_empty() && !name.contains(['=', '\0']), "{name:?} cannot name a variable");
            let value = match value {
                Value::Bool(false) => (!self.false_unsets).then(String::new),
                value => Some(String::from_value(value)?),
            };
            variables.insert(name, value);
        }
        Ok(variables)
    }

    pub fn shortfall(&self, context: &Context) -> Option<String> {
        (self.update_minion && context.text_setting("__cli") != Some("salt-call"))
            .then(|| "`update_minion` has no effect: the variables last only for this job".to_owned())
    }
}

pub(crate) fn set_all(variables: &Map) {
    for (name, value) in variables {
        environment::set(name.as_str().unwrap_or_default(), value.as_str());
    }
}

//! `git.config_set` and `git.config_unset`.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use brine_proto::{Map, map};

use crate::system::git::Scope;
use crate::system::{Words, listed, old_new};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Keeps a setting of git's.
#[derive(Arguments)]
pub struct Set {
    name: String,
    value: Option<String>,
    /// Several values, instead of `value`.
    multivar: Option<Words>,
    #[arg(flatten)]
    scope: Scope,
}

type Values = Option<Vec<String>>;

impl Set {
    fn values(&self) -> Result<Vec<String>> {
        match (&self.value, &self.multivar) {
            (Some(value), None) => Ok(vec![value.clone()]),
            (None, Some(values)) => Ok(values.0.clone()),
            _ => bail!("Exactly one of 'value' and 'multivar' is required"),
        }
    }

    fn says(&self, verb: &str) -> Result<String> {
        let global = if self.scope.global { "Global key " } else { "" };
        Ok(format!("{global}'{}' {verb} '{}'", self.name, listed(self.values()?)))
    }
}

fn how(old: &Values) -> &'static str {
    if old.is_some() { "set to" } else { "added as" }
}

impl State for Set {
    type Seen = Values;
    type Change = Values;

    fn observe(&self, context: &Context) -> Result<Values> {
        if self.scope.exists()? { self.scope.config(context)?.values(&self.name) } else { Ok(None) }
    }

    fn plan(&self, old: Values) -> Result<Plan<Values>> {
        if old == Some(self.values()?) {
            return Ok(Plan::done(self.says("is already set to")?));
        }
        Ok(Plan::change(
            old.clone(),
            self.says(&format!("would be {}", how(&old)))?,
            old_new(old, self.values()?),
        ))
    }

    fn apply(&self, old: Values, context: &Context) -> Result<Outcome> {
        self.scope.config(context)?.set(&self.name, &self.values()?)?;
        let outcome = Outcome::ok(self.says(&format!("was {}", how(&old)))?);
        Ok(outcome.with_changes(map! { &self.name => old_new(old, self.values()?) }))
    }
}

/// Removes the settings of git's whose keys fit the regular expression in `name`.
#[derive(Arguments)]
pub struct Unset {
    name: String,
    /// Only the values that fit this.
    value_regex: Option<String>,
    #[arg(flatten)]
    scope: Scope,
    /// Allows removing several values of one key.
    #[arg(default)]
    all: bool,
}

type Settings = BTreeMap<String, Vec<String>>;

impl State for Unset {
    type Seen = Settings;
    type Change = Settings;

    fn observe(&self, context: &Context) -> Result<Settings> {
        let whole_key = format!("^{}$", self.name.trim_start_matches('^').trim_end_matches('$'));
        match self.scope.exists()? {
            true => self.scope.config(context)?.matching(&whole_key, self.value_regex.as_deref()),
            false => Ok(Settings::new()),
        }
    }

    fn plan(&self, settings: Settings) -> Result<Plan<Settings>> {
        if settings.is_empty() {
            return Ok(Plan::done("No matching keys are set"));
        }
        let several = listed(settings.iter().filter(|(_, values)| values.len() > 1).map(|(key, _)| key));
        ensure!(
            self.all || several.is_empty(),
            "Several values would be removed (set 'all' to True to allow that): {several}"
        );
        let comment = format!("{} key(s) would have value(s) unset", settings.len());
        Ok(Plan::change(settings.clone(), comment, Map::from_iter(settings)))
    }

    fn apply(&self, settings: Settings, context: &Context) -> Result<Outcome> {
        let config = self.scope.config(context)?;
        settings.keys().try_for_each(|key| config.unset(key, self.value_regex.as_deref(), true))?;
        Ok(Outcome::ok("Value(s) successfully unset").with_changes(Map::from_iter(settings)))
    }
}

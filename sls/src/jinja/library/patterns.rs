//! Filters and tests that take a regular expression or a glob.

use minijinja::{State, Value};

use crate::jinja::args::Builtin::{Bare, Plain, Stateful};
use crate::jinja::args::{Args, Optional, Table};
use crate::jinja::error::{Result, carry};
use crate::jinja::run::Run;
use crate::jinja::values::{Python, tuple};
use crate::python::{self, Flags, Match, Regex};

pub const FILTERS: Table = &[
    (
        "regex_search",
        Stateful(|state, text, args| Ok(groups(regex(state, args)?.search(text.text()?).map_err(carry)?))),
    ),
    (
        "regex_match",
        Stateful(|state, text, args| Ok(groups(regex(state, args)?.matches(text.text()?).map_err(carry)?))),
    ),
    ("regex_replace", Stateful(replace)),
    ("regex_escape", Bare(|text| Ok(python::regex::escape(text.text()?).into()))),
    ("check_whitelist_blacklist", Plain(is_allowed)),
];

pub const TESTS: Table = &[(
    "match",
    Stateful(|state, text, args| {
        Ok(regex(state, args)?.matches(text.text()?).map_err(carry)?.is_some().into())
    }),
)];

fn regex(state: &State, args: &Args) -> Result<Regex> {
    let ([pattern], flags) = args.bind(["rgx"], ["ignorecase", "multiline"])?;
    compile(state, pattern, flags)
}

fn compile(state: &State, pattern: &Value, [ignore_case, multiline]: [Optional; 2]) -> Result<Regex> {
    let flags = Flags {
        ignore_case: ignore_case.flag(false)?,
        multiline: multiline.flag(false)?,
        ..Flags::default()
    };
    Run::of(state)?.scope.cache.regex(pattern.text()?, flags).map_err(carry)
}

/// A pattern without groups gives the whole match as the only one.
fn groups(found: Option<Match>) -> Value {
    Value::from(found.map(|found| match found.groups() {
        groups if groups.is_empty() => tuple(vec![found.as_str().into()]),
        groups => tuple(groups.into_iter().map(Value::from).collect()),
    }))
}

fn replace(state: &mut State, text: &Value, args: &Args) -> Result<Value> {
    let ([pattern, template], flags) = args.bind(["rgx", "val"], ["ignorecase", "multiline"])?;
    compile(state, pattern, flags)?.sub(template.text()?, text.text()?, 0).map(Value::from).map_err(carry)
}

fn is_allowed(value: &Value, args: &Args) -> Result<Value> {
    let ([], [allowed, refused]) = args.bind([], ["whitelist", "blacklist"])?;
    let text = value.string()?;
    Ok((is_listed(&text, allowed)? != Some(false) && is_listed(&text, refused)? != Some(true)).into())
}

/// Whether any of the patterns fits, as a glob or a regular expression. An empty list says nothing.
fn is_listed(text: &str, patterns: Optional) -> Result<Option<bool>> {
    let Some(patterns) = patterns.0.filter(|patterns| patterns.is_true()) else { return Ok(None) };
    let patterns = if patterns.text().is_ok() { vec![patterns.clone()] } else { patterns.items()? };
    Ok(Some(patterns.iter().filter_map(Value::as_str).any(|pattern| {
        let regex = || Regex::new(&format!(r"\A{pattern}\Z")).and_then(|regex| regex.matches(text));
        python::fnmatch(pattern, text) || matches!(regex(), Ok(Some(_)))
    })))
}

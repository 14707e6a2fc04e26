//! `onlyif`, `unless` and `creates`, which can skip a state, and `check_cmd`, which can overrule it.

use std::path::Path;

use anyhow::Context as _;
use brine_proto::{Args, Map, Value, map};
use brine_sls::data::{DELIMITER, traverse};
use brine_sls::python;

use super::{Keywords, slots};
use crate::arguments::BadArgument;
use crate::{Context, FromValue, Outcome, Result};

/// The arguments of a state that the commands of its conditions share.
pub const SHARED_OPTIONS: &[&str] =
    &["cwd", "runas", "env", "prepend_path", "timeout", "success_retcodes", "shell"];

pub struct Guards<'a> {
    context: &'a Context,
    keywords: &'a Keywords,
    args: &'a Map,
    pub warnings: Vec<String>,
}

/// How one list of conditions turned out.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    True,
    False,
    /// The list has nothing that can be tested.
    Void,
    /// A command could not be started, as when its `cwd` does not exist yet. Salt then skips the state.
    Untestable,
}

impl<'a> Guards<'a> {
    pub fn new(context: &'a Context, keywords: &'a Keywords, args: &'a Map) -> Self {
        Self { context, keywords, args, warnings: Vec::new() }
    }

    /// The outcome to report instead of running the state, if a condition says so.
    pub fn skip(&mut self) -> Result<Option<Outcome>> {
        let mut findings = Vec::new();
        if let Some(conditions) = &self.keywords.onlyif {
            let skips = matches!(self.test("onlyif", conditions)?, Finding::False | Finding::Untestable);
            findings.push((skips, format!("onlyif condition is {}", !skips)));
        }
        if let Some(conditions) = &self.keywords.unless {
            let skips = matches!(self.test("unless", conditions)?, Finding::True | Finding::Untestable);
            findings.push((skips, format!("unless condition is {skips}")));
        }
        findings.extend(self.keywords.creates.as_ref().map(created));
        if !findings.iter().any(|(skips, _)| *skips) {
            return Ok(None);
        }
        let comments: Vec<_> = findings.into_iter().map(|(_, comment)| comment).collect();
        Ok(Some(Outcome { extra: map! { "skip_watch" => true }, ..Outcome::ok(comments.join("\n")) }))
    }

    fn test(&mut self, keyword: &str, conditions: &[Value]) -> Result<Finding> {
        let mut finding = Finding::Void;
        for condition in conditions {
            finding = match condition {
                Value::Str(line) => self.test_command(keyword, line)?,
                Value::Map(call) => self.test_function(call).with_context(|| format!("`{keyword}`"))?,
                other => {
                    let kind = other.kind();
                    self.warnings
                        .push(format!("`{keyword}` takes commands and function calls; {kind} has no effect"));
                    continue;
                }
            };
            if finding != Finding::True {
                break;
            }
        }
        Ok(finding)
    }

    fn test_command(&mut self, keyword: &str, line: &str) -> Result<Finding> {
        let shared = SHARED_OPTIONS
            .iter()
            .filter(|name| !self.keywords.cmd_opts_exclude.iter().any(|not| not == *name));
        let options = shared.filter_map(|&name| Some((name, self.args.get(name)?.clone()))).collect();
        match succeeds(self.context, line, options) {
            Ok(succeeded) => Ok(if succeeded { Finding::True } else { Finding::False }),
            Err(error) if error.is::<BadArgument>() => {
                Err(error
                    .context(format!("`{keyword}` shares an argument that `cmd_opts_exclude` should name")))
            }
            Err(error) => {
                self.warnings.push(format!("`{keyword}` could not be tested: {error:#}"));
                Ok(Finding::Untestable)
            }
        }
    }

    fn test_function(&self, call: &Map) -> Result<Finding> {
        let mut named = call.clone();
        slots::fill(self.context, &mut named)?;
        let function = String::from_value(named.remove("fun").context("a function call needs `fun`")?)?;
        let positional = Vec::from_value(named.remove("args").unwrap_or_default())?;
        let path = named.remove("get_return").filter(Value::is_truthy);
        self.context.set_retcode(0);
        let returned = self.context.call(&function, Args { positional, named })?;
        let answer = match path {
            Some(path) => traverse(&returned, &python::str(&path), DELIMITER),
            None => Some(&returned),
        };
        let holds = self.context.retcode() == 0 && answer.is_some_and(Value::is_truthy);
        Ok(if holds { Finding::True } else { Finding::False })
    }
}

fn created(paths: &Value) -> (bool, String) {
    let exists = |path: &Value| Path::new(&python::str(path)).exists();
    match paths {
        Value::List(paths) if paths.iter().all(exists) => (true, "All files in creates exist".to_owned()),
        Value::Str(path) if exists(paths) => (true, format!("{path} exists")),
        _ => (false, "Creates files not found".to_owned()),
    }
}

fn succeeds(context: &Context, line: &str, mut named: Map) -> Result<bool> {
    named.extend(map! { "python_shell" => true, "ignore_retcode" => true });
    Ok(context.call("cmd.retcode", Args { positional: vec![line.into()], named })? == Value::Int(0))
}

/// Replaces the result and comment with the verdict of `check_cmd`.
pub fn overrule(context: &Context, commands: &[String], outcome: &mut Outcome) -> Result<()> {
    for line in commands {
        let passed = succeeds(context, line, Map::new())?;
        outcome.result = Some(passed);
        outcome.comment =
            format!("check_cmd determined the state {}", if passed { "succeeded" } else { "failed" });
        if !passed {
            break;
        }
    }
    Ok(())
}

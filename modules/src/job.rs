//! Running one job, and what callers need to know about a function beforehand.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use anyhow::bail;
use brine_proto::{Args, Jid, Map, Return, Settings, Value};

use crate::arguments::BadArgument;
use crate::dispatch::{self, Unavailable};
use crate::functions::FUNCTIONS;
use crate::{Context, Effect, Result, Upstream, bridge, registry};

/// The machine that a job runs on.
#[derive(Clone)]
pub struct Machine {
    pub settings: Arc<Settings>,
    pub grains: Arc<Map>,
    pub upstream: Arc<dyn Upstream>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub jid: Jid,
    pub function: String,
    pub args: Args,
    pub target: Value,
    pub target_type: String,
    pub user: String,
}

/// Runs a job to its end. Whatever goes wrong is in the return.
pub fn run(machine: &Machine, job: &Job) -> Return {
    let name = &job.function;
    let context = Context::new(machine, Some(job));
    // A full disk must not stop the job that is sent to empty it.
    let _listed = (!is_quick(name)).then(|| {
        registry::register(&context, job)
            .inspect_err(|error| tracing::warn!("cannot list job {} as running: {error:#}", job.jid))
    });
    // A function that the job's own function lacks is an error like any other.
    let mut unavailable = false;
    let call = || {
        let function = dispatch::function(&context, name, &job.args).inspect_err(|error| {
            unavailable = error.is::<Unavailable>();
        })?;
        let value = function.invoke(&context, name, job.args.clone())?;
        Ok(finished(value, context.retcode(), function.outputter()))
    };
    match without_panic(call) {
        Ok(returned) => returned,
        Err(error) if unavailable => no_result(error.to_string()),
        Err(error) => failed(name, &error),
    }
}

pub(crate) fn failed(function: &str, error: &anyhow::Error) -> Return {
    no_result(match error.is::<BadArgument>() {
        true => format!("Passed invalid arguments to {function}: {error:#}"),
        false => format!("ERROR: {error:#}"),
    })
}

/// Turns a panic into an error, so that a bug costs one job or one state.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| bail!("this met a bug in Brine; standard error says where"))
}

/// The return of a call that gave no result, as Salt marks it.
fn no_result(message: String) -> Return {
    Return { outputter: Some("nested".to_owned()), ..Return::failed(message) }
}

fn finished(value: Value, retcode: i32, outputter: Option<String>) -> Return {
    let reports_failure =
        ["result", "success"].iter().any(|key| value.get(key).is_some_and(|ok| !ok.is_truthy()));
    let retcode = if retcode == 0 { reports_failure.into() } else { retcode };
    Return { value, retcode, success: retcode == 0, outputter }
}

/// Whether the job failed because nobody provides its function. Such a return starts with a quoted name.
pub fn is_unavailable(job: &Job, returned: &Return) -> bool {
    let start = format!("'{}", bridge::module_of(&job.function));
    let has_no_result = !returned.success && returned.outputter.as_deref() == Some("nested");
    has_no_result && returned.value.as_str().is_some_and(|text| text.starts_with(&start))
}

/// Whether it runs no program and ends at once, so that it needs no process of its own.
pub fn is_quick(function: &str) -> bool {
    FUNCTIONS.get(function).is_some_and(|function| matches!(function.effect, Effect::Quick | Effect::Control))
}

/// Whether it leaves the machine as it is.
pub fn is_read_only(function: &str) -> bool {
    FUNCTIONS
        .get(function)
        .is_some_and(|function| matches!(function.effect, Effect::Quick | Effect::ReadOnly))
}

/// Whether the call may read file roots or pillar sources.
pub fn reads_content(function: &str, args: &Args) -> bool {
    let names_content = |value: &Value| value.as_str().is_some_and(|text| text.contains("salt://"));
    FUNCTIONS.get(function).is_none_or(|function| function.reads_content)
        || args.positional.iter().chain(args.named.values()).any(names_content)
        || ["template", "saltenv", "pillarenv"].iter().any(|name| args.named.contains_key(*name))
}

//! Running one job, and what callers need to know about a function beforehand.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use brine_proto::{Args, Jid, Map, Return, Settings, Value};

use crate::arguments::BadArgument;
use crate::functions::FUNCTIONS;
use crate::{Context, Effect, Function, Upstream};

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
    let Some(function) = FUNCTIONS.get(&job.function) else {
        return Return::failed(unavailable(&job.function));
    };
    let context = Context::new(machine, Some(job));
    let name = &job.function;
    match panic::catch_unwind(AssertUnwindSafe(|| function.invoke(&context, job.args.clone()))) {
        Ok(Ok(value)) => finished(function, value, context.retcode()),
        Ok(Err(error)) if error.is::<BadArgument>() => {
            Return::failed(format!("Passed invalid arguments to {name}: {error:#}"))
        }
        Ok(Err(error)) => Return::failed(format!("ERROR: {error:#}")),
        Err(_) => Return::failed(format!("ERROR: {name} met a bug in Brine; the log says where")),
    }
}

fn finished(function: &Function, value: Value, retcode: i32) -> Return {
    let reports_failure =
        ["result", "success"].iter().any(|key| value.get(key).is_some_and(|ok| !ok.is_truthy()));
    let retcode = if retcode == 0 { reports_failure.into() } else { retcode };
    Return { value, retcode, success: retcode == 0, outputter: function.outputter.map(str::to_owned) }
}

/// Salt's words for an unknown function, with a hint.
pub(crate) fn unavailable(function: &str) -> String {
    match FUNCTIONS.hint(function) {
        hint if hint.is_empty() => format!("'{function}' is not available."),
        hint => format!("'{function}' is not available{hint}"),
    }
}

pub fn exists(function: &str) -> bool {
    FUNCTIONS.get(function).is_some()
}

/// Whether it runs no program and ends at once, so that it needs no process of its own.
pub fn is_quick(function: &str) -> bool {
    FUNCTIONS.get(function).is_none_or(|function| matches!(function.effect, Effect::Quick | Effect::Control))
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
    FUNCTIONS.get(function).is_some_and(|function| function.reads_content)
        || args.positional.iter().chain(args.named.values()).any(names_content)
        || args.named.contains_key("template")
}

//! `state`: which runs are going, and which are not allowed.

use brine_proto::{Map, map};
use brine_sls::python;

use super::session::{Failure, Names};
use crate::engine::lock;
use crate::grains::{DISABLED_RUNS, disabled_runs, file};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[RUNNING, DISABLE, ENABLE, LIST_DISABLED];

/// The state runs that are going or waiting.
#[function(quick)]
fn running(context: &Context) -> Result<Vec<String>> {
    lock::others(context)
}

/// Stops `highstate`, SLS files or state functions from running on this machine. Globs are allowed.
#[function]
fn disable(context: &Context, states: Names) -> Result<Map> {
    switch(context, states, true)
}

/// Undoes `state.disable`.
#[function]
fn enable(context: &Context, states: Names) -> Result<Map> {
    switch(context, states, false)
}

/// What `state.disable` has stopped.
#[function(quick)]
fn list_disabled(context: &Context) -> Vec<String> {
    disabled_runs(context)
}

fn switch(context: &Context, states: Names, disable: bool) -> Result<Map> {
    let mut disabled = disabled_runs(context);
    let mut messages = Vec::new();
    for state in states.0 {
        let already = if disabled.contains(&state) == disable { "already " } else { "" };
        messages
            .push(format!("Info: {state} state {already}{}.", if disable { "disabled" } else { "enabled" }));
        disabled.retain(|other| *other != state);
        disabled.extend(disable.then_some(state));
    }
    file::save(context, [(DISABLED_RUNS.into(), Some(disabled.into()))])?;
    Ok(map! { "res" => true, "msg" => messages.join("\n") })
}

pub(super) fn refuse_disabled(context: &Context, names: &[String]) -> Result<(), Failure> {
    let disabled = disabled_runs(context);
    let refusal = |name: &String| {
        let glob = disabled.iter().find(|glob| python::fnmatch(glob, name))?;
        let by = if glob == name { String::new() } else { format!(" by \"{glob}\"") };
        Some(format!(
            "The state file \"{name}\" is currently disabled{by}, to re-enable, run state.enable {glob}."
        ))
    };
    let refusals: Vec<_> = names.iter().filter_map(refusal).collect();
    if refusals.is_empty() { Ok(()) } else { Err(Failure::refused(refusals)) }
}

//! `state`: showing what a run would consist of.

use brine_proto::{Map, Value, map};
use brine_sls::compile::{Plan, available};
use indexmap::IndexSet;

use super::session::{Failure, Names, Session, Setup};
use crate::{Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    SHOW_TOP, SHOW_SLS, SHOW_LOW_SLS, SHOW_HIGHSTATE, SHOW_LOWSTATE, SHOW_STATES, SHOW_STATE_USAGE, SLS_EXISTS, ID_EXISTS,
];

fn plan_of(session: &Session, mods: &Names) -> Result<Plan, Failure> {
    session.plan(session.render(&session.named(mods))?)
}

fn highstate_plan(session: &Session) -> Result<Plan, Failure> {
    session.plan(session.render(&session.top(None)?)?)
}

/// The SLS names that the top file gives this machine, by environment.
#[function(reads_content)]
fn show_top(context: &Context, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.inspect(context, |session| Ok(session.top(None)?.to_value()))
}

/// SLS files as they render.
#[function(reads_content, lenient)]
fn show_sls(context: &Context, mods: Names, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.in_one_env(context).inspect(context, |session| Ok(session.render(&session.named(&mods))?.show()?))
}

/// The states of SLS files, in the order in which they would run.
#[function(reads_content, lenient)]
fn show_low_sls(context: &Context, mods: Names, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.in_one_env(context).inspect(context, |session| Ok(plan_of(session, &mods)?.to_value()))
}

/// The highstate as it renders.
#[function(reads_content, lenient)]
fn show_highstate(context: &Context, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.inspect(context, |session| Ok(session.render(&session.top(None)?)?.show()?))
}

/// The states of the highstate, in the order in which they would run.
#[function(reads_content, lenient)]
fn show_lowstate(context: &Context, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.inspect(context, |session| Ok(highstate_plan(session)?.to_value()))
}

/// The SLS files that give states to the highstate.
#[function(reads_content)]
fn show_states(context: &Context, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.inspect(context, |session| {
        let plan = highstate_plan(session)?;
        let names: IndexSet<_> =
            plan.steps.iter().filter_map(|step| plan.chunks[step.chunk()].sls.as_ref()).collect();
        Ok(names.into_iter().collect())
    })
}

/// Which SLS files of each environment the top file names for this machine, and which it does not.
#[function(reads_content)]
fn show_state_usage(context: &Context, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.inspect(context, |session| {
        let (matches, files) = (session.top(None)?, session.context.files()?);
        let mut usage = Map::new();
        for env in files.envs().map_err(anyhow::Error::from)? {
            let all = available(&*files, &env).map_err(anyhow::Error::from)?;
            let is_used = |name: &String| matches.get(&env).is_some_and(|names| names.contains(name));
            let (used, unused): (Vec<_>, Vec<_>) = all.into_iter().partition(is_used);
            let counts = map! {
                "count_all" => used.len() + unused.len(), "count_used" => used.len(), "count_unused" => unused.len(),
            };
            usage.insert(env, map! { "used" => used, "unused" => unused }.into_iter().chain(counts).collect::<Map>());
        }
        Ok(usage.into())
    })
}

/// Whether SLS files exist and render.
#[function(reads_content)]
fn sls_exists(context: &Context, mods: Names, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup
        .in_one_env(context)
        .inspect(context, |session| Ok(session.render(&session.named(&mods)).is_ok().into()))
}

/// Whether SLS files declare all these ids.
#[function(reads_content)]
fn id_exists(context: &Context, ids: Names, mods: Names, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.in_one_env(context).inspect(context, |session| {
        let plan = plan_of(session, &mods)?;
        Ok(ids.0.iter().all(|id| plan.chunks.iter().any(|chunk| chunk.id == *id)).into())
    })
}

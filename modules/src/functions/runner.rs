//! `saltutil.runner`: runners, for templates on a master and the few that make sense elsewhere.

use anyhow::bail;
use brine_proto::{Args, Map, Value};

use super::mine;
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[RUNNER];

/// Calls a runner from a template on a master, such as a pillar file. An agent can call only `mine.get`.
///
/// A masterless machine has no agents, so there `mine.get`, `manage.present` and the `cache` runners find none.
#[function(lacks = "full_return jid")]
fn runner(
    context: &Context,
    name: String,
    #[arg(default)] arg: Vec<Value>,
    #[arg(default)] kwarg: Map,
    /// Has no effect.
    _saltenv: Option<String>,
    #[arg(extra)] kwargs: Map,
) -> Result<Value> {
    let args = Args { positional: arg, named: kwarg.into_iter().chain(kwargs).collect() };
    if mine::is_masterless(context) {
        return match name.as_str() {
            "mine.get" | "cache.mine" | "cache.grains" | "cache.pillar" => Ok(Map::new().into()),
            "manage.present" => Ok(Value::List(Vec::new())),
            _ => bail!("the runner `{name}` is not available through `saltutil.runner` without a master"),
        };
    }
    // In an orchestration it is a step like any other, which the next master does not repeat.
    if let Ok((conductor, key)) = crate::conductor::next_turn(context) {
        let (_, returned) = conductor.call(&key, &format!("runner.{name}"), &args)?;
        return match returned.value {
            Value::Str(problem) if !returned.success => bail!(problem),
            value => Ok(value),
        };
    }
    let fleet = context.upstream().fleet()?;
    match name.as_str() {
        _ if fleet.is_master() => Ok(fleet.run(&name, args)?),
        "mine.get" => context.call(&name, args),
        _ => {
            bail!("an agent cannot call the runner `{name}` this way; use `publish.runner`, under `peer_run`")
        }
    }
}

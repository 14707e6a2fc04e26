//! `saltutil.runner`: the runners that a template can call.

use anyhow::bail;
use brine_proto::{Args, Map, Value};

use super::mine;
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[RUNNER];

/// Calls a runner. Only `mine.get` and `cache.mine` work everywhere, and find an empty mine.
///
/// A masterless machine has no agents, so there `cache.grains`, `cache.pillar` and `manage.present` find none.
#[function(read_only, lacks = "full_return jid")]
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
    Ok(match (name.as_str(), mine::is_masterless(context)) {
        ("mine.get" | "cache.mine", false) => {
            mine::warn_of_none(&name, args.named.get("fun").or(args.positional.get(1)));
            Map::new().into()
        }
        ("mine.get" | "cache.mine" | "cache.grains" | "cache.pillar", true) => Map::new().into(),
        ("manage.present", true) => Value::List(Vec::new()),
        _ => bail!("the runner `{name}` is not available through `saltutil.runner`"),
    })
}

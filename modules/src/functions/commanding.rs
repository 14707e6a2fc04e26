//! `saltutil`: commanding agents and keys from an orchestration's templates and states.

use anyhow::ensure;
use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::conductor::{self, Answer, Audience, Order};
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[CMD, WHEEL];

/// In an orchestration, calls a function on agents. Each that answers has its `ret`, `retcode` and `jid`.
#[function(lacks = "ret ssh")]
fn cmd(
    context: &Context,
    tgt: Value,
    fun: String,
    #[arg(default)] arg: Vec<Value>,
    timeout: Option<f64>,
    #[arg(default = "glob")] tgt_type: String,
    #[arg(default)] kwarg: Map,
    /// `batch`, `subset` or `sites`, as for `salt.function`.
    #[arg(extra)]
    mut kwargs: Map,
) -> Result<Map> {
    Audience::SIGNATURE.strays(&kwargs, &[])?;
    kwargs.extend(map! { "tgt" => tgt, "tgt_type" => tgt_type, "timeout" => timeout });
    let (audience, (conductor, key)) = (Audience::bind(&mut kwargs.into())?, conductor::next_turn(context)?);
    let order = Order { audience, function: fun, args: conductor::arguments(arg, kwarg) };
    let describe = |Answer { agent, jid, result }| {
        let returned = result.ok()?;
        Some((
            agent,
            map! { "ret" => returned.value, "retcode" => returned.retcode, "jid" => jid.to_string() },
        ))
    };
    Ok(conductor.command(&key, &order)?.into_iter().filter_map(describe).collect())
}

/// In an orchestration, calls a wheel function, such as `key.list_all`. Its result is under `return`.
#[function]
fn wheel(
    context: &Context,
    name: String,
    #[arg(rest)] args: Vec<Value>,
    #[arg(extra)] kwargs: Map,
) -> Result<Map> {
    let ((conductor, key), function) = (conductor::next_turn(context)?, format!("wheel.{name}"));
    let (jid, returned) = conductor.call(&key, &function, &conductor::arguments(args, kwargs))?;
    ensure!(returned.success, python::str(&returned.value));
    Ok(map! { "fun" => function, "jid" => jid.to_string(), "return" => returned.value, "success" => true })
}

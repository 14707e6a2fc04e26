//! `publish`: jobs on other agents, and runners, as far as the masters' `peer` and `peer_run` allow.

use brine_proto::{Args, Map, Value};
use brine_sls::arguments::parse_mixed;
use brine_sls::yaml;

use super::mine::is_masterless;
use crate::fleet::PeerJob;
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[PUBLISH, FULL_DATA, RUNNER];

#[derive(Arguments)]
#[arguments(lacks = "returner")]
struct Publication {
    tgt: Value,
    fun: String,
    /// An argument or a list of them. Text is read as on a command line, so `name=value` is a named one.
    arg: Option<Value>,
    #[arg(default = "glob", alias = "expr_form")]
    tgt_type: String,
    /// Seconds to wait for returns.
    #[arg(default = 5.0)]
    timeout: f64,
}

fn arguments(given: Option<Value>) -> Args {
    let Some(given) = given else { return Args::default() };
    parse_mixed(match given.as_str().map_or_else(|| given.clone(), yaml::argument) {
        Value::List(values) => values,
        _ => vec![given],
    })
}

/// Runs a function on other agents, and gives what each returned. What `peer` does not allow gives nothing.
#[function(reads_content)]
fn publish(
    context: &Context,
    #[arg(flatten)] publication: Publication,
    /// Has no effect: every master does the same.
    _via_master: Option<String>,
) -> Result<Map> {
    let returns = full_data(context, publication)?;
    Ok(returns.into_iter().map(|(id, returned)| (id, returned.get("ret").cloned())).collect())
}

/// As `publish.publish`, with each return under `ret`.
#[function(reads_content)]
fn full_data(context: &Context, #[arg(flatten)] publication: Publication) -> Result<Map> {
    if is_masterless(context) {
        tracing::warn!("a masterless machine has nobody to publish to");
        return Ok(Map::new());
    }
    let Publication { tgt, fun, arg, tgt_type, timeout } = publication;
    let job = PeerJob { target: tgt, target_type: tgt_type, function: fun, args: arguments(arg), timeout };
    Ok(context.upstream().fleet()?.publish(&job)?)
}

/// Calls a runner on a master. What `peer_run` does not allow gives nothing.
#[function(reads_content)]
fn runner(
    context: &Context,
    fun: String,
    /// As for `publish.publish`.
    arg: Option<Value>,
    /// Has no effect: the runner is waited for.
    _timeout: Option<f64>,
) -> Result<Value> {
    Ok(context.upstream().fleet()?.run(&fun, arguments(arg))?)
}

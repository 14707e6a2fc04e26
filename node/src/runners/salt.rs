//! `salt.execute`, `salt.cmd` and `config.get`: execution functions and settings, from a runner.

use brine_modules::Arguments;
use brine_proto::wire::{Targeting, Tree};
use brine_proto::{Args, Map, Return, Value};
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, runner};
use crate::{content, pillar};

pub(super) const RUNNERS: &[Entry] = &[
    runner::<Execute>(&["salt.execute"]),
    runner::<OnMaster>(&["salt.cmd"]),
    runner::<Setting>(&["config.get"]),
];

/// As in Salt, an agent that does not answer has `False`.
pub(super) async fn execute(
    context: &Context,
    targeting: Targeting,
    function: String,
    args: &Args,
    timeouts: &Timeouts,
) -> Result<Return, Status> {
    let returns = context.command(targeting, function, args, timeouts).await?;
    let value = |returned: Option<Return>| returned.map_or(false.into(), |returned| returned.value);
    Ok(Return::ok(Map::from_iter(returns.into_iter().map(|(agent, returned)| (agent, value(returned))))))
}

/// Runs a function on agents, and gives what each returned.
#[derive(Arguments)]
#[arguments(lacks = "ret jid")]
struct Execute {
    /// The agents.
    tgt: Value,
    /// The function.
    fun: String,
    /// Its arguments.
    #[arg(default)]
    arg: Vec<Value>,
    /// Seconds to wait for an agent to start.
    timeout: Option<f64>,
    /// The kind of target.
    #[arg(default = "glob")]
    tgt_type: String,
    /// The function's named arguments.
    kwarg: Option<Map>,
}

impl Runner for Execute {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let mut args = brine_sls::arguments::parse_mixed(self.arg);
        args.named.extend(self.kwarg.unwrap_or_default());
        let timeouts = Timeouts { timeout: self.timeout, ..Timeouts::default() };
        execute(&context, Targeting::new(&self.tgt_type, &self.tgt), self.fun, &args, &timeouts).await
    }
}

/// Runs an execution function on this master's machine.
#[derive(Arguments)]
struct OnMaster {
    /// The function.
    fun: String,
    /// Its arguments.
    #[arg(rest)]
    args: Vec<Value>,
    /// Give it the pillar of the master's id.
    #[arg(default)]
    with_pillar: bool,
    /// Its named arguments.
    #[arg(extra)]
    kwargs: Map,
}

impl Runner for OnMaster {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let (node, mut compiled) = (&context.node, Map::new());
        if self.with_pillar {
            content::prepare(node, Tree::Pillar).await?;
            let grains = context.in_python(|runners| runners.grains()).await?;
            compiled = pillar::current(node, &node.options.id, grains).await?;
        }
        let args = Args { positional: self.args, named: self.kwargs };
        context.in_fresh_python(move |runners| runners.call(&self.fun, args, compiled)).await
    }
}

/// One of this master's settings.
#[derive(Arguments)]
struct Setting {
    /// Its name, and any keys below that.
    key: String,
    /// What to give if it is not set.
    #[arg(default = "")]
    default: Value,
    /// What is between the keys.
    #[arg(default = ":")]
    delimiter: String,
}

impl Runner for Setting {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let found = brine_sls::data::traverse(&context.node.settings.0, &self.key, &self.delimiter);
        Ok(Return::ok(found.cloned().unwrap_or(self.default)))
    }
}

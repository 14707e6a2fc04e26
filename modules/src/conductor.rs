//! What an orchestration has its master do. Another master may replay it, so each call is made under a key.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use brine_proto::call::split_named;
use brine_proto::{Args, Jid, Map, Return, Value};
use brine_sls::yaml;

pub use crate::engine::pauses::ALL as ALL_STATES;
use crate::{Arguments, Context, FromValue, Result};

/// The methods block, and wait out an election. Under a key that was used before, nothing is done again.
pub trait Conductor: Send + Sync {
    /// The key for the next thing that is done under this name. A replay gets the same keys.
    fn next_key(&self, name: &str) -> String;

    fn recall(&self, key: &str) -> Result<Option<Value>>;

    /// Fails once another master has taken over.
    fn note(&self, key: &str, value: Value) -> Result<()>;

    /// What `state.pause` and `state.soft_kill` have ordered, by state id.
    fn orders(&self) -> Result<Map>;

    /// Runs a job to its end, and accounts for each target that was sent it.
    fn command(&self, key: &str, order: &Order) -> Result<Vec<Answer>>;

    /// Calls `runner.NAME` or `wheel.NAME`.
    fn call(&self, key: &str, function: &str, args: &Args) -> Result<(Jid, Return)>;

    /// Shows payloads to `is_enough` until it says so, and returns false if the time runs out first.
    fn listen(
        &self,
        key: &str,
        tags: &str,
        timeout: Duration,
        is_enough: &mut dyn FnMut(&Map) -> bool,
    ) -> Result<bool>;
}

/// A job for agents.
pub struct Order {
    pub audience: Audience,
    pub function: String,
    pub args: Args,
}

/// Which agents get a job, and at what pace.
#[derive(Arguments, Clone)]
#[arguments(lacks = "ssh roster ret ret_config ret_kwargs")]
pub struct Audience {
    /// The target.
    pub tgt: Value,
    /// The kind of target.
    #[arg(default = "glob", alias = "expr_form")]
    pub tgt_type: String,
    /// Globs for the sites to look in. The default is this one and all below it.
    #[arg(default)]
    pub sites: Vec<String>,
    /// Seconds to wait for agents to start. Those that have started are waited for.
    pub timeout: Option<f64>,
    /// Run on this many agents at a time, or this share of them, such as `10%`.
    pub batch: Option<BatchSize>,
    /// Seconds before an agent's place in the batch goes to the next.
    #[arg(default)]
    pub batch_wait: Duration,
    /// Run on only this many of the matches, chosen at random.
    pub subset: Option<u32>,
    /// In batches, start no more agents after one has failed. The orchestration then ends too.
    pub failhard: Option<bool>,
}

pub struct Answer {
    pub agent: String,
    pub jid: Jid,
    /// What it returned, or why it did not.
    pub result: Result<Return, String>,
}

impl Answer {
    pub fn has_failed(&self) -> bool {
        !self.result.as_ref().is_ok_and(|returned| returned.retcode == 0)
    }
}

/// A number of agents, or a share of them.
#[derive(Clone, Copy, Debug)]
pub enum BatchSize {
    Agents(usize),
    Percent(f64),
}

impl FromStr for BatchSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = match text.strip_suffix('%').or_else(|| text.strip_prefix('%')) {
            Some(share) => {
                share.parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Agents),
        };
        size.ok_or("write a number of agents such as 3, or a share such as 10%")
    }
}

impl std::fmt::Display for BatchSize {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Agents(size) => write!(formatter, "{size}"),
            Self::Percent(share) => write!(formatter, "{share}%"),
        }
    }
}

impl FromValue for BatchSize {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value)?.parse().map_err(|advice: &str| anyhow!(advice))
    }
}

impl BatchSize {
    /// How many that is of so many agents. It may be none.
    pub fn share_of(self, agents: usize) -> usize {
        match self {
            Self::Agents(size) => size,
            Self::Percent(share) => (share / 100.0 * agents as f64) as usize,
        }
    }

    pub fn of(self, agents: usize) -> usize {
        self.share_of(agents).max(1)
    }
}

/// The conductor, and a key for the next thing that the running state or template has it do.
pub(crate) fn next_turn(context: &Context) -> Result<(Arc<dyn Conductor>, String)> {
    let conductor = context.upstream().conductor();
    let conductor =
        conductor.context("this works only in an orchestration; use `salt-run state.orchestrate`")?;
    let key = conductor.next_key(context.state().map_or("template", |state| &state.step));
    Ok((conductor, key))
}

/// Salt's `arg` and `kwarg`. As on its agents, a text in `arg` that reads `name=value` is a named argument.
pub(crate) fn arguments(arg: Vec<Value>, kwarg: Map) -> Args {
    let Args { positional, mut named } = Args::from_list(arg);
    let mut unnamed = Vec::new();
    for item in positional {
        match item.as_str().and_then(split_named) {
            Some((name, text)) => _ = named.insert(name, yaml::argument(text)),
            None => unnamed.push(item),
        }
    }
    named.extend(kwarg);
    Args { positional: unnamed, named }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_rounds_down_but_never_to_nothing() {
        let size = |text: &str, agents| text.parse::<BatchSize>().map(|size| size.of(agents)).ok();
        assert_eq!(
            [size("50%", 5), size("%10", 5), size("0", 5), size("7", 5)],
            [Some(2), Some(1), Some(1), Some(7)]
        );
        assert_eq!([size("half", 5), size("-1", 5), size("nan%", 5)], [None; 3]);
    }
}

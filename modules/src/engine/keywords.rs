//! The arguments that every state takes, which the engine acts on.

use std::time::Duration;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value};
use brine_sls::python;
use nix::sys::stat::Mode;

use crate::{Arguments, FromValue, Result};

/// Beside these there are `name`, `names`, `order` and the requisites.
#[derive(Arguments)]
pub struct Keywords {
    /// Run the state only if all these commands or function calls succeed.
    pub(super) onlyif: Option<Vec<Value>>,
    /// Skip the state if all these commands or function calls succeed.
    pub(super) unless: Option<Vec<Value>>,
    /// Skip the state if all these paths exist.
    pub(super) creates: Option<Value>,
    /// Arguments of the state, such as `shell` or `timeout`, that `onlyif` and `unless` should not share.
    #[arg(default)]
    pub(super) cmd_opts_exclude: Vec<String>,
    /// Commands that run after the state and decide its result.
    #[arg(default)]
    pub(super) check_cmd: Vec<String>,
    /// `True`, or a dictionary of `attempts` (2), `interval` (30 seconds), `splay` (0) and `until` (`True`).
    #[arg(default)]
    pub(super) retry: Retry,
    /// The umask while the state runs, in octal.
    pub(super) umask: Option<Umask>,
    /// Gather the grains again after the state.
    #[arg(default)]
    pub(super) reload_grains: bool,
    /// Compile the pillar again after the state.
    #[arg(default)]
    pub(super) reload_pillar: bool,
    /// Send an event with the state's result: `True`, or the end of its tag.
    _fire_event: Option<Value>,
    /// End the run if the state fails.
    _failhard: Option<bool>,
    /// Go on to the next state without waiting for this one.
    _parallel: Option<bool>,
    /// With `False`, a failure that this state's `onfail` handles does not fail the run.
    _onfail_stop: Option<bool>,
    /// The user for the state's commands.
    _runas: Option<String>,
    /// The environment of the state's `salt://` addresses.
    _saltenv: Option<String>,
    /// Hide the state's name, comment and changes.
    _no_log: Option<bool>,
    /// Load Python modules again if the state changes something.
    #[arg(default)]
    pub(super) reload_modules: bool,
    /// Load Python modules again after the state.
    #[arg(default)]
    pub(super) force_reload_modules: bool,
    /// Not needed: it changes only how Salt groups its calls.
    _aggregate: Option<bool>,
}

impl Keywords {
    pub(super) fn of(args: &Map) -> Result<Self> {
        let own = args.iter().filter(|(name, _)| name.as_str().is_some_and(Self::includes));
        Self::bind(&mut own.map(|(name, value)| (name.clone(), value.clone())).collect::<Map>().into())
    }

    pub(crate) fn includes(name: &str) -> bool {
        Self::SIGNATURE.declares(name)
    }
}

pub(super) struct Umask(pub Mode);

impl FromValue for Umask {
    fn from_value(value: Value) -> Result<Self> {
        let bits = libc::mode_t::from_str_radix(&python::str(&value), 8).ok().filter(|bits| *bits <= 0o777);
        bits.and_then(Mode::from_bits).map(Self).context("expected octal digits, such as `022`")
    }
}

#[derive(Default)]
pub(super) struct Retry(pub Option<Schedule>);

#[derive(Arguments)]
#[arguments(lenient)]
pub(super) struct Schedule {
    #[arg(default = 2)]
    pub attempts: u32,
    #[arg(default = "30")]
    pub interval: Duration,
    #[arg(default)]
    pub splay: u32,
    #[arg(default = true)]
    pub until: bool,
}

impl FromValue for Retry {
    fn from_value(value: Value) -> Result<Self> {
        let named = match value {
            Value::Bool(false) => return Ok(Self(None)),
            Value::Map(named) => named,
            // An easy slip, since a state's own arguments are written that way.
            Value::List(items) => items.into_iter().filter_map(Value::into_map).flatten().collect(),
            Value::Null | Value::Bool(true) | Value::Int(_) => Map::new(),
            other => bail!("expected True or a dictionary, got {}", other.kind()),
        };
        for stray in Schedule::SIGNATURE.strays(&named, &[])? {
            tracing::warn!("retry: {}", stray.warning());
        }
        Ok(Self(Some(Schedule::bind(&mut named.into())?)))
    }
}

impl Schedule {
    pub fn pause(&self) -> Duration {
        self.interval.saturating_add(Duration::from_secs(fastrand::u32(..=self.splay).into()))
    }

    /// What a dry run says in place of retrying.
    pub fn forecast(&self) -> String {
        format!(
            "The state would be retried every {} seconds (with a splay of up to {} seconds) a maximum of {} \
             times or until a result of {} is returned",
            self.interval.as_secs_f64(),
            self.splay,
            self.attempts,
            python::str(&self.until.into()),
        )
    }
}

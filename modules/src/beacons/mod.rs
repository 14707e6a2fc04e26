//! Beacons: each looks at one thing on this machine again and again, and tells of what it sees.

mod gauges;
mod inotify;
mod log;
mod service;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, bail};
use brine_proto::{Args, Map, Settings, Value};
use brine_sls::python;

use crate::engine::lock;
use crate::functions::FUNCTIONS;
use crate::job::without_panic;
use crate::local::Confined;
use crate::{Arguments, Context, FromValue, Machine, Result};

/// Each takes a thread.
pub const BEACONS_MAX: usize = 64;
/// What one beacon sees beyond this in one interval is dropped, with a warning.
const SIGHTINGS_MAX: usize = 1000;
/// No beacon looks more often. One that must tell a state run's changes from others' looks this often.
const GLANCE: Duration = Duration::from_millis(200);

/// What a beacon saw: the end of its event's tag, and the event's data.
pub type Sighting = (String, Map);

trait Beacon: Send {
    fn look(&mut self, context: &Context) -> Result<Vec<Sighting>>;

    /// Whether it tells of what has happened since its last look, rather than of how things are.
    fn follows_changes(&self) -> bool {
        false
    }
}

type Maker = fn(Map) -> Result<Box<dyn Beacon>>;

const KINDS: [(&str, Maker); 6] = [
    ("diskusage", gauges::disk_usage),
    ("inotify", inotify::make),
    ("load", gauges::load),
    ("log", log::make),
    ("memusage", gauges::memory_usage),
    ("service", service::make),
];

pub fn kinds() -> Vec<&'static str> {
    KINDS.iter().map(|(kind, _)| *kind).collect()
}

/// The options that every beacon has.
#[derive(Arguments)]
struct Common {
    beacon_module: Option<String>,
    #[arg(default = true)]
    enabled: bool,
    #[arg(default = Duration::from_secs(1))]
    interval: Duration,
    #[arg(default)]
    disable_during_state_run: bool,
    #[arg(default)]
    run_once: bool,
}

/// A beacon that is ready to run.
pub struct Watch {
    name: String,
    common: Common,
    beacon: Box<dyn Beacon>,
}

/// A beacon's options as one dictionary. Salt has them as a list of dictionaries.
pub fn options(config: &Value) -> Result<Map> {
    let parts =
        Vec::<Map>::from_value(config.clone()).context("its options must be a list of dictionaries")?;
    Ok(parts.into_iter().flatten().collect())
}

impl Watch {
    /// Checks the options, and touches nothing.
    pub fn new(name: &str, config: &Value) -> Result<Self> {
        let mut given = options(config)?.into();
        let common = Common::bind(&mut given)?;
        let kind = common.beacon_module.as_deref().unwrap_or(name);
        let Some((_, make)) = KINDS.iter().find(|(known, _)| *known == kind) else {
            bail!("Beacon \"{kind}\" is not available. Brine has {}.", kinds().join(", "));
        };
        Ok(Self { name: name.to_owned(), beacon: make(given.extra())?, common })
    }

    pub fn is_enabled(&self) -> bool {
        self.common.enabled
    }

    /// Runs until the sender of `stop` is dropped, and gives `tell` each interval's whole tags and data.
    pub fn keep(
        mut self,
        settings: Arc<Settings>,
        grains: Arc<Map>,
        stop: &Receiver<()>,
        tell: impl Fn(Vec<Sighting>),
    ) {
        let upstream =
            Arc::new(Confined { who: "a beacon", file_roots: None, pillar_roots: None, fleet: None });
        let machine = Machine { settings, grains, upstream };
        let (interval, follows) = (self.common.interval.max(GLANCE), self.beacon.follows_changes());
        let pause = if follows && self.common.disable_during_state_run { GLANCE } else { interval };
        let (mut seen, mut told, mut trouble, mut last_run) = (Vec::new(), Instant::now(), None, None);
        loop {
            // A context remembers what it has read, so each look gets a new one.
            let context = Context::new(&machine, None);
            match without_panic(|| self.look(&context, &mut last_run)) {
                Ok(sightings) => {
                    seen.extend(sightings);
                    trouble = None;
                }
                Err(error) => self.complain(&mut trouble, format!("{error:#}")),
            }
            if pause == interval || told.elapsed() >= interval {
                told = Instant::now();
                if !seen.is_empty() {
                    tell(self.events(context.id(), std::mem::take(&mut seen)));
                }
            }
            seen.truncate(SIGHTINGS_MAX + 1);
            if self.common.run_once || stop.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
    }

    /// A state run can begin and end between two looks, so the time of the last one is compared too.
    fn look(&mut self, context: &Context, last_run: &mut Option<SystemTime>) -> Result<Vec<Sighting>> {
        if !self.common.disable_during_state_run {
            return self.beacon.look(context);
        }
        let is_running = || Ok::<_, anyhow::Error>(!lock::others(context)?.is_empty());
        if !self.beacon.follows_changes() {
            return if is_running()? { Ok(Vec::new()) } else { self.beacon.look(context) };
        }
        let before = lock::last_activity(context);
        let sightings = self.beacon.look(context)?;
        let is_disturbed =
            is_running()? | (std::mem::replace(last_run, before) != lock::last_activity(context));
        Ok(if is_disturbed { Vec::new() } else { sightings })
    }

    fn complain(&self, said: &mut Option<String>, trouble: String) {
        if said.as_ref() != Some(&trouble) {
            tracing::error!("the beacon `{}` failed: {}", self.name, said.insert(trouble));
        }
    }

    fn events(&self, id: &str, mut sightings: Vec<Sighting>) -> Vec<Sighting> {
        if sightings.len() > SIGHTINGS_MAX {
            tracing::warn!(
                "the beacon `{}` drops all but {SIGHTINGS_MAX} events of this interval",
                self.name
            );
            sightings.truncate(SIGHTINGS_MAX);
        }
        let event = |(end, mut data): Sighting| {
            data.insert("id", id);
            (format!("salt/beacon/{id}/{}/{end}", self.name), data)
        };
        sightings.into_iter().map(event).collect()
    }
}

/// Calls one of Brine's own functions, never one in Python.
fn call(context: &Context, function: &str, positional: Vec<Value>) -> Result<Value> {
    let function = FUNCTIONS.get(function).with_context(|| format!("there is no {function}"))?;
    function.invoke(context, Args { positional, named: Map::new() })
}

/// Reads a dictionary in which each name has options of its own.
fn each_named<T: Arguments>(entries: Map) -> Result<Vec<(String, T)>> {
    let read = |(name, given): (Value, Value)| {
        let name = python::str(&name);
        let given =
            Option::<Map>::from_value(given).and_then(|given| T::from_named(given.unwrap_or_default()));
        Ok((name.clone(), given.context(name)?))
    };
    entries.into_iter().map(read).collect()
}

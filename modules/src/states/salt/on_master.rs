//! The steps that stay with the masters: runners, wheel functions, and waiting for events.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use brine_proto::{Args, Map, Return, Value, map};
use brine_sls::data::one_or_many;
use brine_sls::python;

use super::Step;
use crate::conductor::{self, next_turn};
use crate::{Arguments, Context, FromValue, Outcome, Result};

const PARALLEL_RUNNERS_MAX: usize = 256;

#[derive(Arguments)]
struct Call {
    /// The function.
    name: String,
    /// A list of its arguments.
    #[arg(default)]
    arg: Vec<Value>,
    /// Its named arguments.
    #[arg(default)]
    kwarg: Map,
    /// The environment, for a runner that takes one.
    saltenv: Option<String>,
    /// Further named arguments.
    #[arg(extra)]
    kwargs: Map,
}

impl Call {
    fn args(&self) -> Args {
        let mut args = conductor::arguments(self.arg.clone(), self.kwarg.clone());
        args.named.extend(self.kwargs.clone());
        args.named.extend(self.saltenv.as_ref().map(|env| ("saltenv".into(), env.into())));
        args
    }

    /// `kind` is `Runner` or `Wheel`.
    fn make(&self, context: &Context, kind: &str) -> Result<Outcome> {
        let ((conductor, key), name) = (next_turn(context)?, &self.name);
        let (jid, returned) =
            conductor.call(&key, &format!("{}.{name}", kind.to_lowercase()), &self.args())?;
        let (result, verb) = if succeeded(&returned) { (true, "executed") } else { (false, "failed") };
        Ok(Outcome {
            changes: map! { "return" => returned.value },
            extra: map! { "__jid__" => jid.to_string() },
            ..Outcome::new(Some(result), format!("{kind} function '{name}' {verb}."))
        })
    }

    fn foretell(&self, kind: &str) -> Result<Outcome> {
        Ok(Outcome::pending(format!("{kind} function '{}' would be executed.", self.name)))
    }
}

fn succeeded(returned: &Return) -> bool {
    returned.retcode == 0 && returned.value.get("Error").is_none()
}

/// Calls a runner.
#[derive(Arguments)]
pub struct Runner {
    #[arg(flatten)]
    call: Call,
}

impl Step for Runner {
    fn take(&self, context: &Context) -> Result<Outcome> {
        self.call.make(context, "Runner")
    }

    fn rehearse(&self, _: &Context) -> Result<Outcome> {
        self.call.foretell("Runner")
    }
}

/// Calls a wheel function, such as `key.accept`.
#[derive(Arguments)]
pub struct Wheel {
    #[arg(flatten)]
    call: Call,
}

impl Step for Wheel {
    fn take(&self, context: &Context) -> Result<Outcome> {
        self.call.make(context, "Wheel")
    }

    fn rehearse(&self, _: &Context) -> Result<Outcome> {
        self.call.foretell("Wheel")
    }
}

/// Calls several runners at once.
#[derive(Arguments)]
pub struct ParallelRunners {
    /// By a name of your choice, each runner's `name` and `kwarg`.
    runners: Map,
}

impl ParallelRunners {
    fn calls(&self) -> Result<Vec<Call>> {
        anyhow::ensure!(
            self.runners.len() <= PARALLEL_RUNNERS_MAX,
            "at most {PARALLEL_RUNNERS_MAX} can run at once"
        );
        let call = |(id, given): (&Value, &Value)| {
            let mut named = map! { "name" => id.clone() };
            for part in Vec::<Map>::from_value(given.clone())? {
                named.extend(part);
            }
            Call::bind(&mut named.into()).with_context(|| format!("the runner {}", python::str(id)))
        };
        self.runners.iter().map(call).collect()
    }
}

impl Step for ParallelRunners {
    fn take(&self, context: &Context) -> Result<Outcome> {
        let ((conductor, key), calls) = (next_turn(context)?, self.calls()?);
        let returns: Vec<Return> = thread::scope(|scope| {
            let start = |(number, call): (usize, &Call)| {
                let (conductor, key) = (&conductor, format!("{key} runner {number}"));
                let (function, args) = (format!("runner.{}", call.name), call.args());
                thread::Builder::new().spawn_scoped(scope, move || conductor.call(&key, &function, &args))
            };
            let threads = calls.iter().enumerate().map(start).collect::<Result<Vec<_>, _>>()?;
            let ended =
                threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread failed"))?);
            ended.map(|called| Ok(called?.1)).collect::<Result<_>>()
        })?;
        let named = || self.runners.keys().zip(&returns);
        let failed = Vec::from_iter(named().filter(|(_, it)| !succeeded(it)).map(|(id, _)| python::str(id)));
        let outcome = match &failed[..] {
            [] => Outcome::ok("All runner functions executed successfully."),
            [only] => Outcome::failed(format!("Runner {only} failed.")),
            several => Outcome::failed(format!("Runners {} failed.", several.join(", "))),
        };
        let is_orchestration =
            |it: &Return| it.value.get("outputter").and_then(Value::as_str) == Some("highstate");
        Ok(outcome.with_changes(if returns.iter().all(is_orchestration) {
            changes_by_key(named().filter_map(|(id, returned)| Some((id, returned.value.get("data")?))))
        } else {
            map! { "ret" => Map::from_iter(named().map(|(id, returned)| (id.clone(), returned.value.clone()))) }
        }))
    }

    fn rehearse(&self, _: &Context) -> Result<Outcome> {
        let names = Vec::from_iter(self.calls()?.into_iter().map(|call| call.name)).join(", ");
        Ok(Outcome::pending(format!("Runner functions {names} would be executed.")))
    }
}

/// Of the results of orchestrations, only the changes.
fn changes_by_key<'a>(entries: impl Iterator<Item = (&'a Value, &'a Value)>) -> Map {
    let changes_in = |value: &Value| match value.get("changes") {
        Some(changes) if changes.get("out").is_some() => changes.get("ret").unwrap_or(changes).clone(),
        Some(changes) => changes.clone(),
        None => changes_by_key(value.as_map().into_iter().flatten()).into(),
    };
    entries
        .map(|(key, value)| (key.clone(), changes_in(value)))
        .filter(|(_, changes)| changes.is_truthy())
        .collect()
}

/// Waits until an event has come for each of some ids.
#[derive(Arguments)]
#[arguments(lacks = "node")]
pub struct WaitForEvent {
    /// A glob for the tag.
    name: String,
    /// The values to wait for.
    id_list: Vec<Value>,
    /// The key that holds them, in the payload or in its `data`.
    #[arg(default = "id")]
    event_id: String,
    /// Seconds until the state fails.
    #[arg(default = "300")]
    timeout: Duration,
}

impl Step for WaitForEvent {
    fn take(&self, context: &Context) -> Result<Outcome> {
        let ((conductor, key), began) = (next_turn(context)?, Instant::now());
        let (mut awaited, mut seen) = (self.id_list.clone(), Vec::new());
        let mut tick_off = |payload: &Map| {
            let inner = || payload.get("data")?.get(&self.event_id);
            if let Some(named) = payload.get(self.event_id.as_str()).filter(|it| !it.is_null()).or_else(inner)
            {
                let named = one_or_many(named);
                seen.extend(awaited.extract_if(.., |id| named.contains(id)));
            }
            awaited.is_empty()
        };
        let outcome = match self.id_list.is_empty()
            || conductor.listen(&key, &self.name, self.timeout, &mut tick_off)?
        {
            true => Outcome::ok(format!("All events seen in {} seconds.", began.elapsed().as_secs_f64())),
            false => Outcome::failed("Timeout value reached."),
        };
        Ok(outcome.with_changes((!seen.is_empty()).then_some(("minions_seen", seen)).into_iter().collect()))
    }

    fn rehearse(&self, _: &Context) -> Result<Outcome> {
        Ok(Outcome::pending(format!("Orchestration would wait for event '{}'", self.name)))
    }
}

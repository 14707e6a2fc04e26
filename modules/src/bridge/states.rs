//! Python's states in Brine's engine, and Brine's states for Python's `__states__`.

use std::sync::OnceLock;

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Args, Map, Value, map};
use brine_sls::compile::KEYWORDS;
use brine_sls::python;
use parking_lot::Mutex;

use super::conversation::{Raised, request};
use super::{Found, Kind, module_of};
use crate::arguments::Signature;
use crate::dispatch::{self, Provider};
use crate::engine::Keywords;
use crate::state::{Bound, Mode, Required};
use crate::states::STATES;
use crate::system::survey::Progress;
use crate::{Context, FromValue, Outcome, Result};

/// A run so far, which Python's states read as `__lowstate__` and `__running__`.
#[derive(Default)]
pub struct History {
    pub lowstate: OnceLock<Value>,
    pub returns: Mutex<Map>,
}

impl History {
    pub(super) fn lowstate(&self) -> Value {
        self.lowstate.get().cloned().unwrap_or(Value::List(Vec::new()))
    }

    pub(super) fn returns(&self) -> Map {
        self.returns.lock().clone()
    }
}

/// A Python state with its arguments.
pub struct PythonState {
    pub name: String,
    pub found: Found,
    pub args: Map,
    /// The whole chunk.
    pub low: Value,
    pub umask: Option<u32>,
}

impl PythonState {
    /// Passes those of `args` that the function takes, and whatever else of the chunk it names.
    fn call(
        &self,
        context: &Context,
        name: &str,
        found: &Found,
        mut args: Map,
        mode: Mode,
    ) -> Result<Outcome> {
        args.retain(|name, _| found.takes_extra || name.as_str().is_some_and(|name| found.declares(name)));
        for parameter in &found.parameters {
            if let Some(value) = self.low.get(parameter) {
                args.entry(parameter.into()).or_insert_with(|| value.clone());
            }
        }
        let mut details = details(context, name, found, Args { positional: Vec::new(), named: args }, mode);
        details.extend(map! { "low" => self.low.clone(), "umask" => self.umask });
        match request(context, "state", details) {
            Err(error) if error.is::<Raised>() => bail!("An exception occurred in this state: {error}"),
            returned => outcome(returned?).with_context(|| format!("{name} did not return a state's result")),
        }
    }
}

impl Bound for PythonState {
    fn run(&self, context: &Context, mode: Mode) -> Result<Outcome> {
        self.call(context, &self.name, &self.found, self.args.clone(), mode)
    }

    fn run_reaction(&self, context: &Context, mode: Mode) -> Result<Option<Outcome>> {
        let hook =
            request(context, "reaction", map! { "origin" => self.found.origin, "name" => &self.name })?;
        let Some(found) = hook.parse::<Option<Found>>()? else { return Ok(None) };
        let (module, function) = self.name.split_once('.').unwrap_or_default();
        let describe = |watched: &Required| {
            map! { "state" => &watched.module, "fun" => &watched.function, "__id__" => &watched.id, "name" => &watched.name }
        };
        let requires = context.state().into_iter().flat_map(|state| &state.requires);
        let watched: Value = requires.filter(|required| required.triggered).map(describe).collect();
        let mut args = self.args.clone();
        args.extend(map! { "sfun" => function, "__reqs__" => map! { "watch" => watched } });
        self.call(context, &format!("{module}.mod_watch"), &found, args, mode).map(Some)
    }
}

fn details(context: &Context, name: &str, found: &Found, args: Args, mode: Mode) -> Map {
    map! {
        "origin" => found.origin,
        "name" => name,
        "positional" => args.positional,
        "named" => args.named,
        "env" => context.saltenv(),
        "test" => mode == Mode::Test,
        "low" => (),
        "umask" => (),
    }
}

fn outcome(returned: Value) -> Result<Outcome> {
    let kind = returned.kind();
    let mut extra = returned.into_map().with_context(|| format!("expected a dictionary, got {kind}"))?;
    let absent: Vec<_> = ["name", "result", "changes", "comment"]
        .into_iter()
        .filter(|key| !extra.contains_key(*key))
        .collect();
    ensure!(absent.is_empty(), "it lacks `{}`", absent.join("`, `"));
    let mut take = |key| extra.remove(key).unwrap_or_default();
    let result = Some(take("result")).filter(|result| !result.is_null()).map(|result| result.is_truthy());
    let changes = take("changes").into_map().context("its `changes` must be a dictionary")?;
    let comment = match take("comment") {
        Value::List(lines) => lines.iter().map(python::str).collect::<Vec<_>>().join("\n"),
        Value::Null => String::new(),
        text => python::str(&text),
    };
    let warnings = Vec::from_value(take("warnings")).context("its `warnings`")?;
    Ok(Outcome { result, comment, changes, warnings, extra })
}

/// `__states__[name](...)`, for a state that Brine has.
pub(super) fn run_for_python(context: &Context, name: &str, mut args: Args, mode: Mode) -> Result<Value> {
    let reacting = name.ends_with(".mod_watch").then(|| args.named.get("sfun").map(python::str));
    let own_name = match &reacting {
        Some(function) => format!("{}.{}", module_of(name), function.as_ref().context("`sfun` is required")?),
        None => name.to_owned(),
    };
    // States pass their own `**kwargs` or `__low__` on, with what is meant for the engine.
    let own = |signature: &Signature| {
        let is_for_engine = |name: &str| {
            Keywords::includes(name)
                || KEYWORDS.contains(&name)
                || ["sfun", "fun", "state", "order"].contains(&name)
        };
        let mut own = args.clone();
        own.named.retain(|name, _| {
            name.as_str().is_none_or(|name| signature.declares(name) || !is_for_engine(name))
        });
        own
    };
    let misfit = |signature: &Signature| signature.misfit(&own(signature));
    let entry = match dispatch::choose(context, Kind::State, &STATES, &own_name, misfit)? {
        Provider::Native(entry) => entry,
        Provider::Python(found) => {
            return request(context, "state", details(context, name, &found, args, mode));
        }
    };
    let state = (entry.bind)(&mut own(&entry.signature).into())?;
    let outcome = match reacting {
        Some(_) => state.run_reaction(context, mode).map(|outcome| outcome.unwrap_or(Outcome::ok(""))),
        None => state.run(context, mode),
    };
    let Outcome { result, comment, changes, warnings, extra } =
        outcome.unwrap_or_else(|error| Outcome::failed(format!("{error:#}")));
    if mode == Mode::Apply && (!changes.is_empty() || result == Some(false)) {
        context.memo::<Progress>().disturb();
    }
    let state_name = args.named.remove("name").or(args.positional.into_iter().next());
    let mut returned =
        map! { "name" => state_name, "changes" => changes, "result" => result, "comment" => comment };
    returned.extend(extra);
    returned.extend((!warnings.is_empty()).then(|| ("warnings".into(), warnings.into())));
    Ok(returned.into())
}

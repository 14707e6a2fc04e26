//! `module`: execution functions as states.

use anyhow::{Context as _, anyhow, ensure};
use brine_proto::{Args, Map, Value, map};
use brine_sls::data::one_or_many;
use brine_sls::python;

use crate::arguments::Need;
use crate::dispatch::{self, Provider, Unavailable};
use crate::{Arguments, Context, FromValue, Function, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Run>("run"), state::<Wait>("wait"), state::<Wait>("watch")];

/// Calls execution functions, each written as `- test.echo: [text: hello]`.
///
/// In the older form `name` is the function and its arguments follow. There, those called `name`, `names`,
/// `fun`, `state` or `saltenv` take the prefix `m_`, and further named ones go under `kwargs`.
#[derive(Arguments)]
#[arguments(lacks = "returner")]
struct Run {
    name: String,
    #[arg(extra)]
    calls: Map,
}

/// Like `module.run`, but only when a state that it watches or listens to has changed.
#[derive(Arguments)]
struct Wait {
    #[arg(flatten)]
    run: Run,
}

enum Calls {
    /// Each under the key that it was written with, which may end in `:label` to call a function twice.
    Listed(Vec<(String, Args)>),
    Named(Args),
}

fn function_of(key: &str) -> &str {
    key.split(':').next().unwrap_or_default()
}

impl Run {
    fn keys(&self) -> Vec<String> {
        self.calls.keys().map(python::str).collect()
    }

    fn plan_calls(&self, context: &Context) -> Result<Plan<Calls>> {
        let is_listed = !self.calls.is_empty() && self.keys().iter().all(|key| key.contains('.'));
        if is_listed { self.plan_listed(context) } else { self.plan_named(context) }
    }

    fn plan_listed(&self, context: &Context) -> Result<Plan<Calls>> {
        let keys = self.keys();
        let functions: Vec<_> = keys.iter().map(|key| function_of(key)).collect();
        let extra = map! { "name" => keys.clone() };
        if let Some((missing, why)) =
            functions.iter().find_map(|name| Some((name, provider(context, name).err()?)))
        {
            let comment = format!("Unavailable function: {missing}.{why}");
            return Ok(Plan::Settled(Outcome { extra, ..Outcome::failed(comment) }));
        }
        let plural = if functions.len() > 1 { "s" } else { "" };
        let comment = format!("Function{plural} {} to be executed.", functions.join(", "));
        let calls = self.calls.iter().map(|(key, list)| (python::str(key), listed_arguments(list)));
        Ok(Plan::Pending {
            change: Calls::Listed(calls.collect()),
            preview: Outcome { extra, ..Outcome::pending(comment) },
        })
    }

    fn plan_named(&self, context: &Context) -> Result<Plan<Calls>> {
        let name = &self.name;
        let function = provider(context, name)
            .map_err(|why| anyhow!("Module function {name} is not available.{why}"))?;
        let args = named_arguments(&function, self.calls.clone())?;
        Ok(Plan::change(Calls::Named(args), format!("Module function {name} is set to execute"), Map::new()))
    }
}

/// The error is what there is to say after "not available".
fn provider(context: &Context, name: &str) -> Result<Provider<Function>, String> {
    dispatch::function(context, name, &Args::default()).map_err(|error| match error.downcast() {
        Ok(Unavailable { refusal: None, hints, .. }) => hints,
        Ok(unavailable) => format!(" {unavailable}"),
        Err(error) => format!(" {error:#}"),
    })
}

/// The name of a function's `*args`, and the parameters before that.
fn rest_parameter(function: &Provider<Function>) -> Option<(&str, Vec<&str>)> {
    match function {
        Provider::Native(function) => {
            let parameters = function.signature.parameters();
            let at = parameters.iter().position(|parameter| parameter.need == Need::Rest)?;
            Some((
                parameters[at].names[0],
                parameters[..at].iter().map(|parameter| parameter.names[0]).collect(),
            ))
        }
        Provider::Python(found) => Some((
            found.rest.as_deref()?,
            found.parameters[..found.by_position].iter().map(String::as_str).collect(),
        )),
    }
}

/// In a list of arguments, dictionaries hold the named ones.
pub(crate) fn listed_arguments(list: &Value) -> Args {
    let mut args = Args::default();
    for item in one_or_many(list) {
        match item {
            Value::Map(named) => args.named.extend(named.clone()),
            Value::Null if list.is_null() => {}
            positional => args.positional.push(positional.clone()),
        }
    }
    args
}

fn named_arguments(function: &Provider<Function>, given: Map) -> Result<Args> {
    let unprefixed = |name: Value| match name.as_str().and_then(|name| name.strip_prefix("m_")) {
        Some(plain @ ("name" | "names" | "fun" | "state" | "saltenv")) => plain.into(),
        _ => name,
    };
    let mut named: Map = given.into_iter().map(|(name, value)| (unprefixed(name), value)).collect();
    if let Some(more) = named.remove("kwargs") {
        named.extend(Map::from_value(more).context("`kwargs`")?);
    }
    let mut positional = Vec::new();
    if let Some((name, earlier)) = rest_parameter(function)
        && let Some(rest) = named.remove(name).or_else(|| named.remove("args"))
    {
        positional.extend(earlier.iter().map_while(|name| named.remove(*name)));
        ensure!(positional.len() == earlier.len(), "`{}` is required", earlier[positional.len()]);
        positional.extend(Vec::from_value(rest)?);
    }
    Ok(Args { positional, named })
}

/// A function has failed if it returned `False`, or a false `result` or a `retcode` at any depth.
fn reports_failure(returned: &Value) -> bool {
    let is_failure = |(key, value): (&Value, &Value)| match (key.as_str(), value) {
        (Some("result"), Value::Bool(result)) => !result,
        (Some("retcode"), retcode) => *retcode != Value::Int(0),
        (_, inner) => inner.as_map().is_some() && reports_failure(inner),
    };
    *returned == Value::Bool(false) || returned.as_map().is_some_and(|map| map.iter().any(is_failure))
}

fn call_listed(context: &Context, calls: Vec<(String, Args)>) -> Outcome {
    let (mut failures, mut successes, mut changes) = (Vec::new(), Vec::new(), Map::new());
    for (key, args) in calls {
        let returned = context.call(function_of(&key), args);
        let comment = |returned: &Value, otherwise: &str| match returned {
            Value::Map(map) => map.get("comment").map_or(otherwise.to_owned(), python::str),
            plain => python::str(plain),
        };
        match returned {
            Err(error) => failures.push(format!("'{key}' failed: {error:#}")),
            Ok(returned) if reports_failure(&returned) => {
                failures.push(format!("'{key}' failed: {}", comment(&returned, &python::str(&returned))));
            }
            Ok(returned) => {
                successes.push(format!("{key}: {}", comment(&returned, "Success")));
                changes.insert(key, returned);
            }
        }
    }
    Outcome::new(Some(failures.is_empty()), [failures, successes].concat().join(", ")).with_changes(changes)
}

impl State for Run {
    type Seen = Plan<Calls>;
    type Change = Calls;

    fn observe(&self, context: &Context) -> Result<Plan<Calls>> {
        self.plan_calls(context)
    }

    fn plan(&self, plan: Plan<Calls>) -> Result<Plan<Calls>> {
        Ok(plan)
    }

    fn apply(&self, calls: Calls, context: &Context) -> Result<Outcome> {
        let name = &self.name;
        match calls {
            Calls::Listed(calls) => {
                Ok(Outcome { extra: map! { "name" => self.keys() }, ..call_listed(context, calls) })
            }
            Calls::Named(args) => {
                let returned =
                    context.call(name, args).with_context(|| format!("Module function {name} failed"))?;
                let outcome = Outcome::new(
                    Some(!reports_failure(&returned)),
                    format!("Module function {name} executed"),
                );
                Ok(outcome.with_changes(map! { "ret" => returned }))
            }
        }
    }
}

impl State for Wait {
    type Seen = ();
    type Change = Calls;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Calls>> {
        Ok(Plan::done(""))
    }

    fn apply(&self, calls: Calls, context: &Context) -> Result<Outcome> {
        Ok(with_watch_keys(self.run.apply(calls, context)?))
    }

    fn preview(&self, _: Calls, planned: Outcome, _: &Context) -> Result<Outcome> {
        Ok(with_watch_keys(planned))
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Calls>>> {
        self.run.plan_calls(context).map(Some)
    }
}

/// Salt's `name` for a triggered `module.wait` lists two of its internal arguments after the functions.
fn with_watch_keys(mut outcome: Outcome) -> Outcome {
    if let Some(Value::List(keys)) = outcome.extra.get_mut("name") {
        keys.extend(["sfun".into(), "__reqs__".into()]);
    }
    outcome
}

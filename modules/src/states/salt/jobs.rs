//! `salt.state` and `salt.function`: steps that run on agents.

use anyhow::{Context as _, bail};
use brine_proto::{Args, Jid, Map, Return, Value, map};
use brine_sls::python;

use super::Step;
use crate::conductor::{self, Answer, Audience, Order};
use crate::functions::mine::is_masterless;
use crate::functions::state::Names;
use crate::{Arguments, Context, Outcome, Result};

/// Leaves out the agents that did not return, unless they are `expected`.
fn command(context: &Context, mut order: Order, expected: bool) -> Result<Vec<Answer>> {
    let (conductor, key) = conductor::next_turn(context)?;
    order.audience.failhard.get_or_insert(context.is_set("failhard"));
    let mut answers = conductor.command(&key, &order)?;
    answers.retain(|answer| expected || answer.result.is_ok());
    Ok(answers)
}

fn with_jid(outcome: Outcome, answers: &[Answer]) -> Outcome {
    Outcome {
        extra: answers.iter().take(1).map(|first| ("__jid__", first.jid.to_string())).collect(),
        ..outcome
    }
}

fn value_of(answer: &Answer) -> Value {
    answer.result.as_ref().map_or(false.into(), |returned| returned.value.clone())
}

fn names<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> String {
    Vec::from_iter(answers.into_iter().map(|answer| answer.agent.as_str())).join(", ")
}

/// Applies states on agents.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct States {
    #[arg(flatten)]
    audience: Audience,
    /// Apply the highstate.
    #[arg(default)]
    highstate: bool,
    /// Apply what this top file gives.
    top: Option<String>,
    /// The SLS files to apply.
    #[arg(default)]
    sls: Names,
    /// The environment of the SLS files.
    saltenv: Option<String>,
    /// The environment of the pillar.
    pillarenv: Option<String>,
    /// Pillar to lay over the agents' own.
    #[arg(default)]
    pillar: Map,
    /// Make it a dry run, or with `False` a real one, whatever the orchestration is.
    test: Option<bool>,
    /// SLS names to leave out, or a list of `sls:` and `id:` entries.
    exclude: Option<Value>,
    /// Wait for earlier runs on an agent instead of being refused.
    queue: Option<Value>,
    /// Run beside any other run on an agent.
    #[arg(default)]
    concurrent: bool,
    /// Count an agent that does not return as failed.
    #[arg(default = true)]
    expect_minions: bool,
    /// Agents whose failure does not count.
    #[arg(default)]
    fail_minions: Names,
    /// How many further agents may fail.
    #[arg(default)]
    allow_fail: usize,
}

impl States {
    fn order(&self, test: Option<bool>) -> Result<Order> {
        let (function, positional) = match &self.top {
            _ if self.highstate => ("state.highstate", Vec::new()),
            Some(top) => ("state.top", vec![top.into()]),
            None if self.sls.0.is_empty() => bail!("No highstate or sls specified, no execution made"),
            None => ("state.sls", vec![self.sls.0.join(",").into()]),
        };
        let mut named = map! {
            "test" => test,
            "pillar" => Some(self.pillar.clone()).filter(|pillar| !pillar.is_empty()),
            "pillarenv" => self.pillarenv.clone(),
            "saltenv" => self.saltenv.clone(),
            "exclude" => self.exclude.clone(),
            "queue" => self.queue.clone(),
            "concurrent" => self.concurrent,
        };
        named.retain(|_, value| !value.is_null());
        Ok(Order {
            audience: self.audience.clone(),
            function: function.into(),
            args: Args { positional, named },
        })
    }

    fn run(&self, context: &Context, test: Option<bool>) -> Result<Outcome> {
        let mut order = self.order(test)?;
        let answers = if context.upstream().conductor().is_none() && is_masterless(context) {
            order.args.named.insert("concurrent", true);
            let (value, jid) = (context.call(&order.function, order.args)?, Jid::now());
            let returned = Return { retcode: context.retcode(), ..Return::ok(value) };
            vec![Answer { agent: context.id().to_owned(), jid, result: Ok(returned) }]
        } else {
            command(context, order, self.expect_minions)?
        };
        if answers.is_empty() && self.expect_minions {
            bail!("No minions returned");
        }
        let mut outcome = self.judge(&answers);
        if test == Some(true) && outcome.result == Some(true) && !outcome.changes.is_empty() {
            outcome.result = None;
        }
        Ok(with_jid(outcome, &answers))
    }

    fn judge(&self, answers: &[Answer]) -> Outcome {
        let (shown, unchanged): (Vec<_>, Vec<_>) =
            answers.iter().partition(|answer| run_failed(answer) || run_changed(answer));
        let counts = |answer: &&Answer| run_failed(answer) && !self.fail_minions.0.contains(&answer.agent);
        let failed = Vec::from_iter(answers.iter().filter(counts));
        let mut outcome = if failed.len() > self.allow_fail {
            let details = String::from_iter(failed.iter().copied().filter_map(why_no_run));
            Outcome::failed(format!("Run failed on minions: {}{details}", names(failed)))
        } else {
            let sentence = |start, answers: &[&Answer]| {
                (!answers.is_empty()).then(|| format!(" {start} {}.", names(answers.iter().copied())))
            };
            let sentences = [sentence("Updating", &shown), sentence("No changes made to", &unchanged)];
            Outcome::ok(format!(
                "States ran successfully.{}",
                String::from_iter(sentences.into_iter().flatten())
            ))
        };
        if !shown.is_empty() {
            let runs = Map::from_iter(shown.into_iter().map(|answer| (&answer.agent, value_of(answer))));
            outcome.changes = map! { "out" => "highstate", "ret" => runs };
        }
        outcome
    }
}

fn states_of(answer: &Answer) -> Option<&Map> {
    answer.result.as_ref().ok()?.value.as_map()
}

fn run_failed(answer: &Answer) -> bool {
    answer.has_failed() || states_of(answer).is_none()
}

fn run_changed(answer: &Answer) -> bool {
    let has_changes = |state: &Value| state.get("changes").is_some_and(Value::is_truthy);
    states_of(answer).is_some_and(|states| states.values().any(has_changes))
}

/// A line for an agent that has no states to show.
fn why_no_run(Answer { agent, result, .. }: &Answer) -> Option<String> {
    Some(match result.as_ref().map(|returned| &returned.value) {
        Ok(Value::Map(_)) => return None,
        Ok(Value::List(errors)) => {
            format!(
                "\nMinion {agent} returned errors: {}",
                Vec::from_iter(errors.iter().map(python::str)).join("; ")
            )
        }
        Ok(other) => format!("\nMinion {agent} returned {} instead of a state result.", python::repr(other)),
        Err(why) => format!("\nMinion {agent} did not return a state result. It is {why}."),
    })
}

impl Step for States {
    fn take(&self, context: &Context) -> Result<Outcome> {
        self.run(context, self.test)
    }

    fn rehearse(&self, context: &Context) -> Result<Outcome> {
        self.run(context, self.test.or(Some(true)))
    }
}

/// Calls a function on agents.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Function {
    /// The function.
    name: String,
    #[arg(flatten)]
    audience: Audience,
    /// A list of its arguments.
    #[arg(default)]
    arg: Value,
    /// Its named arguments.
    #[arg(default)]
    kwarg: Map,
    /// Count an agent that does not return as failed.
    #[arg(default)]
    expect_minions: bool,
    /// Agents whose failure does not count.
    #[arg(default)]
    fail_minions: Names,
    /// A function that the master calls with each return, and that gives something false for a failure.
    fail_function: Option<String>,
}

impl Function {
    fn has_failed(&self, context: &Context, answer: &Answer) -> Result<bool> {
        let value = value_of(answer);
        if answer.has_failed() || value == Value::Bool(false) {
            return Ok(true);
        }
        let Some(judge) = &self.fail_function else { return Ok(false) };
        let args = Args { positional: vec![value], ..Args::default() };
        Ok(!context.call(judge, args).context("`fail_function`")?.is_truthy())
    }
}

impl Step for Function {
    fn take(&self, context: &Context) -> Result<Outcome> {
        let (name, mut warnings) = (&self.name, Vec::new());
        let arg = match &self.arg {
            Value::Null => Vec::new(),
            Value::List(arg) => arg.clone(),
            words => {
                warnings.push("Please specify 'arg' as a list of arguments.".to_owned());
                python::str(words).split_whitespace().map(Value::from).collect()
            }
        };
        let args = conductor::arguments(arg, self.kwarg.clone());
        let order = Order { audience: self.audience.clone(), function: name.clone(), args };
        let answers = command(context, order, self.expect_minions)?;
        if answers.is_empty() {
            bail!("No minions responded");
        }
        let mut failed = Vec::new();
        for answer in answers.iter().filter(|answer| !self.fail_minions.0.contains(&answer.agent)) {
            failed.extend(self.has_failed(context, answer)?.then_some(answer));
        }
        let mut outcome = match failed.is_empty() {
            true => Outcome::ok("Function ran successfully."),
            false => Outcome::failed(format!("Running function {name} failed on minions: {}", names(failed))),
        };
        outcome.comment += &format!(" Function {name} ran on {}.", names(&answers));
        let returns = Map::from_iter(answers.iter().map(|answer| (&answer.agent, value_of(answer))));
        Ok(with_jid(Outcome { warnings, changes: map! { "ret" => returns }, ..outcome }, &answers))
    }

    fn rehearse(&self, _: &Context) -> Result<Outcome> {
        let target = python::str(&self.audience.tgt);
        Ok(Outcome::pending(format!("Function {} would be executed on target {target}", self.name)))
    }
}

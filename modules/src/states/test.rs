//! `test`: states that only report, for trying out requisites and for messages.

use std::convert::Infallible;

use anyhow::{bail, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::data::{DELIMITER, one_or_many, traverse};
use brine_sls::python;

use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Nop>("nop"),
    state::<SucceedWithoutChanges>("succeed_without_changes"),
    state::<SucceedWithChanges>("succeed_with_changes"),
    state::<FailWithoutChanges>("fail_without_changes"),
    state::<FailWithChanges>("fail_with_changes"),
    state::<Configurable>("configurable_test_state"),
    state::<ShowNotification>("show_notification"),
    state::<CheckPillar>("check_pillar"),
];

pub const STATECONF: &[StateEntry] = &[state::<Parameters>("set")];

/// A state whose whole work is to report something.
trait Pretence: Arguments {
    fn pretend(&self, context: &Context) -> Result<Plan<Outcome>>;
}

impl<P: Pretence> State for P {
    type Seen = Plan<Outcome>;
    type Change = Outcome;

    fn observe(&self, context: &Context) -> Result<Plan<Outcome>> {
        self.pretend(context)
    }

    fn plan(&self, plan: Plan<Outcome>) -> Result<Plan<Outcome>> {
        Ok(plan)
    }

    fn apply(&self, outcome: Outcome, _: &Context) -> Result<Outcome> {
        Ok(outcome)
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Outcome>>> {
        let requires = context.state().into_iter().flat_map(|state| &state.requires);
        let changed: Value =
            requires.filter(|one| one.triggered).map(|one| format!("{}: {}", one.module, one.id)).collect();
        let outcome =
            Outcome::ok("Watch statement fired.").with_changes(map! { "Requisites with changes" => changed });
        Ok(Some(Plan::Settled(outcome)))
    }
}

fn pretended_changes() -> Map {
    map! { "testing" => map! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

fn pretend_to_change(outcome: Outcome, verdict: &str) -> Result<Plan<Outcome>> {
    let comment = format!("If we weren't testing, this would be {verdict} with changes");
    Ok(Plan::change(outcome.with_changes(pretended_changes()), comment, pretended_changes()))
}

/// Does nothing. It takes any arguments, and so can hold data or stand for a group of requisites.
#[derive(Arguments)]
struct Nop {
    #[arg(extra)]
    _kwargs: Map,
}

impl Pretence for Nop {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        Ok(Plan::done("Success!"))
    }
}

/// Does nothing. The `stateconf` renderer reads its arguments.
#[derive(Arguments)]
struct Parameters {
    #[arg(extra)]
    _kwargs: Map,
}

impl State for Parameters {
    type Seen = ();
    type Change = Infallible;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Infallible>> {
        Ok(Plan::done(""))
    }

    fn apply(&self, change: Infallible, _: &Context) -> Result<Outcome> {
        match change {}
    }
}

/// Succeeds.
#[derive(Arguments)]
#[arguments(lenient)]
struct SucceedWithoutChanges {
    #[arg(default = "Success!")]
    comment: String,
}

impl Pretence for SucceedWithoutChanges {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        Ok(Plan::done(&self.comment))
    }
}

/// Succeeds, and claims a change.
#[derive(Arguments)]
#[arguments(lenient)]
struct SucceedWithChanges {
    #[arg(default = "Success!")]
    comment: String,
}

impl Pretence for SucceedWithChanges {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        pretend_to_change(Outcome::ok(&self.comment), "successful")
    }
}

/// Fails.
#[derive(Arguments)]
#[arguments(lenient)]
struct FailWithoutChanges {
    #[arg(default = "Failure!")]
    comment: String,
}

impl Pretence for FailWithoutChanges {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        let preview = Outcome::failed("If we weren't testing, this would be a failure!");
        Ok(Plan::Pending { change: Outcome::failed(&self.comment), preview })
    }
}

/// Fails, and claims a change.
#[derive(Arguments)]
#[arguments(lenient)]
struct FailWithChanges {
    #[arg(default = "Failure!")]
    comment: String,
}

impl Pretence for FailWithChanges {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        pretend_to_change(Outcome::failed(&self.comment), "failed")
    }
}

/// Reports what it is told to.
#[derive(Arguments)]
struct Configurable {
    /// `True`, `False` or `Random`.
    #[arg(default = Toss(true))]
    changes: Toss,
    /// `True`, `False` or `Random`.
    #[arg(default = Toss(true))]
    result: Toss,
    #[arg(default)]
    comment: String,
    #[arg(default)]
    warnings: Vec<String>,
    /// Let a `result` of `False` fail a dry run too.
    #[arg(default)]
    allow_test_mode_failure: bool,
}

struct Toss(bool);

impl FromValue for Toss {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Bool(flag) => Ok(Self(flag)),
            Value::Str(word) if word.eq_ignore_ascii_case("random") => Ok(Self(fastrand::bool())),
            _ => bail!("expected True, False or Random"),
        }
    }
}

impl Pretence for Configurable {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        let (Toss(changes), Toss(result)) = (&self.changes, &self.result);
        let change = Outcome {
            changes: if *changes { pretended_changes() } else { Map::new() },
            warnings: self.warnings.clone(),
            ..Outcome::new(Some(*result), &self.comment)
        };
        let preview = Outcome {
            result: if self.allow_test_mode_failure && !result {
                Some(false)
            } else {
                (!changes).then_some(true)
            },
            comment: if self.comment.is_empty() { "This is a test" } else { &self.comment }.to_owned(),
            ..change.clone()
        };
        Ok(Plan::Pending { change, preview })
    }
}

/// Shows a message in the run's output.
#[derive(Arguments)]
#[arguments(lenient)]
struct ShowNotification {
    text: Value,
}

impl Pretence for ShowNotification {
    fn pretend(&self, _: &Context) -> Result<Plan<Outcome>> {
        ensure!(self.text.is_truthy(), "Missing required argument text.");
        let lines = one_or_many(&self.text);
        Ok(Plan::done(lines.iter().map(python::str).collect::<Vec<_>>().join("\n")))
    }
}

/// Fails unless pillar keys are there and have the right types. Each argument lists keys.
#[derive(Arguments)]
struct CheckPillar {
    #[arg(default)]
    present: Vec<String>,
    #[arg(default)]
    boolean: Vec<String>,
    #[arg(default)]
    integer: Vec<String>,
    #[arg(default)]
    string: Vec<String>,
    #[arg(default)]
    listing: Vec<String>,
    #[arg(default)]
    dictionary: Vec<String>,
    /// Also name the keys that pass.
    #[arg(default)]
    verbose: bool,
}

impl Pretence for CheckPillar {
    fn pretend(&self, context: &Context) -> Result<Plan<Outcome>> {
        let wanted = [
            (&self.present, None),
            (&self.boolean, Some("bool")),
            (&self.integer, Some("int")),
            (&self.string, Some("str")),
            (&self.listing, Some("list")),
            (&self.dictionary, Some("dict")),
        ];
        ensure!(wanted.iter().any(|(keys, _)| !keys.is_empty()), "no pillar key is named");
        let pillar = context.pillar()?;
        let (mut problems, mut passed) = (String::new(), String::new());
        for (key, kind) in wanted.iter().flat_map(|(keys, kind)| keys.iter().map(move |key| (key, *kind))) {
            let class = kind.map_or("None".to_owned(), |kind| format!("<class '{kind}'>"));
            match traverse(&*pillar, key, DELIMITER).filter(|value| !value.is_null()) {
                None => problems += &format!("Pillar key \"{key}\" is missing.\n"),
                Some(value) if kind.is_some_and(|kind| kind != python::type_name(value)) => {
                    problems += &format!("Pillar key \"{key}\" is not {class}.\n");
                }
                Some(_) => passed += &format!("- {key} ({class})\n"),
            }
        }
        let mut outcome = Outcome::new(Some(problems.is_empty()), problems);
        if self.verbose && !passed.is_empty() {
            outcome.comment += &format!("Those keys passed the check:\n{passed}");
        }
        Ok(Plan::Settled(outcome))
    }
}

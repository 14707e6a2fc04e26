//! `debconf`: the answers that Debian's packages get to their questions.

use anyhow::Context as _;
use brine_proto::{Map, Value};
use brine_sls::python;

use crate::functions::debconf::{Selection, answer, unanswered};
use crate::source::template::{Language, Variables};
use crate::system::Switch;
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Set>("set"), state::<SetFile>("set_file")];

fn changes(selections: &[Selection], prefix: &str) -> Map {
    let shown = |selection: &Selection| match selection.kind == "password" {
        true => format!("{prefix}(password hidden)"),
        false => format!("{prefix}{}", selection.value),
    };
    selections.iter().map(|selection| (&selection.question, shown(selection))).collect()
}

fn plan(selections: Vec<Selection>) -> Result<Plan<Vec<Selection>>> {
    if selections.is_empty() {
        return Ok(Plan::done("All specified answers are already set"));
    }
    let changes = changes(&selections, "New value: ");
    Ok(Plan::change(selections, "Debconf selections would have been set.", changes))
}

fn apply(selections: &[Selection]) -> Result<Outcome> {
    answer(selections)?;
    Ok(Outcome::ok("Debconf selections were set.").with_changes(changes(selections, "")))
}

/// Keeps answers to the questions of the package in `name`.
#[derive(Arguments)]
#[arguments(lenient)]
struct Set {
    name: String,
    /// For each question, a dictionary of its `type` and its `value`.
    data: Map,
}

impl Set {
    fn selection(&self, question: &Value, answer: &Value) -> Result<Selection> {
        let question = python::str(question);
        let part =
            |key| answer.get(key).cloned().with_context(|| format!("`data` has no `{key}` for {question}"));
        let kind = String::from_value(part("type")?)?;
        let value = match kind == "boolean" {
            true => Switch::from_value(part("value")?)?.0.to_string(),
            false => Vec::<String>::from_value(part("value")?)?.join(", "),
        };
        Ok(Selection { package: self.name.clone(), question, kind, value })
    }
}

impl State for Set {
    type Seen = Vec<Selection>;
    type Change = Vec<Selection>;

    fn observe(&self, _: &Context) -> Result<Vec<Selection>> {
        unanswered(
            self.data
                .iter()
                .map(|(question, answer)| self.selection(question, answer))
                .collect::<Result<_>>()?,
        )
    }

    fn plan(&self, selections: Vec<Selection>) -> Result<Plan<Vec<Selection>>> {
        plan(selections)
    }

    fn apply(&self, selections: Vec<Selection>, _: &Context) -> Result<Outcome> {
        apply(&selections)
    }
}

/// Keeps the answers that a file in the format of `debconf-set-selections` gives.
#[derive(Arguments)]
#[arguments(lenient)]
struct SetFile {
    _name: String,
    source: String,
    #[arg(default)]
    template: Language,
    #[arg(flatten)]
    variables: Variables,
}

impl State for SetFile {
    type Seen = Vec<Selection>;
    type Change = Vec<Selection>;

    fn observe(&self, context: &Context) -> Result<Vec<Selection>> {
        unanswered(Selection::from_file(
            context,
            &self.source,
            self.template,
            self.variables.over(Map::new()),
        )?)
    }

    fn plan(&self, selections: Vec<Selection>) -> Result<Plan<Vec<Selection>>> {
        plan(selections)
    }

    fn apply(&self, selections: Vec<Selection>, _: &Context) -> Result<Outcome> {
        apply(&selections)
    }
}

//! `cmd`: states that run a command or a script.

use std::path::Path;

use anyhow::{bail, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::arguments::{Given, Signature};
use crate::functions::cmd::{Line, Options, Ran, script, split_words};
use crate::source::template::Variables;
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Run>("run"),
    state::<Script>("script"),
    state::<Wait<Run>>("wait"),
    state::<Wait<Script>>("wait_script"),
    state::<Wait<Run>>("watch"),
];

/// Runs a command in a shell, every time. `unless`, `onlyif`, `creates` and `onchanges` make that conditional.
#[derive(Arguments)]
#[arguments(lenient)]
struct Run {
    /// The command.
    name: Line,
    #[arg(flatten)]
    execution: Execution,
}

/// Fetches a script and runs it.
#[derive(Arguments)]
#[arguments(lenient)]
struct Script {
    /// The script's address, unless `source` gives it. Words after the first are its arguments.
    name: String,
    source: Option<String>,
    /// The script's arguments, as a list or as text to split.
    args: Option<Line>,
    #[arg(flatten)]
    variables: Variables,
    #[arg(flatten)]
    execution: Execution,
}

#[derive(Arguments)]
struct Execution {
    #[arg(flatten)]
    options: Options,
    /// The command says itself what it changed, in JSON or in a last line of `key=value` pairs. A list with
    /// `test_name` gives a command to run in its place under `test=True`.
    #[arg(default)]
    stateful: Stateful,
    /// Counts a command that timed out as a success.
    #[arg(default)]
    ignore_timeout: bool,
}

#[derive(Default)]
struct Stateful {
    enabled: bool,
    test_name: Option<String>,
}

impl FromValue for Stateful {
    fn from_value(value: Value) -> Result<Self> {
        let test_name =
            value.as_list().and_then(|options| options.first()?.get("test_name")).map(python::str);
        Ok(Self { enabled: value.is_truthy(), test_name })
    }
}

impl Execution {
    fn check_cwd(&self) -> Result<()> {
        // One that is a template is checked once it is rendered.
        let cwd = self.options.cwd.as_ref().filter(|cwd| !cwd.is_empty() && !cwd.contains('{'));
        cwd.iter().try_for_each(|cwd| {
            ensure!(Path::new(cwd).is_dir(), "Desired working directory \"{cwd}\" is not available");
            Ok(())
        })
    }

    fn report(&self, mut ran: Ran, comment: String) -> Outcome {
        if ran.timed_out && self.ignore_timeout {
            ran.retcode = Some(0);
        }
        let outcome = Outcome::new(Some(!ran.failed()), comment);
        if !self.stateful.enabled {
            return outcome.with_changes(ran.into_map());
        }
        match own_report(&ran) {
            Ok((comment, changes)) => {
                let merged = |own: Map| ran.into_map().into_iter().chain(own).collect();
                Outcome::new(outcome.result, comment).with_changes(changes.map(merged).unwrap_or_default())
            }
            Err(error) => Outcome::failed(error.to_string()).with_changes(ran.into_map()),
        }
    }

    /// Under `test=True`: what `test_name` reports, if there is one.
    fn rehearse(&self, preview: Outcome, run: impl FnOnce(&str) -> Result<Outcome>) -> Result<Outcome> {
        let Some(test_name) = &self.stateful.test_name else { return Ok(preview) };
        let outcome = run(test_name)?;
        let pending = outcome.result == Some(true) && !outcome.changes.is_empty();
        Ok(if pending { Outcome { result: None, ..outcome } } else { outcome })
    }
}

/// A stateful command's comment, and its changes if it says that it made any.
fn own_report(ran: &Ran) -> Result<(String, Option<Map>)> {
    if ran.stdout.is_empty() {
        return Ok((ran.stderr.clone(), None));
    }
    let (mut report, rest) = match python::json::loads(&ran.stdout) {
        Ok(Value::Map(report)) => (report, ""),
        Ok(_) => bail!("script JSON output must be a JSON object (e.g., {{}})!"),
        Err(_) => {
            let (rest, last) = ran.stdout.trim_end().rsplit_once('\n').unwrap_or(("", &ran.stdout));
            let words = split_words(last).ok();
            let pairs =
                words.as_ref().and_then(|words| words.iter().map(|word| word.split_once('=')).collect());
            let Some(report) = pairs else {
                bail!("Failed parsing script output! Stdout must be JSON or a line of name=value pairs.")
            };
            (report, rest)
        }
    };
    let changed = match report.get("changed").map_or("no".into(), python::str).to_lowercase().as_str() {
        "true" | "yes" | "1" => true,
        "false" | "no" | "0" => false,
        other => bail!("Failed parsing boolean value: {other}"),
    };
    report.insert("stdout", rest);
    Ok((report.remove("comment").as_ref().map(python::str).unwrap_or_default(), changed.then_some(report)))
}

impl Run {
    fn execute(&self, context: &Context, line: Line) -> Result<Outcome> {
        self.execution.check_cwd()?;
        let comment = format!("Command \"{}\" run", line.text());
        let mut options = self.execution.options.clone();
        options.python_shell.get_or_insert(true);
        Ok(self.execution.report(options.run(context, line)?, comment))
    }
}

impl State for Run {
    type Seen = ();
    type Change = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        let command = self.name.text();
        let changes = if self.execution.stateful.enabled {
            Map::new()
        } else {
            map! { "cmd" => &command }
        };
        Ok(Plan::change((), format!("Command \"{command}\" would have been executed"), changes))
    }

    fn preview(&self, (): (), preview: Outcome, context: &Context) -> Result<Outcome> {
        self.execution.rehearse(preview, |test_name| self.execute(context, Line::Text(test_name.into())))
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        self.execute(context, self.name.clone())
    }

    fn react(&self, _: &Context) -> Result<Option<Plan<()>>> {
        self.plan(()).map(Some)
    }
}

impl Script {
    fn execute(&self, context: &Context, name: &str) -> Result<Outcome> {
        self.execution.check_cwd()?;
        let (first, rest) = name.split_once(' ').unwrap_or((name, ""));
        let args = self.args.clone().unwrap_or_else(|| Line::Text(rest.into()));
        let (source, variables) = (self.source.as_deref().unwrap_or(first), self.variables.over(Map::new()));
        let ran = script::run(context, source, Some(args), &self.execution.options, variables)?;
        Ok(self.execution.report(ran, format!("Command '{name}' run")))
    }
}

impl State for Script {
    type Seen = ();
    type Change = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan::change((), format!("Command '{}' would have been executed", self.name), Map::new()))
    }

    fn preview(&self, (): (), preview: Outcome, context: &Context) -> Result<Outcome> {
        self.execution.rehearse(preview, |test_name| self.execute(context, test_name))
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        self.execute(context, &self.name)
    }

    fn react(&self, _: &Context) -> Result<Option<Plan<()>>> {
        self.plan(()).map(Some)
    }
}

/// A state that acts only on a `watch`.
struct Wait<S>(S);

impl<S: Arguments> Arguments for Wait<S> {
    const SIGNATURE: Signature = Signature {
        about: "Runs the command or script only when a watched state has changed.",
        ..S::SIGNATURE
    };

    fn bind(given: &mut Given) -> Result<Self> {
        S::bind(given).map(Self)
    }
}

impl<S: State> State for Wait<S> {
    type Seen = ();
    type Change = S::Change;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<S::Change>> {
        Ok(Plan::done(""))
    }

    fn preview(&self, change: S::Change, preview: Outcome, context: &Context) -> Result<Outcome> {
        self.0.preview(change, preview, context)
    }

    fn apply(&self, change: S::Change, context: &Context) -> Result<Outcome> {
        self.0.apply(change, context)
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<S::Change>>> {
        self.0.react(context)
    }
}

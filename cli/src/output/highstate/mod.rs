//! The `highstate` outputter: each host's states in run order, then its summary.

mod compress;
mod state;
mod summary;

use brine_proto::{Map, Value};
use brine_sls::data::one_or_many;
use brine_sls::python;
use serde::Deserialize;

use super::palette::{Colour, Palette};
use super::{nested, text};
use state::State;
use summary::Summary;

/// The column at which a state's details start.
const DETAILS: usize = 14;

#[derive(Deserialize)]
pub struct Options {
    state_output: String,
    state_output_exclude: Value,
    state_output_terse: Value,
    state_verbose: bool,
    state_output_diff: bool,
    state_output_profile: bool,
    state_output_pct: bool,
    state_tabular: bool,
    state_compress_ids: bool,
}

/// How much of a state is shown.
enum Detail {
    Hidden,
    Line,
    Block,
}

impl Options {
    pub fn filter_by(&mut self, named_args: &Map) {
        for (name, results) in
            [("exclude", &mut self.state_output_exclude), ("terse", &mut self.state_output_terse)]
        {
            if let Some(given) = named_args.get(name) {
                *results = given.clone();
            }
        }
    }

    fn detail(&self, state: &State, clean: bool) -> Detail {
        match self.state_output.trim_end_matches("_id") {
            "filter" if lists(&self.state_output_terse, state.result) => Detail::Line,
            "filter" if lists(&self.state_output_exclude, state.result) => Detail::Hidden,
            "terse" => Detail::Line,
            "mixed" if state.result != Some(false) => Detail::Line,
            "changes" if clean => Detail::Line,
            _ => Detail::Block,
        }
    }
}

/// Whether a list of results, or a text with commas, has this one.
fn lists(results: &Value, result: Option<bool>) -> bool {
    let wanted = python::str(&result.into());
    let results = one_or_many(results);
    results.iter().any(|listed| python::str(listed).split(',').any(|listed| listed == wanted))
}

/// Whether any host's result is a state run.
pub fn holds_a_run(data: &Value) -> bool {
    let is_run = |run: &Map| run.first().is_some_and(|(key, fields)| State::parse(key, fields).is_some());
    data.as_map().is_some_and(|hosts| hosts.values().filter_map(Value::as_map).any(is_run))
}

/// Gives nothing for data that is not made of state runs.
pub fn render(data: &Value, options: &Options, palette: Palette) -> Option<String> {
    let report = Report { options, palette };
    let hosts = data.as_map()?.iter().map(|(host, run)| Some(report.host(&python::str(host), run)?.text));
    Some(hosts.collect::<Option<Vec<_>>>()?.join("\n"))
}

#[derive(Clone, Copy)]
struct Report<'a> {
    options: &'a Options,
    palette: Palette,
}

/// Finished text, and whether what it tells of changed anything.
#[derive(Default)]
struct Part {
    text: String,
    changed: bool,
}

impl Report<'_> {
    fn host(self, host: &str, run: &Value) -> Option<Part> {
        let palette = self.palette;
        let mut lines = Vec::new();
        let (colour, changed) = match run {
            Value::Map(states) => self.states(host, states, &mut lines)?,
            Value::List(errors) => {
                lines.push(format!("    {}", palette.paint(Colour::LightRed, "Data failed to compile:")));
                let entry =
                    |error| format!("----------\n    {}", palette.without_escapes(&python::str(error)));
                lines.extend(errors.iter().map(|error| palette.paint(Colour::LightRed, &entry(error))));
                (Colour::LightRed, false)
            }
            Value::Str(_) | Value::Int(_) | Value::Bool(_) => {
                let message = python::str(run);
                lines.extend(
                    text::lines(&message).map(|line| palette.paint(Colour::Green, &format!("    {line}"))),
                );
                (Colour::Cyan, true)
            }
            _ => (Colour::Green, false),
        };
        lines.insert(0, palette.paint(colour, &format!("{}:", palette.without_escapes(host))));
        Some(Part { text: lines.join("\n"), changed })
    }

    /// Adds the states and the summary. Returns the colour for the host's name, and whether it changed.
    fn states(self, host: &str, run: &Map, lines: &mut Vec<String>) -> Option<(Colour, bool)> {
        let options = self.options;
        let mut states: Vec<_> =
            run.iter().map(|(key, fields)| State::parse(key, fields)).collect::<Option<_>>()?;
        states.sort_by_key(|state| state.run_number);
        if options.state_compress_ids {
            states = compress::by_id(states);
        }
        let mut summary = Summary::default();
        let mut host_colour = Colour::Green;
        for state in &states {
            let changes = self.changes(&state.changes)?;
            summary.count(state, changes.changed);
            let clean = state.result == Some(true) && !changes.changed;
            if clean && (options.state_output_diff || !options.state_verbose) {
                continue;
            }
            let colour = state.colour(changes.changed);
            if state.result != Some(true) {
                host_colour = colour;
            }
            match options.detail(state, clean) {
                Detail::Hidden => {}
                Detail::Line => lines.push(state.line(colour, self)),
                Detail::Block => {
                    summary.warned += usize::from(state.warnings.is_some());
                    lines.extend(state.block(colour, &changes.text, self));
                }
            }
        }
        lines.extend(summary.lines(host, self));
        Some((host_colour, summary.changed > 0))
    }

    fn changes(self, changes: &Value) -> Option<Part> {
        if !changes.is_truthy() {
            return Some(Part::default());
        }
        let holds_runs = changes.get("out").and_then(Value::as_str) == Some("highstate");
        let text = match (changes, changes.get("ret").and_then(Value::as_map)) {
            (_, Some(runs)) if holds_runs => return self.inner_runs(runs),
            (Value::Map(_), _) => {
                format!("\n{}", nested::render(changes, self.palette, DETAILS, false).trim_end())
            }
            _ => format!("Invalid Changes data: {}", self.palette.guarded(&python::str(changes))),
        };
        Some(Part { text, changed: true })
    }

    /// The runs on other hosts that one step of an orchestration started.
    fn inner_runs(self, runs: &Map) -> Option<Part> {
        let mut whole = Part::default();
        for (host, run) in runs {
            let part = self.host(&python::str(host), run)?;
            whole.text.extend(text::lines(&part.text).map(|line| format!("\n{:DETAILS$}{line}", "")));
            whole.changed |= part.changed;
        }
        Some(whole)
    }
}

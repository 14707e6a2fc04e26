//! One state's result, as a full block or a single line.

use std::borrow::Cow;

use brine_proto::{Map, Value};
use brine_sls::data::one_or_many;
use brine_sls::python;

use super::{DETAILS, Report};
use crate::output::palette::Colour;

const WARNING_WIDTH: usize = 80;

pub struct State<'a> {
    pub module: &'a str,
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    function: &'a str,
    pub result: Option<bool>,
    pub run_number: i64,
    pub changes: Cow<'a, Value>,
    pub started: Option<String>,
    pub duration: Option<Value>,
    pub warnings: Option<String>,
    /// How many results this stands for: more than one after `state_compress_ids`.
    pub weight: usize,
    pub fields: &'a Map,
}

impl<'a> State<'a> {
    /// Reads an entry of a run, whose key is `module_|-id_|-name_|-function`.
    pub fn parse(key: &'a Value, fields: &'a Value) -> Option<Self> {
        let (module, rest) = key.as_str()?.split_once("_|-")?;
        let (id, rest) = rest.split_once("_|-")?;
        let (name, function) = rest.rsplit_once("_|-")?;
        let fields = fields.as_map()?;
        let result = fields.get("result")?;
        Some(Self {
            module,
            id: id.into(),
            name: name.into(),
            function,
            result: (!result.is_null()).then(|| result.is_truthy()),
            run_number: fields.get("__run_num__").and_then(Value::as_i64).unwrap_or(0),
            changes: Cow::Borrowed(fields.get("changes")?),
            started: fields.get("start_time").map(python::str),
            duration: fields.get("duration").cloned(),
            warnings: fields.get("warnings").map(|warnings| match warnings {
                Value::List(warnings) => warnings.iter().map(python::str).collect::<Vec<_>>().join("\n"),
                warning => python::str(warning),
            }),
            weight: 1,
            fields,
        })
    }

    pub fn milliseconds(&self) -> f64 {
        let duration = self.duration.as_ref();
        let from_text = || duration?.as_str()?.trim_end_matches(" ms").parse().ok();
        duration.and_then(Value::as_f64).or_else(from_text).unwrap_or(0.0)
    }

    pub fn colour(&self, changed: bool) -> Colour {
        match self.result {
            None => Colour::LightYellow,
            Some(false) => Colour::Red,
            Some(true) if changed => Colour::Cyan,
            Some(true) => Colour::Green,
        }
    }

    fn shown_name(&self, report: Report) -> &str {
        if report.options.state_output.ends_with("_id") { &self.id } else { &self.name }
    }

    /// The start and the duration, if they are known and wanted.
    fn times(&self, report: Report) -> Option<(&str, String)> {
        let started = self.started.as_deref().filter(|_| report.options.state_output_profile)?;
        Some((started, self.duration.as_ref().map(python::str).unwrap_or_default()))
    }

    pub fn line(&self, colour: Colour, report: Report) -> String {
        let Self { module, function, .. } = self;
        let (name, times, palette) = (self.shown_name(report), self.times(report), report.palette);
        let outcome = match self.result {
            None => "Differs",
            Some(false) => "Failed",
            Some(true) if self.changes.is_truthy() => "Changed",
            Some(true) => "Clean",
        };
        let (gap, line) = if report.options.state_tabular {
            let times =
                times.map(|(started, duration)| format!("{started} [{duration:>7} ms] ")).unwrap_or_default();
            (
                if self.warnings.is_some() { "\n" } else { "" },
                format!("{times}{module:>10}.{function:<10} {outcome:7}   Name: {name}"),
            )
        } else {
            let times =
                times.map(|(started, duration)| format!(" - Started: {started} - Duration: {duration} ms"));
            (
                " ",
                format!(
                    " Name: {name} - Function: {module}.{function} - Result: {outcome}{}",
                    times.unwrap_or_default()
                ),
            )
        };
        let warnings = self
            .warnings
            .as_ref()
            .map(|warnings| palette.paint(Colour::LightRed, &format!("Warnings:\n{warnings}")));
        [&warnings.unwrap_or_default(), gap, &palette.paint(colour, &line)].concat()
    }

    /// `changes` is the finished text of the state's changes.
    pub fn block(&self, colour: Colour, changes: &str, report: Report) -> Vec<String> {
        let palette = report.palette;
        let mut details =
            vec![("ID", self.id.to_string()), ("Function", format!("{}.{}", self.module, self.function))];
        if self.shown_name(report) != self.id {
            details.push(("Name", self.name.to_string()));
        }
        details.extend([("Result", python::str(&self.result.into())), ("Comment", self.comment())]);
        if let Some((started, duration)) = self.times(report) {
            let unit = if duration.is_empty() { "" } else { " ms" };
            details.extend([("Started", started.to_owned()), ("Duration", duration + unit)]);
        }
        let mut lines = vec![palette.paint(colour, "----------")];
        lines.extend(
            details.iter().map(|(label, value)| {
                format!("    {}", palette.paint(colour, &format!("{label:>8}: {value}")))
            }),
        );
        lines.push(palette.frame(colour, &format!("     Changes:   {changes}")));
        if let Some(warnings) = &self.warnings {
            let filled = python::wrap::fill(warnings, WARNING_WIDTH - DETAILS).join(&next_line());
            lines.push(format!(
                "   {}",
                palette.paint(Colour::LightRed, &format!(" Warnings: {}", filled.trim_start()))
            ));
        }
        lines
    }

    fn comment(&self) -> String {
        let comment = self.fields.get("comment").map(python::str).unwrap_or_default();
        let mut comment = comment.trim().replace('\n', &next_line());
        match self.fields.get("data") {
            None => {}
            Some(Value::Map(data)) => {
                comment.extend(
                    data.iter()
                        .map(|(key, value)| format!("\n\t\t{}: {}", python::str(key), python::str(value))),
                );
            }
            Some(data) => {
                let items = one_or_many(data);
                comment.extend(items.iter().map(|item| format!(" {}", python::str(item))));
            }
        }
        comment
    }
}

fn next_line() -> String {
    format!("\n{:DETAILS$}", "")
}

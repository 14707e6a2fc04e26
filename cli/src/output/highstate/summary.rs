//! The counts and times under a host's states.

use brine_proto::Value;
use brine_sls::python;

use super::Report;
use super::compress::MERGED_CHANGES;
use super::state::State;
use crate::output::palette::Colour;

#[derive(Default)]
pub struct Summary {
    succeeded: usize,
    failed: usize,
    /// States that a test run would change.
    pending: usize,
    pub changed: usize,
    pub warned: usize,
    serial_milliseconds: f64,
    longest_parallel_milliseconds: f64,
}

impl Summary {
    pub fn count(&mut self, state: &State, changed: bool) {
        match state.result {
            Some(true) => self.succeeded += state.weight,
            Some(false) => self.failed += state.weight,
            None => self.pending += state.weight,
        }
        if changed {
            self.changed +=
                state.changes.get(MERGED_CHANGES).and_then(Value::as_map).map_or(1, |names| names.len());
        }
        if state.fields.contains_key("__parallel__") {
            self.longest_parallel_milliseconds = self.longest_parallel_milliseconds.max(state.milliseconds());
        } else {
            self.serial_milliseconds += state.milliseconds();
        }
    }

    pub fn lines(&self, host: &str, report: Report) -> Vec<String> {
        let Report { options, palette } = report;
        let (passed, total) = (self.succeeded + self.pending, self.succeeded + self.pending + self.failed);
        let largest = self.succeeded.max(self.failed).max(self.pending).max(self.warned);
        let width = "Succeeded: ".len() + if total == 0 { 0 } else { largest.to_string().len() };
        let rule = "-".repeat(width);
        let row = |colour, label: &str, figure: String| {
            palette.paint(colour, &format!("{label}: {figure:>0$}", width - label.len() - 2))
        };
        let failure_colour = if self.failed > 0 { Colour::Red } else { Colour::Cyan };
        let mut lines = vec![
            palette.paint(Colour::Cyan, &format!("\nSummary for {host}\n{rule}")),
            row(Colour::Green, "Succeeded", passed.to_string()) + &self.change_counts(report),
            row(failure_colour, "Failed", self.failed.to_string()),
        ];
        if options.state_output_pct && total > 0 {
            lines.push(row(Colour::Green, "Success %", percentage(passed, total)));
            lines.push(row(failure_colour, "Failure %", percentage(self.failed, total)));
        }
        if self.warned > 0 {
            lines.push(row(Colour::LightRed, "Warnings", self.warned.to_string()));
        }
        lines.push(palette.paint(Colour::Cyan, &format!("{rule}\nTotal states run: {total:>0$}", width - 7)));
        if options.state_output_profile {
            let time = self.serial_milliseconds + self.longest_parallel_milliseconds;
            let (time, unit) = if time > 999.0 { (time / 1000.0, "s") } else { (time, "ms") };
            lines.push(
                palette.paint(Colour::Cyan, &format!("Total run time: {time:>0$.3} {unit}", width - 5)),
            );
        }
        lines
    }

    fn change_counts(&self, report: Report) -> String {
        let counts =
            [(Colour::LightYellow, "unchanged", self.pending), (Colour::Green, "changed", self.changed)];
        let counts: Vec<_> = counts
            .into_iter()
            .filter(|(_, _, count)| *count > 0)
            .map(|(colour, label, count)| report.palette.paint(colour, &format!("{label}={count}")))
            .collect();
        if counts.is_empty() { String::new() } else { format!(" ({})", counts.join(", ")) }
    }
}

fn percentage(part: usize, total: usize) -> String {
    let rounded = format!("{:.2}", part as f64 / total as f64 * 100.0);
    python::str(&rounded.parse::<f64>().ok().into())
}

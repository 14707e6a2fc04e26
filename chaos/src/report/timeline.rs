//! Where things go on the page's timeline, in percent of its width and height.

use std::collections::HashSet;

use serde::Serialize;

use super::Report;
use crate::faults::Need;
use crate::history::{Fault, History, Micros, seconds};
use crate::plan::Plan;

/// The scale of latency, as powers of ten of a microsecond: from 1 ms to 100 s.
const DECADES: (f64, f64) = (3.0, 8.0);
/// Past this, successes are thinned out, so that a long run's page still opens.
const DOTS_MAX: usize = 5000;
/// Past this, faults share the last row and go without labels.
const ROWS_MAX: usize = 8;
const TICKS_MAX: f64 = 12.0;
const TICK_SECONDS: [u64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 900, 3600, 43_200];
/// Roughly what a letter of a label takes.
const LETTER_WIDTH: f64 = 0.62;

#[derive(Serialize)]
pub struct Timeline {
    ticks: Vec<(f64, String)>,
    /// Rows in which no two labels overlap.
    faults: Vec<Vec<Bar>>,
    leaders: Vec<(String, Vec<Bar>)>,
    recovery: Option<Bar>,
    dots: Vec<Dot>,
    /// In the order of the report.
    violations: Vec<f64>,
}

#[derive(Serialize)]
struct Bar {
    x: f64,
    width: f64,
    label: String,
    title: String,
    class: String,
}

#[derive(Serialize)]
struct Dot {
    x: f64,
    y: f64,
    title: String,
    class: &'static str,
}

struct Scale(Micros);

impl Scale {
    fn x(&self, at: Micros) -> f64 {
        rounded(100.0 * at as f64 / self.0 as f64).min(100.0)
    }

    fn bar(&self, began: Micros, ended: Micros, label: String, about: &str, class: String) -> Bar {
        let title = format!("{:.1} to {:.1} s: {about}", seconds(began), seconds(ended));
        Bar { x: self.x(began), width: self.x(ended.saturating_sub(began)), label, title, class }
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let span = seconds(self.0);
        let step =
            TICK_SECONDS.into_iter().find(|step| span / *step as f64 <= TICKS_MAX).unwrap_or(span as u64);
        let tick = |second: u64| (self.x(second * 1_000_000), format!("{second} s"));
        (0..=span as u64).step_by(step as usize).map(tick).collect()
    }
}

fn rounded(percent: f64) -> f64 {
    (percent * 100.0).round() / 100.0
}

impl Timeline {
    pub fn of(plan: &Plan, history: &History, report: &Report) -> Self {
        let scale = Scale(history.end().max(1));
        let leaders =
            plan.scenario.sites.iter().map(|site| (site.name.clone(), terms(history, &site.name, &scale)));
        let recovery = history.recovery.as_ref().map(|recovery| {
            scale.bar(
                recovery.began,
                scale.0,
                String::new(),
                "recovery, and reading everything back",
                String::new(),
            )
        });
        Self {
            ticks: scale.ticks(),
            faults: rows(&history.faults, &scale),
            leaders: leaders.collect(),
            recovery,
            dots: dots(history, report, &scale),
            violations: report.violations().map(|violation| scale.x(violation.at)).collect(),
        }
    }
}

fn rows(faults: &[Fault], scale: &Scale) -> Vec<Vec<Bar>> {
    let mut rows = Vec::<Vec<Bar>>::new();
    for Fault { kind, hosts, began, ended, note, .. } in faults {
        let class = match kind.need() {
            _ if kind.is_procedure() => "procedure",
            Need::Network => "network",
            _ => "machine",
        };
        let whom = if let [only] = &hosts[..] { only.clone() } else { format!("×{}", hosts.len()) };
        let about = format!("{kind} {} {note}", hosts.join(", "));
        let bar = scale.bar(*began, *ended, format!("{kind} {whom}"), &about, class.to_owned());
        let end = |bar: &Bar| bar.x + bar.width.max(bar.label.len() as f64 * LETTER_WIDTH);
        match rows.iter().position(|row| row.last().is_none_or(|last| end(last) <= bar.x)) {
            Some(free) => rows[free].push(bar),
            None if rows.len() < ROWS_MAX => rows.push(vec![bar]),
            None => rows[ROWS_MAX - 1].push(Bar { label: String::new(), ..bar }),
        }
    }
    rows
}

fn terms(history: &History, site: &str, scale: &Scale) -> Vec<Bar> {
    let changes: Vec<_> = history.leaders.iter().filter(|leader| leader.site == site).collect();
    let ends = changes.iter().skip(1).map(|next| next.at).chain([scale.0]);
    let bars = changes.iter().zip(ends).map(|(leader, end)| match &leader.name {
        Some(name) => {
            let short = name.rsplit('-').next().unwrap_or(name).to_owned();
            scale.bar(leader.at, end, short.clone(), &format!("{name} leads, in term {}", leader.term), short)
        }
        None => scale.bar(leader.at, end, String::new(), "no master has a quorum", "nobody".to_owned()),
    });
    bars.collect()
}

/// Those that matter most come last, and so lie on top.
fn dots(history: &History, report: &Report, scale: &Scale) -> Vec<Dot> {
    let proofs: HashSet<_> =
        report.violations().flat_map(|violation| &violation.proof).map(|step| step.number).collect();
    let (stride, mut dots) = (history.operations.len().div_ceil(DOTS_MAX), Vec::new());
    for (number, operation) in history.numbered() {
        let class = match () {
            () if proofs.contains(&number) => "proof",
            () if operation.error.is_some() => "failed",
            () if number % stride == 0 => "done",
            () => continue,
        };
        let took = operation.ended.saturating_sub(operation.began);
        let height =
            ((took as f64).log10().clamp(DECADES.0, DECADES.1) - DECADES.0) / (DECADES.1 - DECADES.0);
        let title = format!(
            "{} on {}, {} ms: {}",
            operation.asked(),
            operation.via,
            took / 1000,
            operation.answered()
        );
        dots.push(Dot { x: scale.x(operation.began), y: rounded(100.0 - 100.0 * height), title, class });
    }
    dots.sort_by_key(|dot| dot.class);
    dots
}

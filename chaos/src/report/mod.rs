//! What a run showed: as data, and from that for terminals, CI and browsers.

mod terminal;
mod timeline;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use crate::check::{self, Finding};
use crate::faults::Kind;
use crate::history::{Fault, History, Micros, Operation, seconds};
use crate::plan::Plan;
use crate::words::counted;
use timeline::Timeline;

/// One fault can break a promise many times over, and the first few say it all.
const VIOLATIONS_SHOWN_MAX: usize = 5;
const ERRORS_SHOWN_MAX: usize = 12;

/// From best to worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Passed,
    /// The run did not reach its end, or could not be judged.
    Incomplete,
    Violated,
}

#[derive(Serialize)]
pub struct Report {
    pub scenario: String,
    pub seed: u64,
    pub verdict: Verdict,
    about: String,
    topology: String,
    repeat: String,
    folder: PathBuf,
    seconds: f64,
    /// From the end of the last fault until all masters voted and all agents answered.
    recovery_seconds: Option<f64>,
    troubles: Vec<String>,
    promises: Vec<Promise>,
    operations: BTreeMap<String, Latency>,
    /// The commonest, with their counts.
    errors: Vec<(usize, String)>,
    faults: Vec<Fault>,
    left_out: BTreeMap<Kind, String>,
}

#[derive(Serialize)]
struct Promise {
    name: &'static str,
    promise: &'static str,
    /// `held`, `violated`, `undecided` or `untested`.
    status: &'static str,
    detail: String,
    checked: usize,
    violations: Vec<Violation>,
}

#[derive(Serialize)]
struct Violation {
    message: String,
    at: Micros,
    proof: Vec<Evidence>,
}

#[derive(Serialize)]
struct Evidence {
    number: usize,
    client: String,
    via: String,
    began: Micros,
    ended: Micros,
    asked: String,
    answered: String,
}

/// The times are of the operations that succeeded.
#[derive(Serialize)]
struct Latency {
    count: usize,
    errors: usize,
    median_ms: Option<u64>,
    p99_ms: Option<u64>,
    max_ms: Option<u64>,
}

impl Report {
    /// Judges the run in `folder`, and writes its reports there.
    pub fn make(folder: &Path) -> Result<Self> {
        let (plan, history) = (Plan::load(folder)?, History::load(folder)?);
        let report = Self::of(&plan, &history, folder);
        let timeline = Timeline::of(&plan, &history, &report);
        let page = render(
            "report.html",
            include_str!("report.html"),
            context! { run => Serde(&report), timeline => Serde(timeline) },
        )?;
        write(folder, "report.html", page)?;
        write(folder, "report.json", serde_json::to_string_pretty(&report)?)?;
        write_junit(folder, std::slice::from_ref(&report)).map(|()| report)
    }

    fn of(plan: &Plan, history: &History, folder: &Path) -> Self {
        let promises: Vec<_> =
            check::judge(history).into_iter().map(|found| Promise::of(found, history)).collect();
        let mut troubles = history.troubles.clone();
        if history.recovery.is_none() && troubles.is_empty() {
            troubles.push("the run was cut short".to_owned());
        }
        let has = |status| promises.iter().any(|promise| promise.status == status);
        let verdict = match () {
            () if has("violated") => Verdict::Violated,
            () if has("undecided") || !troubles.is_empty() => Verdict::Incomplete,
            () => Verdict::Passed,
        };
        let sites = &plan.scenario.sites;
        let masters = counted(sites.iter().map(|site| site.masters).sum(), "master");
        let agents = counted(sites.iter().map(|site| site.agents + site.guests).sum(), "agent");
        let recovered = history.recovery.as_ref().filter(|recovery| recovery.stuck.is_none());
        Self {
            scenario: plan.name.clone(),
            seed: plan.seed,
            verdict,
            about: plan.scenario.about.clone(),
            topology: format!("{}, {masters}, {agents}", counted(sites.len(), "site")),
            repeat: plan.repeat.clone(),
            folder: folder.to_owned(),
            seconds: seconds(history.end()),
            recovery_seconds: recovered
                .map(|recovery| seconds(recovery.ended.saturating_sub(recovery.began))),
            troubles,
            promises,
            operations: latencies(&history.operations),
            errors: commonest_errors(&history.operations),
            faults: history.faults.clone(),
            left_out: plan.left_out.clone(),
        }
    }

    fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.promises.iter().flat_map(|promise| &promise.violations)
    }

    fn operation_count(&self) -> usize {
        self.operations.values().map(|latency| latency.count).sum()
    }
}

impl Promise {
    fn of(finding: Finding, history: &History) -> Self {
        let Finding { name, promise, unit, checked, violations, undecided } = finding;
        let (status, detail) = match undecided {
            _ if !violations.is_empty() => ("violated", counted(violations.len(), "violation")),
            Some(why) => ("undecided", why),
            None if checked == 0 => ("untested", "no evidence".to_owned()),
            None => ("held", counted(checked, unit)),
        };
        let evidence = |number: usize| {
            let operation @ Operation { client, via, began, ended, .. } = &history.operations[number];
            let (asked, answered) = (operation.asked(), operation.answered());
            Evidence {
                number,
                client: client.clone(),
                via: via.clone(),
                began: *began,
                ended: *ended,
                asked,
                answered,
            }
        };
        let shown = violations.into_iter().take(VIOLATIONS_SHOWN_MAX).map(
            |check::Violation { message, at, proof }| Violation {
                message,
                at,
                proof: proof.into_iter().map(evidence).collect(),
            },
        );
        Self { name, promise, status, detail, checked, violations: shown.collect() }
    }
}

fn latencies(operations: &[Operation]) -> BTreeMap<String, Latency> {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    operations.iter().for_each(|operation| by_kind.entry(operation.kind()).or_default().push(operation));
    let latency = |all: Vec<&Operation>| {
        let good = all.iter().filter(|operation| operation.error.is_none());
        let mut times: Vec<_> =
            good.map(|operation| operation.ended.saturating_sub(operation.began) / 1000).collect();
        times.sort_unstable();
        let at = |percent: usize| times.get(times.len().saturating_sub(1) * percent / 100).copied();
        Latency {
            count: all.len(),
            errors: all.len() - times.len(),
            median_ms: at(50),
            p99_ms: at(99),
            max_ms: at(100),
        }
    };
    by_kind.into_iter().map(|(kind, all)| (kind, latency(all))).collect()
}

fn commonest_errors(operations: &[Operation]) -> Vec<(usize, String)> {
    let mut counts = BTreeMap::<_, usize>::new();
    operations
        .iter()
        .flat_map(|operation| &operation.error)
        .for_each(|error| *counts.entry(error).or_default() += 1);
    let mut errors: Vec<_> = counts.into_iter().map(|(error, count)| (count, error.clone())).collect();
    errors.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
    errors.truncate(ERRORS_SHOWN_MAX);
    errors
}

/// The sum of some runs.
#[derive(Serialize)]
pub struct Summary {
    pub verdict: Verdict,
    /// Runs that go on side by side each count in full.
    run_seconds: f64,
    operations: usize,
    faults: BTreeMap<Kind, usize>,
    /// For each promise, how many things could have broken it.
    checked: BTreeMap<&'static str, usize>,
    longest_recovery_seconds: f64,
    pub runs: Vec<Report>,
}

impl Summary {
    pub fn of(runs: Vec<Report>) -> Self {
        let (mut faults, mut checked) = (BTreeMap::new(), BTreeMap::new());
        for run in &runs {
            run.faults.iter().for_each(|fault| *faults.entry(fault.kind).or_default() += 1);
            run.promises
                .iter()
                .for_each(|promise| *checked.entry(promise.name).or_default() += promise.checked);
        }
        Self {
            verdict: runs.iter().map(|run| run.verdict).max().unwrap_or_default(),
            run_seconds: runs.iter().map(|run| run.seconds).sum(),
            operations: runs.iter().map(Report::operation_count).sum(),
            faults,
            checked,
            longest_recovery_seconds: runs.iter().filter_map(|run| run.recovery_seconds).fold(0.0, f64::max),
            runs,
        }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        write(folder, "summary.json", serde_json::to_string_pretty(self)?)?;
        write_junit(folder, &self.runs)
    }
}

fn write_junit(folder: &Path, runs: &[Report]) -> Result<()> {
    write(
        folder,
        "junit.xml",
        render("junit.xml", include_str!("junit.xml"), context! { runs => Serde(runs) })?,
    )
}

/// The name's ending turns escaping on.
fn render(name: &str, template: &str, values: minijinja::Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("seconds", |micros: Micros| format!("{:.2}", seconds(micros)));
    Ok(templates.render_named_str(name, template, values)?)
}

fn write(folder: &Path, name: &str, text: String) -> Result<()> {
    let path = folder.join(name);
    fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
}

//! The state engine: takes the steps of a plan in order, and gathers what each state reports.

mod announce;
mod call;
mod guards;
mod keywords;
pub mod lock;
pub mod pauses;
mod prepare;
mod replay;
mod report;
mod requisites;
mod slots;

use std::collections::{HashSet, VecDeque};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use brine_proto::{Map, Value};
use brine_sls::compile::{Chunk, Kind, Listener, Plan, Step, Unheard};
use brine_sls::python;

pub use call::reload_pillar;
pub use keywords::Keywords;
pub use prepare::{Prepared, check_chunk, refusal};

use crate::bridge::states::History;
use crate::bridge::{self, Kind as Provided};
use crate::state::{Mode, Required, Running};
use crate::states::STATES;
use crate::system::survey::Progress;
use crate::{Context, Outcome, PillarQuery, Result};
use call::{Call, Task};
use report::Report;
use requisites::{Awaited, Verdict};

/// The most `parallel` states that run at once, unless `state_max_parallel` is lower.
const PARALLEL_MAX: usize = 256;

/// As much as a main thread has, since a parallel state may render templates.
const PARALLEL_STACK: usize = 8 << 20;

/// The state modules that react to `watch` and `listen`. For all others `watch` is `require`.
pub const WATCHING_MODULES: &[&str] = &[
    "cmd",
    "docker_container",
    "docker_image",
    "event",
    "module",
    "mount",
    "pkg",
    "service",
    "supervisord",
    "test",
];

/// Whether a module in Python reacts is found out only when it should.
pub fn has_watch(context: &Context, module: &str) -> bool {
    WATCHING_MODULES.contains(&module)
        || STATES.module(module).next().is_none()
        || bridge::seems_defined(context, Provided::State, &format!("{module}.mod_watch"))
}

pub struct Options {
    pub mode: Mode,
    /// Report success for each state without calling it.
    pub mock: bool,
    /// How to compile the pillar again for `reload_pillar`.
    pub pillar: PillarQuery,
}

pub struct Results {
    /// Each state's return, by its tag.
    pub returns: Map,
    pub succeeded: bool,
}

/// Runs a plan. Only a lack of threads is an error: a state that fails is a result.
pub fn run(plan: &Plan, context: &Context, options: &Options) -> Result<Results> {
    plan.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    context.memo::<Progress>().begin(&plan.chunks);
    let cells = || plan.chunks.iter().map(|_| OnceLock::new()).collect();
    let run = Run { plan, context, options, runs: cells(), probes: cells(), halted: AtomicBool::new(false) };
    run.take_steps()?;
    pauses::forget(context);
    let reactions = run.notify_listeners();
    let succeeded = run.failures_are_handled() && !reactions.iter().any(|(_, report)| report.failed());

    let mut runs = run.runs;
    let in_order = plan.steps.iter().filter_map(|step| match *step {
        Step::Run(index) => Some((plan.chunks[index].tag(), runs[index].take()?)),
        Step::Probe(_) => None,
    });
    let numbered = in_order.chain(reactions).enumerate();
    let returns: Map = numbered.map(|(number, (tag, report))| (tag, report.into_return(number))).collect();
    Ok(Results { succeeded: succeeded && !returns.is_empty(), returns })
}

fn flag(chunk: &Chunk, name: &str) -> Option<bool> {
    chunk.args.get(name).map(Value::is_truthy)
}

struct Run<'a> {
    plan: &'a Plan,
    context: &'a Context,
    options: &'a Options,
    /// Each chunk's report. A state that needs one waits for it, which is all the scheduling there is.
    runs: Vec<OnceLock<Report>>,
    /// The reports of the dry runs that `prereq` asks for.
    probes: Vec<OnceLock<Report>>,
    /// A `failhard` state has failed.
    halted: AtomicBool,
}

impl Run<'_> {
    fn take_steps(&self) -> Result<()> {
        let setting = self.context.settings().get("state_max_parallel").and_then(Value::as_i64);
        let limit =
            setting.filter(|limit| *limit > 0).map_or(PARALLEL_MAX, |limit| PARALLEL_MAX.min(limit as usize));
        thread::scope(|scope| {
            let mut threads = VecDeque::<thread::ScopedJoinHandle<()>>::new();
            let may_proceed = |step: &&Step| {
                !self.halted.load(Ordering::SeqCst)
                    && pauses::may_proceed(self.context, &self.plan.chunks[step.chunk()].id)
            };
            for &step in self.plan.steps.iter().take_while(may_proceed) {
                if !matches!(step, Step::Run(index) if flag(&self.plan.chunks[index], "parallel") == Some(true))
                {
                    self.take(step);
                    continue;
                }
                threads.retain(|thread| !thread.is_finished());
                if threads.len() >= limit {
                    // The oldest waits for none of the others, so it will end.
                    threads.pop_front().map(|oldest| oldest.join());
                }
                threads.push_back(thread::Builder::new().stack_size(PARALLEL_STACK).spawn_scoped(
                    scope,
                    move || {
                        call::separate_umask();
                        self.take(step);
                    },
                )?);
            }
            Ok(())
        })
    }

    fn take(&self, step: Step) {
        let chunk = &self.plan.chunks[step.chunk()];
        let (requisites, cell, mode) = match step {
            Step::Run(index) => (&chunk.requisites[..], &self.runs[index], self.options.mode),
            Step::Probe(index) => (chunk.probe_requisites(), &self.probes[index], Mode::Test),
        };
        let awaited: Vec<_> = requisites
            .iter()
            .map(|requisite| {
                let reports = if requisite.kind == Kind::Prereq { &self.probes } else { &self.runs };
                let (chunk, report) = (&self.plan.chunks[requisite.on], reports[requisite.on].wait());
                Awaited { kind: requisite.kind, chunk, report }
            })
            .collect();
        let report = match requisites::verdict(&awaited) {
            Verdict::Skip(outcome) => Report::skipped(chunk, outcome),
            Verdict::Run { triggered } => {
                let requires = awaited.iter().map(Awaited::describe).collect();
                self.call(chunk, requires, mode, if triggered { Task::RunOrReact } else { Task::Run })
            }
        };
        if let Step::Run(index) = step
            && !report.is_recalled
        {
            announce::result(self.context, self.plan, index, &report);
        }
        self.halt_if_fatal(chunk, &report, mode);
        cell.get_or_init(|| report);
    }

    fn call(&self, chunk: &Chunk, requires: Vec<Required>, mode: Mode, task: Task) -> Report {
        let call = |step| self.call_as(step, chunk, requires, mode, task);
        match self.context.upstream().conductor() {
            Some(conductor) => replay::once(&*conductor, chunk, call),
            None => call(String::new()),
        }
    }

    fn call_as(
        &self,
        step: String,
        chunk: &Chunk,
        requires: Vec<Required>,
        mode: Mode,
        task: Task,
    ) -> Report {
        let text = |name| chunk.args.get(name).filter(|value| !value.is_null()).map(python::str);
        let own_env = text("saltenv").filter(|_| !self.context.is_set("lock_saltenv"));
        let state = Running {
            module: chunk.state.clone(),
            id: chunk.id.clone(),
            step,
            sls: chunk.sls.clone(),
            env: own_env.or_else(|| chunk.env.clone()),
            runas: text("runas"),
            requires,
        };
        Call {
            chunk,
            run: self.context,
            context: self.context.in_state(state),
            options: self.options,
            mode,
            task,
            record_history: &|| self.record_history(),
        }
        .report()
    }

    fn record_history(&self) {
        let history = self.context.memo::<History>();
        history.lowstate.get_or_init(|| self.plan.to_value());
        let mut returns = history.returns.lock();
        for step in &self.plan.steps {
            if let (Step::Run(index), Some(report)) = (step, self.runs[step.chunk()].get()) {
                let number = returns.len();
                let returned = || report.clone().into_return(number).into();
                returns.entry(self.plan.chunks[*index].tag().into()).or_insert_with(returned);
            }
        }
    }

    fn halt_if_fatal(&self, chunk: &Chunk, report: &Report, mode: Mode) {
        let is_fatal = || flag(chunk, "failhard").unwrap_or_else(|| self.context.is_set("failhard"));
        if mode == Mode::Apply && report.failed() && is_fatal() {
            self.halted.store(true, Ordering::SeqCst);
        }
    }

    fn changed(&self, index: usize) -> bool {
        self.runs[index].get().is_some_and(Report::changed)
    }

    /// Lets each state whose `listen` heard a change react, once.
    fn notify_listeners(&self) -> Vec<(String, Report)> {
        let mut reactions = Vec::new();
        let mut notified = HashSet::new();
        for &Listener { chunk, to } in &self.plan.listeners {
            if self.changed(to) && notified.insert(chunk) {
                let chunk = &self.plan.chunks[chunk];
                let mut report = self.call(chunk, Vec::new(), self.options.mode, Task::React);
                let id = format!("listener_{}", chunk.id);
                let tag = format!("{}_|-{id}_|-{}_|-mod_watch", chunk.state, python::str(&chunk.name));
                report.id = Some(id);
                reactions.push((tag, report));
            }
        }
        for Unheard { state, name, if_changed } in &self.plan.unheard {
            if if_changed.is_none_or(|index| self.changed(index)) {
                let outcome = Outcome::failed(format!("Referenced state {state}: {name} does not exist"));
                let report = Report::detached(format!("listen_{state}:{name}"), outcome);
                reactions
                    .push((format!("Listen_Error_|-listen_{name}_|-listen_{state}_|-Listen_Error"), report));
            }
        }
        reactions
    }

    /// A failure does not fail the run if a state with `onfail_stop: False` has mended it.
    fn failures_are_handled(&self) -> bool {
        let result = |index: usize| self.runs[index].get().and_then(|report| report.outcome.result);
        let handlers = self.plan.chunks.iter().enumerate().filter(|(index, chunk)| {
            flag(chunk, "onfail_stop") == Some(false) && result(*index) == Some(true)
        });
        let requisites = handlers.flat_map(|(_, chunk)| &chunk.requisites);
        let handled: HashSet<_> = requisites
            .filter(|requisite| requisite.kind == Kind::OnFail)
            .map(|requisite| requisite.on)
            .collect();
        (0..self.runs.len()).all(|index| result(index) != Some(false) || handled.contains(&index))
    }
}

//! Calling one state, with its conditions and retries.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value};
use brine_sls::compile::Chunk;
use brine_sls::python;
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::umask;

use super::guards::{self, Guards};
use super::keywords::Schedule;
use super::prepare::Prepared;
use super::report::Report;
use super::{Keywords, Options, slots};
use crate::functions::matching::matches;
use crate::job::without_panic;
use crate::state::{Bound, Mode};
use crate::system::survey::Progress;
use crate::{Context, FromValue, Outcome, PillarQuery, Result, grains};

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Run,
    /// For `watch`: run, and react unless that changed something.
    RunOrReact,
    /// For `listen`.
    React,
}

pub struct Call<'a> {
    pub chunk: &'a Chunk,
    /// The run's context, and the state's own.
    pub run: &'a Context,
    pub context: Context,
    pub options: &'a Options,
    pub mode: Mode,
    pub task: Task,
    /// Makes the run so far known to a state in Python.
    pub record_history: &'a dyn Fn(),
}

/// Gives this thread a umask of its own. Where a container forbids that, it goes on sharing the process's.
pub fn separate_umask() {
    if let Err(error) = unshare(CloneFlags::CLONE_FS) {
        tracing::debug!("parallel states share one umask: {error}");
    }
}

/// An error or a panic fails the state, and no more than that.
fn contained(work: impl FnOnce() -> Result<Outcome>) -> Outcome {
    without_panic(work).unwrap_or_else(|error| Outcome::failed(format!("{error:#}")))
}

impl Call<'_> {
    pub fn report(&self) -> Report {
        let Chunk { state, function, id, .. } = self.chunk;
        tracing::info!("Running state {state}.{function} for [{id}]");
        let report = Report::timed(self.chunk, || {
            contained(|| Ok(self.carry_out(&Prepared::new(self.run, self.chunk)?)))
        });
        if report.failed() {
            tracing::error!("State {state}.{function} failed for [{id}]");
        }
        if self.mode == Mode::Apply && (report.changed() || report.failed()) {
            self.run.memo::<Progress>().disturb();
        }
        report
    }

    fn carry_out(&self, prepared: &Prepared) -> Outcome {
        let attempt = || contained(|| self.attempt(prepared));
        let mut outcome = match &prepared.keywords.retry.0 {
            Some(schedule) => self.retry(schedule, attempt),
            None => attempt(),
        };
        outcome.warnings.extend(prepared.warnings.iter().map(ToString::to_string));
        self.tell_python(&prepared.keywords, &outcome);
        if let Err(error) = self.reload(&prepared.keywords) {
            outcome.result = Some(false);
            outcome.comment += &format!("\n{error:#}");
        }
        outcome
    }

    fn retry(&self, schedule: &Schedule, attempt: impl Fn() -> Outcome) -> Outcome {
        let mut outcome = attempt();
        if self.mode == Mode::Test {
            outcome.comment += &format!("  {}", schedule.forecast());
            return outcome;
        }
        let mut history = String::new();
        for number in 1..schedule.attempts {
            if outcome.result == Some(schedule.until) {
                break;
            }
            history += &format!(
                "Attempt {number}: Returned a result of \"{}\", with the following comment: \"{}\"\n",
                python::str(&outcome.result.into()),
                outcome.comment,
            );
            std::thread::sleep(schedule.pause());
            outcome = attempt();
        }
        Outcome { comment: history + &outcome.comment, ..outcome }
    }

    fn attempt(&self, prepared: &Prepared) -> Result<Outcome> {
        if let Some(outcome) = self.forbidden()? {
            return Ok(outcome);
        }
        let mut guards = Guards::new(&self.context, &prepared.keywords, &self.chunk.args);
        let mut outcome = match self.decide(prepared, || guards.skip())? {
            Some(skipped) => skipped,
            None if self.options.mock => Outcome::ok("Not called, mocked"),
            None => self.call_state(prepared)?,
        };
        outcome.warnings.append(&mut guards.warnings);
        guards::overrule(&self.context, &prepared.keywords.check_cmd, &mut outcome)?;
        Ok(outcome)
    }

    /// A step that an earlier master had begun is not skipped, though its own work may have met its conditions.
    fn decide(
        &self,
        prepared: &Prepared,
        skip: impl FnOnce() -> Result<Option<Outcome>>,
    ) -> Result<Option<Outcome>> {
        let Keywords { onlyif, unless, creates, .. } = &prepared.keywords;
        let is_guarded = onlyif.is_some() || unless.is_some() || creates.is_some();
        if !is_guarded || self.context.upstream().conductor().is_none() {
            return skip();
        }
        let (conductor, key) = crate::conductor::next_turn(&self.context)?;
        if conductor.recall(&key)?.is_some() {
            return Ok(None);
        }
        match skip()? {
            None => conductor.note(&key, true.into()).map(|()| None),
            skipped => Ok(skipped),
        }
    }

    /// What `state.disable` or `global_state_conditions` has to say against the state.
    fn forbidden(&self) -> Result<Option<Outcome>> {
        let full = format!("{}.{}", self.chunk.state, self.chunk.function);
        if let Some(glob) = grains::disabled_runs(self.run).iter().find(|glob| python::fnmatch(glob, &full)) {
            bail!(
                "The state function \"{full}\" is currently disabled by \"{glob}\", to re-enable, run state.enable {glob}."
            );
        }
        let Some(conditions) = self.run.settings().get("global_state_conditions") else { return Ok(None) };
        let mut met = None;
        for targets in ["*", &self.chunk.state, &full].into_iter().filter_map(|scope| conditions.get(scope)) {
            for target in Vec::from_value(targets.clone())? {
                met = met.max(Some(matches(self.run, "compound", &target)?));
            }
        }
        Ok((met == Some(false))
            .then(|| Outcome::pending("Failed to meet global state conditions. State not called.")))
    }

    fn call_state(&self, prepared: &Prepared) -> Result<Outcome> {
        let mut args = prepared.args.clone();
        slots::fill(self.run, &mut args)?;
        let filled_name = args.get("name").filter(|name| **name != self.chunk.name).cloned();
        let state = prepared.bind(args)?;
        if prepared.is_python() {
            (self.record_history)();
        }
        let usual_umask = prepared.keywords.umask.as_ref().map(|wanted| umask(wanted.0));
        let mut outcome = contained(|| self.perform(&*state));
        usual_umask.map(umask);
        if let Some(name) = filled_name {
            outcome.extra.entry("name".into()).or_insert(name);
        }
        Ok(outcome)
    }

    fn perform(&self, state: &dyn Bound) -> Result<Outcome> {
        let react = || state.run_reaction(&self.context, self.mode);
        if self.task == Task::React {
            let Chunk { state, function, .. } = self.chunk;
            return react()?.with_context(|| {
                format!("{state}.{function} cannot react to `listen`: it has no mod_watch")
            });
        }
        let outcome = state.run(&self.context, self.mode)?;
        let declines = outcome.extra.get("skip_watch").is_some_and(Value::is_truthy);
        if self.task == Task::RunOrReact && outcome.changes.is_empty() && !declines {
            return Ok(react()?.unwrap_or(outcome));
        }
        Ok(outcome)
    }

    /// Python's modules decide what they can do as they are loaded, so a new package calls for loading them again.
    fn tell_python(&self, keywords: &Keywords, outcome: &Outcome) {
        let has_changed = self.mode == Mode::Apply && !outcome.changes.is_empty();
        let has_installed = ["pkg", "pip"].contains(&self.chunk.state.as_str())
            || self.chunk.name.as_str().is_some_and(|name| name.ends_with(".py"));
        if keywords.force_reload_modules || has_changed && (keywords.reload_modules || has_installed) {
            self.run.bridge().reload();
        }
        if has_changed {
            self.run.bridge().note_change();
        }
    }

    fn reload(&self, keywords: &Keywords) -> Result<()> {
        if keywords.reload_grains {
            self.run.set_grains(grains::gather(self.run.settings())?);
        }
        if keywords.reload_pillar {
            reload_pillar(self.run, self.options)?;
        }
        Ok(())
    }
}

/// Compiles a run's pillar again, with its present grains.
pub fn reload_pillar(run: &Context, options: &Options) -> Result<()> {
    let query = PillarQuery { grains: Map::clone(&run.grains()), ..options.pillar.clone() };
    let pillar = run.upstream().pillar(&query)?;
    if let Some(problems) = pillar.get("_errors") {
        bail!("the pillar failed to render again, so the old one stays: {}", python::str(problems));
    }
    run.set_pillar(Arc::new(pillar));
    Ok(())
}

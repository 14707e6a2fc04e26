//! A plan: chunks with resolved requisites, and the order in which to run them.

use std::cmp::Ordering;
use std::collections::HashSet;

use brine_proto::{Settings, Value};
use serde::Deserialize;

use super::chunk::Chunk;
use super::extend::Excluded;
use super::high::High;
use super::index::Index;
use super::keywords::Kind;
use super::resolve::Resolver;
use super::{lower, order};
use crate::{Error, Errors};

/// How many findings get a "did you mean", which costs a pass over all states.
const HINTS_MAX: usize = 20;

/// How many references to missing states are described. A loop can make thousands from one slip.
const DESCRIBED_MAX: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub chunks: Vec<Chunk>,
    /// Every step comes after all that it depends on.
    pub steps: Vec<Step>,
    /// In the order in which they react, after the last step.
    pub listeners: Vec<Listener>,
    pub unheard: Vec<Unheard>,
    /// Requisites that name nothing, of the kinds for which Salt starts the run all the same.
    pub warnings: Errors,
}

/// What to do with the chunk at an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Run(usize),
    /// A dry run, for the chunks that name this one in `prereq`.
    Probe(usize),
}

/// `chunk` reacts if the chunk `to` changed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listener {
    pub chunk: usize,
    pub to: usize,
}

/// A `listen` or `listen_in` that names no state, which is reported as a failed result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unheard {
    pub state: String,
    pub name: String,
    /// For `listen_in`, the chunk without whose changes nothing is reported.
    pub if_changed: Option<usize>,
}

impl Step {
    pub fn chunk(self) -> usize {
        let (Self::Run(index) | Self::Probe(index)) = self;
        index
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    disabled_requisites: Vec<String>,
}

impl High {
    /// `has_watch` says whether a state module can react to the changes that it watches.
    pub fn plan(self, settings: &Settings, has_watch: &dyn Fn(&str) -> bool) -> Result<Plan, Errors> {
        let (plan, errors) = self.draft(settings, has_watch);
        plan.warnings.iter().for_each(|warning| tracing::info!("{warning}"));
        if errors.is_empty() { Ok(plan) } else { Err(errors) }
    }

    /// Like [`High::plan`], but also gives the chunks where there are errors. Such a plan must not be run.
    pub fn draft(mut self, settings: &Settings, has_watch: &dyn Fn(&str) -> bool) -> (Plan, Errors) {
        let mut findings = Findings { incomplete: self.incomplete, ..Findings::default() };
        let options: Options =
            settings.view().map_err(|error| findings.errors.push(error.into())).unwrap_or_default();
        let excluded = Excluded::of(&self);
        self.apply_extensions(&excluded, &mut findings);
        let malformed = self.verify();
        findings.incomplete |= !malformed.is_empty();
        findings.errors.extend(malformed);
        self.apply_inverses(&excluded, &options.disabled_requisites, &mut findings);

        let mut chunks = Vec::new();
        for (id, declaration) in
            self.declarations.into_iter().filter(|(id, declared)| !excluded.has(id, declared))
        {
            for (module, state) in declaration.states {
                chunks.extend(lower::chunks(&id, module, state, &declaration.origin));
            }
        }
        chunks.iter_mut().filter(|chunk| !has_watch(&chunk.state)).for_each(Chunk::watch_as_require);

        let index = Index::new(&chunks, &self.stateless);
        let mut resolver = Resolver { chunks: &chunks, index, findings: &mut findings };
        let graph = resolver.graph(&options.disabled_requisites);
        let sorted = order::sort(&graph, &chunks);
        let (listeners, unheard) = resolver.listeners(&sorted.steps);
        for (index, (chunk, order)) in chunks.iter_mut().zip(sorted.orders).enumerate() {
            (chunk.requisites, chunk.probe_requisites) = graph.requisites(index);
            chunk.order = order;
        }
        findings.errors.extend(sorted.cycles);
        findings.drop_repeats();
        (
            Plan { chunks, steps: sorted.steps, listeners, unheard, warnings: findings.warnings },
            findings.errors,
        )
    }
}

impl Plan {
    /// What `state.show_lowstate` prints. As in Salt, a chunk appears once more for its dry run.
    pub fn to_value(&self) -> Value {
        self.steps.iter().map(|step| self.chunks[step.chunk()].to_value()).collect()
    }

    /// Keeps only the steps of the state `id` and of what it depends on. None remain if there is no such state.
    pub fn only(mut self, id: &str) -> Self {
        let wanted = (0..self.chunks.len()).filter(|index| self.chunks[*index].id == id);
        let (mut pending, mut needed): (Vec<_>, _) = (wanted.map(Step::Run).collect(), HashSet::new());
        while let Some(step) = pending.pop() {
            let requisites = match step {
                _ if !needed.insert(step) => continue,
                Step::Run(index) => &self.chunks[index].requisites,
                Step::Probe(index) => self.chunks[index].probe_requisites(),
            };
            pending.extend(requisites.iter().map(|requisite| match requisite.kind {
                Kind::Prereq => Step::Probe(requisite.on),
                _ => Step::Run(requisite.on),
            }));
        }
        self.steps.retain(|step| needed.contains(step));
        Self { listeners: Vec::new(), unheard: Vec::new(), ..self }
    }
}

/// What the passes of the compiler found wrong.
#[derive(Default)]
pub(super) struct Findings {
    pub errors: Errors,
    warnings: Errors,
    /// Whether states were lost to other errors, so that one which is missing may only follow from those.
    incomplete: bool,
}

impl Findings {
    /// Reports a state that is not there. `describe` is told whether to look for a likely spelling.
    pub fn missing(&mut self, describe: impl FnOnce(bool) -> Error) {
        if !self.incomplete {
            Self::add(&mut self.errors, describe);
        }
    }

    /// Like [`Findings::missing`], where that does not stop the run.
    pub fn ignored(&mut self, describe: impl FnOnce(bool) -> Error) {
        if !self.incomplete {
            Self::add(&mut self.warnings, describe);
        }
    }

    /// Keeps one finding for each place, since a template's loop repeats its slips.
    fn drop_repeats(&mut self) {
        for list in [&mut self.errors, &mut self.warnings] {
            let mut seen = HashSet::new();
            list.retain(|error| {
                error.at.as_ref().is_none_or(|at| seen.insert((at.file.clone(), at.line, at.column)))
            });
        }
    }

    fn add(list: &mut Errors, describe: impl FnOnce(bool) -> Error) {
        match list.len().cmp(&DESCRIBED_MAX) {
            Ordering::Less => list.push(describe(list.len() < HINTS_MAX)),
            Ordering::Equal => list.push(Error::new("Further references to missing states are not listed")),
            Ordering::Greater => {}
        }
    }
}

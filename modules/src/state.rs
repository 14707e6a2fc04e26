//! What a state is: typed arguments that observe the machine, plan a change, and apply it.
//!
//! Under `test=True` the engine stops after the plan, so no state reads that flag.

use brine_proto::Map;

use crate::arguments::{Given, Signature};
use crate::table::Entry;
use crate::{Arguments, Context, Result};

/// An error from any step fails the state, with the error as its comment.
pub trait State: Arguments {
    type Seen;
    type Change;

    /// Looks at the machine, and changes nothing.
    fn observe(&self, context: &Context) -> Result<Self::Seen>;

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Self::Change>>;

    fn apply(&self, change: Self::Change, context: &Context) -> Result<Outcome>;

    /// What `test=True` reports in place of `apply`, for the rare state that must run something to know.
    fn preview(&self, _change: Self::Change, planned: Outcome, _context: &Context) -> Result<Outcome> {
        Ok(planned)
    }

    /// What to do when a watched state has changed and this one has not: Salt's `mod_watch`. With `None`,
    /// `watch` is only a `require`. A module that reacts is also listed in the engine's `WATCHING_MODULES`.
    fn react(&self, _context: &Context) -> Result<Option<Plan<Self::Change>>> {
        Ok(None)
    }
}

pub enum Plan<Change> {
    /// There is nothing to apply.
    Settled(Outcome),
    /// `preview` is what `test=True` reports in place of applying `change`.
    Pending { change: Change, preview: Outcome },
}

impl<Change> Plan<Change> {
    /// The machine is as it should be.
    pub fn done(comment: impl Into<String>) -> Self {
        Self::Settled(Outcome::ok(comment))
    }

    /// `comment` and `changes` say what would happen.
    pub fn change(change: Change, comment: impl Into<String>, changes: Map) -> Self {
        Self::Pending { change, preview: Outcome::pending(comment).with_changes(changes) }
    }
}

/// What a state reports.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// `None` when it would make changes, under `test=True`.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    /// Further keys of the return, such as `skip_watch`.
    pub extra: Map,
}

impl Outcome {
    pub fn new(result: Option<bool>, comment: impl Into<String>) -> Self {
        Self { result, comment: comment.into(), ..Self::default() }
    }

    pub fn ok(comment: impl Into<String>) -> Self {
        Self::new(Some(true), comment)
    }

    pub fn failed(comment: impl Into<String>) -> Self {
        Self::new(Some(false), comment)
    }

    pub fn pending(comment: impl Into<String>) -> Self {
        Self::new(None, comment)
    }

    pub fn with_changes(self, changes: Map) -> Self {
        Self { changes, ..self }
    }
}

/// Whether a plan is applied, or only shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Apply,
    Test,
}

/// A state with its arguments bound, as the engine sees it.
pub trait Bound {
    fn run(&self, context: &Context, mode: Mode) -> Result<Outcome>;

    fn run_reaction(&self, context: &Context, mode: Mode) -> Result<Option<Outcome>>;
}

impl<S: State> Bound for S {
    fn run(&self, context: &Context, mode: Mode) -> Result<Outcome> {
        carry_out(self, self.plan(self.observe(context)?)?, context, mode)
    }

    fn run_reaction(&self, context: &Context, mode: Mode) -> Result<Option<Outcome>> {
        self.react(context)?.map(|plan| carry_out(self, plan, context, mode)).transpose()
    }
}

fn carry_out<S: State>(state: &S, plan: Plan<S::Change>, context: &Context, mode: Mode) -> Result<Outcome> {
    match (plan, mode) {
        (Plan::Settled(outcome), _) => Ok(outcome),
        (Plan::Pending { change, preview }, Mode::Test) => state.preview(change, preview, context),
        (Plan::Pending { change, .. }, Mode::Apply) => state.apply(change, context),
    }
}

/// A row of the table of states.
pub struct StateEntry {
    pub name: &'static str,
    pub signature: Signature,
    pub bind: fn(&mut Given) -> Result<Box<dyn Bound>>,
}

/// The row for `S` under `name`. A state with an alias has two rows.
pub const fn state<S: State + 'static>(name: &'static str) -> StateEntry {
    StateEntry { name, signature: S::SIGNATURE, bind: |given| Ok(Box::new(S::bind(given)?)) }
}

impl Entry for StateEntry {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name)
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }
}

/// The state that is being run, for the few that need more than their arguments.
#[derive(Clone, Debug, Default)]
pub struct Running {
    pub module: String,
    pub id: String,
    /// In an orchestration, the key under which this call is noted.
    pub step: String,
    pub sls: Option<String>,
    pub env: Option<String>,
    /// The global `runas` argument: the user for any command that names none.
    pub runas: Option<String>,
    /// The states that it waits for, by any requisite.
    pub requires: Vec<Required>,
}

#[derive(Clone, Debug)]
pub struct Required {
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    /// It is watched, and has changed.
    pub triggered: bool,
}

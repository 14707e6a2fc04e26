//! `salt`: the steps of an orchestration.

mod jobs;
mod on_master;

use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Taken<jobs::States>>("state"),
    state::<Taken<jobs::Function>>("function"),
    state::<Taken<on_master::Runner>>("runner"),
    state::<Taken<on_master::ParallelRunners>>("parallel_runners"),
    state::<Taken<on_master::Wheel>>("wheel"),
    state::<Taken<on_master::WaitForEvent>>("wait_for_event"),
];

/// A state that is always carried out.
trait Step: Arguments {
    fn take(&self, context: &Context) -> Result<Outcome>;

    /// What `test=True` reports.
    fn rehearse(&self, context: &Context) -> Result<Outcome>;
}

struct Taken<S>(S);

impl<S: Step> Arguments for Taken<S> {
    const SIGNATURE: crate::arguments::Signature = S::SIGNATURE;

    fn bind(given: &mut crate::arguments::Given) -> Result<Self> {
        S::bind(given).map(Self)
    }
}

impl<S: Step> State for Taken<S> {
    type Seen = ();
    type Change = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan::Pending { change: (), preview: Outcome::default() })
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        self.0.take(context)
    }

    fn preview(&self, (): (), _: Outcome, context: &Context) -> Result<Outcome> {
        self.0.rehearse(context)
    }
}

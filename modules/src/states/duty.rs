//! What the `schedule` and `beacon` states share: each plans one edit of the agent's entries.

use brine_proto::Map;

use crate::arguments::{Given, Signature};
use crate::duties::Duty;
use crate::{Arguments, Context, Outcome, Plan, Result, State};

pub struct Edit {
    pub duty: Duty,
    pub changes: Map,
    pub save: bool,
}

/// With what to report once the edit is made.
pub type Planned = Plan<(Edit, Outcome)>;

impl Edit {
    pub fn planned(self, preview: String, done: String, changes: Map) -> Planned {
        Plan::change((self, Outcome::ok(done).with_changes(changes.clone())), preview, changes)
    }
}

pub trait Planner: Arguments {
    fn plan(&self, context: &Context) -> Result<Planned>;
}

pub struct Editing<P>(P);

impl<P: Planner> Arguments for Editing<P> {
    const SIGNATURE: Signature = P::SIGNATURE;

    fn bind(given: &mut Given) -> Result<Self> {
        P::bind(given).map(Self)
    }
}

impl<P: Planner> State for Editing<P> {
    type Seen = Planned;
    type Change = (Edit, Outcome);

    fn observe(&self, context: &Context) -> Result<Planned> {
        self.0.plan(context)
    }

    fn plan(&self, planned: Planned) -> Result<Planned> {
        Ok(planned)
    }

    fn apply(
        &self,
        (Edit { duty, changes, save }, done): Self::Change,
        context: &Context,
    ) -> Result<Outcome> {
        duty.change(context, changes, save).map(|()| done)
    }
}

//! `test`: states that only report, for trying out requisites and for messages.

use brine_proto::Map;

use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<ShowNotification>("show_notification")];

/// Shows a message in the run's output.
#[derive(Arguments)]
#[arguments(lenient)]
struct ShowNotification {
    name: String,
    /// The message.
    text: String,
}

impl State for ShowNotification {
    type Seen = ();
    type Change = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan::done(&self.text))
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        Ok(Outcome::ok("Watch statement fired."))
    }

    fn react(&self, _: &Context) -> Result<Option<Plan<()>>> {
        Ok(Some(Plan::change((), &self.name, Map::new())))
    }
}

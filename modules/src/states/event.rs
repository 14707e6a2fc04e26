//! `event`: sending an event from a state run.

use brine_proto::{Map, map};

use crate::functions::event::Message;
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] =
    &[state::<Send>("send"), state::<Send>("fire_master"), state::<Wait>("wait")];

/// Sends an event to the masters.
#[derive(Arguments)]
struct Send {
    /// The tag.
    name: String,
    #[arg(flatten)]
    message: Message,
    /// Report the event as a change.
    #[arg(default = true)]
    show_changed: bool,
    /// Further entries of the data.
    #[arg(extra)]
    kwargs: Map,
}

impl Send {
    fn changes(&self) -> Map {
        let changes = || map! { "tag" => &self.name, "data" => self.message.data.clone() };
        self.show_changed.then(changes).unwrap_or_default()
    }
}

impl State for Send {
    type Seen = ();
    type Change = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan::change((), "Event would have been fired", self.changes()))
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        let outcome = match self.message.send(context, &self.name, self.kwargs.clone())? {
            true => Outcome::ok("Event fired"),
            false => Outcome::failed("There are no masters to send the event to"),
        };
        Ok(outcome.with_changes(self.changes()))
    }

    fn react(&self, _: &Context) -> Result<Option<Plan<()>>> {
        self.plan(()).map(Some)
    }
}

/// Sends an event to the masters, but only when a watched state has changed.
#[derive(Arguments)]
struct Wait {
    #[arg(flatten)]
    send: Send,
}

impl State for Wait {
    type Seen = ();
    type Change = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan::done(""))
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        self.send.apply((), context)
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<()>>> {
        self.send.react(context)
    }
}

//! `environ`: environment variables for the rest of the run.

use brine_proto::{Map, Value, map};

use crate::functions::environ::{self, Effects};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, environment, state};

pub const STATES: &[StateEntry] = &[state::<Setenv>("setenv")];

/// Sets environment variables for the commands that later states run.
#[derive(Arguments)]
struct Setenv {
    /// The variable, unless `value` is a dictionary.
    name: String,
    /// Text, `False`, or a dictionary of variables.
    value: Value,
    #[arg(flatten)]
    effects: Effects,
}

impl State for Setenv {
    /// The variables that differ, with their new values.
    type Seen = Map;
    type Change = Map;

    fn observe(&self, _: &Context) -> Result<Map> {
        let given = self.value.as_map().cloned().unwrap_or_else(|| map! { &self.name => self.value.clone() });
        let mut wanted = self.effects.resolve(given)?;
        wanted.retain(|name, value| {
            environment::get_text(name.as_str().unwrap_or_default()).as_deref() != value.as_str()
        });
        Ok(wanted)
    }

    fn plan(&self, changes: Map) -> Result<Plan<Map>> {
        if changes.is_empty() {
            return Ok(Plan::done("Environ values were already set with the correct values"));
        }
        // The variables die with the job, so Salt's dry run does not count this as a pending change.
        let preview = Outcome::ok("Environ values will be changed").with_changes(changes.clone());
        Ok(Plan::Pending { change: changes, preview })
    }

    fn apply(&self, changes: Map, context: &Context) -> Result<Outcome> {
        environ::set_all(&changes);
        let warnings = self.effects.shortfall(context).into_iter().collect();
        Ok(Outcome { warnings, ..Outcome::ok("Environ values were set").with_changes(changes) })
    }
}

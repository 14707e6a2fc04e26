//! `timezone`: the machine's time zone.

use brine_proto::Map;

use crate::functions::timezone::{get_hwclock, set_hwclock, set_zone, zone_compare};
use crate::system::{flags, listed};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<System>("system")];

/// Keeps the time zone.
#[derive(Arguments)]
struct System {
    name: String,
    /// Has the hardware clock show UTC. With `False` it is left as it is.
    #[arg(default = true)]
    utc: bool,
}

struct Wrong {
    zone: bool,
    clock: bool,
}

impl State for System {
    type Seen = Wrong;
    type Change = Wrong;

    fn observe(&self, _: &Context) -> Result<Wrong> {
        Ok(Wrong { zone: !zone_compare(self.name.clone()), clock: self.utc && get_hwclock()? != "UTC" })
    }

    fn plan(&self, wrong: Wrong) -> Result<Plan<Wrong>> {
        let zone = format!("Timezone {} needs to be set", self.name);
        let comment = listed(flags([(wrong.zone, &zone), (wrong.clock, "UTC needs to be set to True")]));
        Ok(match comment.is_empty() {
            true => Plan::done(format!("Timezone {} already set", self.name)),
            false => Plan::change(wrong, comment, Map::new()),
        })
    }

    fn apply(&self, wrong: Wrong, context: &Context) -> Result<Outcome> {
        let mut changes = Map::new();
        if wrong.zone {
            set_zone(context, self.name.clone())?;
            changes.insert("timezone", &self.name);
        }
        if wrong.clock {
            changes.insert("utc", set_hwclock("UTC".into())?);
        }
        let zone = format!("Set timezone {}", self.name);
        Ok(Outcome::ok(listed(flags([(wrong.zone, &zone), (wrong.clock, "Set UTC to True")])))
            .with_changes(changes))
    }
}

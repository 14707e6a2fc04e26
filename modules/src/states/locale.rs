//! `locale`: which locales the machine has, and which is its default.

use anyhow::ensure;
use brine_proto::{Map, map};

use crate::functions::locale::{avail, gen_locale, get_locale, set_locale};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<System>("system")];

/// Builds a locale that the machine lacks.
#[derive(Arguments)]
struct Present {
    name: String,
}

impl State for Present {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        avail(self.name.clone())
    }

    fn plan(&self, is_there: bool) -> Result<Plan<()>> {
        Ok(match is_there {
            true => Plan::done(format!("Locale {} is already present", self.name)),
            false => Plan::change((), format!("Locale {} needs to be generated", self.name), Map::new()),
        })
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        let name = &self.name;
        ensure!(gen_locale(name.clone())?, "Failed to generate locale {name}");
        Ok(Outcome::ok(format!("Generated locale {name}")).with_changes(map! { "locale" => name }))
    }
}

/// Keeps the machine's default `LANG`.
#[derive(Arguments)]
struct System {
    name: String,
}

impl State for System {
    type Seen = String;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<String> {
        get_locale(context)
    }

    fn plan(&self, current: String) -> Result<Plan<()>> {
        Ok(match current == self.name {
            true => Plan::done(format!("System locale {current} already set")),
            false => Plan::change((), format!("System locale {} needs to be set", self.name), Map::new()),
        })
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        let name = &self.name;
        set_locale(context, name.clone())?;
        Ok(Outcome::ok(format!("Set system locale {name}")).with_changes(map! { "locale" => name }))
    }
}

//! `alias`: where mail for local names goes.

use brine_proto::{Map, map};

use crate::functions::aliases::{get_target, has_target, rm_alias, set_target};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<Absent>("absent")];

/// Keeps a mail alias.
#[derive(Arguments)]
struct Present {
    name: String,
    /// One address or a list.
    target: Vec<String>,
}

impl Present {
    fn arrow(&self) -> String {
        format!("{} -> {}", self.name, self.target.join(", "))
    }
}

impl State for Present {
    type Seen = bool;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<bool> {
        has_target(context, self.name.clone(), self.target.clone())
    }

    fn plan(&self, is_set: bool) -> Result<Plan<()>> {
        Ok(match is_set {
            true => Plan::done(format!("Alias {} already present", self.name)),
            false => Plan::change((), format!("Alias {} is set to be added", self.arrow()), Map::new()),
        })
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        set_target(context, self.name.clone(), self.target.clone())?;
        Ok(Outcome::ok(format!("Set email alias {}", self.arrow()))
            .with_changes(map! { "alias" => &self.name }))
    }
}

/// Removes a mail alias.
#[derive(Arguments)]
struct Absent {
    name: String,
}

impl State for Absent {
    type Seen = String;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<String> {
        get_target(context, self.name.clone())
    }

    fn plan(&self, target: String) -> Result<Plan<()>> {
        Ok(match target.is_empty() {
            true => Plan::done(format!("Alias {} already absent", self.name)),
            false => Plan::change((), format!("Alias {} is set to be removed", self.name), Map::new()),
        })
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        rm_alias(context, self.name.clone())?;
        Ok(Outcome::ok(format!("Removed alias {}", self.name)).with_changes(map! { "alias" => &self.name }))
    }
}

//! `sysctl`: kernel parameters.

use anyhow::Context as _;
use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::functions::sysctl::{default_config, holds, persist};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present")];

/// Keeps a kernel parameter set, now and at boot.
#[derive(Arguments)]
struct Present {
    name: String,
    value: Value,
    /// The file that sets it at boot: `/etc/sysctl.d/99-salt.conf` under systemd, or else `/etc/sysctl.conf`.
    config: Option<String>,
}

impl State for Present {
    type Seen = [bool; 2];
    type Change = ();

    fn observe(&self, _: &Context) -> Result<[bool; 2]> {
        holds(&self.name, &python::str(&self.value), self.config.as_deref().unwrap_or(default_config()))
    }

    fn plan(&self, [is_live, is_saved]: [bool; 2]) -> Result<Plan<()>> {
        let (name, value) = (&self.name, python::str(&self.value));
        if is_live && is_saved {
            return Ok(Plan::done(format!("Sysctl value {name} = {value} is already set")));
        }
        let place = if is_live { " in config file" } else { "" };
        Ok(Plan::change((), format!("Sysctl option {name} set to be changed to {value}{place}"), Map::new()))
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        let (name, value) = (&self.name, python::str(&self.value));
        persist(name.clone(), value.clone(), self.config.clone())
            .with_context(|| format!("Failed to set {name} to {value}"))?;
        Ok(Outcome::ok(format!("Updated sysctl value {name} = {value}"))
            .with_changes(map! { name => self.value.clone() }))
    }
}

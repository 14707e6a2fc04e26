//! `pkgrepo`: the repositories that packages come from.

use brine_proto::Map;

use crate::system::repositories::{self, Amendment, Definition};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Managed>("managed"), state::<Absent>("absent")];

const CAVEAT: &str = "The pkg states of this dry run still see the repositories as they are now.";

/// Keeps a repository. For apt, its name is its line in `sources.list`.
#[derive(Arguments)]
struct Managed {
    name: String,
    #[arg(flatten)]
    definition: Definition,
}

impl Managed {
    fn warnings(&self, context: &Context) -> Result<Vec<String>> {
        let unheeded = repositories::of(context)?.unheeded(&self.definition);
        Ok(unheeded.iter().map(|name| format!("`{name}` has no effect with this package manager")).collect())
    }
}

impl State for Managed {
    type Seen = (Option<Amendment>, Vec<String>);
    type Change = Amendment;

    fn observe(&self, context: &Context) -> Result<Self::Seen> {
        Ok((repositories::of(context)?.define(&self.name, &self.definition)?, self.warnings(context)?))
    }

    fn plan(&self, (amendment, warnings): Self::Seen) -> Result<Plan<Amendment>> {
        let name = &self.name;
        let Some(change) = amendment else {
            return Ok(Plan::Settled(Outcome {
                warnings,
                ..Outcome::ok(format!("Package repo '{name}' already configured"))
            }));
        };
        let comment = format!("Package repo '{name}' would be configured. {CAVEAT}");
        let preview = Outcome { warnings, changes: change.changes(name), ..Outcome::pending(comment) };
        Ok(Plan::Pending { change, preview })
    }

    fn apply(&self, amendment: Amendment, context: &Context) -> Result<Outcome> {
        let (name, changes) = (&self.name, amendment.changes(&self.name));
        amendment.commit(&self.definition, context)?;
        let outcome = match repositories::of(context)?.follow_up(name, &self.definition, context) {
            Ok(()) => Outcome::ok(format!("Configured package repo '{name}'")),
            Err(error) => Outcome::failed(format!("Failed to configure repo '{name}': {error:#}")),
        };
        Ok(Outcome { changes, warnings: self.warnings(context)?, ..outcome })
    }
}

/// Removes a repository, and the keys that `keyid` names. It takes the arguments of `pkgrepo.managed`.
#[derive(Arguments)]
struct Absent {
    name: String,
    #[arg(flatten)]
    definition: Definition,
}

impl State for Absent {
    type Seen = Option<Amendment>;
    type Change = Amendment;

    fn observe(&self, context: &Context) -> Result<Option<Amendment>> {
        repositories::of(context)?.remove(&self.name, &self.definition)
    }

    fn plan(&self, amendment: Option<Amendment>) -> Result<Plan<Amendment>> {
        let name = &self.name;
        Ok(match amendment {
            Some(change) => {
                Plan::change(change, format!("Package repo '{name}' will be removed. {CAVEAT}"), Map::new())
            }
            None => Plan::done(format!("Package repo {name} is absent")),
        })
    }

    fn apply(&self, amendment: Amendment, context: &Context) -> Result<Outcome> {
        let changes = amendment.changes(&self.name);
        amendment.commit(&self.definition, context)?;
        Ok(Outcome::ok(format!("Removed repo {}", self.name)).with_changes(changes))
    }
}

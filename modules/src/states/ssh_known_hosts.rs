//! `ssh_known_hosts`: the keys of other hosts.

use brine_proto::Map;

use crate::source::checksum::Algorithm;
use crate::system::old_new;
use crate::system::ssh::known::{Expectation, Known, described};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<Absent>("absent")];

/// Keeps the key of the host in `name`.
#[derive(Arguments)]
struct Present {
    name: String,
    user: Option<String>,
    #[arg(flatten)]
    expected: Expectation,
}

impl State for Present {
    type Seen = (bool, Known);
    type Change = Known;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        let known =
            Known::open(self.user.as_ref(), &self.name, self.expected.config.as_ref(), self.expected.port)?;
        Ok((self.expected.is_met(&known, &self.name)?, known))
    }

    fn plan(&self, (is_met, known): Self::Seen) -> Result<Plan<Known>> {
        let (name, config) = (&self.name, &known.config);
        if is_met {
            return Ok(Plan::done(format!("{name} already exists in {config}")));
        }
        let comment = format!(
            "Key for {name} is set to be {} {config}",
            if known.keys().is_empty() { "added to" } else { "updated in" }
        );
        Ok(Plan::change(known, comment, Map::new()))
    }

    fn apply(&self, known: Known, _: &Context) -> Result<Outcome> {
        let comment = format!("{}'s key saved to {}", self.name, known.config);
        Ok(Outcome::ok(comment).with_changes(self.expected.meet(known, &self.name)?))
    }
}

/// Removes the keys of the host in `name`.
#[derive(Arguments)]
struct Absent {
    name: String,
    user: Option<String>,
    /// The file. The default is the user's `.ssh/known_hosts`, or without a user `/etc/ssh/ssh_known_hosts`.
    config: Option<String>,
}

impl State for Absent {
    type Seen = Known;
    type Change = Known;

    fn observe(&self, _: &Context) -> Result<Known> {
        Known::open(self.user.as_ref(), &self.name, self.config.as_ref(), None)
    }

    fn plan(&self, known: Known) -> Result<Plan<Known>> {
        let comment = format!("Key for {} is set to be removed from {}", self.name, known.config);
        Ok(if known.keys().is_empty() {
            Plan::done("Host is already absent")
        } else {
            Plan::change(known, comment, Map::new())
        })
    }

    fn apply(&self, mut known: Known, _: &Context) -> Result<Outcome> {
        let changes = old_new(described(&known.keys(), Algorithm::SHA256), ());
        known.forget(None);
        known.file.save()?;
        Ok(Outcome::ok(format!("Key for {} removed from {}", self.name, known.config)).with_changes(changes))
    }
}

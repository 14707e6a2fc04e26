//! `pkg.held` and `pkg.unheld`.

use std::collections::BTreeSet;

use brine_proto::Map;

use crate::functions::pkg::change::{hold_comment, set_holds};
use crate::system::packages::{Packages, Requests};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

#[derive(Arguments)]
#[arguments(lacks = "version")]
struct Named {
    name: String,
    /// A list of packages, instead of `name`.
    pkgs: Option<Requests>,
}

impl Named {
    /// The named packages, and the held ones.
    fn observe(&self, context: &Context) -> Result<[BTreeSet<String>; 2]> {
        let packages = Packages::of(context)?;
        let requests = packages.normalized(&Requests::either(Some(&self.name), None, self.pkgs.as_ref())?);
        Ok([requests.into_iter().map(|request| request.name).collect(), packages.holds()?])
    }
}

/// Packages, and whether each is to be held.
type Holds = Vec<(String, bool)>;

fn plan(holds: Holds) -> Plan<Holds> {
    if holds.is_empty() {
        return Plan::done("No changes made");
    }
    let line = |(name, held): &(String, bool)| {
        format!("The following package would be {}: {name}", if *held { "held" } else { "unheld" })
    };
    let comment = Vec::from_iter(holds.iter().map(line)).join("\n");
    Plan::change(holds, comment, Map::new())
}

fn apply(holds: Holds, context: &Context) -> Result<Outcome> {
    let (packages, mut changes) = (Packages::of(context)?, Map::new());
    for (name, held) in &holds {
        changes.extend(set_holds(&packages, std::slice::from_ref(name), *held)?);
    }
    let lines = Vec::from_iter(holds.iter().map(|(name, held)| hold_comment(name, *held, true)));
    Ok(Outcome::ok(lines.join("\n")).with_changes(changes))
}

/// Keeps packages at their installed versions. dnf and yum need their versionlock plugin.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Held {
    #[arg(flatten)]
    named: Named,
    /// Frees every other package.
    #[arg(default)]
    replace: bool,
}

impl State for Held {
    type Seen = [BTreeSet<String>; 2];
    type Change = Holds;

    fn observe(&self, context: &Context) -> Result<Self::Seen> {
        self.named.observe(context)
    }

    fn plan(&self, [named, held]: Self::Seen) -> Result<Plan<Holds>> {
        let others = held.difference(&named).filter(|_| self.replace).map(|name| (name.clone(), false));
        Ok(plan(named.difference(&held).map(|name| (name.clone(), true)).chain(others).collect()))
    }

    fn apply(&self, holds: Holds, context: &Context) -> Result<Outcome> {
        apply(holds, context)
    }
}

/// Lets held packages change again.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Unheld {
    #[arg(flatten)]
    named: Named,
    /// Frees every package.
    #[arg(default)]
    all: bool,
}

impl State for Unheld {
    type Seen = [BTreeSet<String>; 2];
    type Change = Holds;

    fn observe(&self, context: &Context) -> Result<Self::Seen> {
        self.named.observe(context)
    }

    fn plan(&self, [named, held]: Self::Seen) -> Result<Plan<Holds>> {
        Ok(plan(
            held.into_iter()
                .filter(|name| self.all || named.contains(name))
                .map(|name| (name, false))
                .collect(),
        ))
    }

    fn apply(&self, holds: Holds, context: &Context) -> Result<Outcome> {
        apply(holds, context)
    }
}

//! `pkg.removed` and `pkg.purged`.

use brine_proto::Map;

use crate::system::packages::{Options, Packages, Requests, Versions};
use crate::system::{listed, old_new};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

#[derive(Arguments)]
struct Unwanted {
    name: String,
    /// Only if the installed version is this, or meets these conditions.
    version: Option<String>,
    /// A list of names and of `name: version` pairs, instead of `name`.
    pkgs: Option<Requests>,
    /// Not needed: a name may always carry the machine's own architecture.
    _normalize: Option<bool>,
    /// Compares versions without their epochs.
    ignore_epoch: Option<bool>,
}

impl Unwanted {
    /// Those that are there, sorted.
    fn present(&self, context: &Context, purge: bool) -> Result<Vec<String>> {
        let packages = Packages::of(context)?;
        let options = Options { ignore_epoch: self.ignore_epoch, ..Options::usual()? };
        let installed = packages.installed()?;
        let residues = if purge { packages.residues()? } else { Versions::new() };
        let mut requests = packages.normalized(&Requests::either(
            Some(&self.name),
            self.version.as_ref(),
            self.pkgs.as_ref(),
        )?);
        requests.retain(|request| {
            let mut versions =
                [&*installed, &residues].into_iter().filter_map(|all| all.get(&request.name)).flatten();
            versions.any(|version| {
                request.version.as_ref().is_none_or(|wanted| packages.fits(version, wanted, &options))
            })
        });
        let mut names = Vec::from_iter(requests.into_iter().map(|request| request.name));
        names.sort();
        Ok(names)
    }

    fn remove(&self, names: &[String], context: &Context, purge: bool) -> Result<Outcome> {
        let transaction = Packages::of(context)?.remove(names, purge)?;
        let (left, verb) = (listed(self.present(context, purge)?), if purge { "purge" } else { "remove" });
        Ok(super::outcome(transaction, "removing", || match left.is_empty() {
            true => Outcome::ok(format!("All targeted packages were {verb}d.")),
            false => Outcome::failed(format!("The following packages failed to {verb}: {left}.")),
        }))
    }
}

fn plan(names: Vec<String>, done: &str, otherwise: &str) -> Plan<Vec<String>> {
    if names.is_empty() {
        return Plan::done(otherwise);
    }
    let changes: Map = names.iter().map(|name| (name, old_new("", done))).collect();
    let comment = format!("The following packages will be {done}: {}.", listed(&names));
    Plan::change(names, comment, changes)
}

/// Removes packages, and leaves their settings.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Removed {
    #[arg(flatten)]
    unwanted: Unwanted,
}

impl State for Removed {
    type Seen = Vec<String>;
    type Change = Vec<String>;

    fn observe(&self, context: &Context) -> Result<Vec<String>> {
        self.unwanted.present(context, false)
    }

    fn plan(&self, names: Vec<String>) -> Result<Plan<Vec<String>>> {
        Ok(plan(names, "removed", "All specified packages are already absent"))
    }

    fn apply(&self, names: Vec<String>, context: &Context) -> Result<Outcome> {
        self.unwanted.remove(&names, context, false)
    }
}

/// Removes packages with their settings.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Purged {
    #[arg(flatten)]
    unwanted: Unwanted,
}

impl State for Purged {
    type Seen = Vec<String>;
    type Change = Vec<String>;

    fn observe(&self, context: &Context) -> Result<Vec<String>> {
        self.unwanted.present(context, true)
    }

    fn plan(&self, names: Vec<String>) -> Result<Plan<Vec<String>>> {
        Ok(plan(names, "purged", "None of the targeted packages are installed or partially installed"))
    }

    fn apply(&self, names: Vec<String>, context: &Context) -> Result<Outcome> {
        self.unwanted.remove(&names, context, true)
    }
}

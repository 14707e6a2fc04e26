//! `pip`: Python's packages.

use anyhow::Context as _;
use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::system::pip::{Distributions, Installation, Pip, split_requirement};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Installed>("installed"), state::<Removed>("removed")];

/// A requirement such as `django >= 5`, which may be written as a dictionary of one name.
struct Requirement(String);

impl FromValue for Requirement {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_map().and_then(|pair| pair.first()) {
            Some((name, version)) => Ok(Self(format!("{} {}", python::str(name), python::str(version)))),
            None => String::from_value(value).map(Self),
        }
    }
}

/// Keeps Python packages installed.
#[derive(Arguments)]
#[arguments(lenient)]
struct Installed {
    /// A requirement as pip takes it, such as `django >= 5, < 6`. It is only a label beside `requirements` or `editable`.
    name: String,
    /// A list of requirements, instead of `name`.
    #[arg(default)]
    pkgs: Vec<Requirement>,
    #[arg(flatten)]
    pip: Pip,
    #[arg(flatten)]
    installation: Installation,
}

impl Installed {
    fn named(&self) -> Vec<String> {
        if self.pkgs.is_empty() {
            vec![self.name.clone()]
        } else {
            self.pkgs.iter().map(|one| one.0.clone()).collect()
        }
    }

    fn packages(&self) -> Vec<String> {
        if self.pkgs.is_empty() && self.installation.has_files() { Vec::new() } else { self.named() }
    }

    /// Salt names the result after the packages.
    fn titled(&self, outcome: Outcome) -> Outcome {
        Outcome { extra: map! { "name" => self.named().join(";") }, ..outcome }
    }

    fn settled(&self) -> Outcome {
        self.titled(Outcome::ok("All specified packages are already installed"))
    }

    /// The packages that were named, or for lack of those, all that came.
    fn changes(&self, mut new: Distributions) -> Map {
        if self.installation.has_files() {
            let kind = if self.installation.requirements.0.is_empty() { "editable" } else { "requirements" };
            return map! { kind => true };
        }
        let names = Vec::from_iter(self.packages().iter().map(|package| split_requirement(package).0));
        if new.keys().any(|name| names.contains(name)) {
            new.retain(|name, _| names.contains(name));
        }
        new.iter().map(|(name, version)| (format!("{name}=={version}"), "Installed")).collect()
    }
}

impl State for Installed {
    /// Whether the packages are plainly there. Otherwise pip decides.
    type Seen = bool;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<bool> {
        if !self.installation.keeps_installed() || !self.pip.is_ready() {
            return Ok(false);
        }
        // A Python without pip fails with a fuller story when it is asked to install.
        let installed = self.pip.installed(context).unwrap_or_default();
        let is_there = |package: &String| {
            let (name, condition) = split_requirement(package);
            installed.get(&name).is_some_and(|version| {
                condition.is_empty() || condition.replace(' ', "") == format!("=={version}")
            })
        };
        Ok(self.packages().iter().all(is_there))
    }

    fn plan(&self, are_there: bool) -> Result<Plan<()>> {
        let preview = self.titled(Outcome::pending(format!(
            "Python package {} is set to be installed",
            self.named().join(", ")
        )));
        Ok(if are_there { Plan::Settled(self.settled()) } else { Plan::Pending { change: (), preview } })
    }

    /// pip 22.2 and later can tell whether there is anything to do.
    fn preview(&self, (): (), mut planned: Outcome, context: &Context) -> Result<Outcome> {
        match self.installation.changes(&self.pip, context, &self.packages(), true) {
            Ok(new) if new.is_empty() => return Ok(self.settled()),
            Ok(_) => {}
            Err(error) => planned.warnings.push(format!("pip could not tell what it would do: {error:#}")),
        }
        Ok(planned)
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        let new = self.installation.changes(&self.pip, context, &self.packages(), false);
        Ok(match new.context("Failed to install packages") {
            Ok(new) if new.is_empty() => self.settled(),
            Ok(new) => self.titled(
                Outcome::ok("All packages were successfully installed").with_changes(self.changes(new)),
            ),
            Err(error) => self.titled(Outcome::failed(format!("{error:#}"))),
        })
    }
}

/// Removes a Python package.
#[derive(Arguments)]
#[arguments(lacks = "requirements log proxy timeout")]
struct Removed {
    name: String,
    #[arg(flatten)]
    pip: Pip,
}

impl State for Removed {
    type Seen = bool;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<bool> {
        Ok(self.pip.is_ready() && self.pip.installed(context)?.contains_key(&split_requirement(&self.name).0))
    }

    fn plan(&self, is_there: bool) -> Result<Plan<()>> {
        let pending = || Plan::change((), format!("Package {} is set to be removed", self.name), Map::new());
        Ok(if is_there { pending() } else { Plan::done("Package is not installed.") })
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        self.pip.uninstall(context, &[split_requirement(&self.name).0])?.checked()?;
        anyhow::ensure!(
            !self.observe(context)?,
            "Could not remove package: it belongs to another environment."
        );
        Ok(Outcome::ok("Package was successfully removed.").with_changes(map! { &self.name => "Removed" }))
    }
}

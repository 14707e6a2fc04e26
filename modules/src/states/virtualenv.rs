//! `virtualenv`: environments for Python's packages.

use std::path::PathBuf;

use brine_proto::{Map, Value, map};

use crate::functions::pip::Blueprint;
use crate::process::Command;
use crate::system::pip::{Installation, Pip};
use crate::system::{Variables, Words, acting_user, old_new};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Managed>("managed"), state::<Managed>("manage")];

/// Keeps a virtualenv, with packages in it.
#[derive(Arguments)]
#[arguments(lenient, lacks = "pip_download pip_download_cache use_vt")]
struct Managed {
    name: PathBuf,
    #[arg(flatten)]
    blueprint: Blueprint,
    /// The user who makes it and runs pip.
    user: Option<String>,
    cwd: Option<PathBuf>,
    /// Variables for pip and the builds that it runs.
    #[arg(default)]
    env_vars: Variables,
    /// A list of requirements.
    #[arg(default)]
    pip_pkgs: Words,
    #[arg(flatten)]
    installation: Installation,
}

impl Managed {
    fn pip(&self) -> Pip {
        let (user, cwd, env_vars) = (self.user.clone(), self.cwd.clone(), self.env_vars.clone());
        Pip { bin_env: Some(self.name.clone()), user, cwd, env_vars }
    }

    fn has_packages(&self) -> bool {
        self.installation.has_files() || !self.pip_pkgs.0.is_empty()
    }

    /// Installs the packages, and gives how `changes` shows that.
    fn fill(&self, context: &Context) -> Result<Map> {
        let pip = self.pip();
        let before = pip.freeze(context)?;
        self.installation.changes(&pip, context, &self.pip_pkgs.0, false)?;
        let after = pip.freeze(context)?;
        let only_in = |lines: &[String], others: &[String]| {
            let own = Value::from_iter(lines.iter().filter(|line| !others.contains(line)));
            if own.is_truthy() { own } else { "".into() }
        };
        Ok(if before == after {
            Map::new()
        } else {
            map! { "packages" => old_new(only_in(&before, &after), only_in(&after, &before)) }
        })
    }
}

impl State for Managed {
    type Seen = bool;
    /// Whether to make it, before filling it.
    type Change = bool;

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(self.name.join("bin/python").exists())
    }

    fn plan(&self, exists: bool) -> Result<Plan<bool>> {
        let to_be = match (exists, self.blueprint.clear) {
            (false, _) => "created",
            (true, true) => "cleared",
            (true, false) if self.has_packages() => "given packages",
            (true, false) => return Ok(Plan::done("virtualenv exists")),
        };
        let comment = format!("Virtualenv {} is set to be {to_be}", self.name.display());
        Ok(Plan::change(!exists || self.blueprint.clear, comment, Map::new()))
    }

    fn preview(&self, makes: bool, planned: Outcome, context: &Context) -> Result<Outcome> {
        let is_full = || {
            self.installation
                .changes(&self.pip(), context, &self.pip_pkgs.0, true)
                .is_ok_and(|new| new.is_empty())
        };
        Ok(if !makes && is_full() { Outcome::ok("virtualenv exists") } else { planned })
    }

    fn apply(&self, makes: bool, context: &Context) -> Result<Outcome> {
        let mut outcome = Outcome::ok(if makes { "Created new virtualenv" } else { "virtualenv exists" });
        if makes {
            let existed = self.name.exists();
            let made =
                self.blueprint.command(&self.name, acting_user(self.user.as_deref(), context))?.checked();
            // Half of one would pass for whole in the next run.
            if made.is_err() && !existed {
                crate::disk::remove(&self.name)?;
            }
            made?;
            let version =
                Command::new(self.name.join("bin/python")).arg("-V").runas(self.user.as_deref()).cwd("/");
            outcome.changes.insert("new", version.merge_stderr(true).checked()?);
        }
        match self.has_packages().then(|| self.fill(context)).transpose() {
            Ok(changes) => outcome.changes.extend(changes.unwrap_or_default()),
            Err(error) => {
                outcome =
                    Outcome::failed(format!("{}\n{error:#}", outcome.comment)).with_changes(outcome.changes)
            }
        }
        Ok(outcome)
    }
}

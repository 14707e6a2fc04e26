//! The repositories that packages come from.

mod apk;
mod apt;
mod keys;
mod rpm;
mod sources;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use brine_proto::{Map, Value};
use brine_sls::python;
pub use keys::Keys;

use super::packages::{Options, Packages};
use super::{Switch, Words, grain, old_new};
use crate::{Arguments, Context, Result};

/// What is said of a repository beside its name.
#[derive(Arguments)]
#[arguments(lacks = "copr ppa_auth keyid_ppa consolidate basedir root")]
pub struct Definition {
    enabled: Option<Switch>,
    /// The opposite of `enabled`.
    disabled: Option<Switch>,
    /// For apt: a Launchpad archive, as `OWNER/NAME`, which `add-apt-repository` adds. Not tried.
    ppa: Option<String>,
    /// For apt: the `.list` or `.sources` file for a new entry. The default is `/etc/apt/sources.list`.
    file: Option<PathBuf>,
    /// For apt: takes every other entry out of `file`.
    #[arg(default)]
    clean_file: bool,
    /// For apt: replaces the suite in the name.
    dist: Option<String>,
    /// For apt: replaces the components in the name.
    comps: Option<Words>,
    /// For apt: replaces the `arch` option in the name.
    architectures: Option<Words>,
    /// For apt: replaces the `signed-by` option in the name.
    signedby: Option<String>,
    /// For apt: a comment at the end of the line.
    #[arg(default)]
    comments: Vec<String>,
    #[arg(flatten)]
    keys: Keys,
    /// For dnf, yum and zypper: the repository's `name`.
    #[arg(alias = "human_name")]
    humanname: Option<String>,
    /// For apt: whether to fetch the lists after a change, as it does by default. For zypper: `autorefresh`.
    #[arg(alias = "refresh_db")]
    refresh: Option<Switch>,
    /// For zypper: trusts the repository's key.
    #[arg(default)]
    gpgautoimport: bool,
    /// For dnf, yum and zypper: any other setting of the `.repo` file, such as `baseurl`. An empty one is removed.
    #[arg(extra)]
    settings: Map,
}

impl Definition {
    /// Without the bookkeeping that Salt's own trees pass along as `__name__`.
    fn settings(&self) -> Map {
        let is_setting = |(name, _): &(Value, Value)| !python::str(name).starts_with("__");
        self.settings.clone().into_iter().filter(is_setting).collect()
    }

    fn is_enabled(&self) -> Result<bool> {
        ensure!(self.enabled.is_none() || self.disabled.is_none(), "Only one of enabled/disabled is allowed");
        Ok(self.enabled.map_or(self.disabled != Some(Switch(true)), |enabled| enabled.0))
    }
}

type Commit = Box<dyn FnOnce(&Definition, &Context) -> Result<()>>;

/// A change to the repositories that is ready to be shown or made.
pub struct Amendment {
    /// The repository before and after. It is empty where there is none.
    old: Map,
    new: Map,
    commit: Commit,
}

impl Amendment {
    fn new(old: Map, new: Map, commit: impl FnOnce(&Definition, &Context) -> Result<()> + 'static) -> Self {
        Self { old, new, commit: Box::new(commit) }
    }

    pub fn changes(&self, name: &str) -> Map {
        let keys =
            self.new.keys().chain(self.old.keys()).filter(|key| self.old.get(*key) != self.new.get(*key));
        let side = |all: &Map, key: &Value| all.get(key).cloned();
        let changes: Map =
            keys.map(|key| (key.clone(), old_new(side(&self.old, key), side(&self.new, key)))).collect();
        match self.old.is_empty() || self.new.is_empty() || changes.is_empty() {
            true => brine_proto::map! { "repo" => name },
            false => changes,
        }
    }

    pub fn commit(self, definition: &Definition, context: &Context) -> Result<()> {
        Packages::of(context)?.expire_lists();
        (self.commit)(definition, context)
    }
}

pub trait Repositories {
    fn list(&self) -> Result<Map>;

    /// What is known of one, or nothing.
    fn get(&self, name: &str) -> Result<Map>;

    /// `None` if the repository is as defined.
    fn define(&self, name: &str, definition: &Definition) -> Result<Option<Amendment>>;

    /// `None` if there is no such repository.
    fn remove(&self, name: &str, definition: &Definition) -> Result<Option<Amendment>>;

    /// The names of the arguments that mean nothing here.
    fn unheeded(&self, definition: &Definition) -> Vec<String> {
        definition.settings().keys().map(python::str).collect()
    }

    /// What follows a change, and may fail without undoing it.
    fn follow_up(&self, _name: &str, _definition: &Definition, _context: &Context) -> Result<()> {
        Ok(())
    }
}

pub fn of(context: &Context) -> Result<&'static dyn Repositories> {
    Ok(match grain(context, "os_family").as_str() {
        "Debian" => &apt::Apt,
        "RedHat" => &rpm::YUM,
        "Suse" => &rpm::ZYPPER,
        "Alpine" => &apk::Apk,
        other => bail!("Brine cannot manage the repositories of the os_family `{other}`"),
    })
}

fn refresh(context: &Context) -> Result<()> {
    Packages::of(context)?.refresh(&Options::usual()?).map(drop)
}

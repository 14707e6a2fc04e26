//! What Brine asks of a package manager.

use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use brine_proto::Value;

use super::Rules;
use crate::system::{Variables, Words};
use crate::{Arguments, Result};

/// Names, with any architecture, and versions.
pub type Listing = Vec<(String, String)>;

#[derive(Arguments)]
#[arguments(lacks = "pkg_verify debconf root diff_attr branch inclusion_detection novendorchange")]
pub struct Options {
    /// The repository to take packages from. For apt it is a release, such as `bookworm-backports`.
    #[arg(alias = "repo")]
    pub fromrepo: Option<String>,
    /// Takes packages that are not signed.
    #[arg(default)]
    pub skip_verify: bool,
    /// Installs again what is already there.
    #[arg(default)]
    pub reinstall: bool,
    /// Compares versions without their epochs. By default, an exact version that names none fits any.
    pub ignore_epoch: Option<bool>,
    /// Changes held packages too, and holds them again. With apt that is always so, as in Salt.
    #[arg(default)]
    pub update_holds: bool,
    /// Only fetches the packages.
    #[arg(default, alias = "download_only")]
    pub downloadonly: bool,
    /// Whether recommended packages come along. The default is the package manager's.
    pub install_recommends: Option<bool>,
    /// The same as `install_recommends: False`.
    #[arg(default)]
    pub no_recommends: bool,
    /// Variables for the package manager and the packages' scripts.
    #[arg(default)]
    pub env: Variables,
    /// Checks the certificate of an HTTPS server in `sources`.
    #[arg(default = true)]
    pub verify_ssl: bool,
    /// For apt: lists that are younger than this many seconds are not refreshed.
    #[arg(default)]
    pub cache_valid_time: Duration,
    /// For apt: goes on with downgrades, unsigned packages and held ones.
    #[arg(default, alias = "allow_downgrades")]
    pub force_yes: bool,
    /// For apt: a package's new settings files replace edited ones.
    #[arg(default)]
    pub force_conf_new: bool,
    /// For apt: installs nothing that is not there yet.
    #[arg(default)]
    pub only_upgrade: bool,
    /// For dnf and yum.
    #[arg(default)]
    pub enablerepo: Words,
    /// For dnf and yum.
    #[arg(default)]
    pub disablerepo: Words,
    /// For dnf and yum.
    pub disableexcludes: Option<String>,
    /// For dnf and yum: `NAME=VALUE` settings.
    #[arg(default)]
    pub setopt: Words,
}

impl Options {
    pub fn usual() -> Result<Self> {
        Self::bind(&mut brine_proto::Map::new().into())
    }

    pub fn recommends(&self) -> Option<bool> {
        if self.no_recommends { Some(false) } else { self.install_recommends }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Or upgrade.
    Install,
    Downgrade,
    Reinstall,
}

pub struct Target {
    pub name: String,
    /// Exactly as the repository or the file has it.
    pub version: Option<String>,
    pub file: Option<String>,
    pub step: Step,
}

impl Target {
    /// For a command line on which `separator` comes before a version.
    pub fn spelled(&self, separator: char) -> String {
        match (&self.file, &self.version) {
            (Some(file), _) => file.clone(),
            (None, Some(version)) => format!("{}{separator}{version}", self.name),
            (None, None) => self.name.clone(),
        }
    }
}

pub trait Manager: Sync {
    /// The files that change when the installed packages do.
    fn database(&self) -> &[&str];

    /// The ending of its package files.
    fn extension(&self) -> &str;

    fn rules(&self) -> Rules {
        Rules::Rpm
    }

    /// What stands between a name and an architecture.
    fn architecture_mark(&self) -> Option<char> {
        None
    }

    /// A folder that is as old as the repositories' lists.
    fn lists(&self) -> Option<&str> {
        None
    }

    fn installed(&self) -> Result<Listing>;

    /// Whether an installed package stands in for this name.
    fn is_provided(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    fn leaves_residues(&self) -> bool {
        false
    }

    fn residues(&self) -> Result<Listing> {
        Ok(Listing::new())
    }

    /// The version in a package file, if the manager can tell.
    fn version_in(&self, _file: &Path) -> Result<Option<String>> {
        Ok(None)
    }

    fn refresh(&self, options: &Options) -> Result<Value>;

    /// Every version of these packages in the repositories.
    fn available(&self, names: &[String], options: &Options) -> Result<Listing>;

    /// The versions among which the newest would be installed.
    fn candidates(&self, names: &[String], options: &Options) -> Result<Listing> {
        self.available(names, options)
    }

    /// A `thorough` upgrade may also add and remove packages.
    fn upgrades(&self, thorough: bool, options: &Options) -> Result<Listing>;

    fn upgrade(&self, thorough: bool, options: &Options) -> Result<()>;

    fn install(&self, step: Step, targets: &[&Target], options: &Options) -> Result<()>;

    fn remove(&self, names: &[String], purge: bool) -> Result<()>;

    /// Removes the packages that came along with others and are no longer needed.
    fn autoremove(&self, _purge: bool) -> Result<()> {
        bail!("this package manager has no autoremove")
    }

    fn holds(&self) -> Result<Vec<String>> {
        bail!("this package manager cannot hold packages")
    }

    fn set_held(&self, _names: &[String], _held: bool) -> Result<()> {
        self.holds().map(drop)
    }

    /// Whether a package that is asked for by name changes even if it is held.
    fn lifts_holds(&self) -> bool {
        false
    }

    /// What `changes` calls a package that is not held.
    fn unheld_label(&self) -> &'static str {
        ""
    }
}

/// The lines of a listing that are a name, a space and a version.
pub fn pairs(listing: &str) -> Listing {
    listing.lines().filter_map(|line| line.split_once(' ')).map(owned).collect()
}

pub fn owned((name, version): (&str, &str)) -> (String, String) {
    (name.trim().to_owned(), version.trim().to_owned())
}

//! `pkg.latest` and `pkg.uptodate`.

use anyhow::ensure;
use brine_proto::Map;

use crate::system::packages::{Chosen, Options, Packages, Request, Requests, shown};
use crate::system::{listed, old_new};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// New versions, and how `changes` would show them.
pub struct Upgrades {
    versions: Chosen,
    changes: Map,
}

impl Upgrades {
    fn new(packages: &Packages, versions: Chosen) -> Result<Self> {
        let installed = packages.installed()?;
        let changes =
            versions.iter().map(|(name, new)| (name, old_new(shown(&installed, name), new))).collect();
        Ok(Self { versions, changes })
    }
}

/// Installs these versions, and fails for those that did not come.
fn install(packages: &Packages, versions: &Chosen, options: &Options, success: String) -> Result<Outcome> {
    let request = |name: &String| Request { name: name.clone(), version: None };
    let targets = versions.keys().map(|name| packages.target(&request(name), options));
    let transaction = packages.install(&targets.collect::<Result<Vec<_>>>()?, options)?;
    let failed =
        Vec::from_iter(versions.keys().filter(|name| !transaction.changes.contains_key(name.as_str())));
    Ok(super::outcome(transaction, "installing", || match failed.is_empty() || options.downloadonly {
        true => Outcome::ok(success),
        false => Outcome::failed(format!("The following packages failed to update: {}", listed(failed))),
    }))
}

/// Keeps packages installed at the newest versions that the repositories have.
#[derive(Arguments)]
#[arguments(lenient, lacks = "sources resolve_capabilities")]
pub struct Latest {
    name: String,
    /// Whether to fetch the repositories' lists first. By default that happens once in a run, even a dry one.
    refresh: Option<bool>,
    /// A list of packages, instead of `name`.
    pkgs: Option<Requests>,
    #[arg(flatten)]
    options: Options,
}

impl State for Latest {
    type Seen = (Vec<String>, Upgrades);
    type Change = Chosen;

    fn observe(&self, context: &Context) -> Result<Self::Seen> {
        let packages = Packages::of(context)?;
        let requests = packages.normalized(&Requests::either(Some(&self.name), None, self.pkgs.as_ref())?);
        let names = Vec::from_iter(requests.into_iter().map(|request| request.name));
        if !names.is_empty() {
            packages.refresh_if(self.refresh, &self.options)?;
        }
        let (newer, installed) = (packages.newer(&names, &self.options)?, packages.installed()?);
        let unknown =
            listed(names.iter().filter(|name| !newer.contains_key(*name) && !installed.contains_key(*name)));
        ensure!(unknown.is_empty(), "No information found for '{unknown}'.");
        Ok((names, Upgrades::new(&packages, newer)?))
    }

    fn plan(&self, (mut names, Upgrades { versions, changes }): Self::Seen) -> Result<Plan<Chosen>> {
        if !versions.is_empty() {
            let comment =
                format!("The following packages would be installed/upgraded: {}", listed(versions.keys()));
            return Ok(Plan::change(versions, comment, changes));
        }
        names.sort();
        Ok(Plan::done(match &names[..] {
            [] => "No packages to install provided".into(),
            [name] => format!("Package {name} is already up-to-date"),
            _ => format!("All packages are up-to-date ({}).", listed(&names)),
        }))
    }

    fn apply(&self, versions: Chosen, context: &Context) -> Result<Outcome> {
        let success = format!(
            "The following packages were successfully installed/upgraded: {}",
            listed(versions.keys())
        );
        install(&Packages::of(context)?, &versions, &self.options, success)
    }
}

/// Upgrades every package that has a newer version.
#[derive(Arguments)]
#[arguments(lenient, lacks = "resolve_capabilities")]
pub struct UpToDate {
    _name: String,
    /// Fetches the repositories' lists first.
    #[arg(default)]
    refresh: bool,
    /// Only these packages.
    pkgs: Option<Vec<String>>,
    /// Lets the upgrade add and remove packages.
    #[arg(default)]
    dist_upgrade: bool,
    #[arg(flatten)]
    options: Options,
}

impl State for UpToDate {
    type Seen = Upgrades;
    type Change = Chosen;

    fn observe(&self, context: &Context) -> Result<Upgrades> {
        let packages = Packages::of(context)?;
        packages.refresh_if(Some(self.refresh), &self.options)?;
        let mut versions = packages.upgrades(self.dist_upgrade, &self.options)?;
        versions.retain(|name, _| self.pkgs.as_ref().is_none_or(|only| only.contains(name)));
        Upgrades::new(&packages, versions)
    }

    fn plan(&self, Upgrades { versions, changes }: Upgrades) -> Result<Plan<Chosen>> {
        Ok(match versions.is_empty() {
            true => Plan::done("System is already up-to-date"),
            false => Plan::change(versions, "System update will be performed", changes),
        })
    }

    fn apply(&self, versions: Chosen, context: &Context) -> Result<Outcome> {
        let (packages, success) = (Packages::of(context)?, "Upgrade ran successfully");
        if self.pkgs.is_some() {
            return install(&packages, &versions, &self.options, success.into());
        }
        let transaction = packages.transact(|manager| manager.upgrade(self.dist_upgrade, &self.options))?;
        Ok(super::outcome(transaction, "upgrading", || Outcome::ok(success)))
    }
}

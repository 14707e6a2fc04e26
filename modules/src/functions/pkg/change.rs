//! `pkg`: installing, removing, upgrading and holding packages.

use brine_proto::{Map, Value, map};

use crate::system::old_new;
use crate::system::packages::{Options, Packages, Requests};
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[REFRESH_DB, INSTALL, REMOVE, PURGE, AUTOREMOVE, UPGRADE, HOLD, UNHOLD];

#[derive(Arguments)]
struct Named {
    /// A package, or several with commas between them.
    name: Option<String>,
    /// A list of packages, instead of `name`.
    pkgs: Option<Requests>,
}

impl Named {
    fn names(&self, packages: &Packages) -> Result<Vec<String>> {
        let requests = Requests::either(self.name.as_ref(), None, self.pkgs.as_ref())?;
        Ok(packages.normalized(&requests).into_iter().map(|request| request.name).collect())
    }
}

/// Fetches the repositories' lists of packages.
#[function(lacks = "failhard")]
fn refresh_db(context: &Context, #[arg(flatten)] options: Options) -> Result<Value> {
    Packages::of(context)?.refresh(&options)
}

/// Installs or upgrades packages, and returns the old and new version of each that changed.
#[function]
fn install(
    context: &Context,
    /// A package, or several with commas between them.
    name: Option<String>,
    #[arg(default)] refresh: bool,
    #[arg(flatten)] options: Options,
    /// A list of names and of `name: version` pairs, instead of `name`.
    pkgs: Option<Requests>,
    /// A list of `name: address` pairs, of package files.
    sources: Option<Requests>,
    version: Option<String>,
) -> Result<Map> {
    let packages = Packages::of(context)?;
    let requests = Requests::either(name.as_ref(), version.as_ref(), sources.as_ref().or(pkgs.as_ref()))?;
    packages.refresh_if(Some(refresh), &options)?;
    let resolve = if sources.is_some() { Packages::file_target } else { Packages::target };
    let requests = packages.normalized(&requests);
    let targets = requests.iter().map(|request| resolve(&packages, request, &options));
    packages.install(&targets.collect::<Result<Vec<_>>>()?, &options)?.into_changes()
}

/// Removes packages, and leaves their settings.
#[function]
fn remove(context: &Context, #[arg(flatten)] named: Named) -> Result<Map> {
    let packages = Packages::of(context)?;
    packages.remove(&named.names(&packages)?, false)?.into_changes()
}

/// Removes packages with their settings.
#[function]
fn purge(context: &Context, #[arg(flatten)] named: Named) -> Result<Map> {
    let packages = Packages::of(context)?;
    packages.remove(&named.names(&packages)?, true)?.into_changes()
}

/// Removes the packages that came along with others and are no longer needed.
#[function(lacks = "list_only")]
fn autoremove(context: &Context, #[arg(default)] purge: bool) -> Result<Map> {
    Packages::of(context)?.transact(|manager| manager.autoremove(purge))?.into_changes()
}

/// Upgrades every package.
#[function(lacks = "name pkgs minimal obsoletes")]
fn upgrade(
    context: &Context,
    #[arg(default = true)] refresh: bool,
    /// Lets the upgrade add and remove packages.
    #[arg(default)]
    dist_upgrade: bool,
    #[arg(flatten)] options: Options,
) -> Result<Map> {
    let packages = Packages::of(context)?;
    packages.refresh_if(Some(refresh), &options)?;
    packages.transact(|manager| manager.upgrade(dist_upgrade, &options))?.into_changes()
}

/// Keeps packages at their installed versions.
#[function(lacks = "sources")]
fn hold(context: &Context, #[arg(flatten)] named: Named) -> Result<Map> {
    let packages = Packages::of(context)?;
    set_holds(&packages, &named.names(&packages)?, true)
}

/// Lets held packages change again.
#[function(lacks = "sources")]
fn unhold(context: &Context, #[arg(flatten)] named: Named) -> Result<Map> {
    let packages = Packages::of(context)?;
    set_holds(&packages, &named.names(&packages)?, false)
}

pub fn hold_comment(name: &str, held: bool, changed: bool) -> String {
    match (held, changed) {
        (true, true) => format!("Package {name} is now being held."),
        (false, true) => format!("Package {name} is no longer being held."),
        (true, false) => format!("Package {name} is already set to be held."),
        (false, false) => format!("Package {name} is already set not to be held."),
    }
}

/// Holds or frees packages, and reports on each as a state would.
pub fn set_holds(packages: &Packages, names: &[String], held: bool) -> Result<Map> {
    let holds = packages.holds()?;
    let changing = Vec::from_iter(names.iter().filter(|name| holds.contains(*name) != held).cloned());
    packages.set_held(&changing, held)?;
    let [old, new] = packages.hold_change(held);
    let report = |name: &String| {
        let changed = changing.contains(name);
        let changes = if changed { old_new(old, new) } else { Map::new() };
        map! { "name" => name, "changes" => changes, "result" => true, "comment" => hold_comment(name, held, changed) }
    };
    Ok(names.iter().map(|name| (name, report(name))).collect())
}

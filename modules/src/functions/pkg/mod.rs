//! `pkg`: which packages are installed or to be had, and which of two versions is newer.

pub mod change;
mod info;
pub mod repos;

use brine_proto::{Map, Value};
use brine_sls::python;

use crate::system::grain;
use crate::system::packages::{Options, Packages, Rules};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    VERSION,
    LIST_PKGS,
    VERSION_CMP,
    NORMALIZE_NAME,
    LATEST_VERSION,
    UPGRADE_AVAILABLE,
    LIST_UPGRADES,
    LIST_REPO_PKGS,
    LIST_HOLDS,
    info::INFO_INSTALLED,
];

fn shown(versions: &[String], as_list: bool) -> Value {
    if as_list { versions.to_vec().into() } else { versions.join(",").into() }
}

/// The installed version of a package, or an empty string. Several names or a glob give a dictionary.
#[function(read_only, lenient)]
fn version(
    context: &Context,
    #[arg(rest)] names: Vec<String>,
    #[arg(default)] versions_as_list: bool,
) -> Result<Value> {
    let packages = Packages::of(context)?.installed()?;
    let version_of = |name: &String| shown(packages.get(name).map_or(&[], Vec::as_slice), versions_as_list);
    let matching = |name: &String| match name.contains('*') {
        true => packages.keys().filter(|known| python::fnmatch(name, known)).cloned().collect(),
        false => vec![name.clone()],
    };
    Ok(match &names[..] {
        [name] if !name.contains('*') => version_of(name),
        _ => names
            .iter()
            .flat_map(matching)
            .map(|name| (name.clone(), version_of(&name)))
            .collect::<Map>()
            .into(),
    })
}

/// Every installed package, with its version.
#[function(read_only, lacks = "purge_desired attr")]
fn list_pkgs(
    context: &Context,
    #[arg(default)] versions_as_list: bool,
    /// Lists instead the packages that were removed, and whose settings are still there.
    #[arg(default)]
    removed: bool,
) -> Result<Map> {
    let packages = Packages::of(context)?;
    let all = if removed { packages.residues()?.into() } else { packages.installed()? };
    Ok(all.iter().map(|(name, versions)| (name, shown(versions, versions_as_list))).collect())
}

/// -1, 0 or 1 as the first version is older, the same or newer: by dpkg's rules on Debian, or else by rpm's.
#[function(quick)]
fn version_cmp(context: &Context, pkg1: String, pkg2: String, #[arg(default)] ignore_epoch: bool) -> i32 {
    let rules = if grain(context, "os_family") == "Debian" { Rules::Dpkg } else { Rules::Rpm };
    rules.compare(&pkg1, &pkg2, ignore_epoch) as i32
}

/// A package's name without this machine's own architecture.
#[function(quick)]
fn normalize_name(context: &Context, name: String) -> Result<String> {
    Ok(Packages::of(context)?.normalize(&name))
}

/// The version that would be installed, or an empty string if there is none newer. Several names give a dictionary.
#[function(alias = "available_version", lacks = "show_installed")]
fn latest_version(
    context: &Context,
    #[arg(rest)] names: Vec<String>,
    #[arg(default = true)] refresh: bool,
    #[arg(flatten)] options: Options,
) -> Result<Value> {
    let packages = Packages::of(context)?;
    packages.refresh_if(Some(refresh && !names.is_empty()), &options)?;
    let newer =
        packages.newer(&Vec::from_iter(names.iter().map(|name| packages.normalize(name))), &options)?;
    let version_of = |name: &String| newer.get(&packages.normalize(name)).cloned().unwrap_or_default();
    Ok(match &names[..] {
        [] => "".into(),
        [name] => version_of(name).into(),
        _ => names.iter().map(|name| (name, version_of(name))).collect::<Map>().into(),
    })
}

/// Whether the repositories have a newer version of a package.
#[function]
fn upgrade_available(
    context: &Context,
    name: String,
    #[arg(default = true)] refresh: bool,
    #[arg(flatten)] options: Options,
) -> Result<bool> {
    Ok(latest_version(context, vec![name], refresh, options)?.is_truthy())
}

/// The packages that an upgrade would change, with their new versions.
#[function(alias = "list_updates")]
fn list_upgrades(
    context: &Context,
    #[arg(default = true)] refresh: bool,
    #[arg(default = true)] dist_upgrade: bool,
    #[arg(flatten)] options: Options,
) -> Result<Map> {
    let packages = Packages::of(context)?;
    packages.refresh_if(Some(refresh), &options)?;
    Ok(packages.upgrades(dist_upgrade, &options)?.into_iter().collect())
}

/// The versions that the repositories have of these packages, newest first.
#[function(read_only, lacks = "byrepo cacheonly")]
fn list_repo_pkgs(
    context: &Context,
    #[arg(rest)] names: Vec<String>,
    #[arg(flatten)] options: Options,
) -> Result<Map> {
    anyhow::ensure!(!names.is_empty(), "name at least one package");
    let available = Packages::of(context)?.available(&names, &options)?;
    Ok(available
        .into_iter()
        .map(|(name, versions)| (name, Value::from_iter(versions.into_iter().rev())))
        .collect())
}

/// The names of the packages that are held.
#[function(read_only, lacks = "pattern full")]
fn list_holds(context: &Context) -> Result<Value> {
    Ok(Packages::of(context)?.holds()?.into_iter().collect())
}

//! `pkg`: which packages are installed, and which of two versions is newer.

mod info;
mod version;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::bail;
use brine_proto::{Map, Value};
use brine_sls::python;
use parking_lot::Mutex;

use crate::process::Command;
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[VERSION, LIST_PKGS, VERSION_CMP, info::INFO_INSTALLED];

/// Each package's installed versions. Only kernels and their like have several.
type Packages = BTreeMap<String, Vec<String>>;

/// The packages are read once in a job.
#[derive(Default)]
struct Installed(Mutex<Option<Arc<Packages>>>);

fn os_family(context: &Context) -> String {
    context.grains().get("os_family").map(python::str).unwrap_or_default()
}

fn installed(context: &Context) -> Result<Arc<Packages>> {
    let memo = context.memo::<Installed>();
    let mut known = memo.0.lock();
    if let Some(packages) = &*known {
        return Ok(packages.clone());
    }
    let mut packages = Packages::new();
    for (name, version) in query(context)? {
        packages.entry(name).or_default().push(version);
    }
    Ok(known.insert(Arc::new(packages)).clone())
}

fn query(context: &Context) -> Result<Vec<(String, String)>> {
    let read = |program: &str, args: &[&str], parse: &dyn Fn(&str) -> Option<(String, String)>| {
        Ok(Command::new(program).args(args).checked()?.lines().filter_map(parse).collect())
    };
    let pair = |line: &str| line.split_once(' ').map(|(name, version)| (name.to_owned(), version.to_owned()));
    match os_family(context).as_str() {
        "Debian" => {
            let native = context.grains().get("osarch").map(python::str).unwrap_or_default();
            let format = "-f=${db:Status-Status} ${Architecture} ${Package} ${Version}\\n";
            read("dpkg-query", &["-W", format], &|line| {
                let (architecture, package) = line.strip_prefix("installed ")?.split_once(' ')?;
                let (name, version) = pair(package)?;
                let is_native = architecture == "all" || architecture == native;
                Some((if is_native { name } else { format!("{name}:{architecture}") }, version))
            })
        }
        "RedHat" | "Suse" => {
            read("rpm", &["-qa", "--qf", "%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\\n"], &pair)
        }
        "Arch" => read("pacman", &["-Q"], &pair),
        "Alpine" => read("apk", &["info", "-v"], &|line| {
            let (at, _) = line.rmatch_indices('-').nth(1)?;
            Some((line[..at].to_owned(), line[at + 1..].to_owned()))
        }),
        other => bail!("Brine knows no package manager for the os_family `{other}`"),
    }
}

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
    let packages = installed(context)?;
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
#[function(read_only, lacks = "removed purge_desired attr")]
fn list_pkgs(context: &Context, #[arg(default)] versions_as_list: bool) -> Result<Map> {
    Ok(installed(context)?.iter().map(|(name, versions)| (name, shown(versions, versions_as_list))).collect())
}

/// -1, 0 or 1 as the first version is older, the same or newer: by dpkg's rules on Debian, or else by rpm's.
#[function(quick)]
fn version_cmp(context: &Context, pkg1: String, pkg2: String, #[arg(default)] ignore_epoch: bool) -> i32 {
    let rules = if os_family(context) == "Debian" { version::Rules::Dpkg } else { version::Rules::Rpm };
    rules.compare(&pkg1, &pkg2, ignore_epoch) as i32
}

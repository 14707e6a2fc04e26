//! `pkg.installed`.

use anyhow::ensure;
use brine_proto::{Map, Value};
use brine_sls::python;

use crate::functions::pkg::change::{hold_comment, set_holds};
use crate::system::packages::{Options, Packages, Request, Requests, Target, shown};
use crate::system::{listed, old_new};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Keeps packages installed. Not tried with yum or dnf 5.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Installed {
    name: String,
    /// A version, a glob, conditions such as `>=1.2,<2`, or `latest`.
    version: Option<String>,
    /// Whether to fetch the repositories' lists before installing. By default that happens once in a run.
    refresh: Option<bool>,
    /// A list of names and of `name: version` pairs, instead of `name`.
    pkgs: Option<Requests>,
    /// A list of `name: address` pairs, of package files.
    sources: Option<Requests>,
    /// Takes a newer version than the one named.
    #[arg(default)]
    allow_updates: bool,
    /// Holds the packages, or with `False` frees them.
    hold: Option<bool>,
    /// Lets a name be one that some package provides.
    #[arg(default)]
    resolve_capabilities: bool,
    /// Not needed: Brine suggests no other names.
    _skip_suggestions: Option<bool>,
    /// Not needed: a name may always carry the machine's own architecture.
    _normalize: Option<bool>,
    #[arg(flatten)]
    options: Options,
}

pub struct Work {
    met: Vec<Request>,
    unmet: Vec<Request>,
    /// The packages whose holds are not as they should be.
    holds: Vec<String>,
}

impl Installed {
    fn is_met(&self, packages: &Packages, request: &Request) -> Result<bool> {
        let installed = packages.installed()?;
        let Some(versions) = installed.get(&request.name) else {
            return Ok(self.resolve_capabilities && packages.manager.is_provided(&request.name)?);
        };
        let fits =
            |wanted: &str| versions.iter().any(|version| packages.fits(version, wanted, &self.options));
        let takes_newer = |wanted: &str| self.allow_updates && wanted.starts_with(char::is_alphanumeric);
        let is_enough = |wanted| fits(wanted) || (takes_newer(wanted) && fits(&format!(">={wanted}")));
        Ok(request.version.as_deref().is_none_or(is_enough))
    }

    /// The requests, with `latest` made a version or dropped.
    fn requests(&self, packages: &Packages) -> Result<Vec<Request>> {
        let named = self.sources.as_ref().filter(|sources| !sources.0.is_empty()).or(self.pkgs.as_ref());
        let mut requests =
            packages.normalized(&Requests::either(Some(&self.name), self.version.as_ref(), named)?);
        let wants_latest = |request: &Request| request.version.as_deref() == Some("latest");
        let names = Vec::from_iter(
            requests.iter().filter(|request| wants_latest(request)).map(|request| request.name.clone()),
        );
        if !names.is_empty() {
            packages.refresh_if(self.refresh, &self.options)?;
            let newer = packages.newer(&names, &self.options)?;
            for request in requests.iter_mut().filter(|request| wants_latest(request)) {
                request.version = newer.get(&request.name).cloned();
            }
        }
        Ok(requests)
    }

    fn has_sources(&self) -> bool {
        self.sources.as_ref().is_some_and(|sources| !sources.0.is_empty())
    }

    fn settled_comment(&self, met: &[Request]) -> String {
        if met.is_empty() {
            return "No packages to install provided".into();
        }
        let has_versions = !self.has_sources() && met.iter().any(|request| request.version.is_some());
        let versions = if has_versions { " and are at the desired version" } else { "" };
        format!("All specified packages are already installed{versions}")
    }

    fn targets(&self, packages: &Packages, unmet: &[Request]) -> Result<Vec<Target>> {
        if !self.has_sources() {
            return unmet.iter().map(|request| packages.target(request, &self.options)).collect();
        }
        let mut sources = self.requests(packages)?;
        sources.retain(|source| unmet.iter().any(|request| request.name == source.name));
        sources.iter().map(|source| packages.file_target(source, &self.options)).collect()
    }

    fn install(&self, packages: &Packages, work: &Work) -> Result<Outcome> {
        packages.refresh_if(self.refresh, &self.options)?;
        let targets = self.targets(packages, &work.unmet)?;
        let transaction = packages.install(&targets, &self.options)?;
        let mut failed = Vec::new();
        for request in &work.unmet {
            if !self.options.downloadonly && !self.is_met(packages, request)? {
                failed.push(request.to_string());
            }
        }
        Ok(super::outcome(transaction, "installing", || {
            if !failed.is_empty() {
                return Outcome::failed(format!(
                    "The following packages failed to install/update: {}",
                    listed(failed)
                ));
            }
            let line = |verb, requests: &[Request]| {
                let names = listed(requests.iter().map(Request::to_string));
                (!requests.is_empty()).then(|| format!("The following packages were {verb}: {names}"))
            };
            let lines = [line("installed/updated", &work.unmet), line("already installed", &work.met)];
            Outcome::ok(Vec::from_iter(lines.into_iter().flatten()).join("\n"))
        }))
    }
}

/// Adds a hold's change to that of the package's version, a line below it.
fn add_hold(changes: &mut Map, name: &str, [old, new]: [&str; 2]) {
    let side = |key, label| {
        let version =
            changes.get(name).and_then(|change| change.get(key)).map(python::str).unwrap_or_default();
        if version.is_empty() { String::from(label) } else { format!("{version}\n{label}") }
    };
    let change = old_new(side("old", old), side("new", new));
    changes.insert(name, change);
}

impl State for Installed {
    type Seen = Work;
    type Change = Work;

    fn observe(&self, context: &Context) -> Result<Work> {
        let has_pkgs = self.pkgs.as_ref().is_some_and(|pkgs| !pkgs.0.is_empty());
        ensure!(!(has_pkgs && self.has_sources()), "Only one of \"pkgs\" and \"sources\" is permitted.");
        let packages = Packages::of(context)?;
        let mut work = Work { met: Vec::new(), unmet: Vec::new(), holds: Vec::new() };
        let holds = self.hold.map(|_| packages.holds()).transpose()?.unwrap_or_default();
        for mut request in self.requests(&packages)? {
            if self.has_sources() {
                // Only a package that is there needs its file yet, which an earlier state may be going to bring.
                let is_there = packages.installed()?.contains_key(&request.name);
                let file = is_there.then(|| packages.file_target(&request, &self.options)).transpose()?;
                request.version = file.and_then(|file| file.version);
            }
            let is_met = !self.options.reinstall && self.is_met(&packages, &request)?;
            // A package that changes loses its hold meanwhile, and Salt reports putting it back.
            if self.hold.is_some_and(|held| holds.contains(&request.name) != held || (held && !is_met)) {
                work.holds.push(request.name.clone());
            }
            if is_met {
                work.met.push(request);
            } else {
                work.unmet.push(request);
            }
        }
        Ok(work)
    }

    fn plan(&self, work: Work) -> Result<Plan<Work>> {
        if work.unmet.is_empty() && work.holds.is_empty() {
            return Ok(Plan::done(self.settled_comment(&work.met)));
        }
        let names = listed(work.unmet.iter().map(|request| &request.name));
        let installs = (!names.is_empty())
            .then(|| format!("The following packages would be installed/updated: {names}"));
        let not = if self.hold == Some(true) { "" } else { "not " };
        let holds = work.holds.iter().map(|name| format!("Package {name} is set {not}to be held."));
        let comment = Vec::from_iter(installs.into_iter().chain(holds)).join("\n");
        Ok(Plan::change(work, comment, Map::new()))
    }

    /// Asks the repositories which versions would come. One that they lack may come with a repository of this run.
    fn preview(&self, work: Work, planned: Outcome, context: &Context) -> Result<Outcome> {
        let packages = Packages::of(context)?;
        let installed = packages.installed()?;
        let names =
            work.unmet.iter().filter(|request| request.version.is_none()).map(|request| request.name.clone());
        let newer = packages.newer(&Vec::from_iter(names), &self.options).unwrap_or_default();
        let change = |request: &Request| {
            let new = match &request.version {
                _ if self.has_sources() => None,
                Some(_) => packages.target(request, &self.options).ok().and_then(|target| target.version),
                None => newer.get(&request.name).cloned(),
            };
            let new = new.map_or(Value::from("installed"), Value::from);
            (request.name.clone(), old_new(shown(&installed, &request.name), new))
        };
        Ok(planned.with_changes(work.unmet.iter().map(change).collect()))
    }

    fn apply(&self, work: Work, context: &Context) -> Result<Outcome> {
        let packages = Packages::of(context)?;
        let mut outcome = match work.unmet.is_empty() {
            true => Outcome::ok(self.settled_comment(&work.met) + "."),
            false => self.install(&packages, &work)?,
        };
        let (Some(held), Some(true)) = (self.hold, outcome.result) else { return Ok(outcome) };
        if let Err(error) = set_holds(&packages, &work.holds, held) {
            return Ok(
                Outcome::failed(format!("{}\n{error:#}", outcome.comment)).with_changes(outcome.changes)
            );
        }
        for name in &work.holds {
            add_hold(&mut outcome.changes, name, packages.hold_change(held));
            outcome.comment += &format!("\n{}", hold_comment(name, held, true));
        }
        Ok(outcome)
    }
}

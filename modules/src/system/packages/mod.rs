//! Installed and available packages, the same way for every package manager.

mod apk;
mod apt;
mod manager;
mod pacman;
mod request;
mod rpm;
mod version;
mod yum;
mod zypper;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value};
pub use manager::{Manager, Options, Step, Target};
pub use request::{Request, Requests};
pub use version::Rules;

use super::survey::{Progress, Survey};
use super::{grain, listed, old_new};
use crate::disk::path;
use crate::source::{Reuse, Source};
use crate::{Context, Result};

/// Versions by package. Of installed packages, only kernels and their like have several.
pub type Versions = BTreeMap<String, Vec<String>>;

/// One version for each package.
pub type Chosen = BTreeMap<String, String>;

/// The inode, size and time of each file of the package database.
type Stamp = Vec<(u64, u64, i64, i64)>;

#[derive(Default)]
struct Known {
    installed: Survey<Stamp, Versions>,
    refreshed: AtomicBool,
}

/// What a run of the package manager did. It may have failed half way.
pub struct Transaction {
    pub changes: Map,
    pub ending: Result<()>,
}

impl Transaction {
    pub fn into_changes(self) -> Result<Map> {
        self.ending.map(|()| self.changes)
    }
}

pub struct Packages<'a> {
    context: &'a Context,
    pub manager: &'static dyn Manager,
    known: Arc<Known>,
}

impl<'a> Packages<'a> {
    pub fn of(context: &'a Context) -> Result<Self> {
        let manager: &dyn Manager = match grain(context, "os_family").as_str() {
            "Debian" => &apt::Apt,
            "RedHat" => &yum::Yum,
            "Suse" => &zypper::Zypper,
            "Alpine" => &apk::Apk,
            "Arch" => &pacman::Pacman,
            other => bail!("Brine knows no package manager for the os_family `{other}`"),
        };
        Ok(Self { context, manager, known: context.memo() })
    }

    /// Read once in a job, and again when the database has changed, whoever changed it.
    pub fn installed(&self) -> Result<Arc<Versions>> {
        let files = self.manager.database().iter().filter_map(|file| std::fs::metadata(file).ok());
        let stamp =
            Vec::from_iter(files.map(|file| (file.ino(), file.size(), file.mtime(), file.mtime_nsec())));
        if stamp.is_empty() {
            self.known.installed.forget();
        }
        self.known.installed.get(stamp, || Ok(self.grouped(self.manager.installed()?)))
    }

    /// Packages that were removed, and whose settings are still there.
    pub fn residues(&self) -> Result<Versions> {
        Ok(self.grouped(self.manager.residues()?))
    }

    /// The versions that the repositories have, oldest first.
    pub fn available(&self, names: &[String], options: &Options) -> Result<Versions> {
        Ok(self.grouped(self.manager.available(names, options)?))
    }

    fn grouped(&self, pairs: Vec<(String, String)>) -> Versions {
        let mut all = Versions::new();
        for (name, version) in pairs {
            all.entry(self.normalize(&name)).or_default().push(version);
        }
        for versions in all.values_mut() {
            versions.sort_by(|a, b| self.manager.rules().compare(a, b, false));
            versions.dedup();
        }
        all
    }

    /// A name without the machine's own architecture.
    pub fn normalize(&self, name: &str) -> String {
        let is_native = |architecture: &str| {
            let grains = self.context.grains();
            ["all", "any", "noarch"].contains(&architecture)
                || ["osarch", "cpuarch"]
                    .iter()
                    .any(|own| grains.get(*own).and_then(Value::as_str) == Some(architecture))
        };
        let split = self.manager.architecture_mark().and_then(|mark| name.rsplit_once(mark));
        split.filter(|(_, architecture)| is_native(architecture)).map_or(name, |(bare, _)| bare).to_owned()
    }

    pub fn normalized(&self, requests: &Requests) -> Vec<Request> {
        requests
            .0
            .iter()
            .map(|request| Request { name: self.normalize(&request.name), ..request.clone() })
            .collect()
    }

    /// The versions that would be installed, of those packages that are missing or older.
    pub fn newer(&self, names: &[String], options: &Options) -> Result<Chosen> {
        if names.is_empty() {
            return Ok(Chosen::new());
        }
        let installed = self.installed()?;
        let mut candidates = self.newest(self.manager.candidates(names, options)?);
        candidates.retain(|name, candidate| {
            let is_older = |version: &String| self.manager.rules().compare(version, candidate, false).is_lt();
            names.contains(name) && installed.get(name).into_iter().flatten().all(is_older)
        });
        Ok(candidates)
    }

    pub fn upgrades(&self, thorough: bool, options: &Options) -> Result<Chosen> {
        Ok(self.newest(self.manager.upgrades(thorough, options)?))
    }

    fn newest(&self, pairs: Vec<(String, String)>) -> Chosen {
        self.grouped(pairs)
            .into_iter()
            .filter_map(|(name, mut versions)| Some((name, versions.pop()?)))
            .collect()
    }

    /// Fetches the repositories' lists, unless they are younger than `cache_valid_time`.
    pub fn refresh(&self, options: &Options) -> Result<Value> {
        let age = self
            .manager
            .lists()
            .and_then(|lists| std::fs::metadata(lists).ok()?.modified().ok()?.elapsed().ok());
        let report = match age.is_some_and(|age| age < options.cache_valid_time) {
            true => Map::new().into(),
            false => self.manager.refresh(options)?,
        };
        self.known.refreshed.store(true, Ordering::SeqCst);
        Ok(report)
    }

    /// Refreshes if that is wished, or, with no wish either way, once in a run.
    pub fn refresh_if(&self, wish: Option<bool>, options: &Options) -> Result<()> {
        if wish.unwrap_or_else(|| !self.known.refreshed.load(Ordering::SeqCst)) {
            self.refresh(options)?;
        }
        Ok(())
    }

    /// Has the next state that installs something refresh first.
    pub fn expire_lists(&self) {
        self.known.refreshed.store(false, Ordering::SeqCst);
    }

    /// Runs the package manager, and compares the packages before and after.
    pub fn transact(&self, work: impl FnOnce(&dyn Manager) -> Result<()>) -> Result<Transaction> {
        let before = self.installed()?;
        let ending = work(self.manager);
        self.known.installed.forget();
        self.context.memo::<Progress>().disturb();
        Ok(Transaction { changes: differences(&before, &*self.installed()?), ending })
    }

    /// What to tell the package manager so that a request is met.
    pub fn target(&self, request: &Request, options: &Options) -> Result<Target> {
        let Request { name, version } = request;
        let exact = match version.as_deref() {
            None | Some("latest") => None,
            Some(wanted) => {
                let available =
                    self.available(std::slice::from_ref(name), options)?.remove(name).unwrap_or_default();
                let best = available.iter().rfind(|version| self.fits(version, wanted, options)).cloned();
                let offered = if available.is_empty() { "none".into() } else { listed(&available) };
                Some(best.with_context(|| {
                    format!("No version matching '{request}' could be found (available: {offered})")
                })?)
            }
        };
        self.towards(name, exact, None, options)
    }

    /// The same for a package file, which `source` gives the address of.
    pub fn file_target(&self, source: &Request, options: &Options) -> Result<Target> {
        let address =
            source.version.as_deref().with_context(|| format!("`sources` has no address for {source}"))?;
        let origin = Source::parse(address, self.context.saltenv())?;
        let fetched = origin.fetch_with(self.context, Reuse::IfCurrent, options.verify_ssl)?;
        // Package managers know a file by its ending, which a body in the cache lacks.
        let name = format!("{}.{}", source.name, self.manager.extension());
        let file = path::confined(&self.context.cache_path("packages")?, name);
        crate::source::make_cache_folder(&file)?;
        crate::disk::place_symlink(&std::path::absolute(fetched)?, &file, &Default::default())?;
        let version = self.manager.version_in(&file).with_context(|| format!("{origin} is not a package"))?;
        self.towards(&source.name, version, Some(path::text(std::path::absolute(file)?)), options)
    }

    fn towards(
        &self,
        name: &str,
        version: Option<String>,
        file: Option<String>,
        options: &Options,
    ) -> Result<Target> {
        let installed = self.installed()?;
        let order = installed.get(name).and_then(|versions| versions.last()).map(|old| {
            version
                .as_ref()
                .map_or(std::cmp::Ordering::Equal, |new| self.manager.rules().compare(new, old, false))
        });
        let step = match order {
            Some(order) if order.is_lt() => Step::Downgrade,
            Some(order) if order.is_eq() && options.reinstall => Step::Reinstall,
            _ => Step::Install,
        };
        Ok(Target { name: name.to_owned(), version, file, step })
    }

    /// Whether a version is one that `wanted` asks for.
    pub fn fits(&self, version: &str, wanted: &str, options: &Options) -> bool {
        request::fits(self.manager.rules(), version, wanted, options.ignore_epoch)
    }

    pub fn install(&self, targets: &[Target], options: &Options) -> Result<Transaction> {
        let lifts_holds = options.update_holds || self.manager.lifts_holds();
        let holds = if lifts_holds { self.holds()? } else { BTreeSet::new() };
        let held = Vec::from_iter(
            targets.iter().map(|target| target.name.clone()).filter(|name| holds.contains(name)),
        );
        let mut transaction = self.transact(|manager| {
            self.set_held(&held, false)?;
            let ending = [Step::Install, Step::Downgrade, Step::Reinstall].into_iter().try_for_each(|step| {
                let batch = Vec::from_iter(targets.iter().filter(|target| target.step == step));
                if batch.is_empty() { Ok(()) } else { manager.install(step, &batch, options) }
            });
            ending.and(self.set_held(&held, true))
        })?;
        let installed = self.installed()?;
        for target in
            targets.iter().filter(|target| target.step == Step::Reinstall && transaction.ending.is_ok())
        {
            let version = shown(&installed, &target.name);
            transaction.changes.entry((&target.name).into()).or_insert(old_new(&version, &version).into());
        }
        Ok(transaction)
    }

    /// Removes packages. Purging them takes their settings too, and reports both kinds of change.
    pub fn remove(&self, names: &[String], purge: bool) -> Result<Transaction> {
        let residues = if purge { self.residues()? } else { Versions::new() };
        let installed = self.installed()?;
        let is_there = |name: &&String| installed.contains_key(*name) || residues.contains_key(*name);
        let names = Vec::from_iter(names.iter().filter(is_there).cloned());
        if names.is_empty() {
            return Ok(Transaction { changes: Map::new(), ending: Ok(()) });
        }
        let mut transaction = self.transact(|manager| manager.remove(&names, purge))?;
        if purge && self.manager.leaves_residues() {
            let removed = differences(&residues, &self.residues()?);
            transaction.changes =
                brine_proto::map! { "installed" => transaction.changes, "removed" => removed };
        }
        Ok(transaction)
    }

    pub fn holds(&self) -> Result<BTreeSet<String>> {
        Ok(self.manager.holds()?.iter().map(|name| self.normalize(name)).collect())
    }

    pub fn set_held(&self, names: &[String], held: bool) -> Result<()> {
        if names.is_empty() { Ok(()) } else { self.manager.set_held(names, held) }
    }

    /// How `changes` shows that a hold was placed or lifted.
    pub fn hold_change(&self, held: bool) -> [&'static str; 2] {
        let free = self.manager.unheld_label();
        if held { [free, "hold"] } else { ["hold", free] }
    }
}

/// A package's installed versions as one string, which is empty if there is none.
pub fn shown(versions: &Versions, name: &str) -> String {
    versions.get(name).map(|versions| versions.join(",")).unwrap_or_default()
}

fn differences(before: &Versions, after: &Versions) -> Map {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = names.into_iter().filter(|name| before.get(*name) != after.get(*name));
    changed.map(|name| (name, old_new(shown(before, name), shown(after, name)))).collect()
}

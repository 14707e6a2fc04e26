//! `mount.mounted`.

use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, map};
use brine_sls::python::regex::Regex;

use crate::disk::{self, Access};
use crate::system::Words;
use crate::system::mounts::fstab::{self, Edit, Entry};
use crate::system::mounts::options::{self, Comparison};
use crate::system::mounts::{self, Mount, Mounted};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Keeps a file system mounted with these options, and mounts it again when a watched state changes.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Present {
    name: String,
    device: String,
    fstype: String,
    /// Makes the mount point if it is missing.
    #[arg(default)]
    mkmnt: bool,
    #[arg(default = "defaults")]
    opts: Words,
    #[arg(default = 0)]
    dump: u32,
    #[arg(default = 0)]
    pass_num: u32,
    #[arg(default = "/etc/fstab")]
    config: String,
    /// Puts it in fstab too.
    #[arg(default = true)]
    persist: bool,
    /// With `False`, only the mount point and fstab are kept.
    #[arg(default = true)]
    mount: bool,
    /// The user who runs `mount`.
    user: Option<String>,
    /// The fields by which an old entry of fstab is known: `device`, `name`, `fstype`, `opts`, `dump` or `pass_num`.
    #[arg(default = "auto")]
    match_on: Vec<String>,
    /// Patterns for other devices that may stay mounted there.
    #[arg(default)]
    device_name_regex: Vec<String>,
    #[arg(flatten)]
    comparison: Comparison,
    /// Not needed: a bind mount gets only the options that it names.
    _bind_mount_copy_active_opts: Option<bool>,
}

pub enum Step {
    MakePoint,
    Mount,
    /// For these options.
    Remount(Vec<String>),
    /// For a watched state.
    Renew,
    /// In place of this device.
    Replace(String),
}

impl Present {
    fn point(&self) -> &str {
        if self.name == "/" { "/" } else { self.name.trim_end_matches('/') }
    }

    fn request(&self) -> Mount<'_> {
        let (device, user) = (Some(self.device.as_str()), self.user.as_deref());
        Mount { point: self.point(), device, fstype: &self.fstype, options: &self.opts.0, user }
    }

    fn accepts(&self, mounted: &Mounted) -> Result<bool> {
        for pattern in &self.device_name_regex {
            if Regex::new(pattern)?.matches(&mounted.device)?.is_some() {
                return Ok(true);
            }
        }
        Ok(mounted.is_of(&self.device))
    }

    fn step(&self, context: &Context) -> Result<Option<Step>> {
        Ok(match Mounted::at(self.point())? {
            _ if !self.mount => (self.mkmnt && !Path::new(self.point()).exists()).then_some(Step::MakePoint),
            None => Some(Step::Mount),
            Some(mounted) if !self.accepts(&mounted)? => Some(Step::Replace(mounted.device)),
            Some(mounted) => {
                let differences = self.comparison.differences(context, &self.opts.0, &mounted)?;
                (!differences.is_empty()).then_some(Step::Remount(differences))
            }
        })
    }

    fn take(&self, step: Step, context: &Context) -> Result<Outcome> {
        let (point, request) = (self.point(), self.request());
        let outcome = match step {
            Step::MakePoint => {
                disk::make_dirs(Path::new(point), &Access::default())?;
                return Ok(Outcome::ok(format!("{point} was created, not mounted"))
                    .with_changes(map! { "mkmnt" => true }));
            }
            Step::Renew => request.remount().map(|()| Outcome::ok(format!("{point} remounted")))?,
            Step::Remount(options) => {
                request.remount()?;
                let reason = format!("Forced remount because options ({}) changed", options.join(","));
                Outcome::ok("Target was already mounted").with_changes(map! { "umount" => reason })
            }
            Step::Mount | Step::Replace(_) => self.mount_anew(step)?,
        };
        let mounted = Mounted::at(point)?
            .with_context(|| format!("`mount` succeeded, but nothing is mounted at {point}"))?;
        options::remember(context, &self.opts.0, &mounted).map(|()| outcome)
    }

    fn mount_anew(&self, step: Step) -> Result<Outcome> {
        ensure!(self.mkmnt || Path::new(self.point()).exists(), "Mount directory is not present");
        let mut changes = Map::new();
        if let Step::Replace(old) = step {
            let wanted = &self.device;
            let is_there = !wanted.starts_with("/dev/") || Path::new(wanted).exists();
            ensure!(is_there, "{wanted} does not exist, so {old} stays mounted");
            mounts::unmount(self.point(), self.user.as_deref(), false)?;
            changes.insert(
                "umount",
                format!("Forced unmount because devices don't match. Wanted: {wanted}, current: {old}"),
            );
        }
        self.request().mount(self.mkmnt)?;
        changes.insert("mount", true);
        Ok(Outcome::ok("Target was successfully mounted").with_changes(changes))
    }

    fn at_rest(&self) -> String {
        if self.mount { "Target was already mounted".into() } else { format!("{} not mounted", self.point()) }
    }
}

impl State for Present {
    type Seen = (Option<Step>, Option<Edit>);
    type Change = Self::Seen;

    fn observe(&self, context: &Context) -> Result<Self::Seen> {
        let entry =
            Entry::new(&self.device, self.point(), &self.fstype, &self.opts.0, [self.dump, self.pass_num])?;
        let edit =
            self.persist.then(|| fstab::set(&self.config, &entry, &self.match_on)).transpose()?.flatten();
        Ok((self.step(context)?, edit))
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Self::Seen>> {
        let point = self.point();
        let comment = match &seen {
            (None, None) => {
                let fstab = if self.persist { ". Entry already exists in the fstab." } else { "" };
                return Ok(Plan::done(self.at_rest() + fstab));
            }
            (None, Some(edit)) if edit.is_new => format!("{point} needs to be written to the fstab"),
            (None, Some(_)) => format!("The {point} fstab entry must be updated."),
            (Some(Step::MakePoint), _) => format!("{point} would be created, but not mounted"),
            (Some(Step::Mount | Step::Renew), _) => format!("{point} would be mounted"),
            (Some(Step::Remount(options)), _) => {
                format!("Remount would be forced because options ({}) changed", options.join(","))
            }
            (Some(Step::Replace(old)), _) => {
                format!("{old} would be unmounted, to mount {} at {point}", self.device)
            }
        };
        Ok(Plan::change(seen, comment, Map::new()))
    }

    fn apply(&self, (step, edit): Self::Seen, context: &Context) -> Result<Outcome> {
        let outcome =
            step.map_or_else(|| Ok(Outcome::ok(self.at_rest())), |step| self.take(step, context))?;
        Ok(super::persist(edit, outcome))
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Self::Seen>>> {
        let is_settled = self.mount && self.step(context)?.is_none();
        Ok(is_settled.then(|| {
            Plan::change(
                (Some(Step::Renew), None),
                format!("{} would be remounted", self.point()),
                Map::new(),
            )
        }))
    }
}

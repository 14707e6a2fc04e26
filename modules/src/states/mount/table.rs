//! `mount.fstab_present` and `mount.fstab_absent`.

use anyhow::{Context as _, ensure};
use brine_proto::{Map, map};

use crate::system::mounts::fstab::{self, Edit, Entry};
use crate::system::mounts::{self, Mount, Mounted};
use crate::system::{Words, tool};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

#[derive(Arguments)]
struct Place {
    /// The device.
    name: String,
    /// The mount point.
    fs_file: String,
    /// How fstab names the device: `device`, `uuid`, `label`, `partuuid` or `partlabel`. By default, as it is given.
    mount_by: Option<String>,
    #[arg(default = "/etc/fstab")]
    config: String,
}

impl Place {
    fn device(&self) -> Result<String> {
        let name = &self.name;
        let Some(kind) = self.mount_by.as_ref().map(|kind| kind.to_uppercase()) else {
            return Ok(name.clone());
        };
        if name.starts_with(&format!("{kind}=")) {
            return Ok(name.clone());
        }
        let failure = || format!("Device {name} cannot be converted to {}", kind.to_lowercase());
        let path = if name.starts_with('/') {
            name.clone()
        } else {
            mounts::device_path(name).with_context(failure)?
        };
        if kind == "DEVICE" {
            return Ok(path);
        }
        let value =
            tool("blkid")?.args(["-o", "value", "-s", &kind, &path]).checked().with_context(failure)?;
        ensure!(!value.is_empty(), failure());
        Ok(format!("{kind}={value}"))
    }

    fn says(&self, words: &str) -> String {
        format!("{} entry {words} {}.", self.fs_file, self.config)
    }
}

/// Keeps an entry in fstab.
#[derive(Arguments)]
#[arguments(lacks = "fs_mount")]
pub struct Present {
    #[arg(flatten)]
    place: Place,
    fs_vfstype: String,
    #[arg(default = "defaults")]
    fs_mntops: Words,
    #[arg(default = 0)]
    fs_freq: u32,
    #[arg(default = 0)]
    fs_passno: u32,
    /// Mounts a new entry.
    #[arg(default = true)]
    mount: bool,
    /// The fields by which an old entry is known.
    #[arg(default = "auto")]
    match_on: Vec<String>,
    /// Leaves an old entry as it is.
    #[arg(default)]
    not_change: bool,
}

impl State for Present {
    type Seen = Option<Edit>;
    type Change = Edit;

    fn observe(&self, _: &Context) -> Result<Option<Edit>> {
        let (place, numbers) = (&self.place, [self.fs_freq, self.fs_passno]);
        let entry =
            Entry::new(&place.device()?, &place.fs_file, &self.fs_vfstype, &self.fs_mntops.0, numbers)?;
        Ok(fstab::set(&place.config, &entry, &self.match_on)?.filter(|edit| edit.is_new || !self.not_change))
    }

    fn plan(&self, edit: Option<Edit>) -> Result<Plan<Edit>> {
        let Some(edit) = edit else { return Ok(Plan::done(self.place.says("was already in"))) };
        let comment = self.place.says(if edit.is_new { "will be written in" } else { "will be updated in" });
        Ok(Plan::change(edit, comment, Map::new()))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        edit.commit()?;
        let (change, words) = if edit.is_new { ("new", "added in") } else { ("change", "updated in") };
        let mut outcome = Outcome::ok(self.place.says(words)).with_changes(map! { "persist" => change });
        let Place { name, fs_file: point, .. } = &self.place;
        if edit.is_new && self.mount && self.fs_vfstype != "swap" && Mounted::at(point)?.is_none() {
            let request = Mount {
                point,
                device: Some(name),
                fstype: &self.fs_vfstype,
                options: &self.fs_mntops.0,
                user: None,
            };
            let ending = request.mount(false);
            outcome.result = Some(ending.is_ok());
            outcome.comment += &ending
                .map_or_else(|error| format!("\n{error:#}"), |()| format!("\nMounted {name} on {point}"));
        }
        Ok(outcome)
    }
}

/// Takes an entry out of fstab, and unmounts nothing.
#[derive(Arguments)]
pub struct Absent {
    #[arg(flatten)]
    place: Place,
}

impl State for Absent {
    type Seen = Option<Edit>;
    type Change = Edit;

    fn observe(&self, _: &Context) -> Result<Option<Edit>> {
        fstab::remove(&self.place.config, &self.place.fs_file, Some(&self.place.device()?))
    }

    fn plan(&self, edit: Option<Edit>) -> Result<Plan<Edit>> {
        Ok(match edit {
            Some(edit) => Plan::change(edit, self.place.says("will be removed from"), Map::new()),
            None => Plan::done(self.place.says("is already missing in")),
        })
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        edit.commit()?;
        Ok(Outcome::ok(self.place.says("removed from")).with_changes(map! { "persist" => "removed" }))
    }
}

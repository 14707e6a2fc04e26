//! `mount`: file systems and swap, now and at boot.

mod mounted;
mod table;

use brine_proto::Map;

use crate::functions::mount::swapon;
use crate::system::mounts::fstab::{self, Edit, Entry};
use crate::system::mounts::{self, Mounted, options};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<mounted::Present>("mounted"),
    state::<Unmounted>("unmounted"),
    state::<Swap>("swap"),
    state::<table::Present>("fstab_present"),
    state::<table::Absent>("fstab_absent"),
];

/// Makes an edit of fstab, and adds it to what a state reports.
fn persist(edit: Option<Edit>, mut outcome: Outcome) -> Outcome {
    let Some(edit) = edit else { return outcome };
    if let Err(error) = edit.commit() {
        return Outcome::failed(format!("{}. {error:#}", outcome.comment)).with_changes(outcome.changes);
    }
    outcome.changes.insert("persist", if edit.is_new { "new" } else { "update" });
    outcome.comment +=
        if edit.is_new { ". Added new entry to the fstab." } else { ". Updated the entry in the fstab." };
    outcome
}

/// Keeps a mount point free.
#[derive(Arguments)]
#[arguments(lenient)]
struct Unmounted {
    name: String,
    /// Only if this is what is mounted there.
    device: Option<String>,
    #[arg(default = "/etc/fstab")]
    config: String,
    /// Takes it out of fstab too.
    #[arg(default)]
    persist: bool,
    user: Option<String>,
}

impl State for Unmounted {
    type Seen = (Option<Mounted>, Option<Edit>);
    type Change = Self::Seen;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        let device = self.device.as_deref();
        let mounted =
            Mounted::at(&self.name)?.filter(|mounted| device.is_none_or(|device| mounted.is_of(device)));
        Ok((
            mounted,
            self.persist.then(|| fstab::remove(&self.config, &self.name, device)).transpose()?.flatten(),
        ))
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Self::Seen>> {
        let Self { name, config, .. } = self;
        let comment = match &seen {
            (None, None) => return Ok(Plan::done("Target was already unmounted")),
            (Some(_), _) => format!("Mount point {name} is mounted but should not be"),
            (None, Some(_)) => {
                format!("Mount point {name} is unmounted but needs to be purged from {config}")
            }
        };
        Ok(Plan::change(seen, comment, Map::new()))
    }

    fn apply(&self, (mounted, edit): Self::Seen, context: &Context) -> Result<Outcome> {
        let mut outcome = Outcome::ok("Target was already unmounted");
        if let Some(mounted) = mounted {
            mounts::unmount(&mounted.point, self.user.as_deref(), false)?;
            options::forget(context, &mounted.point)?;
            outcome.comment = "Target was successfully unmounted".into();
            outcome.changes.insert("umount", true);
        }
        if let Some(edit) = edit {
            edit.commit()?;
            outcome.comment += ". Removed target from fstab";
            outcome.changes.insert("persist", "purged");
        }
        Ok(outcome)
    }
}

/// Keeps a swap area in use. Not tried, since swap belongs to the whole kernel and to no namespace.
#[derive(Arguments)]
struct Swap {
    name: String,
    /// Puts it in fstab too.
    #[arg(default = true)]
    persist: bool,
    #[arg(default = "/etc/fstab")]
    config: String,
}

impl State for Swap {
    type Seen = (bool, Option<Edit>);
    type Change = Self::Seen;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        let edit = fstab::set(
            &self.config,
            &Entry::new(&self.name, "none", "swap", &[], [0, 0])?,
            &["device".into()],
        )?;
        // An entry that is there may have options of its own, such as a priority.
        Ok((mounts::swap(&self.name)?.is_some(), edit.filter(|edit| self.persist && edit.is_new)))
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Self::Seen>> {
        let to_be = match &seen {
            (true, None) => return Ok(Plan::done(format!("Swap {} already active", self.name))),
            (true, Some(_)) => "added to the fstab",
            (false, _) => "activated",
        };
        Ok(Plan::change(seen, format!("Swap {} is set to be {to_be}", self.name), Map::new()))
    }

    fn apply(&self, (was_active, edit): Self::Seen, _: &Context) -> Result<Outcome> {
        swapon(self.name.clone(), None)?;
        let outcome = match mounts::swap(&self.name)?.filter(|_| !was_active) {
            Some(stats) => Outcome::ok(format!("Swap {} activated", self.name)).with_changes(stats),
            None => Outcome::ok(format!("Swap {} already active", self.name)),
        };
        Ok(persist(edit, outcome))
    }
}

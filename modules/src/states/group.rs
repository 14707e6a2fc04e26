//! `group`: groups and their members, through `groupadd` and its kin.

use anyhow::ensure;
use brine_proto::{Map, map};
use nix::unistd::Group;

use crate::functions::users::{change, group_info};
use crate::system::Words;
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<Absent>("absent")];

/// Keeps a group.
#[derive(Arguments)]
#[arguments(lacks = "local")]
struct Present {
    name: String,
    gid: Option<u32>,
    /// Give a new group an id from the system's range.
    #[arg(default)]
    system: bool,
    /// Users who must be members.
    #[arg(default)]
    addusers: Vec<String>,
    /// Users who must not be.
    #[arg(default)]
    delusers: Vec<String>,
    /// All the members, instead of `addusers` and `delusers`.
    members: Option<Vec<String>>,
    /// Allow an id that another group has.
    #[arg(default)]
    non_unique: bool,
}

struct Change {
    is_new: bool,
    gid: Option<u32>,
    members: Option<Vec<String>>,
}

impl Present {
    /// The members that the group should have, unless it has them.
    fn new_members(&self, old: &[String]) -> Option<Vec<String>> {
        let wanted = self.members.clone().unwrap_or_else(|| {
            let added = self.addusers.iter().filter(|user| !old.contains(user));
            old.iter().chain(added).filter(|user| !self.delusers.contains(user)).cloned().collect()
        });
        let is_same =
            wanted.iter().all(|user| old.contains(user)) && old.iter().all(|user| wanted.contains(user));
        (!is_same).then_some(wanted)
    }
}

impl State for Present {
    type Seen = Option<Group>;
    type Change = Change;

    fn observe(&self, _: &Context) -> Result<Option<Group>> {
        Ok(Group::from_name(&self.name)?)
    }

    fn plan(&self, group: Option<Group>) -> Result<Plan<Change>> {
        let Self { name, addusers, delusers, .. } = self;
        let has_edits = !(addusers.is_empty() && delusers.is_empty());
        ensure!(
            self.members.is_none() || !has_edits,
            "`members` cannot be used with `addusers` or `delusers`"
        );
        ensure!(
            !addusers.iter().any(|user| delusers.contains(user)),
            "a user is in both `addusers` and `delusers`"
        );
        let Some(group) = group else {
            let change = Change { is_new: true, gid: self.gid, members: self.new_members(&[]) };
            return Ok(Plan::change(change, format!("Group {name} set to be added"), Map::new()));
        };
        let (gid, members) =
            (self.gid.filter(|gid| *gid != group.gid.as_raw()), self.new_members(&group.mem));
        let differences = [
            gid.map(|gid| format!("gid: {gid}\n")),
            members.as_ref().map(|all| format!("members: {}\n", all.join(","))),
        ];
        let differences: String = differences.into_iter().flatten().collect();
        if differences.is_empty() {
            return Ok(Plan::done(format!("Group {name} is present and up to date")));
        }
        let comment = format!("The following group attributes are set to be changed:\n{differences}");
        Ok(Plan::change(Change { is_new: false, gid, members }, comment, Map::new()))
    }

    fn apply(&self, Change { is_new, gid, members }: Change, _: &Context) -> Result<Outcome> {
        let name = &self.name;
        match gid {
            _ if is_new => _ = change::add_group(name.clone(), gid, self.system, self.non_unique)?,
            Some(gid) => _ = change::group_chgid(name.clone(), gid, self.non_unique)?,
            None => {}
        }
        members.map(|members| change::members(name.clone(), Words(members))).transpose()?;
        Ok(match is_new {
            true => Outcome::ok(format!("New group {name} created")).with_changes(group_info(name.clone())?),
            false => Outcome::ok(format!("Updated group {name}"))
                .with_changes(map! { "Final" => "All changes applied successfully" }),
        })
    }
}

/// Removes a group.
#[derive(Arguments)]
#[arguments(lacks = "local")]
struct Absent {
    name: String,
}

impl State for Absent {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(Group::from_name(&self.name)?.is_some())
    }

    fn plan(&self, exists: bool) -> Result<Plan<()>> {
        let pending = || Plan::change((), format!("Group {} is set for removal", self.name), Map::new());
        Ok(if exists { pending() } else { Plan::done("Group not present") })
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        change::delete_group(self.name.clone())?;
        Ok(Outcome::ok(format!("Removed group {}", self.name)).with_changes(map! { &self.name => "" }))
    }
}

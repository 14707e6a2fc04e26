//! `user`: accounts, through `useradd` and its kin.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::python;
use nix::unistd::User;

use super::password::{Amendment, Password};
use crate::disk::{self, Access};
use crate::functions::users::change::{delete_user, gecos};
use crate::functions::users::{GECOS_FIELDS, user_info};
use crate::process::Command;
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, accounts, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<Absent>("absent")];

/// Keeps an account. What is not named is left as it is.
#[derive(Arguments)]
#[arguments(lacks = "loginclass local")]
struct Present {
    name: String,
    uid: Option<u32>,
    /// The name or id of the user's own group.
    gid: Option<String>,
    /// Whether a new user gets a group of the same name. The default is the system's.
    usergroup: Option<bool>,
    /// Further groups, which must exist.
    groups: Option<Vec<String>>,
    /// Further groups, where they exist.
    optional_groups: Option<Vec<String>>,
    /// Take the user out of the groups that are not named, if any are.
    #[arg(default = true)]
    remove_groups: bool,
    home: Option<String>,
    #[arg(default = true)]
    createhome: bool,
    /// Move the old home when `home` changes.
    #[arg(default)]
    persist_home: bool,
    #[arg(flatten)]
    password: Password,
    shell: Option<String>,
    /// Refuse a `uid` that another user has.
    #[arg(default = true)]
    unique: bool,
    /// Give a new user an id from the system's range.
    #[arg(default)]
    system: bool,
    fullname: Option<String>,
    roomnumber: Option<String>,
    workphone: Option<String>,
    homephone: Option<String>,
    other: Option<String>,
    /// Leave a new user out of `lastlog` and `faillog`.
    #[arg(default)]
    nologinit: bool,
    /// Allow changing the id of an existing user, whose files keep the old one.
    #[arg(default)]
    allow_uid_change: bool,
    /// The same, for the user's own group.
    #[arg(default)]
    allow_gid_change: bool,
}

struct Account {
    /// As `user.info` gives it: empty if there is no such user.
    old: Map,
    /// The entries of `old` that should differ.
    new: Map,
    shadow: Amendment,
    lacks_home: bool,
}

fn text(info: &Map, key: &str) -> Option<String> {
    info.get(key).map(python::str)
}

impl Present {
    fn wanted(&self, old: &Map) -> Result<Map> {
        let own_group = match self.usergroup == Some(true) && accounts::group(&self.name)?.is_some() {
            true => Some(&self.name),
            false => self.gid.as_ref(),
        };
        // A group that does not exist yet stays a name: an earlier state of a dry run may be going to make it.
        let resolved = own_group.map(|group| accounts::group(group)).transpose()?.flatten();
        let gid = resolved.map_or_else(|| own_group.into(), |group| Value::from(group.gid.as_raw()));
        let groups = self.wanted_groups(old, if gid.is_null() { old.get("gid") } else { Some(&gid) })?;
        let mut wanted = map! { "uid" => self.uid, "gid" => gid, "groups" => groups, "home" => self.home.clone(), "shell" => self.shell.clone() };
        let comments = [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other];
        gecos(comments.map(|comment| comment.clone().unwrap_or_default()))?;
        wanted.extend(GECOS_FIELDS.into_iter().zip(comments.map(Option::clone)).collect::<Map>());
        wanted.retain(|key, value| !value.is_null() && old.get(key) != Some(value));
        Ok(wanted)
    }

    /// All the user's groups, sorted, as `user.info` would list them.
    fn wanted_groups(&self, old: &Map, gid: Option<&Value>) -> Result<Option<Value>> {
        if self.groups.is_none() && self.optional_groups.is_none() {
            return Ok(None);
        }
        let mut names = BTreeSet::new();
        for group in self.groups.iter().flatten() {
            names.insert(accounts::group(group)?.map_or_else(|| group.clone(), |found| found.name));
        }
        for group in self.optional_groups.iter().flatten().cloned().chain(gid.map(python::str)) {
            names.extend(accounts::group(&group)?.map(|found| found.name));
        }
        if !self.remove_groups {
            names.extend(Vec::<String>::from_value(old.get("groups").cloned().unwrap_or_default())?);
        }
        Ok(Some(names.into_iter().collect()))
    }

    /// The options that `useradd` and `usermod` share.
    fn options(&self, Account { old, new, .. }: &Account) -> Result<Vec<String>> {
        let flags = [("uid", "-u"), ("gid", "-g"), ("home", "-d"), ("shell", "-s")];
        let mut options: Vec<_> =
            flags.iter().filter_map(|(key, flag)| Some((*flag, text(new, key)?))).collect();
        if let Some(groups) = new.get("groups") {
            let own = text(new, "gid")
                .or_else(|| text(old, "gid"))
                .and_then(|gid| accounts::group_name(gid.parse().ok()?));
            let mut further = Vec::<String>::from_value(groups.clone())?;
            further.retain(|group| Some(group) != own.as_ref());
            options.push(("-G", further.join(",")));
        }
        if GECOS_FIELDS.iter().any(|field| new.contains_key(*field)) {
            let fields =
                GECOS_FIELDS.map(|field| text(new, field).or_else(|| text(old, field)).unwrap_or_default());
            options.push(("-c", gecos(fields)?));
        }
        let may_share_uid = (!self.unique && new.contains_key("uid")).then(|| "-o".to_owned());
        Ok(options
            .into_iter()
            .flat_map(|(flag, value)| [flag.to_owned(), value])
            .chain(may_share_uid)
            .collect())
    }

    fn add(&self, account: &Account) -> Result<()> {
        let own_group = self.usergroup.filter(|_| !account.new.contains_key("gid"));
        Command::new("useradd")
            .args(self.options(account)?)
            .arg(if self.createhome { "-m" } else { "-M" })
            .args(own_group.map(|wanted| if wanted { "-U" } else { "-N" }))
            .args(self.system.then_some("-r"))
            .args(self.nologinit.then_some("-l"))
            .args(["--", &self.name])
            .checked()?;
        Ok(())
    }

    fn modify(&self, account: &Account) -> Result<()> {
        if !account.new.is_empty() {
            let moves_home = (self.persist_home && account.new.contains_key("home")).then_some("-m");
            Command::new("usermod")
                .args(self.options(account)?)
                .args(moves_home)
                .args(["--", &self.name])
                .checked()?;
        }
        match User::from_name(&self.name)? {
            Some(user) if account.lacks_home && !user.dir.exists() => {
                disk::make_dirs(disk::parent(&user.dir), &Access::default())?;
                std::fs::create_dir(&user.dir)
                    .and_then(|()| {
                        std::os::unix::fs::chown(&user.dir, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
                    })
                    .with_context(|| format!("cannot make {}", user.dir.display()))
            }
            _ => Ok(()),
        }
    }
}

impl State for Present {
    type Seen = Account;
    type Change = Account;

    fn observe(&self, _: &Context) -> Result<Account> {
        let old = user_info(self.name.clone())?;
        let home = self.home.clone().or_else(|| text(&old, "home"));
        let lacks_home = self.createhome && home.is_some_and(|home| !Path::new(&home).exists());
        Ok(Account {
            new: self.wanted(&old)?,
            shadow: self.password.amendment(&self.name, !old.is_empty())?,
            lacks_home,
            old,
        })
    }

    fn plan(&self, account: Account) -> Result<Plan<Account>> {
        let name = &self.name;
        if account.old.is_empty() {
            return Ok(Plan::change(account, format!("User {name} set to be added"), Map::new()));
        }
        for (id, allowed) in [("uid", self.allow_uid_change), ("gid", self.allow_gid_change)] {
            ensure!(
                allowed || !account.new.contains_key(id),
                "Changing the {id} is not permitted; set allow_{id}_change to force it. Files keep their old owner."
            );
        }
        let mut differences: Vec<_> = account
            .new
            .iter()
            .chain(&account.shadow.changes(false))
            .map(|(key, value)| format!("{}: {}\n", python::str(key), python::str(value)))
            .collect();
        differences.extend(account.lacks_home.then(|| "homeDoesNotExist: True\n".to_owned()));
        if differences.is_empty() {
            return Ok(Plan::done(format!("User {name} is present and up to date")));
        }
        let comment =
            format!("The following user attributes are set to be changed:\n{}", differences.concat());
        Ok(Plan::change(account, comment, Map::new()))
    }

    fn apply(&self, account: Account, _: &Context) -> Result<Outcome> {
        let (name, is_new) = (&self.name, account.old.is_empty());
        if is_new { self.add(&account) } else { self.modify(&account) }?;
        account.shadow.commit(name)?;
        let mut changes = user_info(name.clone())?;
        changes.retain(|key, value| {
            account.old.get(key) != Some(value) || (account.lacks_home && *key == "home".into())
        });
        if is_new && !self.createhome {
            changes.insert("home", "");
        }
        changes.extend(account.shadow.changes(is_new));
        let comment =
            if is_new { format!("New user {name} created") } else { format!("Updated user {name}") };
        Ok(Outcome::ok(comment).with_changes(changes))
    }
}

/// Removes an account.
#[derive(Arguments)]
#[arguments(lacks = "local")]
struct Absent {
    name: String,
    /// Remove the home and mail too.
    #[arg(default)]
    purge: bool,
    /// Do so even while the user is logged in.
    #[arg(default)]
    force: bool,
}

impl State for Absent {
    type Seen = Option<User>;
    type Change = User;

    fn observe(&self, _: &Context) -> Result<Option<User>> {
        Ok(User::from_name(&self.name)?)
    }

    fn plan(&self, user: Option<User>) -> Result<Plan<User>> {
        Ok(match user {
            Some(user) => Plan::change(user, format!("User {} set for removal", self.name), Map::new()),
            None => Plan::done(format!("User {} is not present", self.name)),
        })
    }

    fn apply(&self, user: User, _: &Context) -> Result<Outcome> {
        let own_group = || accounts::group_name(user.gid.as_raw());
        let group_before = own_group();
        delete_user(self.name.clone(), self.purge, self.force)?;
        let mut changes = map! { &self.name => "removed" };
        if let (Some(group), None) = (group_before, own_group()) {
            changes.insert(format!("{group} group"), "removed");
        }
        Ok(Outcome::ok(format!("Removed user {}", self.name)).with_changes(changes))
    }
}

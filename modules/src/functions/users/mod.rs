//! `user` and `group`: looking accounts up.

pub mod change;
pub mod shadow;

use std::collections::BTreeSet;
use std::ffi::CString;

use brine_proto::{Map, Value, map};
use nix::unistd::{Group, User, getgrouplist};

use crate::process::Command;
use crate::{Function, Result, accounts, function};

pub const USER: &[Function] = &[USER_INFO, USER_GETENT, LIST_USERS, LIST_GROUPS, PRIMARY_GROUP];
pub const GROUP: &[Function] = &[GROUP_INFO, GROUP_GETENT];

/// The parts of an account's comment field, in order.
pub const GECOS_FIELDS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// What is known of a user, or an empty dictionary.
#[function(read_only, name = "info")]
pub fn user_info(name: String) -> Result<Map> {
    let Some(user) = User::from_name(&name)? else { return Ok(Map::new()) };
    let mut info = map! {
        "gid" => user.gid.as_raw(),
        "groups" => list_groups(name)?,
        "home" => user.dir.display().to_string(),
        "name" => user.name,
        "passwd" => &*user.passwd.to_string_lossy(),
        "shell" => user.shell.display().to_string(),
        "uid" => user.uid.as_raw(),
    };
    let gecos = user.gecos.to_string_lossy();
    let parts = gecos.splitn(GECOS_FIELDS.len(), ',').chain(std::iter::repeat(""));
    info.extend(GECOS_FIELDS.into_iter().zip(parts).collect::<Map>());
    Ok(info)
}

/// The names of all users.
#[function(read_only, lacks = "root")]
fn list_users() -> Result<Value> {
    Ok(BTreeSet::from_iter(names_in("passwd")?).into_iter().collect())
}

fn names_in(database: &str) -> Result<Vec<String>> {
    let entries = Command::new("getent").arg(database).checked()?;
    Ok(entries.lines().filter_map(|entry| entry.split(':').next()).map(Into::into).collect())
}

/// What is known of every user.
#[function(read_only, name = "getent", lacks = "root")]
fn user_getent(
    /// Not needed: the answer is always fresh.
    _refresh: Option<bool>,
) -> Result<Vec<Map>> {
    names_in("passwd")?.into_iter().map(user_info).collect()
}

/// What is known of every group.
#[function(read_only, name = "getent", lacks = "root")]
fn group_getent(
    /// Not needed: the answer is always fresh.
    _refresh: Option<bool>,
) -> Result<Vec<Map>> {
    names_in("group")?.into_iter().map(group_info).collect()
}

/// The names of a user's groups.
#[function(read_only)]
fn list_groups(name: String) -> Result<Value> {
    let ids = match User::from_name(&name)? {
        Some(user) => getgrouplist(&CString::new(name)?, user.gid)?,
        None => Vec::new(),
    };
    let names: BTreeSet<_> = ids.into_iter().filter_map(|gid| accounts::group_name(gid.as_raw())).collect();
    Ok(names.into_iter().collect())
}

/// The name of a user's own group.
#[function(read_only)]
fn primary_group(name: String) -> Result<Option<String>> {
    Ok(User::from_name(&name)?.and_then(|user| accounts::group_name(user.gid.as_raw())))
}

/// What is known of a group, or an empty dictionary.
#[function(read_only, name = "info")]
pub fn group_info(name: String) -> Result<Map> {
    Ok(Group::from_name(&name)?.map_or_else(Map::new, |group| {
        let password = group.passwd.to_string_lossy().into_owned();
        map! { "name" => group.name, "passwd" => password, "gid" => group.gid.as_raw(), "members" => group.mem }
    }))
}

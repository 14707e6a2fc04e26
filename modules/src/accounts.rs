//! Users and groups, looked up by name or number.

use std::io;

use nix::unistd::{Gid, Group, Uid, User};

/// The user with this name or, failing that, this number.
pub fn user(name: &str) -> io::Result<Option<User>> {
    Ok(match (User::from_name(name)?, name.parse()) {
        (None, Ok(uid)) => User::from_uid(Uid::from_raw(uid))?,
        (found, _) => found,
    })
}

/// The group with this name or, failing that, this number.
pub fn group(name: &str) -> io::Result<Option<Group>> {
    Ok(match (Group::from_name(name)?, name.parse()) {
        (None, Ok(gid)) => Group::from_gid(Gid::from_raw(gid))?,
        (found, _) => found,
    })
}

pub fn user_name(uid: u32) -> Option<String> {
    User::from_uid(Uid::from_raw(uid)).ok().flatten().map(|user| user.name)
}

pub fn group_name(gid: u32) -> Option<String> {
    Group::from_gid(Gid::from_raw(gid)).ok().flatten().map(|group| group.name)
}

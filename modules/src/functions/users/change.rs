//! `user` and `group`: adding, changing and removing accounts. Each returns `True`, or fails.

use anyhow::ensure;
use brine_sls::python;

use super::{GECOS_FIELDS, user_info};
use crate::system::{Words, flags, tool, valued};
use crate::{Function, Result, function};

#[rustfmt::skip]
pub const USER: &[Function] = &[
    ADD_USER, DELETE_USER, RENAME, CHUID, CHGID, CHSHELL, CHHOME, CHGROUPS, CHFULLNAME, CHROOMNUMBER, CHWORKPHONE,
    CHHOMEPHONE, CHOTHER,
];
pub const GROUP: &[Function] = &[ADD_GROUP, DELETE_GROUP, GROUP_CHGID, ADDUSER, DELUSER, MEMBERS];

fn run<'a>(program: &str, options: impl IntoIterator<Item = &'a str>, name: &str) -> Result<bool> {
    tool(program)?.args(options).args(["--", name]).checked()?;
    Ok(true)
}

/// The comment field of an account, from its parts in the order of `GECOS_FIELDS`.
pub fn gecos(parts: [String; 5]) -> Result<String> {
    for (field, part) in GECOS_FIELDS.into_iter().zip(&parts) {
        ensure!(field == "other" || !part.contains(','), "`{field}` cannot hold a comma");
    }
    Ok(parts.join(",").trim_end_matches(',').to_owned())
}

fn set_gecos(name: String, field: &str, value: &str) -> Result<bool> {
    let old = user_info(name.clone())?;
    let part = |known| {
        if known == field { value.into() } else { old.get(known).map(python::str).unwrap_or_default() }
    };
    run("usermod", ["-c", &gecos(GECOS_FIELDS.map(part))?], &name)
}

/// Adds a user. The arguments are those of `user.present`.
#[function(name = "add", lacks = "loginclass root local")]
fn add_user(
    name: String,
    uid: Option<String>,
    gid: Option<String>,
    groups: Option<Words>,
    home: Option<String>,
    shell: Option<String>,
    #[arg(default = true)] unique: bool,
    #[arg(default)] system: bool,
    #[arg(default)] fullname: String,
    #[arg(default)] roomnumber: String,
    #[arg(default)] workphone: String,
    #[arg(default)] homephone: String,
    #[arg(default)] other: String,
    #[arg(default = true)] createhome: bool,
    #[arg(default)] nologinit: bool,
    usergroup: Option<bool>,
) -> Result<bool> {
    let (groups, comment) = (
        groups.map(|groups| groups.0.join(",")),
        gecos([fullname, roomnumber, workphone, homephone, other])?,
    );
    let values = valued([
        ("-u", uid.as_ref()),
        ("-g", gid.as_ref()),
        ("-G", groups.as_ref()),
        ("-d", home.as_ref()),
        ("-s", shell.as_ref()),
        ("-c", Some(&comment)),
    ]);
    let switches = flags([
        (createhome, "-m"),
        (!createhome, "-M"),
        (!unique, "-o"),
        (system, "-r"),
        (nologinit, "-l"),
        (usergroup == Some(true) && gid.is_none(), "-U"),
        (usergroup == Some(false), "-N"),
    ]);
    run("useradd", values.iter().map(String::as_str).chain(switches), &name)
}

/// Removes a user.
#[function(name = "delete", lacks = "root local")]
pub fn delete_user(
    name: String,
    /// Removes the home and mail too.
    #[arg(default)]
    remove: bool,
    /// Does so even while the user is logged in.
    #[arg(default)]
    force: bool,
) -> Result<bool> {
    run("userdel", flags([(remove, "-r"), (force, "-f")]), &name)
}

/// Gives a user another name.
#[function(lacks = "root")]
fn rename(name: String, new_name: String) -> Result<bool> {
    run("usermod", ["-l", &new_name], &name)
}

/// Changes a user's id.
#[function(lacks = "root")]
fn chuid(name: String, uid: String) -> Result<bool> {
    run("usermod", ["-u", &uid], &name)
}

/// Changes a user's own group.
#[function(lacks = "root")]
fn chgid(name: String, gid: String) -> Result<bool> {
    run("usermod", ["-g", &gid], &name)
}

/// Changes a user's shell.
#[function(lacks = "root")]
fn chshell(name: String, shell: String) -> Result<bool> {
    run("usermod", ["-s", &shell], &name)
}

/// Changes a user's home. With `persist`, the old one is moved there.
#[function(lacks = "root")]
fn chhome(name: String, home: String, #[arg(default)] persist: bool) -> Result<bool> {
    run("usermod", flags([(persist, "-m"), (true, "-d"), (true, &home)]), &name)
}

/// Replaces a user's further groups, or with `append` adds to them.
#[function(lacks = "root")]
fn chgroups(name: String, groups: Words, #[arg(default)] append: bool) -> Result<bool> {
    run("usermod", flags([(append, "-a"), (true, "-G"), (true, &groups.0.join(","))]), &name)
}

/// Changes a user's full name.
#[function(lacks = "root")]
fn chfullname(name: String, fullname: String) -> Result<bool> {
    set_gecos(name, "fullname", &fullname)
}

/// Changes a user's room number.
#[function(lacks = "root")]
fn chroomnumber(name: String, roomnumber: String) -> Result<bool> {
    set_gecos(name, "roomnumber", &roomnumber)
}

/// Changes a user's phone number at work.
#[function(lacks = "root")]
fn chworkphone(name: String, workphone: String) -> Result<bool> {
    set_gecos(name, "workphone", &workphone)
}

/// Changes a user's phone number at home.
#[function(lacks = "root")]
fn chhomephone(name: String, homephone: String) -> Result<bool> {
    set_gecos(name, "homephone", &homephone)
}

/// Changes the last part of a user's comment field.
#[function(lacks = "root")]
fn chother(name: String, other: String) -> Result<bool> {
    set_gecos(name, "other", &other)
}

/// Adds a group. The arguments are those of `group.present`.
#[function(name = "add", lacks = "root local")]
pub fn add_group(
    name: String,
    gid: Option<u32>,
    #[arg(default)] system: bool,
    #[arg(default)] non_unique: bool,
) -> Result<bool> {
    let id = gid.map(|gid| format!("--gid={gid}"));
    run("groupadd", flags([(system, "-r"), (non_unique && id.is_some(), "-o")]).chain(id.as_deref()), &name)
}

/// Removes a group.
#[function(name = "delete", lacks = "root local")]
pub fn delete_group(name: String) -> Result<bool> {
    run("groupdel", [], &name)
}

/// Changes a group's id.
#[function(name = "chgid", lacks = "root")]
pub fn group_chgid(name: String, gid: u32, #[arg(default)] non_unique: bool) -> Result<bool> {
    run("groupmod", flags([(non_unique, "-o"), (true, &format!("--gid={gid}"))]), &name)
}

/// Puts a user in a group.
#[function(lacks = "root")]
fn adduser(name: String, username: String) -> Result<bool> {
    run("gpasswd", ["-a", &username], &name)
}

/// Takes a user out of a group.
#[function(lacks = "root")]
fn deluser(name: String, username: String) -> Result<bool> {
    let is_outside =
        nix::unistd::Group::from_name(&name)?.is_some_and(|group| !group.mem.contains(&username));
    Ok(is_outside || run("gpasswd", ["-d", &username], &name)?)
}

/// Replaces the members of a group.
#[function(lacks = "root")]
pub fn members(name: String, members_list: Words) -> Result<bool> {
    run("gpasswd", ["-M", &members_list.0.join(",")], &name)
}

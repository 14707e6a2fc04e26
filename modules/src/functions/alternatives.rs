//! `alternatives`: which of several programs a generic name leads to.

use brine_proto::Value;

use crate::process::Command;
use crate::system::{one_word, read_table, tool};
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[DISPLAY, SHOW_CURRENT, SHOW_LINK, CHECK_INSTALLED, CHECK_EXISTS, INSTALL, REMOVE, AUTO, SET];

/// Where Debian, Red Hat and SUSE keep their records. Each starts with the mode, then the link.
const RECORDS: [&str; 3] =
    ["/var/lib/dpkg/alternatives", "/var/lib/alternatives", "/var/lib/rpm/alternatives"];

fn program() -> Result<Command> {
    tool("update-alternatives").or_else(|missing| tool("alternatives").map_err(|_| missing))
}

fn record(name: &str) -> Result<String> {
    one_word("name of an alternative", name)?;
    RECORDS.iter().map(|folder| read_table(format!("{folder}/{name}"))).collect()
}

pub fn is_automatic(name: &str) -> Result<bool> {
    Ok(record(name)?.lines().next() == Some("auto"))
}

/// What the system says of an alternative.
#[function(read_only)]
fn display(name: String) -> Result<String> {
    Ok(program()?.args(["--display", &name]).merge_stderr(true).run()?.stdout_text())
}

/// Where an alternative points, or `False` if there is none of that name.
#[function(quick)]
pub fn show_current(name: String) -> Value {
    let target = std::fs::read_link(format!("/etc/alternatives/{name}"));
    target.map_or(false.into(), |target| target.display().to_string().into())
}

/// The generic name's own path, or `False`.
#[function(quick)]
fn show_link(name: String) -> Result<Value> {
    Ok(record(&name)?.lines().nth(1).map_or(false.into(), Into::into))
}

/// Whether an alternative points at this path.
#[function(quick)]
pub fn check_installed(name: String, path: String) -> bool {
    show_current(name) == path.into()
}

/// Whether this path is among an alternative's choices.
#[function(read_only)]
pub fn check_exists(name: String, path: String) -> Result<bool> {
    let is_choice = |line: &str| line.strip_prefix(&path).is_some_and(|rest| rest.starts_with(" - "));
    Ok(display(name)?.lines().any(is_choice))
}

/// Adds a choice.
#[function]
pub fn install(name: String, link: String, path: String, priority: i64) -> Result<String> {
    Ok(program()?.args(["--install", &link, &name, &path, &priority.to_string()]).checked()?)
}

/// Removes a choice.
#[function]
pub fn remove(name: String, path: String) -> Result<String> {
    Ok(program()?.args(["--remove", &name, &path]).checked()?)
}

/// Lets the priorities choose.
#[function]
pub fn auto(name: String) -> Result<String> {
    Ok(program()?.args(["--auto", &name]).checked()?)
}

/// Chooses a path, whatever the priorities.
#[function]
pub fn set(name: String, path: String) -> Result<String> {
    Ok(program()?.args(["--set", &name, &path]).checked()?)
}

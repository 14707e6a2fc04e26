//! The machine's own programs and tables, which the system states and their functions share.

pub mod crontab;
pub mod git;
pub mod hosts;
mod lend;
pub mod mounts;
pub mod packages;
pub mod pip;
pub mod repositories;
pub mod services;
pub mod ssh;
pub mod survey;

use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::{Args, Map, Value, map};
use brine_sls::python;

use crate::edit::{Backup, Document};
use crate::process::{Command, Output, which};
use crate::{Context, FromValue, Result};

pub fn grain(context: &Context, name: &str) -> String {
    context.grains().get(name).map(python::str).unwrap_or_default()
}

/// A module's setting, which may also be a grain or a pillar key.
pub fn option(context: &Context, name: &str, default: &str) -> Result<String> {
    let args = Args { positional: vec![name.into(), default.into()], named: Map::new() };
    String::from_value(context.call("config.option", args)?)
}

/// A program that has to be installed.
pub fn program(name: &str) -> Result<Command> {
    which(name).map(Command::new).with_context(|| format!("the `{name}` program is not installed"))
}

/// A system program, set to speak English so that its output can be read.
pub fn tool(name: &str) -> Result<Command> {
    Ok(program(name)?.env("LC_ALL", "C").env("LANGUAGE", "C"))
}

/// The user that an argument names, or else the state's `runas`.
pub fn acting_user<'a>(named: Option<&'a str>, context: &'a Context) -> Option<&'a str> {
    named.or_else(|| context.state()?.runas.as_deref())
}

/// The flags that are wanted.
pub fn flags<const N: usize>(choices: [(bool, &str); N]) -> impl Iterator<Item = &str> {
    choices.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag))
}

/// Each option that has a value, followed by it.
pub fn valued<const N: usize>(options: [(&str, Option<&String>); N]) -> Vec<String> {
    options
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?.clone()]))
        .flatten()
        .collect()
}

/// A program's ending, as `cmd.run_all` gives it.
pub fn ending(output: &Output) -> Map {
    map! {
        "pid" => output.pid,
        "retcode" => output.retcode,
        "stdout" => output.stdout_text(),
        "stderr" => output.stderr_text(),
    }
}

pub fn old_new(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    map! { "old" => old.into(), "new" => new.into() }
}

pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned())).join(", ")
}

/// Refuses what would become further lines of a table.
pub fn one_line(argument: &str, text: &str) -> Result<()> {
    ensure!(!text.contains(['\n', '\r']), "`{argument}` cannot hold a line break");
    Ok(())
}

/// Refuses what would become further fields of a table, or an option of a program.
pub fn one_word(what: &str, text: &str) -> Result<()> {
    let is_word = !text.is_empty() && !text.starts_with(['-', '#']) && !text.contains(char::is_whitespace);
    ensure!(is_word, "`{text}` is not a valid {what}");
    Ok(())
}

/// The text of a table. A missing one is empty.
pub fn read_table(path: impl AsRef<Path>) -> Result<String> {
    Ok(Document::open_or_new(path.as_ref(), None)?.text)
}

/// Replaces the text of a table, and keeps its owner, mode and line ends.
pub fn write_table(path: impl AsRef<Path>, text: &str) -> Result<()> {
    let revision = Document::open_or_new(path.as_ref(), None)?.revise(text)?;
    revision.map_or(Ok(()), |revision| revision.commit(&Backup(None)))
}

/// `text` with `line` in place of the first line that `is_old`, or else at its end, and without other such lines.
pub fn with_line(text: &str, is_old: impl Fn(&str) -> bool, mut line: Option<&str>) -> String {
    let kept =
        Vec::from_iter(text.lines().filter_map(|old| if is_old(old) { line.take() } else { Some(old) }));
    crate::edit::terminated(kept.into_iter().chain(line))
}

/// A list, which may be written as one string with commas.
#[derive(Clone, Default)]
pub struct Words(pub Vec<String>);

impl FromValue for Words {
    fn from_value(value: Value) -> Result<Self> {
        let Value::Str(text) = value else { return Vec::from_value(value).map(Self) };
        Ok(Self(text.split(',').map(str::trim).filter(|word| !word.is_empty()).map(Into::into).collect()))
    }
}

/// A flag for which the strings `'False'` and `'0'` are false too.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromValue for Switch {
    fn from_value(value: Value) -> Result<Self> {
        let spelled =
            |text: &str| ["true", "yes", "on", "1"].iter().any(|yes| text.eq_ignore_ascii_case(yes));
        Ok(Self(value.as_str().map_or_else(|| value.is_truthy(), spelled)))
    }
}

/// Environment variables, as a dictionary or a list of them.
#[derive(Clone, Default)]
pub struct Variables(pub Vec<(String, String)>);

impl FromValue for Variables {
    fn from_value(value: Value) -> Result<Self> {
        let pairs = Vec::<Map>::from_value(value)?.into_iter().flatten();
        Ok(Self(pairs.map(|(name, value)| (python::str(&name), python::str(&value))).collect()))
    }
}

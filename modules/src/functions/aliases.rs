//! `aliases`: where mail for local names goes. The setting `aliases.file` may move the file.

use anyhow::ensure;
use brine_proto::Map;

use crate::process::which;
use crate::system::{one_line, option, read_table, tool, write_table};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[LIST_ALIASES, GET_TARGET, HAS_TARGET, SET_TARGET, RM_ALIAS];

/// An alias with the lines that continue it, or any other line.
struct Entry(String);

impl Entry {
    fn new(alias: &str, target: &str, comment: &str) -> Self {
        Self(format!("{alias}: {target}{comment}"))
    }

    /// Its name, its target, and its comment with the space before that.
    fn parts(&self) -> Option<(&str, &str, &str)> {
        let is_comment = |(at, _): &(usize, &str)| {
            self.0[..*at].ends_with([' ', '\t']) && !self.0[*at..].contains(['\n', '"'])
        };
        let end = self
            .0
            .match_indices('#')
            .find(is_comment)
            .map_or(self.0.len(), |(at, _)| self.0[..at].trim_end().len());
        let (alias, target) = self.0[..end].split_once(':').filter(|(alias, _)| !alias.contains('#'))?;
        Some((alias.trim(), target.trim(), &self.0[end..]))
    }
}

fn read(context: &Context) -> Result<(String, Vec<Entry>)> {
    let path = option(context, "aliases.file", "/etc/aliases")?;
    let mut entries = Vec::<Entry>::new();
    for line in read_table(&path)?.lines() {
        let continues =
            line.starts_with([' ', '\t']) && !line.trim().is_empty() && !line.trim().starts_with('#');
        match entries.last_mut().filter(|last| continues && last.parts().is_some()) {
            Some(last) => last.0 += &format!("\n{line}"),
            None => entries.push(Entry(line.into())),
        }
    }
    Ok((path, entries))
}

/// Sets or removes an alias. Every entry gets one space after its colon, as it does from Salt.
fn write(context: &Context, alias: &str, mut target: Option<&str>) -> Result<bool> {
    let (path, entries) = read(context)?;
    let rewritten = |entry: &Entry| match entry.parts() {
        Some((name, _, comment)) if name == alias => Some(Entry::new(name, target.take()?, comment)),
        Some((name, target, comment)) => Some(Entry::new(name, target, comment)),
        None => Some(Entry(entry.0.clone())),
    };
    let mut entries = Vec::from_iter(entries.iter().filter_map(rewritten));
    entries.extend(target.map(|target| Entry::new(alias, target, "")));
    write_table(path, &crate::edit::terminated(entries.iter().map(|entry| entry.0.as_str())))?;
    // A mail server that is not set up yet fails here, and builds its database when it starts.
    if which("newaliases").is_some()
        && let Err(error) = tool("newaliases")?.checked()
    {
        tracing::warn!("{error}");
    }
    Ok(true)
}

/// Every alias, with its target.
#[function(read_only, reads_content)]
fn list_aliases(context: &Context) -> Result<Map> {
    let joined = |target: &str| Vec::from_iter(target.lines().map(str::trim)).join(" ");
    Ok(read(context)?
        .1
        .iter()
        .filter_map(Entry::parts)
        .map(|(alias, target, _)| (alias, joined(target)))
        .collect())
}

/// The target of an alias, or an empty string.
#[function(read_only, reads_content)]
pub fn get_target(context: &Context, alias: String) -> Result<String> {
    Ok(list_aliases(context)?.get(alias.as_str()).map(brine_sls::python::str).unwrap_or_default())
}

/// Whether an alias has this target, or this list of them.
#[function(read_only, reads_content)]
pub fn has_target(context: &Context, alias: String, target: Vec<String>) -> Result<bool> {
    ensure!(!target.concat().is_empty(), "target can not be an empty string");
    Ok(get_target(context, alias)? == target.join(", "))
}

/// Adds or changes an alias, and runs `newaliases` if there is one.
#[function(reads_content)]
pub fn set_target(context: &Context, alias: String, target: Vec<String>) -> Result<bool> {
    ensure!(!alias.is_empty() && !alias.contains([':', '#', '\n']), "`{alias}` is not a valid alias");
    let joined = target.join(", ");
    one_line("target", &joined)?;
    Ok(has_target(context, alias.clone(), target)? || write(context, &alias, Some(&joined))?)
}

/// Removes an alias.
#[function(reads_content)]
pub fn rm_alias(context: &Context, alias: String) -> Result<bool> {
    Ok(get_target(context, alias.clone())?.is_empty() || write(context, &alias, None)?)
}

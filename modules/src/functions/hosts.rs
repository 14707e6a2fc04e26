//! `hosts`: the hosts file, which the setting `hosts.file` may move.

use brine_proto::{Map, Value, map};

use crate::system::hosts::{Hosts, Row};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[LIST_HOSTS, GET_IP, GET_ALIAS, HAS_PAIR, ADD_HOST, SET_HOST, RM_HOST, SET_COMMENT];

fn edit(context: &Context, change: impl FnOnce(&mut Hosts) -> Result<()>) -> Result<bool> {
    let mut hosts = Hosts::open(context)?;
    change(&mut hosts)?;
    hosts.save().map(|()| true)
}

/// The names and comment of each address.
#[function(read_only, reads_content)]
fn list_hosts(context: &Context) -> Result<Map> {
    let shown = |(key, Row { aliases, comment }): (String, Row)| {
        let value: Value = match comment {
            _ if key.starts_with("comment-") => aliases.into(),
            Some(comment) => map! { "aliases" => aliases, "comment" => comment }.into(),
            None => map! { "aliases" => aliases }.into(),
        };
        (key, value)
    };
    Ok(Hosts::open(context)?.rows().into_iter().map(shown).collect())
}

/// The first address that has this name, or an empty string.
#[function(read_only, reads_content)]
fn get_ip(context: &Context, host: String) -> Result<String> {
    let found = Hosts::open(context)?.rows().into_iter().find(|(_, row)| row.aliases.contains(&host));
    Ok(found.map(|(ip, _)| ip).unwrap_or_default())
}

/// The names of an address.
#[function(read_only, reads_content)]
fn get_alias(context: &Context, ip: String) -> Result<Vec<String>> {
    Ok(Hosts::open(context)?.aliases(&ip))
}

/// Whether an address has this name, or all of these.
#[function(read_only, reads_content)]
fn has_pair(context: &Context, ip: String, alias: Vec<String>) -> Result<bool> {
    Ok(Hosts::open(context)?.has(&ip, &alias.join(" ")))
}

/// Gives an address a further name.
#[function(reads_content)]
fn add_host(context: &Context, ip: String, alias: String) -> Result<bool> {
    edit(context, |hosts| hosts.add(&ip, &alias))
}

/// Replaces the names of an address. An empty string removes it.
#[function(reads_content)]
fn set_host(context: &Context, ip: String, alias: String, comment: Option<String>) -> Result<bool> {
    edit(context, |hosts| hosts.set(&ip, &alias, comment.as_deref()))
}

/// Takes a name from an address.
#[function(reads_content)]
fn rm_host(context: &Context, ip: String, alias: String) -> Result<bool> {
    let mut hosts = Hosts::open(context)?;
    hosts.remove(&ip, &alias);
    hosts.save().map(|()| true)
}

/// Sets the comment of an address, and says whether the address is there.
#[function(reads_content)]
fn set_comment(context: &Context, ip: String, comment: String) -> Result<bool> {
    Ok(Hosts::open(context)?.rows().contains_key(&ip)
        && edit(context, |hosts| hosts.set_comment(&ip, &comment))?)
}

//! Agents across sites. A site names its own by their ids, and all others as `SITE/ID`. Neither part has a slash.

use crate::AgentId;

/// The longest text that is kept of what another site gives as a reason or a name.
const TEXT_CHARS_MAX: usize = 1024;

pub fn at_site(site: &str, id: &str) -> String {
    format!("{site}/{id}")
}

/// `None` for one of this site's own.
pub fn site_of(name: &str) -> Option<&str> {
    name.split_once('/').map(|(site, _)| site)
}

pub fn id_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(_, id)| id)
}

/// Whether it is a well-formed `SITE/ID`.
pub fn is_remote(name: &str) -> bool {
    name.split_once('/')
        .is_some_and(|(site, id)| [site, id].iter().all(|part| part.parse::<AgentId>().is_ok()))
}

/// What `site` calls an agent that a parent has named.
pub fn seen_from<'a>(site: &str, name: &'a str) -> &'a str {
    if site_of(name) == Some(site) { id_of(name) } else { name }
}

/// What a parent calls an agent that `site` has named.
pub fn from_above(site: &str, name: &str) -> String {
    if site_of(name).is_some() { name.to_owned() } else { at_site(site, name) }
}

/// Text from another site, made fit to keep and to show.
pub fn tame(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(TEXT_CHARS_MAX).collect()
}

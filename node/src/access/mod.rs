//! Who is asking, and the one check of what they may do: for commands, the HTTP API and peers alike.

mod check;
pub mod logins;
mod rules;
mod systems;
mod throttle;

use std::sync::Arc;

use brine_proto::wire::Login;
use brine_proto::{Hash, Map, Settings, Value, map};
use brine_sls::python::{self, Regex};
use bytes::Bytes;

use crate::node::Node;
pub use brine_sls::data::listed;
use rules::Rule;
pub use rules::{Form, names};
pub use throttle::LoginThrottle;

#[derive(Clone)]
pub struct User {
    /// As the job cache and the audit trail show it.
    pub name: String,
    /// `None` may do everything.
    rules: Option<Arc<[Rule]>>,
    is_agent: bool,
}

impl User {
    /// Root, or the master itself on someone's behalf.
    pub fn trusted(name: impl Into<String>) -> Self {
        Self { name: name.into(), rules: None, is_agent: false }
    }

    fn limited(settings: &Settings, name: &str, entries: &[Value]) -> Self {
        // A directory takes a name in any case.
        let is_barred =
            [name, &name.to_lowercase()].iter().any(|name| check::blacklists(settings, "users", name));
        let rules =
            entries.iter().filter(|_| !is_barred).filter_map(|entry| Rule::parse(entry).ok()).collect();
        Self { name: name.to_owned(), rules: Some(rules), is_agent: false }
    }

    /// A user of the master's machine, under `publisher_acl`.
    pub fn local(settings: &Settings, name: &str) -> Self {
        Self::limited(
            settings,
            name,
            &rules::under(&table(settings, "publisher_acl"), |key| names(key, name)),
        )
    }

    /// The rules are those of today's settings, not of the day of the login.
    pub fn logged_in(settings: &Settings, login: &Login) -> Self {
        Self::limited(settings, &login.user, &permissions(settings, login))
    }

    /// An accepted agent, under `peer` and `peer_run`.
    pub fn peer(node: &Node, agent: &str) -> Self {
        let is_its = |key: &str| Regex::new(key).is_ok_and(|key| rules::starts(&key, agent));
        let mut entries = rules::under(&table(&node.settings, "peer"), is_its);
        entries.retain(|entry| Rule::parse(entry).is_ok_and(|rule| rule.target().is_some()));
        entries.push(map! { "@runner" => rules::under(&table(&node.settings, "peer_run"), is_its) }.into());
        Self { is_agent: true, ..Self::limited(&node.settings, agent, &entries) }
    }

    /// Keeps a lesser user from passing a request off as a repeat of someone else's.
    pub fn own_request_id(&self, chosen: Bytes) -> Bytes {
        if self.rules.is_none() || chosen.is_empty() {
            return chosen;
        }
        Hash::of(&[self.name.as_bytes(), &[0], &chosen].concat()).into()
    }
}

fn table(settings: &Settings, name: &str) -> Map {
    settings.get(name).and_then(Value::as_map).cloned().unwrap_or_default()
}

pub fn is_on(settings: &Settings, name: &str) -> bool {
    settings.get(name).is_some_and(Value::is_truthy)
}

/// The table of a system in `external_auth`, if it is there.
fn system_table<'a>(settings: &'a Settings, eauth: &str) -> Option<&'a Map> {
    settings.get("external_auth")?.get(eauth)?.as_map()
}

/// The entries of `external_auth` that apply to a login.
pub fn permissions(settings: &Settings, login: &Login) -> Vec<Value> {
    let of_login =
        |table| rules::of_login(table, &login.user, &login.groups, is_on(settings, "permissive_acl"));
    system_table(settings, &login.eauth).map(of_login).unwrap_or_default()
}

/// What in the settings grants less than its author meant. A blacklist that would block less is an error.
pub fn review(settings: &Settings) -> anyhow::Result<Vec<String>> {
    for key in table(settings, "publisher_acl_blacklist").keys() {
        let key = python::str(key);
        anyhow::ensure!(
            ["users", "modules"].contains(&key.as_str()),
            "`publisher_acl_blacklist` has `{key}`; its keys are `users` and `modules`"
        );
    }
    let mut warnings = faults("publisher_acl", &table(settings, "publisher_acl"));
    for (eauth, users) in &table(settings, "external_auth") {
        let (eauth, users) = (python::str(eauth), users.as_map().cloned().unwrap_or_default());
        if !systems::NAMES.contains(&eauth.as_str()) {
            let known = systems::NAMES.join(", ");
            warnings.push(format!("nobody can log in with `external_auth:{eauth}`; the systems are {known}"));
        }
        warnings.extend(faults(&format!("external_auth:{eauth}"), &users));
    }
    Ok(warnings)
}

fn faults(place: &str, table: &Map) -> Vec<String> {
    let fault = |entry: &Value| {
        let problem = match Rule::parse(entry) {
            Ok(rule) if rule.target()?.starts_with("ldap(") => {
                "targets from the directory are not supported".into()
            }
            parsed => parsed.err()?,
        };
        Some(format!("the entry {} in `{place}` grants nothing: {problem}", python::repr(entry)))
    };
    rules::under(table, |key| !key.starts_with('^')).iter().filter_map(fault).collect()
}

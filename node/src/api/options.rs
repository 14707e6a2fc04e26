//! The settings under `rest_cherrypy`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use brine_proto::net::Address;
use brine_proto::{Map, Settings, Value};
use brine_sls::python;
use serde::Deserialize;

use crate::access::listed;

/// They tune CherryPy, or its logs.
const NEEDLESS: [&str; 7] = [
    "debug",
    "expire_responses",
    "log_access_file",
    "log_error_file",
    "queue_size",
    "socket_queue_size",
    "thread_pool",
];

#[derive(Deserialize)]
#[serde(default)]
pub struct Options {
    host: String,
    port: Value,
    pub disable_ssl: bool,
    pub ssl_crt: Option<PathBuf>,
    pub ssl_key: Option<PathBuf>,
    pub ssl_chain: Option<PathBuf>,
    root_prefix: String,
    webhook_url: String,
    pub webhook_disable_auth: bool,
    pub enable_sessions: bool,
    pub max_request_body_size: usize,
    authorized_ips: Value,
    api_acl: Option<Addresses>,
    cors_origin: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Addresses {
    users: BTreeMap<String, Value>,
}

const KNOWN: &str = "host port disable_ssl ssl_crt ssl_key ssl_chain root_prefix webhook_url webhook_disable_auth \
                     enable_sessions max_request_body_size authorized_ips api_acl cors_origin";

impl Default for Options {
    fn default() -> Self {
        Self {
            host: "0.0.0.0".to_owned(),
            port: Value::Null,
            disable_ssl: false,
            ssl_crt: None,
            ssl_key: None,
            ssl_chain: None,
            root_prefix: String::new(),
            webhook_url: "hook".to_owned(),
            webhook_disable_auth: false,
            enable_sessions: true,
            max_request_body_size: 1 << 20,
            authorized_ips: Value::Null,
            api_acl: None,
            cors_origin: Value::Null,
        }
    }
}

impl Options {
    /// `None` if the API is not wanted.
    pub fn read(settings: &Settings) -> Result<Option<Self>> {
        let given = settings.get("rest_cherrypy").and_then(Value::as_map).filter(|given| !given.is_empty());
        let Some(given) = given else { return Ok(None) };
        warn_of_strays(given);
        let options: Self = given.parse()?;
        for path in [options.prefix(), options.hook_path()] {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.~".contains(c);
            ensure!(path.chars().all(is_plain), "the path {path} may have only letters, digits and /-_.~");
        }
        let first = options.webhook_url.trim_matches('/').split('/').next().unwrap_or_default();
        ensure!(!super::TAKEN_PATHS.contains(&first), "`webhook_url` cannot be /{first}, which the API uses");
        Ok(Some(options))
    }

    pub fn address(&self) -> Result<Address> {
        let port = python::str(&self.port).parse().ok().filter(|port| *port != 0);
        let port = port.context("`port` must be set, to a number from 1 to 65535")?;
        Ok(Address { host: self.host.trim_matches(['[', ']']).to_owned(), port })
    }

    /// Empty, or a path that starts with a slash and ends without one.
    pub fn prefix(&self) -> String {
        as_path(&self.root_prefix)
    }

    pub fn hook_path(&self) -> String {
        as_path(&self.webhook_url)
    }

    pub fn admits_address(&self, address: IpAddr) -> bool {
        !self.authorized_ips.is_truthy() || lists(&self.authorized_ips, address)
    }

    /// Whether `api_acl` lets this user in from there.
    pub fn admits_user(&self, user: &str, address: IpAddr) -> bool {
        self.api_acl.as_ref().is_none_or(|Addresses { users }| {
            users.get(user).or(users.get("*")).is_some_and(|addresses| lists(addresses, address))
        })
    }

    pub fn trusts_origin(&self, origin: &str) -> bool {
        listed(&self.cors_origin).iter().any(|trusted| trusted.as_str() == Some(origin))
    }
}

fn as_path(text: &str) -> String {
    text.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()
}

fn lists(addresses: &Value, address: IpAddr) -> bool {
    let mut entries = listed(addresses).iter().filter_map(Value::as_str);
    entries.any(|entry| entry == "*" || entry.parse() == Ok(address))
}

fn warn_of_strays(given: &Map) {
    for name in given.keys().map(python::str) {
        if !KNOWN.split(' ').chain(NEEDLESS).any(|known| known == name) {
            tracing::warn!("`rest_cherrypy:{name}` has no effect in Brine");
        }
    }
}

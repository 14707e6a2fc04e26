//! Who to be at a registry: from the `docker-registries` pillar, or else as `docker login` has left it.

use std::path::PathBuf;

use anyhow::Context as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine as _};
use brine_proto::disk::{create_private_dir, read_if_present, write_durably};
use brine_proto::{Map, Value, map};
use brine_sls::python::{self, JsonStyle};

use super::{Engine, Route, at, option, text_at};
use crate::disk::Doing;
use crate::process::Command;
use crate::{Context, Result, environment};

const OPTION: &str = "docker-registries";
const HUB: &str = "docker.io";
/// The name under which Docker keeps a login to its own registry.
const HUB_ADDRESS: &str = "https://index.docker.io/v1/";

/// A registry's host and port, however its address is written.
fn host_of(address: &str) -> String {
    let host =
        address.split_once("://").map_or(address, |(_, rest)| rest).split('/').next().unwrap_or_default();
    match host.to_lowercase() {
        hub if ["hub", "index.docker.io", "registry-1.docker.io"].contains(&hub.as_str()) => HUB.to_owned(),
        host => host,
    }
}

fn registry_of(image: &str) -> String {
    let first = image.split_once('/').map(|(first, _)| first);
    host_of(first.filter(|first| first.contains(['.', ':']) || *first == "localhost").unwrap_or(HUB))
}

fn server_address(host: &str) -> &str {
    if host == HUB { HUB_ADDRESS } else { host }
}

/// The entries of `docker-registries` and of every `*-docker-registries`, by address.
pub fn configured(context: &Context) -> Result<Map> {
    let (pillar, grains) = (context.pillar()?, context.grains());
    let names = [&*pillar, &*grains, &context.settings().0]
        .into_iter()
        .flat_map(|map| map.keys())
        .filter_map(Value::as_str);
    let mut entries = Map::new();
    for name in [OPTION].into_iter().chain(names.filter(|name| name.ends_with(&format!("-{OPTION}")))) {
        let listed = Some(option(context, name)?).filter(Value::is_truthy).unwrap_or(Map::new().into());
        entries.extend(
            listed.into_map().with_context(|| format!("`{name}` must be a dictionary of registries"))?,
        );
    }
    Ok(entries)
}

fn login(address: &str, entry: &Value) -> Result<Map> {
    let field = |name| {
        entry.get(name).map(python::str).with_context(|| format!("Missing '{name}' for registry '{address}'"))
    };
    let server = server_address(&host_of(address)).to_owned();
    Ok(map! { "username" => field("username")?, "password" => field("password")?, "serveraddress" => server })
}

fn config_path() -> PathBuf {
    let home = || PathBuf::from(environment::get("HOME").unwrap_or("/root".into())).join(".docker");
    environment::get("DOCKER_CONFIG").map_or_else(home, PathBuf::from).join("config.json")
}

/// The settings of the `docker` command.
fn client_config() -> Result<Value> {
    let path = config_path();
    let Some(bytes) = read_if_present(&path).doing("read", &path)? else { return Ok(Map::new().into()) };
    // The line at fault may hold a password.
    python::json::loads(&String::from_utf8_lossy(&bytes))
        .ok()
        .with_context(|| format!("{} is not JSON", path.display()))
}

/// What `docker login` has stored, in the file or with a credential helper.
fn stored(host: &str) -> Result<Option<Map>> {
    let config = client_config()?;
    let entry_in = |table| {
        at(&config, table).as_map()?.iter().find(|(address, _)| host_of(&python::str(address)) == host)
    };
    let helper = entry_in("credHelpers")
        .map(|(_, helper)| helper)
        .or(config.get("credsStore"))
        .and_then(Value::as_str);
    if let Some(helper) = helper.filter(|helper| !helper.is_empty()) {
        let answer = Command::new(format!("docker-credential-{helper}"))
            .arg("get")
            .stdin(server_address(host))
            .run()?;
        let Ok(found) = python::json::loads(&answer.stdout_text()) else { return Ok(None) };
        return Ok(Some(match (text_at(&found, "Username"), text_at(&found, "Secret")) {
            (user, token) if user == "<token>" => map! { "identitytoken" => token },
            (user, password) => map! { "username" => user, "password" => password },
        }));
    }
    let joined = entry_in("auths").and_then(|(_, entry)| BASE64_STANDARD.decode(text_at(entry, "auth")).ok());
    let joined = String::from_utf8_lossy(&joined.unwrap_or_default()).into_owned();
    Ok(joined.split_once(':').map(|(user, password)| map! { "username" => user, "password" => password }))
}

fn header(login: &Map) -> Result<String> {
    Ok(BASE64_URL_SAFE.encode(serde_json::to_vec(login)?))
}

/// The `X-Registry-Auth` header for an image. Only the login for its own registry is sent.
pub fn header_for(context: &Context, image: &str) -> Result<String> {
    let host = registry_of(image);
    let entry = configured(context)?.into_iter().find(|(address, _)| host_of(&python::str(address)) == host);
    header(&match entry {
        Some((address, entry)) => login(&python::str(&address), &entry)?,
        None => stored(&host)?.unwrap_or_default(),
    })
}

/// The `X-Registry-Config` header for a build, which may start from an image of any registry.
pub fn header_for_all(context: &Context) -> Result<String> {
    let mut logins = Map::new();
    for (address, entry) in configured(context)? {
        let address = python::str(&address);
        logins.insert(server_address(&host_of(&address)), login(&address, &entry)?);
    }
    header(&logins)
}

/// Tries a login, and stores it for the `docker` command.
pub fn log_in(engine: &Engine, address: &str, entry: &Value) -> Result<()> {
    let login = Value::from(login(address, entry)?);
    engine.post(Route::new("auth"), Some(&login))?;
    let auth =
        BASE64_STANDARD.encode(format!("{}:{}", text_at(&login, "username"), text_at(&login, "password")));
    let (path, mut config) = (config_path(), client_config()?.into_map().unwrap_or_default());
    let auths = map! { text_at(&login, "serveraddress") => map! { "auth" => auth } };
    brine_sls::data::update(&mut config, map! { "auths" => auths }, false);
    let text = python::json::dumps(&config.into(), &JsonStyle { indent: Some(2), ..JsonStyle::default() });
    create_private_dir(crate::disk::parent(&path))
        .and_then(|()| write_durably(&path, text.as_bytes()))
        .doing("write", &path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_matched_to_its_registry_and_no_other() {
        for (image, address) in [
            ("nginx:1.27", "https://index.docker.io/v1/"),
            ("library/nginx", "hub"),
            ("Registry.example.com:5000/team/app", "https://registry.example.com:5000/v2/"),
            ("localhost/app", "localhost"),
        ] {
            assert_eq!(registry_of(image), host_of(address));
        }
        assert_ne!(registry_of("example.com.other.org/app"), host_of("https://example.com"));
    }
}

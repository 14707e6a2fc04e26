//! The machine's id, where the settings give none.

use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Context;
use brine_proto::settings::Role;
use brine_proto::{AgentId, Settings, Value};

use super::{is_on, path, text};

/// Sets `id`. Returns whether it was made from the host name, and so is not on disk yet.
pub fn resolve(settings: &mut Settings, role: Role) -> anyhow::Result<bool> {
    let given = Some(text(settings, "id").to_owned()).filter(|id| !id.is_empty());
    let suffix = if given.is_none() && role == Role::Master { "_master" } else { "" };
    let known = given.or_else(|| remembered(settings));
    let is_new = known.is_none();
    let mut id = known.unwrap_or_else(|| from_host_name(&brine_modules::grains::fqdn(), settings));
    let domain = text(settings, "append_domain");
    if !id.ends_with(domain) && !id.ends_with('.') && id.parse::<Ipv4Addr>().is_err() {
        id = format!("{id}.{domain}");
    }
    let id = AgentId::try_from(id + suffix).context("the `id` setting is not usable")?;
    settings.0.insert("id", id.as_str());
    Ok(is_new)
}

/// Keeps an id that was made from the host name. The agent's key is accepted under it, so it must not drift.
pub fn remember_id(settings: &Settings) {
    let file = id_file(settings);
    let write = || {
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&file, text(settings, "id"))
    };
    if is_on(settings, "minion_id_caching")
        && let Err(error) = write()
    {
        tracing::warn!("cannot keep the id in {}: {error}", file.display());
    }
}

fn id_file(settings: &Settings) -> PathBuf {
    path(settings, "root_dir").join("etc/salt/minion_id")
}

fn remembered(settings: &Settings) -> Option<String> {
    if settings.get("minion_id_caching") == Some(&Value::Bool(false)) {
        return None;
    }
    let saved = fs::read_to_string(id_file(settings)).ok()?;
    let id = saved.trim_start_matches('\u{feff}').lines().next()?.trim();
    (!matches!(id, "" | "localhost")).then(|| id.to_owned())
}

fn from_host_name(host_name: &str, settings: &Settings) -> String {
    let name =
        if is_on(settings, "minion_id_lowercase") { host_name.to_lowercase() } else { host_name.to_owned() };
    let unwanted = |domain: &str| match settings.get("minion_id_remove_domain") {
        Some(Value::Str(unwanted)) => domain.eq_ignore_ascii_case(unwanted),
        any => any.is_some_and(Value::is_truthy),
    };
    let end = name.match_indices('.').map(|(dot, _)| dot).find(|dot| unwanted(&name[dot + 1..]));
    name[..end.unwrap_or(name.len())].to_owned()
}

#[cfg(test)]
mod tests {
    use brine_proto::map;

    use super::*;

    #[test]
    fn the_default_id_follows_the_minion_id_settings() {
        let id = |settings| from_host_name("Web1.ams.Example.com", &Settings(settings));
        assert_eq!(id(map! {}), "Web1.ams.Example.com");
        assert_eq!(id(map! { "minion_id_lowercase" => true }), "web1.ams.example.com");
        assert_eq!(id(map! { "minion_id_remove_domain" => true }), "Web1");
        assert_eq!(id(map! { "minion_id_remove_domain" => "example.com" }), "Web1.ams");
        assert_eq!(id(map! { "minion_id_remove_domain" => "example.org" }), "Web1.ams.Example.com");
    }
}

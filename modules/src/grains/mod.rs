//! Grains: the facts about this machine, under Salt's names.
//!
//! They come from the kernel and from files. Nothing here asks DNS, so nothing here waits for it.

pub(crate) mod edit;
pub mod file;
mod hardware;
mod network;
mod os;
mod system;

use std::fs;
use std::path::Path;

use brine_proto::{Hash, Map, SALT_VERSION, Settings, VERSION, Value, map};
use brine_sls::{Error, python};

use crate::Context;
pub use network::{fqdn, host_name};

/// The grain in which `state.disable` keeps its list.
pub(crate) const DISABLED_RUNS: &str = "state_runs_disabled";

/// The facts, then those of `_grains` over them, then the grains file, then the `grains` setting.
pub fn gather(settings: &Settings) -> Result<Map, Error> {
    let mut grains = built_in(settings);
    let from_modules = crate::bridge::calls::grains(settings, &grains);
    for custom in from_modules.into_iter().chain([file::read(settings)?, from_settings(settings)]) {
        if settings.get("grains_deep_merge").is_some_and(Value::is_truthy) {
            brine_sls::data::update(&mut grains, custom, false);
        } else {
            grains.extend(custom);
        }
    }
    Ok(grains)
}

pub fn built_in(settings: &Settings) -> Map {
    let mut grains = identity(settings);
    grains.extend(os::grains());
    grains.extend(system::grains(settings));
    grains.extend(hardware::grains());
    grains.extend(network::grains());
    grains
}

pub(crate) fn disabled_runs(context: &Context) -> Vec<String> {
    let grains = context.grains();
    grains.get(DISABLED_RUNS).and_then(Value::as_list).unwrap_or_default().iter().map(python::str).collect()
}

fn from_settings(settings: &Settings) -> Map {
    settings.get("grains").and_then(Value::as_map).cloned().unwrap_or_default()
}

fn identity(settings: &Settings) -> Map {
    let id = settings.get("id").and_then(Value::as_str).unwrap_or_default();
    let [.., a, b, c, d] = Hash::of(id.as_bytes()).0;
    map! {
        "id" => id,
        "server_id" => u32::from_be_bytes([a, b, c, d]) % (1 << 31),
        "master" => match settings.get("master") {
            Some(Value::List(masters)) if masters.len() == 1 => masters.first(),
            other => other,
        }.cloned(),
        "saltversion" => SALT_VERSION,
        "saltversioninfo" => version_parts(SALT_VERSION),
        "brineversion" => VERSION,
    }
}

/// `22.04` as `[22, 4]`. Parts that are not numbers stay text.
fn version_parts(version: &str) -> Vec<Value> {
    version.split('.').map(|part| part.parse::<u64>().map_or_else(|_| part.into(), Value::from)).collect()
}

/// A system file's text without the space around it. One that is absent or closed to this user tells nothing.
fn read(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn exists(path: &str) -> bool {
    Path::new(path).exists()
}

/// The value of the first line of `text` that is `key`, `separator`, value.
fn field<'a>(text: &'a str, separator: char, key: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(separator));
    fields.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

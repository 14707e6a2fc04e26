//! One Salt master, as its files describe it. They are only read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brine_compat::import::key_folder;
use brine_proto::settings::Role;
use brine_proto::wire::{Key, StockIdentity};
use brine_proto::{Map, Settings, Value};

use crate::settings::{self, Loaded, Request};

pub struct Source {
    pub name: String,
    pub identity: StockIdentity,
    pub keys: Vec<Key>,
    pub cachedir: PathBuf,
    /// The settings that will not carry over.
    pub settings: Vec<String>,
    /// The functions of its trees that Brine does not have built in.
    pub functions: Vec<String>,
}

impl Source {
    pub fn read(folder: &Path, left_out: &mut Vec<String>) -> Result<Self> {
        let request = Request { role: Role::Master, folder, program: "salt-master", overrides: Map::new() };
        let (Loaded { settings, warnings, .. }, errors) = settings::survey(request)?;
        let (key_folder, key_name) = match settings::text(&settings, "cluster_pki_dir") {
            "" => (settings::path(&settings, "pki_dir"), "master"),
            shared => (shared.into(), "cluster"),
        };
        let identity = key_folder::read_identity(&key_folder, key_name).with_context(|| {
            format!("cannot read the key of the Salt master whose settings are in {}", folder.display())
        })?;
        let errors = errors.iter().map(|error| error.to_string().replace('\n', " "));
        Ok(Self {
            name: folder.display().to_string(),
            identity,
            keys: key_folder::read_keys(&key_folder, left_out)?,
            cachedir: settings::path(&settings, "cachedir"),
            settings: errors.chain(warnings).chain(lost_for_minions(&settings)).collect(),
            functions: crate::check::foreign_functions(settings)
                .unwrap_or_else(|error| vec![format!("the trees cannot be read: {error:#}")]),
        })
    }
}

/// Agents do without these settings, so the master does not warn of them. Some stock minions cannot.
fn lost_for_minions(settings: &Settings) -> impl Iterator<Item = String> {
    let admits_old =
        settings.get("minimum_auth_version").and_then(Value::as_i64).is_some_and(|version| version < 3);
    let lost = [
        (
            admits_old,
            "`minimum_auth_version`: minions before 3006.12 and 3007.4 are refused; upgrade them first",
        ),
        (
            settings::is_on(settings, "master_sign_pubkey"),
            "`master_sign_pubkey`: minions with `verify_master_pubkey_sign` will not sign in; remove it from them first",
        ),
    ];
    lost.into_iter().filter(|(is_lost, _)| *is_lost).map(|(_, what)| what.to_owned())
}

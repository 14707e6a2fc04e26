//! Loading settings: Salt's files, then flags, checked against the table and filled up with its defaults.

mod files;
mod foreign;
mod identity;
mod kinds;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::Context;
use brine_proto::settings::{Kind, Role, Setting, known_to};
use brine_proto::{Map, Settings, Value, map};
use brine_sls::{Error, yaml};
use indexmap::IndexMap;

use crate::account;
use files::Given;
pub use files::read as read_file;
pub use identity::remember_id;

pub const DEFAULT_FOLDER: &str = "/etc/salt";

/// Older names that Salt still takes, and today's.
const RENAMED: &[(&str, &str)] = &[("environment", "saltenv"), ("cluster_port", "cluster_pool_port")];

/// The commands that need no more of the settings than the way to a master.
const FOR_ANY_USER: &[&str] =
    &["salt", "salt-cp", "salt-key", "salt-run", "agents", "audit", "content", "login", "logout", "mesh"];

pub struct Request<'a> {
    pub role: Role,
    /// The folder with `master` or `minion` in it.
    pub folder: &'a Path,
    /// The command's Salt name, which templates read as `opts['__cli']`.
    pub program: &'a str,
    /// What flags set. They win over the files.
    pub overrides: Map,
}

pub struct Loaded {
    pub settings: Settings,
    /// Settings that are unknown, or that Brine does not act on.
    pub warnings: Vec<String>,
    /// Settings whose purpose Brine meets without them.
    pub needless: Vec<String>,
    /// Whether the id was made from the host name just now.
    pub id_is_new: bool,
}

pub fn load(request: Request) -> anyhow::Result<Loaded> {
    let (loaded, errors) = survey(request)?;
    anyhow::ensure!(
        errors.is_empty(),
        "{}",
        errors.iter().map(Error::to_string).collect::<Vec<_>>().join("\n")
    );
    Ok(loaded)
}

/// Loads what can be loaded, and gives an error for each setting that cannot.
pub fn survey(request: Request) -> anyhow::Result<(Loaded, Vec<Error>)> {
    let Request { role, program, overrides, .. } = request;
    let main_file =
        std::path::absolute(main_file(request.folder, role)).context("cannot find the settings folder")?;
    let mut loaded =
        Loaded { settings: defaults(role)?, warnings: Vec::new(), needless: Vec::new(), id_is_new: false };
    let default_include = loaded.settings.get("default_include").cloned().unwrap_or_default();
    let read = if FOR_ANY_USER.contains(&program) { files::read_unless_private } else { files::read };
    let mut given = files::read_all(&main_file, default_include, read, &mut loaded.warnings)?;
    for (old, new) in RENAMED {
        if let Some(entry) = given.shift_remove(*old) {
            given.entry((*new).to_owned()).or_insert(entry);
        }
    }
    for (name, value) in overrides {
        given.insert(brine_sls::python::str(&name), Given { value, at: None });
    }
    keep_data_with_keys(&mut given, &loaded.settings);
    let errors: Vec<_> =
        given.into_iter().filter_map(|(name, given)| loaded.take(role, name, given).err()).collect();

    let settings = &mut loaded.settings;
    put_under_root(settings, role)?;
    loaded.id_is_new = identity::resolve(settings, role)?;
    if settings.get("user").is_none_or(Value::is_null) {
        settings.0.insert("user", account::current_name());
    }
    settings.0.extend(map! {
        "conf_file" => path_value(&main_file),
        "config_dir" => main_file.parent().map(path_value),
        "__cli" => program,
        "__role" => salt_name(role),
    });
    Ok((loaded, errors))
}

/// Salt's settings know no `data_dir`. Whoever moved `pki_dir`, to run as another user or beside another
/// daemon, has named a lasting folder of this daemon's own.
fn keep_data_with_keys(given: &mut IndexMap<String, Given>, defaults: &Settings) {
    let keys = given.get("pki_dir").and_then(|given| given.value.as_str()).map(Path::new);
    if let Some(keys) = keys.filter(|keys| *keys != path(defaults, "pki_dir")) {
        let value = path_value(&keys.join("data"));
        given.entry("data_dir".to_owned()).or_insert(Given { value, at: None });
    }
}

/// Every known setting at its default.
pub fn defaults(role: Role) -> Result<Settings, Error> {
    let default = |setting: &Setting| Ok((setting.name, yaml::load(setting.default, setting.name)?));
    known_to(role).map(default).collect::<Result<_, _>>().map(Settings)
}

impl Loaded {
    /// Keeps every value, known or not, since `config.get` and `opts` show users their own.
    fn take(&mut self, role: Role, name: String, given: Given) -> Result<(), Error> {
        let value = match known_to(role).find(|setting| setting.name == name) {
            // A name with nothing after it is what is left when its entries are commented out.
            Some(_) if given.value.is_null() => return Ok(()),
            Some(setting) => kinds::conform(setting, given)?,
            None => {
                let place =
                    given.at.as_ref().map(|at| format!("{}:{}: ", at.file, at.line)).unwrap_or_default();
                match foreign::judge(role, &name, &given.value) {
                    _ if given.at.is_none() => {}
                    foreign::Verdict::Silent => {}
                    foreign::Verdict::Needless(why) => {
                        self.needless.push(format!("{place}`{name}` is not needed: {why}"))
                    }
                    foreign::Verdict::Ignored(why) => self.warnings.push(format!("{place}`{name}` {why}")),
                    foreign::Verdict::Unsafe(why) => {
                        let message =
                            format!("{place}`{name}` is not supported, and ignoring it would be unsafe");
                        return Err(Error::new(message).hint(why));
                    }
                }
                given.value
            }
        };
        self.settings.0.insert(name, value);
        Ok(())
    }
}

/// `SALT_MASTER_CONFIG` and `SALT_MINION_CONFIG` replace the default file only.
fn main_file(folder: &Path, role: Role) -> PathBuf {
    let named =
        std::env::var_os(format!("SALT_{}_CONFIG", salt_name(role).to_uppercase())).map(PathBuf::from);
    named
        .filter(|file| folder == DEFAULT_FOLDER && file.is_file())
        .unwrap_or_else(|| folder.join(salt_name(role)))
}

/// What Salt calls the role, and its settings file.
fn salt_name(role: Role) -> &'static str {
    if role == Role::Master { "master" } else { "minion" }
}

fn put_under_root(settings: &mut Settings, role: Role) -> anyhow::Result<()> {
    let root = std::path::absolute(path(settings, "root_dir")).context("`root_dir` is not a path")?;
    for setting in known_to(role).filter(|setting| setting.kind == Kind::RootedPath) {
        let Some(Value::Str(path)) = settings.0.get_mut(setting.name) else { continue };
        if !path.is_empty() && !path.contains("://") && !Path::new(path).starts_with(&root) {
            *path = root.join(path.trim_start_matches('/')).to_string_lossy().into_owned();
        }
    }
    settings.0.insert("root_dir", path_value(&root));
    Ok(())
}

/// A setting that is text, or nothing if it is unset.
pub fn text<'a>(settings: &'a Settings, name: &str) -> &'a str {
    settings.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub fn path(settings: &Settings, name: &str) -> PathBuf {
    text(settings, name).into()
}

pub fn is_on(settings: &Settings, name: &str) -> bool {
    settings.get(name).is_some_and(Value::is_truthy)
}

pub fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into_owned().into()
}

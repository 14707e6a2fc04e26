//! The `.repo` files of dnf, yum and zypper.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use brine_proto::{Map, Value, map};
use brine_sls::python;

use super::{Amendment, Definition, Repositories};
use crate::disk::{self, Access, path};
use crate::edit::Backup;
use crate::edit::ini::{Dialect, Ini};
use crate::system::{Switch, one_word, tool};
use crate::{Arguments, Context, FromValue, Result};

pub const YUM: RepoFiles = RepoFiles { folder: "/etc/yum.repos.d", is_zypper: false };
pub const ZYPPER: RepoFiles = RepoFiles { folder: "/etc/zypp/repos.d", is_zypper: true };

/// A repository has one of these.
const ADDRESSES: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

pub struct RepoFiles {
    folder: &'static str,
    is_zypper: bool,
}

fn open(file: &Path) -> Result<Ini> {
    Ini::open(file, &Dialect::bind(&mut map! { "no_spaces" => true }.into())?)
}

fn save(ini: &Ini) -> Result<()> {
    ini.revision()?.map_or(Ok(()), |revision| revision.commit(&Backup(None)))
}

/// A value as a `.repo` file has it. `old` stays where it only spells a flag differently.
fn spelled(value: &Value, old: Option<&Value>) -> Result<String> {
    Ok(match (value, old) {
        (Value::Bool(flag), Some(old)) if Switch::from_value(old.clone())?.0 == *flag => python::str(old),
        (Value::Bool(flag), _) => u8::from(*flag).to_string(),
        (Value::Null, _) => String::new(),
        (other, _) => Vec::<String>::from_value(other.clone())?.join(" ").trim().into(),
    })
}

impl RepoFiles {
    fn files(&self) -> Vec<PathBuf> {
        path::glob(&Path::new(self.folder).join("*.repo"))
    }

    fn find(&self, name: &str) -> Result<Option<(PathBuf, Ini)>> {
        for file in self.files() {
            let ini = open(&file)?;
            if ini.options(Some(name)).is_some() {
                return Ok(Some((file, ini)));
            }
        }
        Ok(None)
    }

    fn wanted(&self, name: &str, definition: &Definition, old: &Map) -> Result<Map> {
        let mut given = definition.settings();
        if let Some(url) = given.remove("url") {
            given.insert("baseurl", url);
        }
        let has_title = old.contains_key("name") || given.contains_key("name");
        let title = definition.humanname.as_deref().or((!has_title).then_some(name));
        given.extend(title.map(|title| ("name".into(), title.into())));
        given.insert("enabled", definition.is_enabled()?);
        given.extend(
            definition.refresh.filter(|_| self.is_zypper).map(|on| ("autorefresh".into(), on.0.into())),
        );
        let mut wanted = old.clone();
        if ADDRESSES.iter().any(|key| given.get(*key).is_some_and(Value::is_truthy)) {
            wanted.retain(|key, _| {
                !ADDRESSES.iter().any(|address| *key == (*address).into()) || given.contains_key(key)
            });
        }
        for (key, value) in &given {
            wanted.insert(key.clone(), spelled(value, old.get(key))?);
        }
        wanted.retain(|key, value| value.is_truthy() || !given.contains_key(key));
        ensure!(
            ADDRESSES.iter().any(|key| wanted.contains_key(*key)),
            "the repository needs one of `baseurl`, `mirrorlist` and `metalink`"
        );
        Ok(wanted)
    }
}

impl Repositories for RepoFiles {
    fn list(&self) -> Result<Map> {
        let mut all = Map::new();
        for file in self.files() {
            for (name, mut settings) in open(&file)?.to_map() {
                if let Some(known) = settings.as_map_mut() {
                    known.insert("file", path::text(&file));
                    all.insert(name, settings);
                }
            }
        }
        Ok(all)
    }

    fn get(&self, name: &str) -> Result<Map> {
        Ok(self.list()?.remove(name).and_then(Value::into_map).unwrap_or_default())
    }

    fn define(&self, name: &str, definition: &Definition) -> Result<Option<Amendment>> {
        ensure!(!name.contains(['/', '[', ']']), "`{name}` is not a valid repository name");
        one_word("repository name", name)?;
        let folder = Path::new(self.folder);
        let mut ini = self
            .find(name)?
            .map_or_else(|| open(&folder.join(format!("{name}.repo"))), |(_, ini)| Ok(ini))?;
        let old = ini.options(Some(name)).unwrap_or_default();
        let new = self.wanted(name, definition, &old)?;
        if new == old {
            return Ok(None);
        }
        for key in old.keys().filter(|key| !new.contains_key(*key)) {
            ini.remove_option(Some(name), &python::str(key));
        }
        ini.update(&map! { name => new.clone() })?;
        Ok(Some(Amendment::new(old, new, move |_, _| {
            disk::make_dirs(folder, &Access::default()).and_then(|()| save(&ini))
        })))
    }

    fn remove(&self, name: &str, _: &Definition) -> Result<Option<Amendment>> {
        Ok(self.find(name)?.map(|(file, mut ini)| {
            let old = ini.remove_section(name).unwrap_or_default();
            Amendment::new(old, Map::new(), move |_, _| {
                if ini.to_map().is_empty() { disk::remove(&file).map(drop) } else { save(&ini) }
            })
        }))
    }

    fn unheeded(&self, definition: &Definition) -> Vec<String> {
        let given = [("comments", !definition.comments.is_empty()), ("file", definition.file.is_some())];
        given.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name.into()).collect()
    }

    fn follow_up(&self, name: &str, definition: &Definition, _: &Context) -> Result<()> {
        if self.is_zypper
            && definition.gpgautoimport
            && definition.is_enabled()?
            && self.find(name)?.is_some()
        {
            tool("zypper")?
                .args(["--non-interactive", "--gpg-auto-import-keys", "refresh", name])
                .checked()?;
        }
        Ok(())
    }
}

//! `ini`: states for the options and sections of INI files.

use brine_proto::{Map, Value};
use brine_sls::python;

use super::editor::{Edit, Editing, Editor};
use crate::disk::UserPath;
use crate::edit::Backup;
use crate::edit::ini::{Dialect, Ini, change};
use crate::{Arguments, Context, FromValue, Plan, Result, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Editing<OptionsAbsent>>("options_absent"),
    state::<Editing<OptionsPresent>>("options_present"),
    state::<Editing<SectionsAbsent>>("sections_absent"),
    state::<Editing<SectionsPresent>>("sections_present"),
];

#[derive(Arguments)]
struct IniFile {
    /// The file.
    name: UserPath,
    #[arg(flatten)]
    dialect: Dialect,
}

impl IniFile {
    fn plan(&self, edit: impl FnOnce(&mut Ini) -> Result<Map>) -> Result<Plan<Edit>> {
        let mut ini = Ini::open(&self.name, &self.dialect)?;
        let changes = edit(&mut ini)?;
        Ok(match ini.revision()? {
            Some(revision) => Edit::reporting(revision, &Backup(None), "Changes take effect", changes)
                .pending(format!("The file {} is set to be changed", self.name)),
            None => Plan::done("No anomaly detected"),
        })
    }
}

/// Sets options, and leaves the rest of the file as it is.
#[derive(Arguments)]
struct OptionsPresent {
    #[arg(flatten)]
    file: IniFile,
    /// Each section's options as a dictionary. Any other value is a top-level option.
    #[arg(default)]
    sections: Map,
    /// Removes the options and sections that are not given.
    #[arg(default)]
    strict: bool,
}

impl Editor for OptionsPresent {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        self.file.plan(|ini| {
            let mut changes = ini.update(&self.sections)?;
            if self.strict && !self.sections.is_empty() {
                brine_sls::data::update(&mut changes, remove_others(ini, &self.sections), false);
            }
            Ok(changes)
        })
    }
}

fn remove_others(ini: &mut Ini, wanted: &Map) -> Map {
    // YAML may have made numbers of names.
    let given = |among: &Map, name: &str| {
        among.iter().find(|(key, _)| python::str(key) == name).map(|(_, value)| value.clone())
    };
    let mut changes = Map::new();
    for (name, found) in ini.to_map() {
        let name = python::str(&name);
        let removed = match (found, given(wanted, &name)) {
            (Value::Map(found), Some(Value::Map(options))) => {
                let others = found.keys().map(python::str).filter(|key| given(&options, key).is_none());
                others
                    .map(|key| (key.clone(), change(ini.remove_option(Some(&name), &key), Value::Null)))
                    .collect()
            }
            (Value::Map(_), None) => change(ini.remove_section(&name), Value::Null),
            (_, None) => change(ini.remove_option(None, &name), Value::Null),
            (_, Some(_)) => Map::new(),
        };
        if !removed.is_empty() {
            changes.insert(name, removed);
        }
    }
    changes
}

/// Removes options.
#[derive(Arguments)]
struct OptionsAbsent {
    #[arg(flatten)]
    file: IniFile,
    /// Each section's options as a list. A key with any other value is a top-level option.
    #[arg(default)]
    sections: Map,
}

impl Editor for OptionsAbsent {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        self.file.plan(|ini| {
            let mut changes = Map::new();
            for (name, keys) in &self.sections {
                let name = python::str(name);
                let removed = match keys {
                    Value::List(_) | Value::Map(_) => {
                        let keys = Names::from_value(keys.clone())?.0.into_iter();
                        let removed = keys
                            .filter_map(|key| ini.remove_option(Some(&name), &key).map(|value| (key, value)));
                        Some(Value::Map(removed.collect())).filter(Value::is_truthy)
                    }
                    _ => ini.remove_option(None, &name),
                };
                changes.extend(removed.map(|removed| (name.into(), removed)));
            }
            Ok(changes)
        })
    }
}

/// A list of names, or the keys of a dictionary.
#[derive(Default)]
struct Names(Vec<String>);

impl FromValue for Names {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Map(map) => Ok(Self(map.keys().map(python::str).collect())),
            list => Vec::from_value(list).map(Self),
        }
    }
}

/// Adds the sections that are missing.
#[derive(Arguments)]
struct SectionsPresent {
    #[arg(flatten)]
    file: IniFile,
    #[arg(default)]
    sections: Names,
}

impl Editor for SectionsPresent {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        self.file.plan(|ini| ini.update(&self.sections.0.iter().map(|name| (name, Map::new())).collect()))
    }
}

/// Removes sections, with all their options.
#[derive(Arguments)]
struct SectionsAbsent {
    #[arg(flatten)]
    file: IniFile,
    #[arg(default)]
    sections: Names,
}

impl Editor for SectionsAbsent {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        self.file.plan(|ini| {
            Ok(self.sections.0.iter().filter_map(|name| Some((name, ini.remove_section(name)?))).collect())
        })
    }
}

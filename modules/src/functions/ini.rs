//! `ini`: reading and editing INI files.

use brine_proto::{Map, Value};

use crate::disk::UserPath;
use crate::edit::Backup;
use crate::edit::ini::{Dialect, Ini};
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[GET_INI, GET_OPTION, GET_SECTION, REMOVE_OPTION, REMOVE_SECTION, SET_OPTION];

fn edit<T>(file: &UserPath, dialect: &Dialect, change: impl FnOnce(&mut Ini) -> Result<T>) -> Result<T> {
    let mut ini = Ini::open(file, dialect)?;
    let result = change(&mut ini)?;
    ini.revision()?.iter().try_for_each(|revision| revision.commit(&Backup(None)))?;
    Ok(result)
}

fn named(section: &Option<String>) -> Option<&str> {
    section.as_deref().filter(|name| !name.is_empty())
}

/// The whole file: its top-level options, and each section as a dictionary.
#[function(read_only)]
fn get_ini(file_name: UserPath, #[arg(flatten)] dialect: Dialect) -> Result<Map> {
    Ok(Ini::open(&file_name, &dialect)?.to_map())
}

/// The options of one section.
#[function(read_only)]
fn get_section(file_name: UserPath, section: String, #[arg(flatten)] dialect: Dialect) -> Result<Map> {
    Ok(Ini::open(&file_name, &dialect)?.options(Some(&section)).unwrap_or_default())
}

/// An option's value, or `None`.
#[function(read_only)]
fn get_option(
    file_name: UserPath,
    section: Option<String>,
    option: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Option<Value>> {
    Ok(Ini::open(&file_name, &dialect)?
        .options(named(&section))
        .and_then(|mut options| options.remove(&*option)))
}

/// Sets options, given as a dictionary of sections, and returns what changed.
#[function]
fn set_option(
    file_name: UserPath,
    #[arg(default)] sections: Map,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Map> {
    edit(&file_name, &dialect, |ini| ini.update(&sections))
}

/// Removes an option, and returns the value that it had.
#[function]
fn remove_option(
    file_name: UserPath,
    section: Option<String>,
    option: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Option<Value>> {
    edit(&file_name, &dialect, |ini| Ok(ini.remove_option(named(&section), &option)))
}

/// Removes a section, and returns the options that it had.
#[function]
fn remove_section(
    file_name: UserPath,
    section: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Option<Map>> {
    edit(&file_name, &dialect, |ini| Ok(ini.remove_section(&section)))
}

//! The environment variables of this job: those it started with, and what `environ.setenv` changed.
//!
//! The changes are kept here, since changing the real environment is unsound while parallel states run.

use std::collections::BTreeMap;
use std::ffi::OsString;

use parking_lot::Mutex;

/// `None` is a variable that was unset.
static CHANGES: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());

pub fn get(name: &str) -> Option<OsString> {
    CHANGES.lock().get(name).map_or_else(|| std::env::var_os(name), |value| value.as_ref().map(Into::into))
}

pub fn get_text(name: &str) -> Option<String> {
    get(name).map(|value| value.to_string_lossy().into_owned())
}

pub fn set(name: &str, value: Option<&str>) {
    CHANGES.lock().insert(name.to_owned(), value.map(str::to_owned));
}

pub fn all() -> BTreeMap<String, String> {
    let mut names: Vec<_> = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    names.extend(CHANGES.lock().keys().cloned());
    names.into_iter().filter_map(|name| get_text(&name).map(|value| (name, value))).collect()
}

/// Passes the changes on to a program.
pub fn apply_to(command: &mut std::process::Command) {
    for (name, value) in &*CHANGES.lock() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

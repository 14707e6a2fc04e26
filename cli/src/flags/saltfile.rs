//! A Saltfile: default flags for each command, under the command's name.

use std::ffi::OsString;
use std::path::PathBuf;

use brine_proto::Value;
use brine_sls::data::one_or_many;
use brine_sls::python;
use clap::Command;

use super::Invocation;
use crate::settings;

/// The Saltfile's entries as flags. They go in front of the user's own, which therefore win.
pub fn flags(invocation: &Invocation, command: &Command) -> anyhow::Result<Vec<OsString>> {
    let Some(file) = named(&invocation.args).or_else(found) else { return Ok(Vec::new()) };
    if !file.is_file() {
        return Err(invocation.misuse(&format!("the Saltfile {} does not exist", file.display())));
    }
    let section = settings::read_file(&file)?.shift_remove(invocation.program);
    let mut flags = Vec::new();
    for (name, value) in section.and_then(|section| section.value.into_map()).unwrap_or_default() {
        let name = python::str(&name);
        let is_named =
            |arg: &&clap::Arg| arg.get_id() == &name || arg.get_long() == Some(&name.replace('_', "-"));
        let Some((arg, long)) =
            command.get_arguments().find(is_named).and_then(|arg| Some((arg, arg.get_long()?)))
        else {
            return Err(invocation
                .misuse(&format!("{}: `{name}` is not one of this command's flags", file.display())));
        };
        if arg.get_action().takes_values() {
            let values = one_or_many(&value).iter().filter(|value| !value.is_null());
            flags.extend(values.map(|value| format!("--{long}={}", python::str(value)).into()));
        } else if value == Value::Bool(true) {
            flags.push(format!("--{long}").into());
        }
    }
    Ok(flags)
}

fn named(args: &[OsString]) -> Option<PathBuf> {
    let apart = args.windows(2).find(|pair| pair[0] == "--saltfile").map(|pair| PathBuf::from(&pair[1]));
    let joined = || args.iter().find_map(|arg| arg.to_str()?.strip_prefix("--saltfile=")).map(PathBuf::from);
    let from_environment =
        || std::env::var_os("SALT_SALTFILE").filter(|file| !file.is_empty()).map(PathBuf::from);
    apart.or_else(joined).or_else(from_environment)
}

fn found() -> Option<PathBuf> {
    let in_home = std::env::home_dir().map(|home| home.join(".salt/Saltfile"));
    [Some(PathBuf::from("Saltfile")), in_home].into_iter().flatten().find(|file| file.is_file())
}

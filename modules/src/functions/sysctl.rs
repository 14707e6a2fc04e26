//! `sysctl`: kernel parameters, now and at boot.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use brine_proto::{Map, map};

use crate::disk::{self, Access, path};
use crate::system::{one_line, one_word, read_table, services, tool, with_line, write_table};
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] = &[GET, SHOW, ASSIGN, PERSIST, DEFAULT_CONFIG];

const NEW_FILE: &str = "#\n# Kernel sysctl configuration\n#\n";

/// In a name with dots, a slash stands for a dot, as in the name of a VLAN's interface.
fn control_file(name: &str) -> PathBuf {
    let has_dots = name.split('/').next().is_some_and(|first| first.contains('.'));
    let swapped = || Vec::from_iter(name.split('.').map(|part| part.replace('/', "."))).join("/");
    path::confined(Path::new("/proc/sys"), if has_dots { swapped() } else { name.into() })
}

fn setting(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
    Some((name.trim(), value.trim()))
}

/// Whether the kernel has this value now, and whether the file sets it.
pub fn holds(name: &str, value: &str, config: &str) -> Result<[bool; 2]> {
    let is_same = |other: &str| other.split_whitespace().eq(value.split_whitespace());
    let is_live = std::fs::read_to_string(control_file(name)).is_ok_and(|live| is_same(&live));
    let text = read_table(config)?;
    let last = text.lines().filter_map(setting).rfind(|(known, _)| *known == name);
    Ok([is_live, last.is_some_and(|(_, saved)| is_same(saved))])
}

/// The value of a kernel parameter, or what `sysctl` says if there is none.
#[function(read_only)]
fn get(name: String) -> Result<String> {
    Ok(tool("sysctl")?.args(["-n", "--", &name]).merge_stderr(true).run()?.stdout_text())
}

/// Every kernel parameter, or those that a file sets.
#[function(read_only)]
fn show(config_file: Option<brine_proto::Value>) -> Result<Map> {
    let text = match config_file.as_ref().and_then(|file| file.as_str()) {
        Some(file) => read_table(file)?,
        None => tool("sysctl")?.arg("-a").run()?.stdout_text(),
    };
    Ok(text.lines().filter_map(setting).collect())
}

/// Sets a kernel parameter until the next boot.
#[function]
fn assign(name: String, value: String) -> Result<Map> {
    let file = control_file(&name);
    ensure!(file.is_file(), "sysctl {name} does not exist");
    disk::write(&file, format!("{value}\n").as_bytes())?;
    Ok(map! { name => value })
}

/// Sets a kernel parameter now and in a file. Returns `Updated` or `Already set`.
#[function]
pub fn persist(name: String, value: String, config: Option<String>) -> Result<&'static str> {
    one_word("kernel parameter", &name)?;
    one_line("value", &value)?;
    let config = PathBuf::from(config.unwrap_or_else(|| default_config().into()));
    let [is_live, is_saved] = holds(&name, &value, &path::text(&config))?;
    if !is_saved {
        disk::make_dirs(disk::parent(&config), &Access::default())?;
        let text = if config.exists() { read_table(&config)? } else { NEW_FILE.into() };
        let is_old = |line: &str| setting(line).is_some_and(|(known, _)| known == name);
        write_table(&config, &with_line(&text, is_old, Some(&format!("{name} = {value}"))))?;
    }
    if !is_live {
        assign(name, value)?;
    }
    Ok(if is_live && is_saved { "Already set" } else { "Updated" })
}

/// The file that `sysctl.persist` writes unless it is told another.
#[function(quick)]
pub fn default_config() -> &'static str {
    if services::systemd_runs() { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }
}

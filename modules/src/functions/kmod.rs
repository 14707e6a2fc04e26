//! `kmod`: kernel modules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use brine_proto::{Map, Value, map};

use crate::disk::{self, Access};
use crate::system::{grain, one_line, one_word, read_table, tool, with_line, write_table};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[AVAILABLE, CHECK_AVAILABLE, LSMOD, MOD_LIST, IS_LOADED, LOAD, REMOVE];

pub type Names = BTreeSet<String>;

/// The module that a line names, as the kernel spells it.
pub fn name_in(line: &str) -> String {
    line.split_whitespace().next().unwrap_or_default().replace('-', "_")
}

fn name_of_file(file: &str) -> Option<String> {
    Some(name_in(file.rsplit('/').next()?.split_once(".ko")?.0))
}

fn index(context: &Context, file: &str) -> Result<Names> {
    let index = read_table(format!("/lib/modules/{}/{file}", grain(context, "kernelrelease")))?;
    Ok(index.lines().filter_map(|line| name_of_file(line.split(':').next()?)).collect())
}

/// The modules that are part of the kernel, and so are neither loaded nor removed.
pub fn built_in(context: &Context) -> Result<Names> {
    index(context, "modules.builtin")
}

pub fn loaded() -> Result<Names> {
    Ok(read_table("/proc/modules")?.lines().map(name_in).collect())
}

fn boot_list(context: &Context) -> PathBuf {
    let has_systemd = context.grains().contains_key("systemd");
    Path::new(if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" }).into()
}

pub fn persistent(context: &Context) -> Result<Names> {
    let lines = read_table(boot_list(context))?;
    Ok(lines.lines().map(name_in).filter(|name| !name.is_empty() && !name.starts_with('#')).collect())
}

/// Puts `line` in place of the module's line in the list for boot, be that commented out or not.
fn list_for_boot(context: &Context, module: &str, line: Option<&str>) -> Result<()> {
    let list = boot_list(context);
    disk::make_dirs(disk::parent(&list), &Access::default())?;
    let is_old =
        |old: &str| name_in(old) == name_in(module) || old.trim_start_matches(['#', ' ', '\t']) == module;
    write_table(&list, &with_line(&read_table(&list)?, is_old, line))
}

/// The modules that this kernel has, built in or not.
#[function(read_only)]
fn available(context: &Context) -> Result<Vec<String>> {
    Ok(built_in(context)?.union(&index(context, "modules.dep")?).cloned().collect())
}

/// Whether this kernel has a module.
#[function(read_only)]
fn check_available(context: &Context, r#mod: String) -> Result<bool> {
    Ok(available(context)?.contains(&name_in(&r#mod)))
}

/// The loaded modules, with their sizes and users.
#[function(read_only)]
fn lsmod() -> Result<Vec<Map>> {
    let row = |line: &str| match Vec::from_iter(line.split(' '))[..] {
        [module, size, count, users, ..] => {
            let users = Value::from_iter(users.split(',').filter(|user| !["", "-"].contains(user)));
            Some(map! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
        }
        _ => None,
    };
    Ok(read_table("/proc/modules")?.lines().filter_map(row).collect())
}

/// The names of the loaded modules, or of those that are listed for boot.
#[function(read_only)]
fn mod_list(context: &Context, #[arg(default)] only_persist: bool) -> Result<Value> {
    Ok(if only_persist { persistent(context) } else { loaded() }?.into_iter().collect())
}

/// Whether a module is loaded.
#[function(read_only)]
fn is_loaded(r#mod: String) -> Result<bool> {
    Ok(loaded()?.contains(&name_in(&r#mod)))
}

/// Loads a module, which parameters may follow, and returns those that came. Not tried with a loadable module.
#[function]
pub fn load(
    context: &Context,
    r#mod: String,
    /// Loads it at boot too.
    #[arg(default)]
    persist: bool,
) -> Result<Vec<String>> {
    let (name, before) = (name_in(&r#mod), loaded()?);
    one_line("mod", &r#mod)?;
    one_word("module name", r#mod.split(' ').next().unwrap_or_default())?;
    if !built_in(context)?.contains(&name) {
        tool("modprobe")?.arg("--").args(r#mod.split_whitespace()).checked()?;
    }
    let mut changed = &loaded()? - &before;
    if persist && !persistent(context)?.contains(&name) {
        list_for_boot(context, &r#mod, Some(&r#mod))?;
        changed.insert(name);
    }
    Ok(changed.into_iter().collect())
}

/// Unloads a module, and returns those that went. Not tried with a loadable module.
#[function]
pub fn remove(
    context: &Context,
    r#mod: String,
    /// Takes it out of the list for boot too.
    #[arg(default)]
    persist: bool,
    /// Leaves it in that list as a comment.
    #[arg(default = true)]
    comment: bool,
) -> Result<Vec<String>> {
    let (name, before) = (name_in(&r#mod), loaded()?);
    if before.contains(&name) {
        tool("rmmod")?.arg(&name).checked()?;
    }
    let mut changed = &before - &loaded()?;
    if persist && persistent(context)?.contains(&name) {
        list_for_boot(context, &r#mod, comment.then(|| format!("#{}", r#mod)).as_deref())?;
        changed.insert(name);
    }
    Ok(changed.into_iter().collect())
}

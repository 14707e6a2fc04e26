//! `locale`: which locales the machine has, and which is its default.

use std::path::Path;

use anyhow::{Context as _, ensure};

use crate::process::which;
use crate::system::{grain, one_word, read_table, tool, with_line, write_table};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[LIST_AVAIL, AVAIL, GET_LOCALE, SET_LOCALE, GEN_LOCALE];

/// What `locale-gen` can build, and what it is to build.
const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";
const CHOSEN: &str = "/etc/locale.gen";

fn default_file(context: &Context) -> &'static str {
    if grain(context, "os_family") == "Debian" { "/etc/default/locale" } else { "/etc/locale.conf" }
}

/// As `locale -a` spells it, and without the character map that `locale.gen` puts after it.
fn normalized(locale: &str) -> String {
    let name = locale.split_whitespace().next().unwrap_or_default();
    name.split_once('.')
        .map_or(name.into(), |(place, rest)| format!("{place}.{}", rest.to_lowercase().replace('-', "")))
}

/// The locales that the machine has.
#[function(read_only)]
fn list_avail() -> Result<Vec<String>> {
    Ok(tool("locale")?.arg("-a").checked()?.lines().map(Into::into).collect())
}

/// Whether the machine has a locale.
#[function(read_only)]
pub fn avail(locale: String) -> Result<bool> {
    Ok(list_avail()?.iter().any(|known| normalized(known) == normalized(&locale)))
}

/// The machine's default `LANG`, or an empty string.
#[function(quick)]
pub fn get_locale(context: &Context) -> Result<String> {
    let settings = read_table(default_file(context))?;
    Ok(settings
        .lines()
        .filter_map(|line| line.strip_prefix("LANG="))
        .next_back()
        .unwrap_or_default()
        .trim_matches(['"', '\''])
        .into())
}

/// Sets the machine's default `LANG`.
#[function]
pub fn set_locale(context: &Context, locale: String) -> Result<bool> {
    // Shells read the file.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.-@".contains(letter);
    ensure!(!locale.is_empty() && locale.chars().all(is_plain), "`{locale}` is not the name of a locale");
    let (file, line) = (default_file(context), format!("LANG=\"{locale}\""));
    write_table(file, &with_line(&read_table(file)?, |old| old.starts_with("LANG="), Some(&line)))
        .map(|()| true)
}

/// Builds a locale, with `locale-gen` where there is one and otherwise with `localedef`.
#[function(lacks = "verbose")]
pub fn gen_locale(locale: String) -> Result<bool> {
    let (name, charmap) =
        locale.split_once(' ').map_or((locale.as_str(), None), |(name, map)| (name, Some(map)));
    one_word("locale", name)?;
    if which("locale-gen").is_some() && Path::new(CHOSEN).exists() {
        let supported = read_table(SUPPORTED)?;
        let line = supported.lines().find(|line| normalized(line) == normalized(name));
        let line = line.with_context(|| format!("{SUPPORTED} does not list the locale {name}"))?;
        let is_old = |old: &str| old.trim_start_matches(['#', ' ']).trim_end() == line;
        write_table(CHOSEN, &with_line(&read_table(CHOSEN)?, is_old, Some(line)))?;
        tool("locale-gen")?.checked()?;
    } else {
        let (place, codeset) = name.split_once('.').unwrap_or((name, "UTF-8"));
        tool("localedef")?.args(["-i", place, "-f", charmap.unwrap_or(codeset), name]).checked()?;
    }
    avail(locale)
}

//! Whether a mount has the options that it should.
//!
//! The kernel shows some options differently and some not at all. So each mount that Brine makes is noted with
//! what was asked for and what the kernel then showed, and while both stay the same, the mount is right.

use std::path::PathBuf;

use brine_proto::{Hash, Map, Value};

use super::Mounted;
use crate::disk::{self, Access, Draft, Mode};
use crate::source::make_cache_folder;
use crate::system::{Words, read_table};
use crate::{Arguments, Context, Result, accounts};

/// Options for `mount` and its helpers, and defaults, none of which the kernel shows.
const UNSHOWN: &str = "_netdev actimeo async atime auto backup-volfile-servers bg bind comment credentials defaults \
    delay_connect dev direct-io-mode exec group intr loop noauto nobootwait nofail nointr nonempty nouser owner \
    password port rbind reconnect retry secretfile soft suid transform_symlinks user users";

#[derive(Arguments)]
pub struct Comparison {
    /// Options that the kernel does not show, and whose absence is no reason to mount again.
    #[arg(default, alias = "extra_mount_invisible_options")]
    hidden_opts: Words,
    /// The same, for options that have values.
    #[arg(default)]
    extra_mount_invisible_keys: Words,
    /// The same, by type of file system.
    #[arg(default)]
    extra_mount_ignore_fs_keys: Map,
    /// How the kernel spells some options.
    #[arg(default)]
    extra_mount_translate_options: Map,
}

fn key(option: &str) -> &str {
    option.split('=').next().unwrap_or(option)
}

/// An option as the kernel would show it.
fn spelled(option: &str) -> String {
    let kibibytes = |size: &str| {
        let unit = ['k', 'm', 'g', 't'].iter().position(|unit| size.to_ascii_lowercase().ends_with(*unit))?;
        Some(format!("{}k", size[..size.len() - 1].parse::<u64>().ok()?.checked_mul(1 << (10 * unit))?))
    };
    let respelled = |(key, value): (&str, &str)| match key {
        "size" => kibibytes(value),
        "mode" => Some(value.trim_start_matches('0').into()),
        "uid" => Some(accounts::user(value).ok()??.uid.to_string()),
        "gid" => Some(accounts::group(value).ok()??.gid.to_string()),
        _ => None,
    };
    match option.split_once('=').and_then(respelled) {
        Some(value) => format!("{}={value}", key(option)),
        None if ["tcp", "udp"].contains(&option) => format!("proto={option}"),
        None => option.into(),
    }
}

fn note_file(context: &Context, point: &str) -> Result<PathBuf> {
    Ok(context.cache_path("mounts")?.join(format!("{:.32}", Hash::of(point.as_bytes()))))
}

/// Notes that asking for `wanted` gave `mounted`. Options may hold a password.
pub fn remember(context: &Context, wanted: &[String], mounted: &Mounted) -> Result<()> {
    let file = note_file(context, &mounted.point)?;
    make_cache_folder(&file)?;
    let note = format!("{}\n{}\n", wanted.join(","), mounted.options.join(","));
    Draft::filled(&file, &Access::default().with_mode(Some(Mode::PRIVATE)), note.as_bytes())?.commit()
}

pub fn forget(context: &Context, point: &str) -> Result<()> {
    disk::remove(&note_file(context, point)?).map(drop)
}

impl Comparison {
    fn is_hidden(&self, option: &str, fstype: &str) -> bool {
        let of_fstype =
            self.extra_mount_ignore_fs_keys.get(fstype).and_then(Value::as_list).unwrap_or_default();
        let given = self.hidden_opts.0.iter().chain(&self.extra_mount_invisible_keys.0).map(String::as_str);
        let mut hidden =
            UNSHOWN.split_whitespace().chain(given).chain(of_fstype.iter().filter_map(Value::as_str));
        option.starts_with("x-") || hidden.any(|hidden| hidden == option || hidden == key(option))
    }

    /// The options that a mount lacks, or that were asked for last time and no longer are.
    pub fn differences(
        &self,
        context: &Context,
        wanted: &[String],
        mounted: &Mounted,
    ) -> Result<Vec<String>> {
        let note = read_table(note_file(context, &mounted.point)?)?;
        let (asked, shown) = note.trim_end().split_once('\n').unwrap_or_default();
        let asked = Vec::from_iter(asked.split(',').filter(|_| shown == mounted.options.join(",")));
        let is_missing = |option: &&str| {
            let translated = self.extra_mount_translate_options.get(*option).and_then(Value::as_str);
            !asked.contains(option) && !mounted.options.contains(&spelled(translated.unwrap_or(option)))
        };
        let dropped = asked.iter().copied().filter(|old| wanted.iter().all(|option| key(option) != key(old)));
        let differences = wanted.iter().map(String::as_str).filter(is_missing).chain(dropped);
        let mut differences = Vec::from_iter(
            differences.filter(|option| !self.is_hidden(option, &mounted.fstype)).map(String::from),
        );
        differences.sort();
        Ok(differences)
    }
}

#[cfg(test)]
mod tests {
    use super::spelled;

    #[test]
    fn only_ascii_letters_are_units_of_size() {
        assert_eq!(spelled("size=2M"), "size=2048k");
        assert_eq!(spelled("size=2\u{212a}"), "size=2\u{212a}");
    }
}

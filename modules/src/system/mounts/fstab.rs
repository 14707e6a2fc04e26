//! The table of what is mounted at boot.

use anyhow::{bail, ensure};
use brine_proto::{Map, map};

use crate::Result;
use crate::kernel::{ESCAPES, unescaped};
use crate::system::{read_table, with_line, write_table};

/// File systems whose devices do not tell them apart, so that their entries are known by mount point.
const KNOWN_BY_POINT: [&str; 14] = [
    "none",
    "tmpfs",
    "sysfs",
    "proc",
    "fusectl",
    "debugfs",
    "securityfs",
    "devtmpfs",
    "cgroup",
    "nfs",
    "nfs4",
    "glusterfs",
    "btrfs",
    "ceph",
];

/// What `match_on` calls the fields, in the table's order.
const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];

#[derive(Clone)]
pub struct Entry([String; 6]);

impl Entry {
    pub fn new(
        device: &str,
        point: &str,
        fstype: &str,
        options: &[String],
        [dump, pass]: [u32; 2],
    ) -> Result<Self> {
        let options = if options.is_empty() { "defaults".into() } else { options.join(",") };
        let fields = [device, point, fstype, &options, &dump.to_string(), &pass.to_string()];
        ensure!(!fields.contains(&""), "a mount needs a device, a mount point and a type of file system");
        Ok(Self(fields.map(|field| unescaped(&field.replace("\\ ", " ")))))
    }

    fn parse(line: &str) -> Option<Self> {
        let words = Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
        (words.len() >= 4)
            .then(|| Self(std::array::from_fn(|at| words.get(at).map_or("0".into(), |word| unescaped(word)))))
    }

    fn line(&self) -> String {
        let escaped = |field: &String| {
            ESCAPES.iter().fold(field.clone(), |text, (plain, escape)| text.replace(plain, escape))
        };
        let [device, point, fstype, options, dump, pass] = self.0.each_ref().map(escaped);
        format!("{device}\t\t{point}\t{fstype}\t{options}\t{dump} {pass}")
    }

    /// A field without what makes no difference: the order of options, and a slash at the end of a path.
    fn essence(&self, at: usize) -> Vec<&str> {
        let mut parts = Vec::from_iter(self.0[at].trim_end_matches('/').split(','));
        parts.sort();
        parts
    }

    fn agrees(&self, other: &Self, mut fields: impl Iterator<Item = usize>) -> bool {
        fields.all(|at| self.essence(at) == other.essence(at))
    }

    fn identifying_fields(&self, match_on: &[String]) -> Result<Vec<usize>> {
        let index = |name: &String| match FIELDS.iter().position(|field| field == name) {
            Some(at) => Ok(at),
            None if name == "auto" => Ok(usize::from(KNOWN_BY_POINT.contains(&self.0[2].as_str()))),
            None => bail!("`match_on` is `auto`, or among {}", FIELDS.join(", ")),
        };
        ensure!(!match_on.is_empty(), "`match_on` names no field");
        match_on.iter().map(index).collect()
    }
}

/// A change to the table that is ready to be made.
pub struct Edit {
    config: String,
    text: String,
    /// It adds an entry, rather than changing or removing one.
    pub is_new: bool,
}

impl Edit {
    pub fn commit(&self) -> Result<()> {
        write_table(&self.config, &self.text)
    }
}

/// Puts `entry` in place of the one that has the same fields `match_on`. `None` if the table has it.
pub fn set(config: &str, entry: &Entry, match_on: &[String]) -> Result<Option<Edit>> {
    let (text, fields) = (read_table(config)?, entry.identifying_fields(match_on)?);
    let is_old = |line: &str| Entry::parse(line).is_some_and(|old| old.agrees(entry, fields.iter().copied()));
    if text.lines().filter_map(Entry::parse).any(|old| old.agrees(entry, 0..FIELDS.len())) {
        return Ok(None);
    }
    let is_new = !text.lines().any(is_old);
    Ok(Some(Edit { config: config.into(), text: with_line(&text, is_old, Some(&entry.line())), is_new }))
}

/// `None` if the table has no such entry.
pub fn remove(config: &str, point: &str, device: Option<&str>) -> Result<Option<Edit>> {
    let text = read_table(config)?;
    let is_meant = |Entry([own_device, own_point, ..]): Entry| {
        own_point.trim_end_matches('/') == point.trim_end_matches('/')
            && device.is_none_or(|device| device == own_device)
    };
    let is_old = |line: &str| Entry::parse(line).is_some_and(is_meant);
    Ok(text.lines().any(is_old).then(|| Edit {
        config: config.into(),
        text: with_line(&text, is_old, None),
        is_new: false,
    }))
}

/// The entries by mount point. One that repeats, as `none` does for swap, gets an underscore.
pub fn describe(config: &str) -> Result<Map> {
    let mut all = Map::new();
    for Entry([device, mut point, fstype, options, dump, pass]) in
        read_table(config)?.lines().filter_map(Entry::parse)
    {
        while all.contains_key(point.as_str()) {
            point.push('_');
        }
        let options = Vec::from_iter(options.split(','));
        all.insert(point, map! { "device" => device, "fstype" => fstype, "opts" => options, "dump" => dump, "pass" => pass });
    }
    Ok(all)
}

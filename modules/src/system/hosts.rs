//! The hosts file.

use std::net::IpAddr;

use anyhow::{Context as _, ensure};
use indexmap::IndexMap;

use super::{one_line, one_word, option, read_table, with_line, write_table};
use crate::{Context, Result, edit};

/// The names of one address, or a line of comment.
#[derive(Default)]
pub struct Row {
    pub aliases: Vec<String>,
    pub comment: Option<String>,
}

pub struct Hosts {
    path: String,
    text: String,
}

fn split(line: &str) -> Option<(&str, Vec<&str>, Option<&str>)> {
    let (entry, comment) =
        line.split_once('#').map_or((line, None), |(entry, comment)| (entry, Some(comment.trim())));
    let mut words = entry.split_whitespace();
    Some((words.next()?, words.collect(), comment.filter(|comment| !comment.is_empty())))
}

fn line(ip: &str, aliases: &str, comment: Option<&str>) -> String {
    let comment = comment.map(|comment| format!("\t\t# {comment}")).unwrap_or_default();
    format!("{ip}\t\t{aliases}{comment}")
}

fn check(ip: &str, aliases: &str) -> Result<()> {
    let without_zone = ip.split('%').next().unwrap_or(ip);
    without_zone
        .parse::<IpAddr>()
        .ok()
        .with_context(|| format!("Invalid IP Address for {aliases} ({ip})"))?;
    one_word("address", ip)?;
    ensure!(!aliases.contains(['#', '\n', '\r']), "`{aliases}` is not a valid host name");
    Ok(())
}

impl Hosts {
    pub fn open(context: &Context) -> Result<Self> {
        let path = option(context, "hosts.file", "/etc/hosts")?;
        Ok(Self { text: read_table(&path)?, path })
    }

    pub fn save(&self) -> Result<()> {
        write_table(&self.path, &self.text)
    }

    /// By address. A line of comment is under `comment-N`, with itself for its one alias.
    pub fn rows(&self) -> IndexMap<String, Row> {
        let (mut rows, mut comments) = (IndexMap::<String, Row>::new(), 0..);
        for line in self.text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (key, aliases, comment) = match split(line) {
                Some((ip, aliases, comment)) => (ip.to_owned(), aliases, comment),
                None => (format!("comment-{}", comments.next().unwrap_or_default()), vec![line], None),
            };
            let row = rows.entry(key).or_default();
            row.aliases.extend(aliases.into_iter().map(Into::into));
            row.comment = comment.map(Into::into).or(row.comment.take());
        }
        rows
    }

    pub fn aliases(&self, ip: &str) -> Vec<String> {
        self.rows().shift_remove(ip).unwrap_or_default().aliases
    }

    pub fn has(&self, ip: &str, alias: &str) -> bool {
        let known = self.aliases(ip);
        alias.split_whitespace().all(|alias| known.iter().any(|known| known == alias))
    }

    /// Changes one row and lays out the whole file, as Salt does, so that both leave the same bytes.
    fn amend(&mut self, ip: &str, change: impl FnOnce(&mut Row)) {
        let mut rows = self.rows();
        change(rows.entry(ip.into()).or_default());
        let lines = rows.iter().map(|(ip, row)| match ip.starts_with("comment-") {
            true => row.aliases.concat() + "\n",
            false => line(ip, &row.aliases.join(" "), row.comment.as_deref()) + "\n",
        });
        self.text = lines.collect();
    }

    pub fn add(&mut self, ip: &str, alias: &str) -> Result<()> {
        check(ip, alias)?;
        if !self.has(ip, alias) {
            self.amend(ip, |row| row.aliases.push(alias.into()));
        }
        Ok(())
    }

    pub fn set_comment(&mut self, ip: &str, comment: &str) -> Result<()> {
        one_line("comment", comment)?;
        self.amend(ip, |row| row.comment = Some(comment.into()));
        Ok(())
    }

    /// Gives an address these names and no others. With none, it is removed.
    pub fn set(&mut self, ip: &str, aliases: &str, comment: Option<&str>) -> Result<()> {
        check(ip, aliases)?;
        one_line("comment", comment.unwrap_or_default())?;
        let new = (!aliases.trim().is_empty()).then(|| line(ip, aliases, comment));
        self.text =
            with_line(&self.text, |old| split(old).is_some_and(|(known, ..)| known == ip), new.as_deref());
        Ok(())
    }

    pub fn remove(&mut self, ip: &str, alias: &str) {
        let what_stays = |old: &str| match split(old) {
            Some((known, aliases, comment)) if known == ip && aliases.contains(&alias) => {
                let others: String =
                    aliases.iter().filter(|other| **other != alias).flat_map(|other| [*other, " "]).collect();
                let comment = comment.map(|comment| format!("# {comment}")).unwrap_or_default();
                (!others.is_empty()).then(|| line(ip, &(others + &comment), None))
            }
            _ => Some(old.to_owned()),
        };
        self.text = edit::terminated(
            Vec::from_iter(self.text.lines().filter_map(what_stays)).iter().map(String::as_str),
        );
    }
}

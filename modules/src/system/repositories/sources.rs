//! apt's lists of sources, in both formats: one line each, and deb822 stanzas.

use std::path::{Path, PathBuf};

use brine_proto::{Map, map};
use indexmap::IndexMap;

use crate::disk::{self, path};
use crate::system::{read_table, write_table};
use crate::{Result, edit};

pub const MAIN_FILE: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

/// The options whose names differ between a line and a stanza by more than case.
const FIELD_NAMES: [(&str, &str); 3] =
    [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub kind: String,
    /// By their names on a line, with commas between several values.
    pub options: IndexMap<String, String>,
    pub uri: String,
    pub dist: String,
    pub comps: Vec<String>,
    pub comment: String,
    pub disabled: bool,
}

impl Entry {
    pub fn from_line(line: &str) -> Option<Self> {
        let live = line.trim().trim_start_matches(['#', ' ']);
        let (definition, comment) = live.split_once('#').unwrap_or((live, ""));
        let (kind, rest) = definition.split_once(char::is_whitespace)?;
        let bracketed = rest.trim_start().strip_prefix('[').map(|rest| rest.split_once(']'));
        let (options, rest) = bracketed.unwrap_or(Some(("", rest)))?;
        let options = options.split_whitespace().filter_map(|option| option.split_once('='));
        let mut words = rest.split_whitespace().map(str::to_owned);
        let entry = Self {
            kind: kind.into(),
            options: options.map(|(name, value)| (name.into(), value.into())).collect(),
            uri: words.next()?,
            dist: words.next()?,
            comps: words.collect(),
            comment: comment.trim().into(),
            disabled: line.trim_start().starts_with('#'),
        };
        (["deb", "deb-src"].contains(&kind) && entry.uri.contains(':')).then_some(entry)
    }

    /// A stanza stands for each of its types, with each address and suite.
    fn from_stanza(stanza: &str) -> Vec<Self> {
        let mut fields = IndexMap::<String, String>::new();
        for line in stanza.lines().filter(|line| !line.starts_with('#')) {
            match (line.starts_with([' ', '\t']), fields.last_mut(), line.split_once(':')) {
                (true, Some((_, value)), _) => *value += &format!("\n{line}"),
                (false, _, Some((name, value))) => {
                    _ = fields.insert(name.to_lowercase(), value.trim().into())
                }
                _ => {}
            }
        }
        let mut take = |name| {
            Vec::from_iter(fields.shift_remove(name).unwrap_or_default().split_whitespace().map(String::from))
        };
        let [kinds, uris, dists, comps, enabled] =
            ["types", "uris", "suites", "components", "enabled"].map(&mut take);
        let option = |(field, value): (String, String)| match FIELD_NAMES
            .iter()
            .find(|(_, long)| long.eq_ignore_ascii_case(&field))
        {
            Some((short, _)) => (short.to_string(), Vec::from_iter(value.split_whitespace()).join(",")),
            None => (field, value),
        };
        let options = fields.into_iter().map(option).collect();
        let common = Self { options, comps, disabled: enabled == ["no"], ..Self::default() };
        let mut entries = Vec::new();
        for (kind, uri) in kinds.iter().flat_map(|kind| uris.iter().map(move |uri| (kind, uri))) {
            let entry = |dist: &String| Self {
                kind: kind.clone(),
                uri: uri.clone(),
                dist: dist.clone(),
                ..common.clone()
            };
            entries.extend(dists.iter().map(entry));
        }
        entries
    }

    pub fn line(&self) -> String {
        let options =
            Vec::from_iter(self.options.iter().map(|(name, value)| format!("{name}={value}"))).join(" ");
        let unless_empty = |before: &str, text: &str, after: &str| {
            (!text.is_empty()).then(|| format!("{before}{text}{after}"))
        };
        let parts = [
            self.disabled.then(|| "#".into()),
            Some(self.kind.clone()),
            unless_empty("[", &options, "]"),
            Some(format!("{} {}", self.uri, self.dist)),
            unless_empty("", &self.comps.join(" "), ""),
            unless_empty("#", &self.comment, ""),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    }

    fn stanza(&self) -> String {
        let mut text = format!("Types: {}\nURIs: {}\nSuites: {}\n", self.kind, self.uri, self.dist);
        if !self.comps.is_empty() {
            text += &format!("Components: {}\n", self.comps.join(" "));
        }
        for (name, value) in &self.options {
            text += &match FIELD_NAMES.iter().find(|(short, _)| short == name) {
                Some((_, field)) => format!("{field}: {}\n", value.replace(',', " ")),
                None => format!("{}: {value}\n", capitalized(name)),
            };
        }
        text + if self.disabled { "Enabled: no\n" } else { "" }
    }

    /// Whether both name one repository, even if they differ in options or share only some components.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shares_comps = self.comps.is_empty() || self.comps.iter().any(|comp| other.comps.contains(comp));
        (&self.kind, &self.dist) == (&other.kind, &other.dist)
            && self.uri.trim_end_matches('/') == other.uri.trim_end_matches('/')
            && shares_comps
    }

    pub fn describe(&self, file: &Path) -> Map {
        let architectures = self.options.get("arch").into_iter().flat_map(|all| all.split(','));
        map! {
            "file" => path::text(file),
            "comps" => self.comps.clone(),
            "disabled" => self.disabled,
            "enabled" => !self.disabled,
            "dist" => &self.dist,
            "suites" => vec![&self.dist],
            "type" => &self.kind,
            "types" => vec![&self.kind],
            "uri" => &self.uri,
            "uris" => vec![&self.uri],
            "line" => self.line(),
            "architectures" => Vec::from_iter(architectures),
            "signedby" => self.options.get("signed-by").map_or("", String::as_str),
        }
    }
}

fn capitalized(name: &str) -> String {
    let capitalize = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.split_inclusive('-').map(capitalize).collect()
}

/// A line or a stanza. Its text stays as it is until its entries change.
struct Block {
    text: String,
    entries: Vec<Entry>,
}

pub struct SourceFile {
    pub path: PathBuf,
    blocks: Vec<Block>,
}

impl SourceFile {
    pub fn all() -> Result<Vec<Self>> {
        let further =
            ["list", "sources"].map(|ending| path::glob(Path::new(&format!("{FOLDER}/*.{ending}"))));
        [MAIN_FILE.into()].into_iter().chain(further.into_iter().flatten()).map(Self::open).collect()
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        let text = read_table(&path)?;
        let mut file = Self { path, blocks: Vec::new() };
        let block = |text: &str, entries| Block { text: text.into(), entries };
        file.blocks = match file.has_stanzas() {
            true => {
                text.split_inclusive("\n\n").map(|stanza| block(stanza, Entry::from_stanza(stanza))).collect()
            }
            false => text
                .split_inclusive('\n')
                .map(|line| block(line, Vec::from_iter(Entry::from_line(line))))
                .collect(),
        };
        Ok(file)
    }

    pub fn has_stanzas(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "sources")
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.blocks.iter().flat_map(|block| &block.entries)
    }

    /// Replaces or drops entries, and says whether any changed.
    pub fn edit(&mut self, mut change: impl FnMut(&Entry) -> Option<Entry>) -> bool {
        let (has_stanzas, mut changed) = (self.has_stanzas(), false);
        for block in &mut self.blocks {
            let entries = Vec::from_iter(block.entries.iter().filter_map(&mut change));
            if entries != block.entries {
                let comments = block.text.lines().filter(|line| has_stanzas && line.starts_with('#'));
                *block = Block { text: edit::terminated(comments) + &render(&entries, has_stanzas), entries };
                changed = true;
            }
        }
        changed
    }

    pub fn push(&mut self, entry: Entry) {
        let has_stanzas = self.has_stanzas();
        if let Some(last) = self.blocks.last_mut().filter(|last| !last.text.is_empty()) {
            last.text = edit::appended(
                &last.text,
                if has_stanzas && !last.text.ends_with("\n\n") { "\n" } else { "" },
            );
        }
        let entries = vec![entry];
        self.blocks.push(Block { text: render(&entries, has_stanzas), entries });
    }

    /// Writes the file. One of the folder's is removed with its last entry.
    pub fn save(&self) -> Result<()> {
        if self.entries().next().is_none() && self.path.starts_with(FOLDER) {
            return disk::remove(&self.path).map(drop);
        }
        let text: String = self.blocks.iter().map(|block| block.text.as_str()).collect();
        write_table(
            &self.path,
            text.strip_suffix('\n')
                .filter(|rest| self.has_stanzas() && rest.ends_with('\n'))
                .unwrap_or(&text),
        )
    }
}

fn render(entries: &[Entry], as_stanzas: bool) -> String {
    entries.iter().map(|entry| if as_stanzas { entry.stanza() } else { entry.line() } + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stanza_is_split_only_where_it_changes_and_keeps_its_key() {
        let file = tempfile::Builder::new().suffix(".sources").tempfile().unwrap();
        let key = "Signed-By: \n -----BEGIN\n .\n abc\n";
        let other = "types: deb\nuris:   file:/b\nsuites: ./\n";
        let both =
            format!("# note\nTypes: deb\nURIs: file:/a\nSuites: one two\nComponents: main\n{key}\n{other}");
        std::fs::write(&file, both).unwrap();
        let mut sources = SourceFile::open(file.path().into()).unwrap();
        assert!(sources.edit(|entry| (entry.dist != "one").then(|| entry.clone())));
        sources.save().unwrap();
        let left =
            format!("# note\nTypes: deb\nURIs: file:/a\nSuites: two\nComponents: main\n{key}\n{other}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), left);
    }
}

//! apt's repositories, which are named by their lines in `sources.list`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value};

use super::sources::{Entry, MAIN_FILE, SourceFile};
use super::{Amendment, Definition, Repositories};
use crate::system::{Switch, one_line, one_word, tool};
use crate::{Context, Result};

pub struct Apt;

fn parse(name: &str) -> Result<Entry> {
    one_line("name", name.trim())?;
    Entry::from_line(name).context(
        "the name of an apt repository is its whole line, such as `deb https://example.org/apt stable main`",
    )
}

fn wanted(name: &str, definition: &Definition) -> Result<Entry> {
    let mut entry = Entry { disabled: !definition.is_enabled()?, ..parse(name)? };
    entry.dist = definition.dist.clone().unwrap_or(entry.dist);
    entry.comps = definition.comps.clone().map_or(entry.comps, |comps| comps.0);
    entry.options.extend(definition.architectures.iter().map(|all| ("arch".into(), all.0.join(","))));
    entry.options.extend(definition.signedby.iter().map(|keyring| ("signed-by".into(), keyring.clone())));
    entry.options.retain(|_, value| !value.is_empty());
    if !definition.comments.is_empty() {
        entry.comment = definition.comments.join(" ").trim_start_matches(['#', ' ']).into();
    }
    one_line("comments", &entry.line())?;
    Ok(entry)
}

fn ppa_of<'a>(name: &'a str, definition: &'a Definition) -> Option<&'a str> {
    let given = definition.ppa.as_deref().filter(|ppa| !ppa.is_empty());
    given.map(|ppa| ppa.trim_start_matches("ppa:")).or(name.strip_prefix("ppa:"))
}

fn is_ppa(entry: &Entry, ppa: &str) -> bool {
    entry.uri.contains("ppa.launchpad")
        && entry.uri.trim_end_matches('/').ends_with(&format!("/{ppa}/ubuntu"))
}

/// The entry for this repository and its file's place in `files`. One that is enabled comes first.
fn find(files: &[SourceFile], wanted: &Entry) -> Option<(usize, Entry)> {
    let all = files.iter().enumerate().flat_map(|(at, file)| file.entries().map(move |entry| (at, entry)));
    let found = all.filter(|(_, entry)| wanted.overlaps(entry)).min_by_key(|(_, entry)| entry.disabled);
    found.map(|(at, entry)| (at, entry.clone()))
}

/// `wanted`, with what it leaves open or only spells differently taken from `old`.
fn merged(mut wanted: Entry, old: &Entry, in_stanza: bool) -> Entry {
    if in_stanza {
        wanted.options = old.options.clone().into_iter().chain(wanted.options).collect();
    }
    if in_stanza || wanted.comment.is_empty() {
        wanted.comment = old.comment.clone();
    }
    if wanted.comps.len() == old.comps.len() && wanted.comps.iter().all(|comp| old.comps.contains(comp)) {
        wanted.comps = old.comps.clone();
    }
    Entry { uri: old.uri.clone(), ..wanted }
}

fn add_ppa(ppa: &str, definition: &Definition) -> Result<Option<Amendment>> {
    one_word("PPA", ppa)?;
    ensure!(definition.is_enabled()?, "a PPA cannot be disabled; remove it with `pkgrepo.absent`");
    if SourceFile::all()?
        .iter()
        .flat_map(SourceFile::entries)
        .any(|entry| !entry.disabled && is_ppa(entry, ppa))
    {
        return Ok(None);
    }
    let add = tool("add-apt-repository").map(|add| add.args(["-y", &format!("ppa:{ppa}")]));
    Ok(Some(Amendment::new(Map::new(), Map::new(), move |_, _| Ok(add?.checked().map(drop)?))))
}

impl Repositories for Apt {
    fn list(&self) -> Result<Map> {
        let mut by_uri = indexmap::IndexMap::<String, Vec<Value>>::new();
        for file in SourceFile::all()? {
            for entry in file.entries() {
                by_uri.entry(entry.uri.clone()).or_default().push(entry.describe(&file.path).into());
            }
        }
        Ok(by_uri.into_iter().collect())
    }

    fn get(&self, name: &str) -> Result<Map> {
        let files = SourceFile::all()?;
        Ok(find(&files, &parse(name)?).map(|(at, entry)| entry.describe(&files[at].path)).unwrap_or_default())
    }

    fn define(&self, name: &str, definition: &Definition) -> Result<Option<Amendment>> {
        if let Some(ppa) = ppa_of(name, definition) {
            return add_ppa(ppa, definition);
        }
        ensure!(definition.file.is_some() || !definition.clean_file, "`clean_file` needs `file`");
        let (mut entry, mut files) = (wanted(name, definition)?, SourceFile::all()?);
        let own_path = definition.file.clone().unwrap_or_else(|| PathBuf::from(MAIN_FILE));
        let found = find(&files, &entry);
        let mut file = match &found {
            Some((at, _)) => files.swap_remove(*at),
            None => SourceFile::open(own_path.clone())?,
        };
        let old = found.map(|(_, old)| old);
        match &old {
            Some(old) => entry = merged(entry, old, file.has_stanzas()),
            None => file.push(entry.clone()),
        }
        let mut changed = old.as_ref() != Some(&entry);
        file.edit(|known| Some(if Some(known) == old.as_ref() { &entry } else { known }.clone()));
        let describe = |entry: &Entry| {
            let mut described = entry.describe(&file.path);
            // `disabled` says the same.
            described.remove("enabled");
            described
        };
        let (before, after) = (old.as_ref().map(describe).unwrap_or_default(), describe(&entry));
        let mut edited = vec![file];
        if definition.clean_file {
            if edited[0].path != own_path {
                edited.push(SourceFile::open(own_path)?);
            }
            changed |= edited
                .last_mut()
                .is_some_and(|own| own.edit(|known| (*known == entry).then(|| known.clone())));
        }
        let keyring =
            entry.options.get("signed-by").map(PathBuf::from).filter(|keyring| keyring.is_absolute());
        let lacks_key =
            definition.keys.are_named()? && keyring.as_deref().is_some_and(|keyring| !Path::exists(keyring));
        let commit = move |definition: &Definition, context: &Context| {
            definition.keys.install(context, keyring.as_deref())?;
            edited.iter().try_for_each(SourceFile::save)
        };
        Ok((changed || lacks_key).then(|| Amendment::new(before, after, commit)))
    }

    fn remove(&self, name: &str, definition: &Definition) -> Result<Option<Amendment>> {
        let ppa = ppa_of(name, definition);
        // Trees that serve several systems give apt the names of yum's repositories too, and none of those is there.
        let unwanted = Entry::from_line(name);
        let what_stays = |entry: &Entry| match &unwanted {
            _ if ppa.is_some_and(|ppa| is_ppa(entry, ppa)) => None,
            Some(unwanted) if unwanted.overlaps(entry) => {
                let comps =
                    Vec::from_iter(entry.comps.iter().filter(|comp| !unwanted.comps.contains(comp)).cloned());
                (!comps.is_empty() && !unwanted.comps.is_empty()).then(|| Entry { comps, ..entry.clone() })
            }
            _ => Some(entry.clone()),
        };
        let mut files = SourceFile::all()?;
        files.retain_mut(|file| file.edit(what_stays));
        Ok((!files.is_empty()).then(|| {
            Amendment::new(Map::new(), Map::new(), move |definition, _| {
                files.iter().try_for_each(SourceFile::save)?;
                definition.keys.remove()
            })
        }))
    }

    fn follow_up(&self, _: &str, definition: &Definition, context: &Context) -> Result<()> {
        if definition.refresh == Some(Switch(false)) { Ok(()) } else { super::refresh(context) }
    }
}

//! Reading a settings file with everything that it includes.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use brine_proto::{Value, map};
use brine_sls::source::Source;
use brine_sls::{Error, Location, data, python, yaml};
use indexmap::IndexMap;
use indexmap::map::Entry;

/// How deep `include` may nest. A file that includes itself ends here.
const INCLUDE_DEPTH_MAX: usize = 16;

/// A setting's value as the user gave it, and where, unless it came from a flag.
pub struct Given {
    pub value: Value,
    pub at: Option<Location>,
}

type Entries = IndexMap<String, Given>;
type Reader = fn(&Path) -> anyhow::Result<Entries>;

/// The main file, overridden by its `default_include`, overridden by its `include`.
pub fn read_all(
    main_file: &Path,
    default_include: Value,
    read: Reader,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Entries> {
    if let Some(folder) =
        main_file.parent().filter(|folder| !folder.exists() && *folder != super::DEFAULT_FOLDER)
    {
        warnings.push(format!(
            "the settings folder {} does not exist, so every setting has its default",
            folder.display()
        ));
    }
    let mut entries = read(main_file)?;
    let default_include = entries.get("default_include").map_or(default_include, |given| given.value.clone());
    let included = read_includes(&entries, main_file, 0, read, warnings)?;
    entries.extend(read_patterns(&default_include, main_file, 0, read, warnings, false)?);
    entries.extend(included);
    Ok(entries)
}

fn read_includes(
    entries: &Entries,
    file: &Path,
    depth: usize,
    read: Reader,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Entries> {
    let Some(include) = entries.get("include") else { return Ok(Entries::new()) };
    if depth == INCLUDE_DEPTH_MAX {
        bail!(
            "{}: `include` nests more than {INCLUDE_DEPTH_MAX} deep; does a file include itself?",
            file.display()
        );
    }
    read_patterns(&include.value, file, depth + 1, read, warnings, true)
}

/// Files that are included together merge: dictionaries key by key, and lists by adding what is new.
fn read_patterns(
    patterns: &Value,
    from: &Path,
    depth: usize,
    read: Reader,
    warnings: &mut Vec<String>,
    must_match: bool,
) -> anyhow::Result<Entries> {
    let mut merged = Entries::new();
    for pattern in data::one_or_many(patterns).iter().filter_map(Value::as_str) {
        let files = matching_files(pattern, from)?;
        if files.is_empty() && must_match {
            warnings.push(format!("{}: `include: {pattern}` matches no file", from.display()));
        }
        for file in files {
            let mut entries = read(&file)?;
            entries.extend(read_includes(&entries, &file, depth, read, warnings)?);
            for (name, given) in entries {
                match merged.entry(name) {
                    Entry::Occupied(earlier) => merge(earlier.into_mut(), given),
                    Entry::Vacant(place) => _ = place.insert(given),
                }
            }
        }
    }
    Ok(merged)
}

fn merge(earlier: &mut Given, later: Given) {
    let mut merged = map! { "" => std::mem::take(&mut earlier.value) };
    data::update(&mut merged, map! { "" => later.value }, true);
    *earlier = Given { value: merged.remove("").unwrap_or_default(), at: later.at };
}

fn matching_files(pattern: &str, from: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (base, relative) = match pattern.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((relative, home)) => (home, relative),
        None => (from.with_file_name(""), pattern),
    };
    let full = Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(relative);
    // Editors keep their swap and lock files beside the real one, with a leading dot.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let problem = || format!("{}: cannot include `{pattern}`", from.display());
    let mut files: Vec<_> = glob::glob_with(&full.to_string_lossy(), options)
        .with_context(problem)?
        .collect::<Result<_, _>>()
        .with_context(problem)?;
    files.retain(|file| !file.is_dir());
    Ok(files)
}

/// The entries of one file, which need not exist.
pub fn read(file: &Path) -> anyhow::Result<Entries> {
    let name = file.display().to_string();
    let bytes = brine_proto::disk::read_if_present(file).with_context(|| format!("cannot read {name}"))?;
    let text =
        String::from_utf8(bytes.unwrap_or_default()).with_context(|| format!("{name} is not UTF-8 text"))?;
    let map = match yaml::load(&text, &name).map_err(without_secrets)? {
        Value::Null => return Ok(Entries::new()),
        Value::Map(map) => map,
        other => {
            let message = format!("{name} holds {}, where settings are expected", other.kind());
            bail!(Error::new(message).hint("write one `name: value` a line, with a space after the colon"));
        }
    };
    let source = Source::new(&name, &text);
    let entry = |(key, value)| (python::str(&key), Given { value, at: Some(source.locate(&[key])) });
    Ok(map.into_iter().map(entry).collect())
}

/// The same, but one that is private to another user, as that with `cluster_secret` should be, has none.
pub fn read_unless_private(file: &Path) -> anyhow::Result<Entries> {
    match std::fs::File::open(file) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Ok(Entries::new()),
        _ => read(file),
    }
}

/// An error quotes its line, and errors end up in logs.
pub fn without_secrets(mut error: Error) -> Error {
    if let Some(at) = &mut error.at
        && ["secret", "pass", "token", "bindpw"].iter().any(|word| at.text.contains(word))
    {
        at.text = "(this line may hold a secret)".to_owned();
        at.column = 1;
    }
    error
}

//! `file.find`.

use std::fs::Metadata;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context as _, bail};
use brine_proto::Value;
use brine_sls::python::{self, Flags, Regex, fnmatch};
use walkdir::WalkDir;

use super::query::kind;
use super::text::read_text;
use crate::disk::{self, Account, Owner, UserPath, path};
use crate::source::checksum::Algorithm;
use crate::{Arguments, FromValue, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[FIND];

#[derive(Arguments)]
struct Criteria {
    /// A glob for the name.
    name: Option<String>,
    /// A glob for the name, in any case.
    iname: Option<String>,
    /// A regular expression for the start of the name.
    regex: Option<String>,
    /// A regular expression for the start of the name, in any case.
    iregex: Option<String>,
    /// Letters for the types: `f`, `d`, `l`, `b`, `c`, `p`, `s`.
    r#type: Option<String>,
    /// Users, with commas or spaces between them.
    owner: Option<String>,
    /// Groups, with commas or spaces between them.
    group: Option<String>,
    /// A size such as `10k`: with `+` at least, with `-` at most.
    size: Option<Bounds<Bytes>>,
    /// An age such as `1w2d` or `12h`, in days if bare: at least, or with `-` at most.
    mtime: Option<Bounds<Seconds>>,
    /// A regular expression for a line of the file.
    grep: Option<String>,
}

/// The amounts that an argument such as `+10k` admits.
struct Bounds<Unit>(RangeInclusive<u64>, Unit);
struct Bytes;
struct Seconds;

/// The sum of the numbers in `text`, each times the unit after it, and the last of those units.
fn amount(text: &str, bare_unit: u64, units: &[(char, u64)]) -> Option<(u64, u64)> {
    let (mut total, mut last) = (0.0, None);
    for term in text.trim().trim_start_matches(['+', '-']).to_lowercase().split_inclusive(char::is_alphabetic)
    {
        let number = term.trim_end_matches(char::is_alphabetic);
        let unit = term[number.len()..].chars().next();
        let unit =
            unit.map_or(Some(bare_unit), |unit| Some(units.iter().find(|(known, _)| *known == unit)?.1))?;
        total += number.trim().parse::<f64>().ok()? * unit as f64;
        last = Some(unit);
    }
    Some((total as u64, last?))
}

impl FromValue for Bounds<Bytes> {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let units = [('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];
        let (size, unit) = amount(&text, 1, &units).context("expected a size such as +10k")?;
        let range = match text.trim().chars().next() {
            Some('+') => size..=u64::MAX,
            Some('-') => 0..=size,
            _ => size..=size.saturating_add(unit - 1),
        };
        Ok(Self(range, Bytes))
    }
}

impl FromValue for Bounds<Seconds> {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
        let (age, _) = amount(&text, 86_400, &units).context("expected an age such as 1w2d")?;
        Ok(Self(if text.trim().starts_with('-') { 0..=age } else { age..=u64::MAX }, Seconds))
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

impl Criteria {
    fn admit_name(&self, name: &str) -> Result<bool> {
        let starts = |pattern: &Option<String>, ignore_case| {
            let Some(pattern) = pattern else { return Ok(true) };
            Regex::with_flags(pattern, Flags { ignore_case, ..Flags::default() })?
                .matches(name)
                .map(|found| found.is_some())
        };
        Ok(self.name.as_ref().is_none_or(|glob| fnmatch(glob, name))
            && self.iname.as_ref().is_none_or(|glob| fnmatch(&glob.to_lowercase(), &name.to_lowercase()))
            && starts(&self.regex, false)?
            && starts(&self.iregex, true)?)
    }

    fn admit_file(&self, path: &Path, found: &Metadata) -> Result<bool> {
        let lists = |names: &Option<String>, look_up: fn(&Value) -> Result<Account>, id| {
            let is_it = |name: &str| look_up(&name.into()).is_ok_and(|account| account.id == Some(id));
            names.as_deref().is_none_or(|names| words(names).any(is_it))
        };
        let age = found.modified()?.elapsed().unwrap_or_default().as_secs();
        let admitted = self.r#type.as_ref().is_none_or(|letters| letters.contains(kind(found).0))
            && lists(&self.owner, Account::user, found.uid())
            && lists(&self.group, Account::group, found.gid())
            && self.size.as_ref().is_none_or(|sizes| sizes.0.contains(&found.len()))
            && self.mtime.as_ref().is_none_or(|ages| ages.0.contains(&age));
        let Some(pattern) = self.grep.as_ref().filter(|_| admitted) else { return Ok(admitted) };
        let regex = Regex::with_flags(pattern, Flags { multiline: true, ..Flags::default() })?;
        Ok(found.is_file() && regex.search(&read_text(path)?)?.is_some())
    }
}

fn describe(path: &Path, found: &Metadata, fields: &str) -> Result<Value> {
    let field = |name: &str| {
        Ok(match name {
            "path" => path::text(path).into(),
            "name" => path::text(path.file_name().unwrap_or_default()).into(),
            "size" => found.len().into(),
            "type" => kind(found).0.to_string().into(),
            "mode" => (found.mode() & 0o777).into(),
            "mtime" => found.mtime().into(),
            "user" => Owner::user_label(found.uid()),
            "group" => Owner::group_label(found.gid()),
            "md5" if found.is_file() => Algorithm::named("md5")?.of_file(path)?.into(),
            "md5" => "".into(),
            _ => bail!("`print` has no field `{name}`"),
        })
    };
    let mut values = words(fields).map(field).collect::<Result<Vec<Value>>>()?;
    Ok(if values.len() == 1 { values.remove(0) } else { values.into() })
}

/// The files at or below the paths that a shell pattern matches, which meet all the criteria.
#[function(lacks = "exec")]
fn find(
    path: UserPath,
    /// `delete`, as a short form of `delete=f`.
    #[arg(rest)]
    args: Vec<String>,
    #[arg(flatten)] criteria: Criteria,
    #[arg(default)] mindepth: usize,
    maxdepth: Option<usize>,
    /// The fields to return: `path`, `name`, `size`, `type`, `mode`, `mtime`, `user`, `group` or `md5`.
    #[arg(default = "path")]
    print: String,
    /// Removes what is found of these types, or with `a` of any.
    delete: Option<String>,
    /// With `delete`, only lists.
    #[arg(default)]
    test: bool,
) -> Result<Vec<Value>> {
    let delete = delete.or(args.iter().any(|word| word == "delete").then(|| "f".into()));
    let walk = |root| WalkDir::new(root).min_depth(mindepth).max_depth(maxdepth.unwrap_or(usize::MAX));
    let (mut results, mut doomed) = (Vec::new(), Vec::new());
    for entry in path::glob(&path).into_iter().flat_map(walk).flatten() {
        let path = entry.path();
        if !criteria.admit_name(&path::text(entry.file_name()))? {
            continue;
        }
        // Links count as what they lead to, unless links are asked for.
        let wants_link =
            entry.path_is_symlink() && criteria.r#type.as_ref().is_some_and(|letters| letters.contains('l'));
        let Some(found) = path.metadata().ok().filter(|_| !wants_link).or(disk::inspect(path)?) else {
            continue;
        };
        if criteria.admit_file(path, &found)?
            && delete.as_ref().is_none_or(|types| types.contains(['a', kind(&found).0]))
        {
            results.push(describe(path, &found, &print)?);
            doomed.extend((delete.is_some() && !test).then(|| path.to_owned()));
        }
    }
    doomed.iter().try_for_each(|path| disk::remove(path).map(drop))?;
    results.sort_by_cached_key(|result| (result.as_i64(), python::str(result)));
    Ok(results)
}

//! The methods of strings.

use minijinja::Value;

use super::encode;
use super::splitting::{Side, lines, partition, split};
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::values::{self, Dict, Kind, Python, View, access, escape, like};
use crate::jinja::{format, limits};
use crate::python::printing::is_printable;
use crate::python::text::is_space;

pub const METHODS: Table = &[
    ("split", Plain(|text, args| split(text, args, Side::Left))),
    ("rsplit", Plain(|text, args| split(text, args, Side::Right))),
    ("splitlines", Plain(lines)),
    ("partition", Plain(|text, args| partition(text, args, Side::Left))),
    ("rpartition", Plain(|text, args| partition(text, args, Side::Right))),
    ("format", Plain(format::braces)),
    ("format_map", Plain(format_map)),
    ("join", Plain(join)),
    ("replace", Plain(replace_method)),
    ("strip", Plain(strip)),
    ("lstrip", Plain(|text, args| trim(text, args, |text, unwanted| text.trim_start_matches(unwanted)))),
    ("rstrip", Plain(|text, args| trim(text, args, |text, unwanted| text.trim_end_matches(unwanted)))),
    ("removeprefix", Plain(|text, args| remove(text, args, |text, prefix| text.strip_prefix(prefix)))),
    ("removesuffix", Plain(|text, args| remove(text, args, |text, suffix| text.strip_suffix(suffix)))),
    ("startswith", Plain(|text, args| has_affix(text, args, |text, prefix| text.starts_with(prefix)))),
    ("endswith", Plain(|text, args| has_affix(text, args, |text, suffix| text.ends_with(suffix)))),
    ("count", Plain(count)),
    ("find", Plain(|text, args| Ok(find(text, args, Side::Left)?.map_or((-1).into(), Value::from)))),
    ("rfind", Plain(|text, args| Ok(find(text, args, Side::Right)?.map_or((-1).into(), Value::from)))),
    ("index", Plain(|text, args| index(text, args, Side::Left))),
    ("rindex", Plain(|text, args| index(text, args, Side::Right))),
    ("lower", Bare(|text| change(text, str::to_lowercase))),
    ("upper", Bare(|text| change(text, str::to_uppercase))),
    (
        "casefold",
        Bare(|text| change(text, |text| text.to_uppercase().chars().flat_map(char::to_lowercase).collect())),
    ),
    ("capitalize", Bare(|text| change(text, capitalize))),
    ("title", Bare(|text| change(text, title))),
    ("swapcase", Bare(|text| change(text, |text| recase(text, |_, c| c.is_lowercase())))),
    ("ljust", Plain(|text, args| justify(text, args, |_, _| 0))),
    ("rjust", Plain(|text, args| justify(text, args, |room, _| room))),
    ("center", Plain(center)),
    ("zfill", Plain(zero_fill)),
    ("expandtabs", Plain(expand_tabs)),
    ("encode", Plain(encode)),
    ("maketrans", Plain(make_table)),
    ("translate", Plain(translate)),
    ("isalnum", Bare(|text| consists_of(text, char::is_alphanumeric))),
    ("isalpha", Bare(|text| consists_of(text, char::is_alphabetic))),
    ("isascii", Bare(|text| Ok(text.text()?.is_ascii().into()))),
    ("isdecimal", Bare(|text| consists_of(text, |c| c.is_ascii_digit()))),
    ("isdigit", Bare(|text| consists_of(text, |c| c.is_ascii_digit() || "¹²³".contains(c)))),
    ("isnumeric", Bare(|text| consists_of(text, char::is_numeric))),
    ("isspace", Bare(|text| consists_of(text, is_space))),
    ("isprintable", Bare(|text| Ok(text.text()?.chars().all(is_printable).into()))),
    ("isidentifier", Bare(is_identifier)),
    ("islower", Bare(|text| Ok(is_unchanged_by(text.text()?, str::to_lowercase).into()))),
    ("isupper", Bare(|text| Ok(is_unchanged_by(text.text()?, str::to_uppercase).into()))),
    ("istitle", Bare(|text| Ok(is_unchanged_by(text.text()?, title).into()))),
];

/// Changes any value's text.
pub fn change(value: &Value, how: impl Fn(&str) -> String) -> Result<Value> {
    Ok(like(value, how(&value.string()?)))
}

/// Makes each character upper case if `is_upper` says so, given the one before it, and else lower case.
pub fn recase(text: &str, is_upper: impl Fn(Option<char>, char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (before, c) in std::iter::once(None).chain(text.chars().map(Some)).zip(text.chars()) {
        if is_upper(before, c) { out.extend(c.to_uppercase()) } else { out.extend(c.to_lowercase()) }
    }
    out
}

pub fn capitalize(text: &str) -> String {
    recase(text, |before, _| before.is_none())
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

fn title(text: &str) -> String {
    recase(text, |before, _| !before.is_some_and(is_cased))
}

/// Whether the text has letters with a case, and already is as `change` would make it.
pub fn is_unchanged_by(text: &str, change: fn(&str) -> String) -> bool {
    text.contains(is_cased) && change(text) == text
}

fn consists_of(text: &Value, fits: fn(char) -> bool) -> Result<Value> {
    Ok((text.is_true() && text.text()?.chars().all(fits)).into())
}

fn is_identifier(text: &Value) -> Result<Value> {
    if text.text()?.starts_with(char::is_numeric) {
        Ok(false.into())
    } else {
        consists_of(text, |c| c.is_alphanumeric() || c == '_')
    }
}

pub fn strip(text: &Value, args: &Args) -> Result<Value> {
    trim(text, args, |text, unwanted| text.trim_start_matches(unwanted).trim_end_matches(unwanted))
}

fn trim(
    value: &Value,
    args: &Args,
    how: for<'a> fn(&'a str, &dyn Fn(char) -> bool) -> &'a str,
) -> Result<Value> {
    let ([], [chars]) = args.bind([], ["chars"])?;
    let chars = chars.text_if_given()?;
    change(value, |text| how(text, &|c| chars.map_or_else(|| is_space(c), |chars| chars.contains(c))).into())
}

fn remove(value: &Value, args: &Args, how: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Result<Value> {
    let affix = args.one("affix")?.text()?;
    change(value, |text| how(text, affix).unwrap_or(text).into())
}

/// Reads the arguments `sub, start, end`. Returns `sub`, and the index and text of that stretch if it exists.
fn stretch<'a>(value: &'a Value, args: &'a Args) -> Result<(&'a Value, Option<(usize, &'a str)>)> {
    let (text, ([wanted], bounds)) = (value.text()?, args.bind(["sub"], ["start", "end"])?);
    let [start, end] = bounds.map(|bound| bound.given().map(Python::int).transpose());
    let (start, end, length) = (start?.unwrap_or(0), end?.unwrap_or(i128::MAX), text.chars().count());
    let offset =
        |bound| text.char_indices().nth(access::clamped(bound, length)).map_or(text.len(), |(at, _)| at);
    let inside = text.get(offset(start)..offset(end)).filter(|_| start <= length as i128);
    Ok((wanted, inside.map(|inside| (access::clamped(start, length), inside))))
}

fn has_affix(value: &Value, args: &Args, has: fn(&str, &str) -> bool) -> Result<Value> {
    let (wanted, inside) = stretch(value, args)?;
    for affix in if wanted.seq_kind() == Some(Kind::Tuple) { wanted.items()? } else { vec![wanted.clone()] } {
        let affix = affix.text()?;
        if inside.is_some_and(|(_, text)| has(text, affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn count(value: &Value, args: &Args) -> Result<Value> {
    let (wanted, inside) = stretch(value, args)?;
    let wanted = wanted.text()?;
    Ok(inside.map_or(0, |(_, text)| text.matches(wanted).count()).into())
}

fn find(value: &Value, args: &Args, side: Side) -> Result<Option<usize>> {
    let (wanted, inside) = stretch(value, args)?;
    let wanted = wanted.text()?;
    Ok(inside.and_then(|(start, text)| {
        let at = if side == Side::Left { text.find(wanted) } else { text.rfind(wanted) }?;
        Some(start + text[..at].chars().count())
    }))
}

fn index(value: &Value, args: &Args, side: Side) -> Result<Value> {
    find(value, args, side)?.map(Value::from).ok_or_else(|| error("the substring is not in the string"))
}

fn format_map(format: &Value, args: &Args) -> Result<Value> {
    let named = args.one("mapping")?.dict()?.entries();
    format::braces(format, &Args { named, ..args.skip(1, args.callee) })
}

/// Text that goes into markup is escaped.
fn inserted(into: &Value, text: &Value) -> Result<Value> {
    if into.is_safe() { escape(text) } else { text.text().map(|_| text.clone()) }
}

fn join(separator: &Value, args: &Args) -> Result<Value> {
    let parts = args
        .one("iterable")?
        .items()?
        .iter()
        .map(|part| inserted(separator, part))
        .collect::<Result<Vec<_>>>()?;
    Ok(like(separator, values::join(separator.text()?, parts.iter().map(Python::text))?))
}

fn replace_method(value: &Value, args: &Args) -> Result<Value> {
    let ([old, new], [count]) = args.bind(["old", "new"], ["count"])?;
    Ok(like(value, replace(value.text()?, old.text()?, inserted(value, new)?.text()?, count.limit()?)?))
}

pub fn replace(text: &str, old: &str, new: &str, most: usize) -> Result<String> {
    if new.len() > old.len() {
        limits::text(text.matches(old).take(most).count().saturating_mul(new.len()))?;
    }
    Ok(text.replacen(old, new, most))
}

pub fn center(value: &Value, args: &Args) -> Result<Value> {
    justify(value, args, |room, width| room / 2 + (room & width & 1))
}

/// `left` says how much of the spare room goes on the left, given the room and the width.
fn justify(value: &Value, args: &Args, left: fn(usize, usize) -> usize) -> Result<Value> {
    let ([], [width, fill]) = args.bind([], ["width", "fillchar"])?;
    let (text, width, fill) = (value.string()?, width.size(80)?, fill.text(" ")?);
    if fill.chars().count() != 1 {
        fail!("the fill must be exactly one character");
    }
    limits::text(width)?;
    let room = width.saturating_sub(text.chars().count());
    let left = left(room, width);
    Ok(like(value, fill.repeat(left) + &text + &fill.repeat(room - left)))
}

fn zero_fill(value: &Value, args: &Args) -> Result<Value> {
    let (text, width) = (value.text()?, args.one("width")?.size()?);
    limits::text(width)?;
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    Ok(like(value, format!("{sign}{}{digits}", "0".repeat(width.saturating_sub(text.chars().count())))))
}

fn expand_tabs(value: &Value, args: &Args) -> Result<Value> {
    let ([], [size]) = args.bind([], ["tabsize"])?;
    let (size, mut out, mut column) = (size.size(8)?, String::new(), 0_usize);
    for c in value.text()?.chars() {
        let (c, width) = if c == '\t' { (' ', size - column.checked_rem(size).unwrap_or(0)) } else { (c, 1) };
        limits::text(out.len().saturating_add(width))?;
        out.extend(std::iter::repeat_n(c, width));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + width };
    }
    Ok(like(value, out))
}

fn make_table(_: &Value, args: &Args) -> Result<Value> {
    let code = |c: char| Value::from(u32::from(c));
    let ([from], [to, deleted]) = args.bind(["x"], ["y", "z"])?;
    let Some(to) = to.text_if_given()? else {
        let key = |key: Value| key.as_str().and_then(|text| text.parse().ok()).map_or(key, code);
        return Dict::from_entries(from.dict()?.entries().into_iter().map(|(from, to)| (key(from), to)))
            .map(Value::from);
    };
    if from.length()? != to.chars().count() {
        fail!("`maketrans` needs two strings of one length");
    }
    let swapped = from.text()?.chars().map(code).zip(to.chars().map(code));
    Dict::from_entries(swapped.chain(deleted.text("")?.chars().map(|c| (code(c), ().into()))))
        .map(Value::from)
}

fn translate(value: &Value, args: &Args) -> Result<Value> {
    let table = args.one("table")?.dict()?;
    let pieces = value.text()?.chars().map(|c| {
        let found = table.get(&u32::from(c).into())?.unwrap_or_else(|| c.into());
        match found.view() {
            View::None => Ok(String::new()),
            View::Int(code) if let Some(c) = u32::try_from(code).ok().and_then(char::from_u32) => {
                Ok(c.into())
            }
            _ => found.text().map(String::from),
        }
    });
    Ok(like(value, values::join("", pieces)?))
}

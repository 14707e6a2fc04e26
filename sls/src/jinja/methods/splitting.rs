//! The string methods that cut text into parts.

use minijinja::Value;

use crate::jinja::args::Args;
use crate::jinja::error::{Result, fail};
use crate::jinja::limits;
use crate::jinja::values::{Kind, Python, like};
use crate::python::text::{is_space, split_lines};

/// The end of the text from which a method works.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Right,
}

fn parts<'a>(original: &Value, kind: Kind, parts: impl IntoIterator<Item = &'a str>) -> Result<Value> {
    let checked = parts
        .into_iter()
        .enumerate()
        .map(|(index, part)| limits::grow(index, 1).map(|()| like(original, part.into())));
    Ok(kind.of(checked.collect::<Result<_>>()?))
}

fn separator(value: &Value) -> Result<&str> {
    match value.text()? {
        "" => fail!("the separator is empty"),
        separator => Ok(separator),
    }
}

pub(super) fn split(value: &Value, args: &Args, side: Side) -> Result<Value> {
    let (text, ([], [given, limit])) = (value.text()?, args.bind([], ["sep", "maxsplit"])?);
    let most = limit.limit()?.saturating_add(1);
    let split = match (given.given().map(separator).transpose()?, side) {
        (Some(separator), Side::Left) => parts(value, Kind::List, text.splitn(most, separator)),
        (Some(separator), Side::Right) => parts(value, Kind::List, text.rsplitn(most, separator)),
        (None, _) => parts(value, Kind::List, words(text, most, side)),
    }?;
    if side == Side::Right {
        split.seq()?.lock().reverse();
    }
    Ok(split)
}

/// Up to `most` words, starting from `side`. The last takes all that is left.
fn words(mut rest: &str, most: usize, side: Side) -> impl Iterator<Item = &str> {
    (0..most).rev().map_while(move |later| {
        let (text, cut) = match side {
            Side::Left => {
                (rest.trim_start_matches(is_space), rest.trim_start_matches(is_space).split_once(is_space))
            }
            Side::Right => {
                let text = rest.trim_end_matches(is_space);
                (text, text.rsplit_once(is_space).map(|(rest, word)| (word, rest)))
            }
        };
        let word;
        (word, rest) = cut.filter(|_| later > 0).unwrap_or((text, ""));
        (!word.is_empty()).then_some(word)
    })
}

pub(super) fn partition(value: &Value, args: &Args, side: Side) -> Result<Value> {
    let (text, separator) = (value.text()?, separator(args.one("sep")?)?);
    let (cut, uncut) = match side {
        Side::Left => (text.split_once(separator), [text, "", ""]),
        Side::Right => (text.rsplit_once(separator), ["", "", text]),
    };
    parts(value, Kind::Tuple, cut.map_or(uncut, |(before, after)| [before, separator, after]))
}

pub(super) fn lines(value: &Value, args: &Args) -> Result<Value> {
    let ([], [keep_ends]) = args.bind([], ["keepends"])?;
    parts(value, Kind::List, split_lines(value.text()?, keep_ends.flag(false)?))
}

//! Filters that measure, join, cut and flatten sequences.

use minijinja::Value;

use super::predicates::is_collection;
use super::selecting::Path;
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits::{self, Depth};
use crate::jinja::values::{self, Kind, Object, Python, Undefined, View, compare, generator, like, list};

pub const FILTERS: Table = &[
    ("length count", Bare(|value| value.length().map(Value::from))),
    ("list", Bare(|value| value.items().map(list))),
    ("first", Bare(|value| Ok(value.iterate()?.next().transpose()?.unwrap_or_else(no_item)))),
    ("last", Bare(last)),
    ("reverse", Bare(reverse)),
    ("join", Plain(join)),
    ("min", Bare(|values| extreme(values, "<"))),
    ("max", Bare(|values| extreme(values, ">"))),
    ("batch", Plain(batch)),
    ("slice", Plain(slice)),
    ("flatten", Plain(flatten)),
    ("sequence", Bare(as_sequence)),
    ("substring_in_list", Plain(is_in_any)),
];

pub(super) fn no_item() -> Value {
    Undefined::Because("the sequence is empty, so it has no item to take").into()
}

fn last(value: &Value) -> Result<Value> {
    let item = match value.view() {
        View::Seq(seq) => seq.lock().last().cloned(),
        _ => value.length().and_then(|_| value.items())?.pop(),
    };
    Ok(item.unwrap_or_else(no_item))
}

fn reverse(value: &Value) -> Result<Value> {
    match value.view() {
        View::Str(text) => Ok(like(value, text.chars().rev().collect())),
        View::Other(Object::Generator(_)) => Ok(list(value.items()?.into_iter().rev().collect())),
        _ => generator(value.items()?.into_iter().rev().map(Ok)),
    }
}

fn join(items: &Value, args: &Args) -> Result<Value> {
    let ([], [separator, attribute]) = args.bind([], ["d", "attribute"])?;
    let path = Path::new(attribute.given());
    let items = items.items()?.iter().map(|item| path.follow(item)).collect::<Result<Vec<_>>>()?;
    values::join(&separator.or("").string()?, items.iter().map(Python::string)).map(Value::from)
}

fn extreme(values: &Value, beats: &str) -> Result<Value> {
    let mut items = values.items()?.into_iter();
    let first = items.next().ok_or_else(|| error("an empty sequence has no least or greatest item"))?;
    items.try_fold(first, |best, item| Ok(if compare::holds(&item, beats, &best)? { item } else { best }))
}

/// A list of `items`, made up to `length` with `fill` if there is one.
fn filled(items: &[Value], length: usize, fill: Option<&Value>) -> Result<Value> {
    let length = if fill.is_some() { length } else { items.len() };
    limits::items(length)?;
    Ok(list(items.iter().chain(fill.into_iter().cycle()).take(length).cloned().collect()))
}

fn batch(value: &Value, args: &Args) -> Result<Value> {
    let ([size], [fill]) = args.bind(["linecount"], ["fill_with"])?;
    match size.size()? {
        0 => fail!("`batch` needs a size above zero"),
        size => generator(value.items()?.chunks(size).map(|chunk| filled(chunk, size, fill.given()))),
    }
}

/// Deals the items into so many columns. The first ones take what is left over.
fn slice(value: &Value, args: &Args) -> Result<Value> {
    let ([count], [fill]) = args.bind(["slices"], ["fill_with"])?;
    let (items, count) = (value.items()?, count.size()?);
    let Some(least) = items.len().checked_div(count) else { fail!("`slice` needs a count above zero") };
    limits::items(count)?;
    let start = |column: usize| column * least + column.min(items.len() % count);
    generator(
        (0..count).map(|column| filled(&items[start(column)..start(column + 1)], least + 1, fill.given())),
    )
}

fn flatten(value: &Value, args: &Args) -> Result<Value> {
    fn gather(
        flat: &mut Vec<Value>,
        value: &Value,
        levels: usize,
        keeps_nulls: bool,
        depth: Depth,
    ) -> Result<()> {
        for item in value.items()? {
            if levels > 0 && is_collection(&item)? {
                gather(flat, &item, levels - 1, keeps_nulls, depth.deeper()?)?;
            } else if keeps_nulls || !matches!(item.usable()?.view(), View::None | View::Str("None" | "null"))
            {
                limits::grow(flat.len(), 1).map(|()| flat.push(item))?;
            }
        }
        Ok(())
    }
    let ([], [levels, keeps_nulls]) = args.bind([], ["levels", "preserve_nulls"])?;
    let (mut flat, levels) = (Vec::new(), levels.given().map_or(Ok(usize::MAX), Python::size)?);
    gather(&mut flat, value, levels, keeps_nulls.flag(false)?, Depth::default()).map(|()| list(flat))
}

fn as_sequence(value: &Value) -> Result<Value> {
    let is_one =
        value.dict().is_ok() || value.seq_kind().is_some_and(|kind| !matches!(kind, Kind::Range(..)));
    Ok(if is_one { value.clone() } else { list(vec![value.clone()]) })
}

fn is_in_any(wanted: &Value, args: &Args) -> Result<Value> {
    for item in args.one("list_to_search")?.items()? {
        if compare::contains(&item, wanted)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

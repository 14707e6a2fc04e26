//! The filters that Salt takes from Python's `itertools`.

use minijinja::Value;

use crate::jinja::args::Builtin::Plain;
use crate::jinja::args::{Args, Table};
use crate::jinja::error::Result;
use crate::jinja::limits;
use crate::jinja::values::{Python, generator, tuple};

pub const FILTERS: Table = &[
    ("zip", Plain(|first, args| args.keywords([]).and_then(|_| zip(first, args, None)))),
    ("zip_longest", Plain(|first, args| zip(first, args, Some(args.keywords(["fillvalue"])?[0].or(()))))),
    ("compress", Plain(compress)),
    ("product", Plain(product)),
    ("permutations", Plain(|items, args| choose(items, args, |chosen, next| !chosen.contains(&next)))),
    ("combinations", Plain(|items, args| choose(items, args, |chosen, next| chosen.last() < Some(&next)))),
    (
        "combinations_with_replacement",
        Plain(|items, args| choose(items, args, |chosen, next| chosen.last() <= Some(&next))),
    ),
];

fn columns(first: &Value, args: &Args) -> Result<Vec<Vec<Value>>> {
    std::iter::once(first).chain(args.positional.iter()).map(Python::items).collect()
}

/// With `fill` it goes on to the end of the longest.
fn zip(first: &Value, args: &Args, fill: Option<Value>) -> Result<Value> {
    let columns = columns(first, args)?;
    let rows = (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map_while(|row| {
        let cells =
            columns.iter().map(|column| column.get(row).or(fill.as_ref()).cloned()).collect::<Option<_>>()?;
        Some(limits::items(columns.len()).map(|()| tuple(cells)))
    });
    generator(rows)
}

fn compress(items: &Value, args: &Args) -> Result<Value> {
    let pairs = items.items()?.into_iter().zip(args.one("selectors")?.items()?);
    generator(
        pairs.filter_map(|(item, selector)| selector.truth().map(|keeps| keeps.then_some(item)).transpose()),
    )
}

fn product(first: &Value, args: &Args) -> Result<Value> {
    let columns = columns(first, args)?;
    let length = columns.len().saturating_mul(args.keywords(["repeat"])?[0].size(1)?);
    limits::items(length)?;
    rows(&Vec::from_iter(columns.iter().map(Vec::as_slice).cycle().take(length)), |_, _| true)
}

fn choose(items: &Value, args: &Args, may_follow: fn(&[usize], usize) -> bool) -> Result<Value> {
    let (items, ([], [length])) = (items.items()?, args.bind([], ["r"])?);
    let length = length.given().map_or(Ok(items.len()), Python::size)?;
    limits::items(length)?;
    rows(&vec![items.as_slice(); length], may_follow)
}

/// Every way to take one item from each column in which each index may follow those before it.
fn rows(columns: &[&[Value]], may_follow: fn(&[usize], usize) -> bool) -> Result<Value> {
    let mut rows = vec![Vec::new()];
    for column in columns {
        let mut longer = Vec::new();
        for row in &rows {
            limits::work(column.len() * (row.len() + 1))?;
            for next in (0..column.len()).filter(|next| may_follow(row, *next)) {
                limits::grow(longer.len(), row.len() + 8)
                    .map(|()| longer.push([row, &[next][..]].concat()))?;
            }
        }
        rows = longer;
    }
    generator(rows.iter().map(|row| {
        Ok(tuple(row.iter().zip(columns).map(|(index, column)| column[*index].clone()).collect()))
    }))
}

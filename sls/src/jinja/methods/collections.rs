//! The methods of lists, tuples, sets and dictionaries.

use minijinja::{State, Value};

use crate::jinja::args::Builtin::{Bare, Plain, Stateful};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;
use crate::jinja::values::{self, Dict, Members, Part, Python, access, compare, list, set, tuple};

pub const TUPLE: Table = &[("count", Plain(count)), ("index", Plain(index))];

pub const LIST: Table = &[
    ("append", Plain(|list, args| list.seq()?.extend(vec![args.one("object")?.clone()]).map(Value::from))),
    ("clear", Bare(|list| replace_items(list, Vec::new()))),
    ("copy", Bare(|original| original.items().map(list))),
    ("count", Plain(count)),
    ("extend", Plain(|list, args| list.seq()?.extend(args.one("iterable")?.items()?).map(Value::from))),
    ("index", Plain(index)),
    ("insert", Plain(insert)),
    ("pop", Plain(pop)),
    ("remove", Plain(remove)),
    ("reverse", Bare(|list| replace_items(list, list.items()?.into_iter().rev().collect()))),
    ("sort", Stateful(sort)),
];

pub const SET: Table = &[
    (
        "add",
        Plain(|to, args| {
            replace_items(to, set([to.items()?, vec![args.one("item")?.clone()]].concat())?.items()?)
        }),
    ),
    ("copy", Bare(|original| set(original.items()?))),
    ("difference", Plain(|first, args| set(select(first, args, false)?))),
    ("intersection", Plain(|first, args| set(select(first, args, true)?))),
    ("isdisjoint", Plain(|first, args| Ok(select(first, args, true)?.is_empty().into()))),
    ("issubset", Plain(|first, args| Ok(select(first, args, false)?.is_empty().into()))),
    ("remove", Plain(remove)),
    ("union", Plain(|first, args| set([first.items()?, args.one("other")?.items()?].concat()))),
];

pub const DICT: Table = &[
    ("get", Plain(get)),
    ("items", Bare(|dict| Part::Items.of(dict))),
    ("keys", Bare(|dict| Part::Keys.of(dict))),
    ("values", Bare(|dict| Part::Values.of(dict))),
    ("update", Plain(|dict, args| update(dict.dict()?, args).map(Value::from))),
    ("clear", Bare(|dict| dict.dict().map(Dict::clear).map(Value::from))),
    ("copy", Bare(|dict| dict.dict()?.copy().map(Value::from))),
    ("fromkeys", Plain(from_keys)),
    ("pop", Plain(pop_key)),
    ("popitem", Bare(pop_entry)),
    ("setdefault", Plain(set_default)),
];

fn replace_items(sequence: &Value, items: Vec<Value>) -> Result<Value> {
    *sequence.seq()?.lock() = items;
    Ok(().into())
}

fn count(sequence: &Value, args: &Args) -> Result<Value> {
    let wanted = args.one("value")?;
    let matches = sequence.seq()?.iter().map(|item| compare::equal(&item, wanted).map(usize::from));
    matches.sum::<Result<usize>>().map(Value::from)
}

fn index(sequence: &Value, args: &Args) -> Result<Value> {
    let (([wanted], [start, stop]), seq) = (args.bind(["value"], ["start", "stop"])?, sequence.seq()?);
    let (start, stop) =
        (access::clamped(start.int(0)?, seq.len()), access::clamped(stop.int(i128::MAX)?, seq.len()));
    match compare::position(seq.iter().take(stop).skip(start).map(Ok), wanted)? {
        Some(index) => Ok((start + index).into()),
        None => fail!("{} is not in the {}", wanted.repr()?, sequence.type_name()),
    }
}

fn insert(list: &Value, args: &Args) -> Result<Value> {
    let (([index, item], []), seq) = (args.bind(["index", "object"], [])?, list.seq()?);
    let index = access::clamped(index.int()?, seq.len());
    limits::grow(seq.len(), 1 + (seq.len() - index) / 64)?;
    seq.lock().insert(index, item.clone());
    Ok(().into())
}

fn pop(list: &Value, args: &Args) -> Result<Value> {
    let (([], [index]), seq) = (args.bind([], ["index"])?, list.seq()?);
    let Some(index) = access::from_either_end(index.int(-1)?, seq.len()) else {
        fail!("the list of {} items has no such item to pop", seq.len());
    };
    limits::work((seq.len() - index) / 16)?;
    Ok(seq.lock().remove(index))
}

fn remove(sequence: &Value, args: &Args) -> Result<Value> {
    let index = args.one("value").and_then(|_| index(sequence, args))?.size()?;
    limits::work(sequence.length()? / 16)?;
    sequence.seq()?.lock().remove(index);
    Ok(().into())
}

fn sort(state: &mut State, list: &Value, args: &Args) -> Result<Value> {
    let ([], [key, reverse]) = args.bind([], ["key", "reverse"])?;
    let key_of = |item: &Value| match key.given() {
        Some(key) => values::call(state, key, &Args::parse("key", std::slice::from_ref(item))?),
        None => Ok(item.clone()),
    };
    replace_items(list, compare::sorted(list.items()?, reverse.flag(false)?, key_of)?)
}

fn select(first: &Value, args: &Args, shared: bool) -> Result<Vec<Value>> {
    Members::of(&args.one("other")?.items()?)?.select(&first.items()?, shared)
}

fn get(dict: &Value, args: &Args) -> Result<Value> {
    let ([key], [default]) = args.bind(["key"], ["default"])?;
    Ok(dict.dict()?.get(key)?.unwrap_or_else(|| default.or(())))
}

/// Takes in the arguments of `dict(...)` or `.update(...)`.
pub fn update(dict: &Dict, args: &Args) -> Result<()> {
    args.check(["other"].into_iter(), false, true)?;
    args.positional.iter().try_for_each(|other| dict.update(other))?;
    args.named.iter().try_for_each(|(key, value)| dict.insert(key, value.clone()))
}

fn from_keys(_: &Value, args: &Args) -> Result<Value> {
    let ([keys], [value]) = args.bind(["iterable"], ["value"])?;
    Dict::from_entries(keys.items()?.into_iter().map(|key| (key, value.or(())))).map(Value::from)
}

fn pop_key(dict: &Value, args: &Args) -> Result<Value> {
    let ([key], [default]) = args.bind(["key"], ["default"])?;
    let removed = dict.dict()?.remove(key)?.or_else(|| default.0.cloned());
    removed.map_or_else(|| access::missing(dict, key).usable().cloned(), Ok)
}

fn pop_entry(dict: &Value) -> Result<Value> {
    let (key, value) =
        dict.dict()?.pop().ok_or_else(|| error("the dictionary is empty, so `popitem` has nothing"))?;
    Ok(tuple(vec![key, value]))
}

fn set_default(dict: &Value, args: &Args) -> Result<Value> {
    let value = get(dict, args)?;
    dict.dict()?.insert(args.require(0, "key")?, value.clone()).map(|()| value)
}

//! Filters that map, select, sort and group.

use minijinja::{State, Value};

use super::TESTS;
use crate::jinja::args::Builtin::{Bare, Plain, Stateful};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::limits;
use crate::jinja::values::compare::{equal, sorted};
use crate::jinja::values::{Kind, Part, Python, View, access, generator, list};

pub const FILTERS: Table = &[
    ("map", Stateful(map)),
    ("select", Stateful(|state, items, args| select(state, items, args, false, true))),
    ("reject", Stateful(|state, items, args| select(state, items, args, false, false))),
    ("selectattr", Stateful(|state, items, args| select(state, items, args, true, true))),
    ("rejectattr", Stateful(|state, items, args| select(state, items, args, true, false))),
    ("sort", Plain(sort)),
    ("dictsort", Plain(sort_entries)),
    ("groupby", Plain(group)),
    (
        "sorted_ignorecase",
        Bare(|items| sorted(items.items()?, false, |item| lowercase(item.text()?)).map(list)),
    ),
];

/// The keys of an `attribute` argument such as `user.groups.0`.
pub(super) struct Path {
    keys: Vec<Value>,
    /// What stands for an undefined value on the way.
    default: Option<Value>,
}

impl Path {
    pub fn new(attribute: Option<&Value>) -> Self {
        let key = |part: &str| part.parse::<u32>().map_or_else(|_| part.into(), Value::from);
        let keys = match attribute.map(Python::view) {
            Some(View::Str(path)) => path.split('.').map(key).collect(),
            _ => attribute.into_iter().cloned().collect(),
        };
        Self { keys, default: None }
    }

    fn or(self, default: Option<&Value>) -> Self {
        Self { default: default.cloned(), ..self }
    }

    pub fn follow(&self, item: &Value) -> Result<Value> {
        self.keys.iter().try_fold(item.clone(), |item, key| {
            let found = access::item(&item, key)?;
            Ok(self.default.clone().filter(|_| !found.is_defined()).unwrap_or(found))
        })
    }

    fn sort_key(&self, item: &Value, is_case_sensitive: bool) -> Result<Value> {
        let key = self.follow(item)?;
        if let (View::Str(text), false) = (key.view(), is_case_sensitive) { lowercase(text) } else { Ok(key) }
    }
}

fn lowercase(text: &str) -> Result<Value> {
    limits::text(text.len()).map(|()| text.to_lowercase().into())
}

/// These filters take any false value, such as `None`, as empty.
fn items_or_none(value: &Value) -> Result<Vec<Value>> {
    if value.truth()? { value.items() } else { Ok(Vec::new()) }
}

fn map(state: &mut State, items: &Value, args: &Args) -> Result<Value> {
    let items = items_or_none(items)?;
    let Some(filter) = args.positional.first() else {
        let ([attribute], [default]) = args.bind(["attribute"], ["default"])?;
        let path = Path::new(Some(attribute)).or(default.given());
        return generator(items.iter().map(|item| path.follow(item)));
    };
    let args = args.skip(1, filter.text()?);
    generator(items.iter().map(|item| super::FILTERS.call(state, item, &args)))
}

fn select(state: &mut State, items: &Value, args: &Args, by_attribute: bool, wanted: bool) -> Result<Value> {
    let path = Path::new(by_attribute.then(|| args.require(0, "attribute")).transpose()?);
    let first = usize::from(by_attribute);
    let test =
        args.positional.get(first).map(Python::text).transpose()?.map(|name| args.skip(first + 1, name));
    let mut passes = |item: &Value| match &test {
        Some(args) => TESTS.call(state, &path.follow(item)?, args)?.truth(),
        None => path.follow(item)?.truth(),
    };
    let selected = |item: Value| passes(&item).map(|passes| (passes == wanted).then_some(item)).transpose();
    generator(items_or_none(items)?.into_iter().filter_map(selected))
}

fn sort(items: &Value, args: &Args) -> Result<Value> {
    let ([], [reverse, case, attribute]) = args.bind([], ["reverse", "case_sensitive", "attribute"])?;
    let paths = match attribute.given().map(Python::view) {
        Some(View::Str(paths)) => paths.split(',').map(|path| Path::new(Some(&path.into()))).collect(),
        _ => vec![Path::new(attribute.given())],
    };
    let case = case.flag(false)?;
    // In a list, keys that are equal need no order of their own.
    let key =
        |item: &Value| paths.iter().map(|path| path.sort_key(item, case)).collect::<Result<_>>().map(list);
    sorted(items.items()?, reverse.flag(false)?, key).map(list)
}

fn sort_entries(dict: &Value, args: &Args) -> Result<Value> {
    let ([], [case, by, reverse]) = args.bind([], ["case_sensitive", "by", "reverse"])?;
    let Some(part) = ["key", "value"].iter().position(|part| by.text("key").is_ok_and(|by| by == *part))
    else {
        fail!("`dictsort` sorts by 'key' or by 'value'");
    };
    let (path, case) = (Path::new(Some(&part.into())), case.flag(false)?);
    sorted(Part::Items.of(dict)?.items()?, reverse.flag(false)?, |entry| path.sort_key(entry, case)).map(list)
}

fn group(items: &Value, args: &Args) -> Result<Value> {
    let ([attribute], [default, case]) = args.bind(["attribute"], ["default", "case_sensitive"])?;
    let (path, case) = (Path::new(Some(attribute)).or(default.given()), case.flag(false)?);
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for item in sorted(items.items()?, false, |item| path.sort_key(item, case))? {
        let key = path.sort_key(&item, case)?;
        match groups.last_mut() {
            Some((last, members)) if equal(last, &key)? => members.push(item),
            _ => groups.push((key, vec![item])),
        }
    }
    let groups = groups
        .into_iter()
        .map(|(_, members)| Ok(Kind::Group.of(vec![path.follow(&members[0])?, list(members)])));
    groups.collect::<Result<_>>().map(list)
}

//! The functions that every template can call by name.

use minijinja::{State, Value};

use crate::jinja::args::Builtin::{Plain, Stateful};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::methods::text::capitalize;
use crate::jinja::run::Run;
use crate::jinja::translate::user_name;
use crate::jinja::values::{Bound, Dict, Kind, Object, Python, Rota, View, join, markup, to_data};
use crate::jinja::{limits, methods, salt};

/// The longest `range`, which is Salt's limit too.
const RANGE_MAX: usize = 100_000;

const FILLER: &str = "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor";

const GLOBALS: Table = &[
    ("range", Plain(|_, args| range(args))),
    ("dict", Plain(|_, args| dict(args).map(Value::from))),
    ("odict", Plain(|_, args| dict(args).inspect(|dict| dict.set_ordered(true)).map(Value::from))),
    ("namespace", Plain(|_, args| Ok(Object::Namespace(dict(args)?).into()))),
    (
        "cycler",
        Plain(|_, args| {
            args.require(0, "items").map(|_| Object::Cycler(Rota::new(args.positional.to_vec())).into())
        }),
    ),
    (
        "joiner",
        Plain(|_, args| Ok(Object::Joiner(Rota::new(vec![args.bind([], ["sep"])?.1[0].or(", ")])).into())),
    ),
    ("lipsum", Plain(|_, args| filler_text(args))),
    ("raise", Plain(|_, args| Err(error(args.one("msg")?.string()?)))),
    ("ifelse", Stateful(|state, _, args| choose_by_target(state, args))),
    ("show_full_context", Stateful(|state, _, args| args.bind([], []).and_then(|_| context(state)))),
];

pub fn global(name: &str) -> Option<Value> {
    let &(name, builtin) = GLOBALS.iter().find(|(known, _)| *known == name)?;
    Some(Object::Bound(Bound { name, builtin, subject: ().into() }).into())
}

pub fn global_names<'a>() -> impl Iterator<Item = &'a str> {
    GLOBALS.iter().map(|(name, _)| *name)
}

fn dict(args: &Args) -> Result<Dict> {
    let dict = Dict::default();
    methods::update(&dict, args).map(|()| dict)
}

fn range(args: &Args) -> Result<Value> {
    args.keywords([])?;
    let narrow =
        |value: &Value| i64::try_from(value.int()?).map_err(|_| error("a bound of `range` is too large"));
    let (start, stop, step) = match args.positional.iter().map(narrow).collect::<Result<Vec<_>>>()?[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => fail!("`range` takes a stop, or a start, a stop and perhaps a step that is not zero"),
    };
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let numbers = numbers.take_while(|number| if step > 0 { *number < stop } else { *number > stop });
    let items = Vec::from_iter(numbers.take(RANGE_MAX + 1).map(Value::from));
    if items.len() > RANGE_MAX {
        fail!("a range cannot have more than {RANGE_MAX} numbers");
    }
    limits::items(items.len()).map(|()| Kind::Range(start, stop, step).of(items))
}

fn filler_text(args: &Args) -> Result<Value> {
    let ([], [count, html, least, most]) = args.bind([], ["n", "html", "min", "max"])?;
    let (words, is_html, least, most) =
        (Vec::from_iter(FILLER.split(' ')), html.flag(true)?, least.size(20)?, most.size(100)?);
    let paragraphs = (0..count.size(5)?).map(|_| {
        let length = if least < most { fastrand::usize(least..most) } else { least };
        let text = capitalize(&join(" ", (0..length).map(|_| Ok(words[fastrand::usize(..words.len())])))?);
        Ok(if is_html { format!("<p>{text}.</p>") } else { text + "." })
    });
    if is_html { join("\n", paragraphs).map(markup) } else { join("\n\n", paragraphs).map(Value::from) }
}

/// `ifelse(target, value, ..., default)`: the value after the first target that this machine matches.
fn choose_by_target(state: &State, args: &Args) -> Result<Value> {
    const DEFAULT: &str = "\0default";
    let (pairs, [default]) = args.positional.as_chunks() else {
        fail!("`ifelse` needs an odd number of arguments")
    };
    let lookup = Dict::default();
    for [target, value] in pairs {
        match target.view() {
            View::Bool(false) => {}
            View::Bool(true) => lookup.insert(&"*".into(), value.clone())?,
            _ => lookup.insert(target, value.clone())?,
        }
    }
    lookup.insert(&DEFAULT.into(), default.clone())?;
    let mut args = Args { positional: vec![lookup.into()].into(), ..args.clone() };
    args.named.push(("default".into(), DEFAULT.into()));
    salt::invoke(&*Run::of(state)?.scope.functions, "match.filter_by", &args)
}

/// Every variable in sight. Those that are not plain data are shown as text.
fn context(state: &State) -> Result<Value> {
    let (run, context) = (Run::of(state)?, Dict::default());
    let locals = run.locals(state)?.entries();
    for name in run.names().into_iter().chain(locals.iter().filter_map(|(name, _)| name.as_str())) {
        let Some(value) = state.lookup(name).filter(Python::is_defined) else { continue };
        let is_data = name != "salt" && to_data(&value).is_ok();
        context.insert(&user_name(name).into(), if is_data { value } else { value.repr()?.into() })?;
    }
    Ok(context.into())
}

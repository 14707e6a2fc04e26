//! Filters on text.

use minijinja::{State, Value};

use crate::jinja::args::Builtin::{Bare, Plain, Stateful};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::methods::text::{capitalize, center, change, recase, replace, strip};
use crate::jinja::values::{self, Dict, Python, View, access, like, tuple};
use crate::jinja::{format, methods};
use crate::python::text::{is_space, normalize_path};

pub const FILTERS: Table = &[
    ("string", Bare(|value| change(value, str::to_owned))),
    ("lower", Bare(|value| change(value, str::to_lowercase))),
    ("upper", Bare(|value| change(value, str::to_uppercase))),
    ("capitalize", Bare(|value| change(value, capitalize))),
    ("title", Bare(title)),
    ("center", Plain(center)),
    ("trim", Plain(strip)),
    ("replace", Plain(replace_text)),
    ("format", Plain(percent)),
    ("wordcount", Bare(count_words)),
    ("skip", Bare(|_| Ok("".into()))),
    ("quote", Bare(quote)),
    ("contains_whitespace", Bare(|text| Ok(text.text()?.contains(is_space).into()))),
    ("to_snake_case", Bare(snake_case)),
    ("to_camelcase", Plain(camel_case)),
    ("to_bytes", Plain(to_bytes)),
    ("path_join", Plain(join_path)),
    ("attr", Plain(attribute)),
    ("method_call", Stateful(call_method)),
];

fn title(value: &Value) -> Result<Value> {
    Ok(recase(&value.string()?, |before, _| before.is_none_or(|c| is_space(c) || "-({[<".contains(c))).into())
}

fn replace_text(value: &Value, args: &Args) -> Result<Value> {
    let ([old, new], [count]) = args.bind(["old", "new"], ["count"])?;
    let most = if count.given().is_some() { count.limit()? } else { usize::MAX };
    replace(&value.string()?, &old.string()?, &new.string()?, most).map(Value::from)
}

fn percent(value: &Value, args: &Args) -> Result<Value> {
    let values = match (args.positional.is_empty(), args.named.is_empty()) {
        (_, true) => tuple(args.positional.to_vec()),
        (true, false) => Dict::from_entries(args.named.clone())?.into(),
        (false, false) => fail!("`format` takes positional or named arguments, not both"),
    };
    format::percent(&like(value, value.string()?.into()), &values)
}

fn count_words(value: &Value) -> Result<Value> {
    Ok(value
        .string()?
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .count()
        .into())
}

/// Quotes as Python's `shlex` does, since the result shows in state names and files.
fn quote(value: &Value) -> Result<Value> {
    let text = if value.truth()? { value.text()? } else { "" };
    let is_plain =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    Ok(if is_plain { value.clone() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)).into() })
}

fn snake_case(value: &Value) -> Result<Value> {
    let (chars, mut out) = (Vec::from_iter(value.text()?.chars()), String::new());
    for (index, c) in chars.iter().enumerate() {
        let is_lower = |index| chars.get(index).is_some_and(|c: &char| c.is_lowercase());
        out.extend(
            (index > 0 && c.is_uppercase() && (is_lower(index - 1) || is_lower(index + 1))).then_some('_'),
        );
        out.extend(c.to_lowercase());
    }
    Ok(out.into())
}

fn camel_case(value: &Value, args: &Args) -> Result<Value> {
    let ([], [upper]) = args.bind([], ["uppercamel"])?;
    let kept = usize::from(!upper.flag(false)?);
    let words = value.text()?.split('_').enumerate();
    Ok(String::from_iter(
        words.map(|(index, word)| if index < kept { word.into() } else { capitalize(word) }),
    )
    .into())
}

fn to_bytes(value: &Value, args: &Args) -> Result<Value> {
    if matches!(value.view(), View::Bytes(_)) { Ok(value.clone()) } else { methods::encode(value, args) }
}

/// Unlike Python's, a later part that starts with `/` does not start the path again.
fn join_path(first: &Value, args: &Args) -> Result<Value> {
    args.keywords(["use_posixpath"])?;
    let mut path = normalize_path(first.text()?);
    for part in args.positional.iter() {
        path.push_str(if path.ends_with('/') { "" } else { "/" });
        path.push_str(normalize_path(part.text()?).trim_start_matches('/'));
    }
    Ok(normalize_path(&path).into())
}

fn attribute(value: &Value, args: &Args) -> Result<Value> {
    let name = args.one("name")?;
    Ok(access::own_attribute(value.usable()?, name).unwrap_or_else(|| access::missing(value, name)))
}

/// A method that is not there gives `None`.
fn call_method(state: &mut State, value: &Value, args: &Args) -> Result<Value> {
    let name = args.require(0, "f_name")?;
    let Some(method) = access::own_attribute(value.usable()?, name) else { return Ok(().into()) };
    values::call(state, &method, &args.skip(1, name.text()?))
}

//! Filters that write and read YAML, JSON and Python literals.

use brine_proto::Value as Data;
use minijinja::{State, Value};

use crate::data::text_or_bytes;
use crate::jinja::args::Builtin::{Bare, Plain, Stateful};
use crate::jinja::args::{Args, Optional, Table};
use crate::jinja::error::{Carried, Error, Result, fail};
use crate::jinja::run::Run;
use crate::jinja::values::{
    Dict, Object, Python, View, from_data, list, markup, pretty, to_data, to_json_data, to_yaml,
};
use crate::python::{JsonStyle, json};
use crate::yaml::{self, Flow};

/// The widest indent for JSON, and the longest separator.
const JSON_INDENT_MAX: usize = 64;

pub const FILTERS: Table = &[
    ("yaml", Plain(|value, args| yaml(value, args, true))),
    ("dict_to_sls_yaml_params", Plain(sls_parameters)),
    ("yaml_dquote", Bare(|value| Ok(double_quote(&value.string()?).into()))),
    ("yaml_squote", Bare(|value| Ok(single_quote(&value.string()?).into()))),
    ("yaml_encode", Bare(yaml_scalar)),
    ("json", Plain(salt_json)),
    ("tojson", Plain(to_json)),
    ("python", Bare(|value| to_data(value).and_then(|_| pretty(value)).map(markup))),
    ("pprint", Bare(|value| pretty(value).map(Value::from))),
    ("load_yaml", Stateful(load_yaml)),
    (
        "load_json",
        Bare(|text| Ok(from_data(&json::loads(loadable(text)?).map_err(|cause| unloadable(text, cause))?))),
    ),
    (
        "load_text",
        Bare(|text| {
            Ok(
                if text.identity().is_some()
                    && let Ok(text) = loadable(text)
                {
                    text.into()
                } else {
                    text.clone()
                },
            )
        }),
    ),
    ("json_encode_dict json_decode_dict", Bare(|dict| dict.dict().and_then(|_| encoded(dict)))),
    ("json_encode_list json_decode_list", Bare(|items| encoded(&list(items.items()?)))),
];

fn yaml(value: &Value, args: &Args, is_inline: bool) -> Result<Value> {
    let ([], [flow]) = args.bind([], ["flow_style"])?;
    let flow = match flow.flag(is_inline)? {
        _ if flow.0.is_some_and(Value::is_none) => Flow::Leaves,
        true => Flow::Inline,
        false => Flow::Block,
    };
    let text = to_yaml(value, flow)?;
    Ok(markup(text.trim().strip_suffix("\n...").unwrap_or(text.trim()).into()))
}

fn sls_parameters(dict: &Value, args: &Args) -> Result<Value> {
    let parameters =
        dict.dict()?.entries().into_iter().map(|entry| Dict::from_entries([entry]).map(Value::from));
    yaml(&list(parameters.collect::<Result<_>>()?), args, false)
}

/// On one line, and in ASCII.
fn double_quote(text: &str) -> String {
    const SHORT: [(char, char); 15] = [
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('"', '"'),
        ('\\', '\\'),
        ('\u{85}', 'N'),
        ('\u{a0}', '_'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let escaped =
        text.chars().map(|c| match (SHORT.iter().find(|(special, _)| *special == c), u32::from(c)) {
            (Some((_, letter)), _) => format!("\\{letter}"),
            (None, 0x20..=0x7e) => c.into(),
            (None, code @ ..=0xff) => format!("\\x{code:02X}"),
            (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
            (None, code) => format!("\\U{code:08X}"),
        });
    format!("\"{}\"", String::from_iter(escaped))
}

/// Between single quotes YAML drops the first line break of each run.
fn single_quote(text: &str) -> String {
    let mut out = String::from("'");
    for c in text.chars() {
        out.extend((c == '\'' || (c == '\n' && !out.ends_with('\n'))).then_some(c));
        out.push(c);
    }
    out + "'"
}

fn yaml_scalar(value: &Value) -> Result<Value> {
    match value.view() {
        View::Str(text) => Ok(double_quote(text).into()),
        View::None | View::Bool(_) | View::Int(_) | View::Float(_) => {
            Ok(to_yaml(value, Flow::Block)?.lines().next().into())
        }
        _ => Err(value.expected("a string, number, boolean or none")),
    }
}

fn json_indent(indent: Optional) -> Result<Option<usize>> {
    match indent.given().map(Python::size).transpose()? {
        Some(indent) if indent > JSON_INDENT_MAX => {
            fail!("JSON cannot be indented by more than {JSON_INDENT_MAX}")
        }
        indent => Ok(indent),
    }
}

fn salt_json(value: &Value, args: &Args) -> Result<Value> {
    let ([], [sort_keys, indent]) = args.bind([], ["sort_keys", "indent"])?;
    let style =
        JsonStyle { indent: json_indent(indent)?, sort_keys: sort_keys.flag(true)?, ensure_ascii: false };
    Ok(markup(json::dumps(&to_json_data(value)?, &style)))
}

/// The result is also safe in HTML and between single quotes.
fn to_json(value: &Value, args: &Args) -> Result<Value> {
    let ([], [indent, sort_keys, ascii, separators]) =
        args.bind([], ["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let style = JsonStyle {
        indent: json_indent(indent)?,
        sort_keys: sort_keys.flag(false)?,
        ensure_ascii: ascii.flag(true)?,
    };
    let data = to_json_data(value)?;
    let text = match separators.given().map(Python::items).transpose()?.as_deref() {
        None => json::dumps(&data, &style),
        Some([item, key]) if item.length()?.max(key.length()?) <= JSON_INDENT_MAX => {
            json::dumps_separated(&data, &style, (item.text()?, key.text()?))
        }
        Some(_) => fail!("`separators` must be two short strings"),
    };
    Ok("<>&'".chars().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c)))).into())
}

/// A string, or what an imported file printed.
fn loadable(value: &Value) -> Result<&str> {
    if let View::Other(Object::Module(module)) = value.view() { Ok(&module.text) } else { value.text() }
}

fn unloadable(value: &Value, cause: crate::Error) -> Error {
    let file = if let View::Other(Object::Module(module)) = value.view() {
        Some(module.source.clone())
    } else {
        None
    };
    Carried::InOutput(cause, file).into()
}

fn load_yaml(state: &mut State, text: &Value, args: &Args) -> Result<Value> {
    args.bind([], [])?;
    let scope = &Run::of(state)?.scope;
    if let Some(seal) = &scope.seal {
        let loaded =
            yaml::load(&seal.settle(loadable(text)?), "<yaml>").map_err(|cause| unloadable(text, cause))?;
        return Ok(from_data(&seal.open(decoded(loaded))));
    }
    let loaded = scope.cache.document(loadable(text)?, |text| yaml::load(text, "<yaml>").map(decoded));
    loaded.map(|data| from_data(&data)).map_err(|cause| unloadable(text, cause))
}

/// A copy in which every string is bytes.
fn encoded(value: &Value) -> Result<Value> {
    let encode = |data| if let Data::Str(text) = data { Data::Bytes(text.into()) } else { data };
    Ok(from_data(&change_scalars(to_data(value)?, encode)))
}

/// `!!binary` that is UTF-8 becomes a string.
fn decoded(data: Data) -> Data {
    change_scalars(data, |data| match data {
        Data::Bytes(bytes) => text_or_bytes(bytes),
        other => other,
    })
}

fn change_scalars(data: Data, change: fn(Data) -> Data) -> Data {
    let inner = |data| change_scalars(data, change);
    match data {
        Data::List(items) => items.into_iter().map(inner).collect(),
        Data::Map(map) => Data::Map(map.into_iter().map(|(key, value)| (inner(key), inner(value))).collect()),
        scalar => change(scalar),
    }
}

//! Writes values as YAML, as Salt does.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use brine_proto::Value;
use regex::Regex;

use super::libyaml::{Collection, Emitter, Scalar};
use super::scalar;
use crate::python;

/// The bytes that make one line of base64.
const BINARY_LINE: usize = 57;

/// Which collections are written inline: PyYAML's `default_flow_style`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    /// None: `False`.
    #[default]
    Block,
    /// All: `True`.
    Inline,
    /// Those that hold only scalars: `None`.
    Leaves,
}

#[derive(Clone, Debug)]
pub struct DumpStyle {
    pub flow: Flow,
    /// From 2 to 9.
    pub indent: usize,
    /// The column after which long lines fold.
    pub width: usize,
    pub sort_keys: bool,
    /// Whether text outside ASCII is written as it is, rather than escaped.
    pub allow_unicode: bool,
    /// Whether to begin with `---`.
    pub explicit_start: bool,
    /// Whether to end with `...`.
    pub explicit_end: bool,
    /// PyYAML's `default_style`: one of `'`, `"`, `|` and `>`.
    pub scalar_quote: Option<char>,
}

impl Default for DumpStyle {
    fn default() -> Self {
        Self {
            flow: Flow::Block,
            indent: 2,
            width: 80,
            sort_keys: true,
            allow_unicode: true,
            explicit_start: false,
            explicit_end: false,
            scalar_quote: None,
        }
    }
}

/// One document, ending in a newline.
pub fn dump(value: &Value, style: &DumpStyle) -> String {
    dump_shared(value, style, &|_| None)
}

/// Like [`dump`], but collections with the same `identity` are one object: it is written once with an
/// anchor, and then as an alias.
pub fn dump_shared(value: &Value, style: &DumpStyle, identity: &dyn Fn(&Value) -> Option<usize>) -> String {
    let narrow = |size: usize| i32::try_from(size).unwrap_or(i32::MAX);
    let emitter =
        Emitter::new(narrow(style.indent), narrow(style.width), style.allow_unicode, style.explicit_start);
    let mut writer = Writer { emitter, style, identity, anchors: HashMap::new(), written: HashSet::new() };
    writer.name_anchors(value, &mut HashSet::new());
    writer.write(value);
    writer.emitter.finish(style.explicit_end)
}

struct Writer<'a> {
    emitter: Emitter,
    style: &'a DumpStyle,
    identity: &'a dyn Fn(&Value) -> Option<usize>,
    anchors: HashMap<usize, CString>,
    written: HashSet<usize>,
}

impl Writer<'_> {
    /// Anchors are numbered in the order in which their objects are met for the second time.
    fn name_anchors(&mut self, value: &Value, seen: &mut HashSet<usize>) {
        let Some((_, members)) = members(value, self.style) else { return };
        match (self.identity)(value) {
            Some(object) if !seen.insert(object) => {
                let name = format!("id{:03}", self.anchors.len() + 1);
                self.anchors.entry(object).or_insert_with(|| CString::new(name).unwrap_or_default());
            }
            _ => members.into_iter().for_each(|member| self.name_anchors(member, seen)),
        }
    }

    fn write(&mut self, value: &Value) {
        let Some((kind, members)) = members(value, self.style) else { return self.write_scalar(value) };
        let shared = (self.identity)(value).and_then(|object| self.anchors.get_key_value(&object));
        if let Some((_, anchor)) = shared.filter(|(object, _)| !self.written.insert(**object)) {
            return self.emitter.alias(anchor);
        }
        self.emitter.start(
            kind,
            shared.map(|(_, anchor)| anchor.as_c_str()),
            is_inline(&members, self.style),
        );
        members.into_iter().for_each(|member| self.write(member));
        self.emitter.end(kind);
    }

    fn write_scalar(&mut self, value: &Value) {
        let (tag, text): (_, Cow<str>) = match value {
            Value::Bool(flag) => (c"tag:yaml.org,2002:bool", flag.to_string().into()),
            Value::Int(number) => (c"tag:yaml.org,2002:int", number.to_string().into()),
            Value::Float(number) => (c"tag:yaml.org,2002:float", float_text(*number).into()),
            Value::Str(text) => (c"tag:yaml.org,2002:str", text.into()),
            Value::Bytes(bytes) => {
                let lines = bytes.chunks(BINARY_LINE).map(|line| STANDARD.encode(line) + "\n");
                (c"tag:yaml.org,2002:binary", lines.collect())
            }
            _ => (c"tag:yaml.org,2002:null", "null".into()),
        };
        let (plain, quoted, style) = match value {
            Value::Str(text) => (reads_as_text(text), true, self.style.scalar_quote),
            Value::Bytes(_) => (false, false, Some('|')),
            _ => (true, false, self.style.scalar_quote),
        };
        self.emitter.scalar(Scalar { text: &text, tag, plain, quoted, style });
    }
}

/// A list's items, or a dictionary's keys and values in turn.
fn members<'a>(value: &'a Value, style: &DumpStyle) -> Option<(Collection, Vec<&'a Value>)> {
    if let Value::List(items) = value {
        return Some((Collection::List, items.iter().collect()));
    }
    let map = value.as_map()?;
    let mut entries: Vec<_> = map.iter().collect();
    let number = |key: &Value| key.as_f64().or(key.as_bool().map(f64::from));
    // Python cannot order text against numbers, and then keeps the keys as they are.
    if style.sort_keys && map.keys().all(|key| key.as_str().is_some()) {
        entries.sort_by_key(|(key, _)| key.as_str());
    } else if style.sort_keys && map.keys().all(|key| number(key).is_some()) {
        entries.sort_by(|(a, _), (b, _)| {
            number(a).unwrap_or_default().total_cmp(&number(b).unwrap_or_default())
        });
    }
    Some((Collection::Map, entries.into_iter().flat_map(<[_; 2]>::from).collect()))
}

fn is_inline(members: &[&Value], style: &DumpStyle) -> bool {
    let is_bare = |member: &&Value| {
        style.scalar_quote.is_none() && !matches!(member, Value::List(_) | Value::Map(_) | Value::Bytes(_))
    };
    match style.flow {
        Flow::Block => false,
        Flow::Inline => true,
        Flow::Leaves => members.iter().all(is_bare),
    }
}

/// Whether every YAML 1.1 reader takes this, unquoted, as text. Others than Salt's know dates.
fn reads_as_text(text: &str) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?";
        Regex::new(&format!(r"(?-u)^\d{{4}}-(\d\d-\d\d|\d\d?-\d\d?{time})$")).expect("a valid pattern")
    });
    let is_date =
        text.as_bytes().get(4) == Some(&b'-') && text.contains(char::is_numeric) && DATE.is_match(text);
    let is_huge_number = !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    !(is_date || is_huge_number || matches!(text, "<<" | "=") || scalar::resolve(text).is_some())
}

fn float_text(number: f64) -> String {
    let text = python::float_repr(number);
    match text.as_str() {
        "inf" | "-inf" | "nan" => text.replacen("inf", ".inf", 1).replacen("nan", ".nan", 1),
        // Without a point, YAML 1.1 would read `1e+17` as text.
        _ if !text.contains('.') => text.replacen('e', ".0e", 1),
        _ => text,
    }
}

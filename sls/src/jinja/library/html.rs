//! Filters for HTML, XML and URLs.

use std::sync::LazyLock;

use minijinja::Value;
use regex::{Captures, Regex};

use super::predicates::is_collection;
use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::limits::{self, Depth};
use crate::jinja::values::{Kind, Part, Python, View, escape, join, markup};

pub const FILTERS: Table = &[
    ("escape e", Bare(escape)),
    ("forceescape", Bare(|value| escape(&value.string()?.into()))),
    ("safe", Bare(|value| Ok(markup(value.string()?.into())))),
    ("striptags", Bare(strip_tags)),
    ("urlencode", Bare(url_encode)),
    ("urlize", Plain(link_urls)),
    ("xmlattr", Plain(xml_attributes)),
    ("xml", Bare(xml)),
];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

fn strip_tags(value: &Value) -> Result<Value> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern("(?s)<!--.*?-->|<.*?>"));
    static ENTITY: LazyLock<Regex> = LazyLock::new(|| pattern("&(#[xX]?)?([0-9A-Za-z]+);"));
    let text = Vec::from_iter(TAG.replace_all(&value.string()?, "").split_whitespace()).join(" ");
    let named = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\''), ("nbsp", '\u{a0}')];
    let decoded = ENTITY.replace_all(&text, |entity: &Captures| {
        let c = match entity.get(1).map(|mark| if mark.len() == 1 { 10 } else { 16 }) {
            Some(radix) => u32::from_str_radix(&entity[2], radix).ok().and_then(char::from_u32),
            None => named.iter().find(|(name, _)| *name == &entity[2]).map(|(_, c)| *c),
        };
        c.map_or_else(|| entity[0].to_owned(), String::from)
    });
    Ok(decoded.into())
}

fn url_encode(value: &Value) -> Result<Value> {
    let quote = |value: &Value, in_query: bool| -> Result<String> {
        Ok(String::from_iter(value.string()?.bytes().map(|byte| match byte {
            b' ' if in_query => "+".into(),
            b'/' if !in_query => "/".into(),
            _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        })))
    };
    if !is_collection(value)? {
        return quote(value, false).map(Value::from);
    }
    let pairs = Part::Items.of(value).as_ref().unwrap_or(value).items()?;
    let fields = pairs.iter().map(|pair| match pair.items()?.as_slice() {
        [key, value] => Ok(format!("{}={}", quote(key, true)?, quote(value, true)?)),
        _ => Err(pair.expected("a key and a value")),
    });
    join("&", fields).map(Value::from)
}

fn link_urls(value: &Value, args: &Args) -> Result<Value> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"((?:[(]|&lt;)*)(\S+?)((?:[).,]|&gt;)*(?:\s|$))"));
    static SITE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:www\.\S+|(?:[\w-]{2,}\.)+(?:com|net|int|edu|gov|org|info|mil)(?:[:/?#]\S*)?)$")
    });
    static MAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:mailto:)?([^\s:@]+@\w[\w.-]*\.\w+)$"));
    let names = ["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"];
    let ([], [limit, no_follow, target, rel, extra]) = args.bind([], names)?;
    let limit = limit.given().map_or(Ok(usize::MAX), Python::size)?;
    let added = ["noopener"].into_iter().chain(no_follow.flag(false)?.then_some("nofollow"));
    let rel = std::collections::BTreeSet::from_iter(
        rel.text_if_given()?.unwrap_or("").split_whitespace().chain(added),
    );
    let mut attributes = format!(" rel=\"{}\"", escape(&Vec::from_iter(rel).join(" ").into())?);
    attributes.extend(target.given().map(escape).transpose()?.map(|target| format!(" target=\"{target}\"")));
    let mut schemes = vec!["http://".into(), "https://".into()];
    schemes.extend(extra.given().map_or(Ok(Vec::new()), Python::items)?.iter().map(Value::to_string));
    let text = escape(value)?.to_string();
    limits::text(attributes.len().saturating_mul(text.split_whitespace().count()))?;
    let linked = WORD.replace_all(&text, |parts: &Captures| {
        let (before, word, after) = (&parts[1], &parts[2], &parts[3]);
        let shown =
            word.char_indices().nth(limit).map_or(word.into(), |(end, _)| format!("{}...", &word[..end]));
        if schemes.iter().any(|scheme: &String| word.len() > scheme.len() && word.starts_with(scheme)) {
            format!("{before}<a href=\"{word}\"{attributes}>{shown}</a>{after}")
        } else if SITE.is_match(word) {
            format!("{before}<a href=\"https://{word}\"{attributes}>{shown}</a>{after}")
        } else {
            format!("{before}{}{after}", MAIL.replace(word, "<a href=\"mailto:$1\">$1</a>"))
        }
    });
    Ok(linked.into())
}

fn xml_attributes(value: &Value, args: &Args) -> Result<Value> {
    let ([], [leading_space]) = args.bind([], ["autospace"])?;
    let mut out = String::new();
    for (name, value) in
        value.dict()?.entries().iter().filter(|(_, value)| value.is_defined() && !value.is_none())
    {
        if name.text()?.contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)) {
            fail!("{} cannot be the name of an attribute", name.repr()?);
        }
        out += &format!(" {}=\"{}\"", escape(name)?, escape(value)?);
        limits::text(out.len())?;
    }
    Ok(if leading_space.flag(true)? { &out } else { out.trim_start() }.into())
}

/// The last key of a dictionary is the root element.
fn xml(value: &Value) -> Result<Value> {
    let Some((tag, content)) = value.dict()?.entries().pop() else {
        fail!("`xml` needs a key for the root element")
    };
    let mut out = "<?xml version=\"1.0\" ?>\n".to_owned();
    write_element(&mut out, (tag.text()?, &content), "", Depth::default()).map(|()| markup(out))
}

/// In a dictionary, scalars become attributes and the rest children. A list repeats its element.
fn write_element(out: &mut String, (tag, content): (&str, &Value), indent: &str, depth: Depth) -> Result<()> {
    let escaped = |value: &Value| -> Result<String> {
        Ok(value
            .string()?
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;"))
    };
    limits::text(out.len())?;
    let (attributes, children): (Vec<_>, Vec<_>) = match content.view() {
        View::Seq(seq) => {
            return seq.iter().try_for_each(|item| write_element(out, (tag, &item), indent, depth.deeper()?));
        }
        View::Dict(dict) => dict
            .entries()
            .into_iter()
            .partition(|(_, value)| value.dict().is_err() && value.seq_kind() != Some(Kind::List)),
        _ => {
            *out += &format!("{indent}<{tag}>{}</{tag}>\n", escaped(content)?);
            return Ok(());
        }
    };
    let attributes = join(
        "",
        attributes.iter().map(|(name, value)| Ok(format!(" {}=\"{}\"", name.text()?, escaped(value)?))),
    )?;
    *out += &format!("{indent}<{tag}{attributes}{}>\n", if children.is_empty() { "/" } else { "" });
    for (name, child) in &children {
        write_element(out, (name.text()?, child), &format!("{indent} "), depth.deeper()?)?;
    }
    out.extend((!children.is_empty()).then(|| format!("{indent}</{tag}>\n")));
    Ok(())
}

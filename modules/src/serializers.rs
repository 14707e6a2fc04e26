//! Salt's serializers: data as YAML, JSON, TOML and other text, and back.

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value};
use brine_sls::python::{self, JsonStyle, json};
use brine_sls::yaml::{self, DumpStyle, Flow};

use crate::{Arguments, Result};

const FORMATS: &str = "yaml, yamlex, json, toml, python, configparser and keyvalue";

/// `options` are those of the Python library that Salt would use. One that Brine lacks is an error.
pub fn serialize(format: &str, value: &Value, options: Map) -> Result<String> {
    match format {
        "yaml" | "yamlex" => Ok(YamlOptions::from_named(options)?.write(value)),
        "json" => JsonOptions::from_named(options)?.write(value),
        "toml" | "tomlmod" => NoOptions::from_named(options).and_then(|_| Ok(toml::to_string(value)?)),
        "python" => NoOptions::from_named(options).map(|_| python::pformat(value)),
        "configparser" => NoOptions::from_named(options).and_then(|_| sections(value)),
        "keyvalue" => PairOptions::from_named(options)?.write(value),
        _ => bail!("Serializer '{format}' not found. Brine has {FORMATS}."),
    }
}

/// `origin` names the text in errors.
pub fn deserialize(format: &str, text: &str, origin: &str) -> Result<Value> {
    match format {
        "yaml" | "yamlex" => Ok(yaml::load(text, origin)?),
        "json" => Ok(json::load(text, origin)?),
        "toml" | "tomlmod" => toml::from_str(text).with_context(|| format!("{origin} is not TOML")),
        "configparser" => read_sections(text, origin),
        "keyvalue" => Ok(text.lines().filter_map(|line| line.split_once('=')).collect::<Map>().into()),
        "python" => bail!("Serializer 'python' does not implement deserialize."),
        _ => bail!("Serializer '{format}' not found. Brine has {FORMATS}."),
    }
}

#[derive(Arguments)]
struct NoOptions {}

#[derive(Arguments)]
struct YamlOptions {
    default_flow_style: Option<bool>,
    default_style: Option<String>,
    indent: Option<usize>,
    width: Option<f64>,
    #[arg(default)]
    allow_unicode: bool,
    #[arg(default = true)]
    sort_keys: bool,
    #[arg(default)]
    explicit_start: bool,
    #[arg(default)]
    explicit_end: bool,
}

impl YamlOptions {
    fn write(self, value: &Value) -> String {
        let usual = DumpStyle::default();
        let style = DumpStyle {
            flow: self
                .default_flow_style
                .map_or(Flow::Leaves, |inline| if inline { Flow::Inline } else { Flow::Block }),
            indent: self.indent.unwrap_or(usual.indent),
            width: self
                .width
                .map_or(usual.width, |width| if width < 0.0 { usize::MAX } else { width as usize }),
            sort_keys: self.sort_keys,
            allow_unicode: self.allow_unicode,
            explicit_start: self.explicit_start,
            explicit_end: self.explicit_end,
            scalar_quote: self.default_style.and_then(|quote| quote.chars().next()),
        };
        let text = yaml::dump(value, &style);
        text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text).to_owned()
    }
}

#[derive(Arguments)]
struct JsonOptions {
    indent: Option<u8>,
    #[arg(default)]
    sort_keys: bool,
    #[arg(default)]
    ensure_ascii: bool,
    separators: Option<Vec<String>>,
}

impl JsonOptions {
    fn write(self, value: &Value) -> Result<String> {
        let Self { indent, sort_keys, ensure_ascii, separators } = self;
        let style = JsonStyle { indent: indent.map(usize::from), sort_keys, ensure_ascii };
        match separators.as_deref() {
            None => Ok(json::dumps(value, &style)),
            Some([after_item, after_key]) => {
                Ok(json::dumps_separated(value, &style, (after_item, after_key)))
            }
            Some(_) => bail!("`separators` is a list of two strings"),
        }
    }
}

#[derive(Arguments)]
struct PairOptions {
    #[arg(default = "\n")]
    line_ending: String,
    #[arg(default = "=")]
    separator: String,
    #[arg(default)]
    quoting: bool,
}

impl PairOptions {
    fn write(self, value: &Value) -> Result<String> {
        let quote = if self.quoting { "'" } else { "" };
        let line = |(key, value)| {
            format!("{}{}{quote}{}{quote}", python::str(key), self.separator, python::str(value))
        };
        Ok(dictionary(value)?.iter().map(line).collect::<Vec<_>>().join(&self.line_ending))
    }
}

fn dictionary(value: &Value) -> Result<&Map> {
    value.as_map().with_context(|| format!("this format takes a dictionary, not {}", value.kind()))
}

/// As Python's `configparser` writes them, with keys in lower case.
fn sections(value: &Value) -> Result<String> {
    let mut text = String::new();
    for (section, options) in dictionary(value)? {
        text += &format!("[{}]\n", python::str(section));
        for (key, value) in dictionary(options)? {
            text += &format!(
                "{} = {}\n",
                python::str(key).to_lowercase(),
                python::str(value).replace('\n', "\n\t")
            );
        }
        text.push('\n');
    }
    Ok(text)
}

fn read_sections(text: &str, origin: &str) -> Result<Value> {
    let mut sections = Vec::<(&str, Map)>::new();
    for (line, number) in text.lines().zip(1..) {
        let content = line.trim();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some(name) = content.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            ensure!(
                sections.iter().all(|(other, _)| *other != name),
                "{origin}:{number}: [{name}] comes twice"
            );
            sections.push((name, Map::new()));
            continue;
        }
        let (_, options) =
            sections.last_mut().with_context(|| format!("{origin}:{number}: no [section] comes first"))?;
        match (options.last_mut(), content.split_once(['=', ':'])) {
            (Some((_, Value::Str(value))), _) if line.starts_with([' ', '\t']) => {
                *value += &format!("\n{content}")
            }
            (_, Some((key, value))) => _ = options.insert(key.trim().to_lowercase(), value.trim()),
            (_, None) => bail!("{origin}:{number}: expected `key = value`"),
        }
    }
    Ok(sections.into_iter().collect::<Map>().into())
}

//! Contents that a state gives in place, or takes from pillar or grains.

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value};
use brine_sls::python::{self, text::split_lines};

use crate::edit::{Encoding, Unencodable};
use crate::source::template::Language;
use crate::{Arguments, Context, Result};

#[derive(Arguments)]
pub struct Contents {
    /// The file's text, or a list of its lines.
    contents: Option<Value>,
    /// The pillar key that holds the contents, or a list of keys.
    #[arg(default)]
    contents_pillar: Vec<String>,
    /// The grain that holds the contents, or a list of grains.
    #[arg(default)]
    contents_grains: Vec<String>,
    /// Ends the contents with a newline.
    #[arg(default = true)]
    contents_newline: bool,
    /// What separates the parts of a pillar key or grain.
    #[arg(default = ":")]
    contents_delimiter: String,
    /// Accepts empty contents.
    #[arg(default = true)]
    allow_empty: bool,
    #[arg(flatten)]
    encoded: Encoded,
}

/// The arguments on how text becomes bytes.
#[derive(Arguments)]
pub struct Encoded {
    /// The encoding to write, if not UTF-8.
    pub encoding: Option<Encoding>,
    /// For a character that the encoding lacks: `strict`, `ignore`, `replace` or `xmlcharrefreplace`.
    #[arg(default = "strict")]
    encoding_errors: Unencodable,
}

impl Encoded {
    pub fn bytes(&self, text: &str) -> Result<Vec<u8>> {
        self.encoding.unwrap_or_default().encode(text, self.encoding_errors)
    }
}

impl Contents {
    pub fn is_given(&self) -> bool {
        self.forms() > 0
    }

    fn forms(&self) -> usize {
        let given =
            [self.contents.is_some(), !self.contents_pillar.is_empty(), !self.contents_grains.is_empty()];
        given.into_iter().filter(|given| *given).count()
    }

    pub fn bytes(&self, context: &Context, language: Language, variables: Map) -> Result<Vec<u8>> {
        let value = self.value(context)?;
        ensure!(
            self.allow_empty || value.is_truthy(),
            "The contents are empty. Set allow_empty to True to allow the managed file to be empty."
        );
        let parts = match value {
            Value::Bytes(bytes) => return Ok(bytes),
            Value::List(parts) if parts.is_empty() => {
                bail!("The contents are an empty list. SLS is likely malformed.")
            }
            Value::List(parts) => parts,
            lone => vec![lone],
        };
        let mut text = String::new();
        for part in parts.iter().map(python::str) {
            text.extend(split_lines(&part, false).flat_map(|line| [line, "\n"]));
        }
        let text = if self.contents_newline { &text } else { text.trim_end_matches('\n') };
        self.encoded.bytes(&language.render(context, text, variables)?)
    }

    fn value(&self, context: &Context) -> Result<Value> {
        ensure!(
            self.forms() == 1,
            "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"
        );
        let (kind, data, keys) = match &self.contents {
            Some(contents) => return Ok(contents.clone()),
            None if self.contents_pillar.is_empty() => ("Grain", context.grains(), &self.contents_grains),
            None => ("Pillar", context.pillar()?, &self.contents_pillar),
        };
        let look_up = |key: &String| {
            let found = brine_sls::data::traverse(&*data, key, &self.contents_delimiter);
            found.with_context(|| format!("{kind} {key} does not exist"))
        };
        match &keys[..] {
            [key] => look_up(key).cloned(),
            _ => Ok(keys
                .iter()
                .map(|key| look_up(key).map(python::str))
                .collect::<Result<Vec<_>>>()?
                .join("\n")
                .into()),
        }
    }
}

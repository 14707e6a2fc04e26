//! Rendering a file's contents, a command or a path as a template.

use std::path::Path;

use anyhow::bail;
use brine_proto::{Map, Value};
use brine_sls::jinja::{self, Template};

use super::Source;
use crate::edit::{self, Encoding, Unencodable};
use crate::{Arguments, Context, FromValue, Result};

/// The `template` argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    Plain,
    Jinja,
}

impl FromValue for Language {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            _ if !value.is_truthy() => Ok(Self::Plain),
            Some("jinja") => Ok(Self::Jinja),
            _ => bail!("this template format is not supported: Brine renders jinja"),
        }
    }
}

impl Language {
    /// Renders text that was given in place.
    pub fn render(self, context: &Context, text: &str, variables: Map) -> Result<String> {
        match self {
            Self::Plain => Ok(text.into()),
            Self::Jinja => render(context, &Template { env: context.saltenv(), path: None, text }, variables),
        }
    }

    /// Renders `source`, which has been fetched to `file`. A binary file comes out as it is.
    pub fn render_file(
        self,
        context: &Context,
        source: &Source,
        file: &Path,
        variables: Map,
    ) -> Result<Vec<u8>> {
        let bytes = edit::read_whole(file)?;
        if self == Self::Plain || bytes.contains(&0) {
            return Ok(bytes);
        }
        let (env, path) = match source {
            Source::Root { env, path } => (env.as_str(), Some(path.as_str())),
            _ => (context.saltenv(), None),
        };
        let rendered =
            render(context, &Template { env, path, text: &Encoding::Utf8.decode(&bytes)? }, variables)?;
        Encoding::Utf8.encode(&rendered, Unencodable::Strict)
    }
}

fn render(context: &Context, template: &Template, mut variables: Map) -> Result<String> {
    variables.entry("saltenv".into()).or_insert_with(|| template.env.into());
    Ok(jinja::render(template, &context.scope()?, &variables)?.text)
}

/// The arguments that give a template its variables.
#[derive(Arguments)]
pub struct Variables {
    /// Variables for the template. They win over `defaults`.
    #[arg(default)]
    context: Map,
    /// Default variables for the template.
    #[arg(default)]
    defaults: Map,
}

impl Variables {
    /// These variables on top of `base`.
    pub fn over(&self, mut base: Map) -> Map {
        base.extend(
            self.defaults.iter().chain(&self.context).map(|(name, value)| (name.clone(), value.clone())),
        );
        base
    }
}

//! Rendering a file's contents, a command or a path as a template.

use std::path::Path;

use anyhow::Context as _;
use brine_proto::{Map, Value};
use brine_sls::jinja::{self, Template};

use super::Source;
use crate::edit::{self, Encoding, Unencodable};
use crate::{Arguments, Context, FromValue, Result, bridge};

/// The `template` argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    Plain,
    Jinja,
    Python(&'static str),
}

/// `py` needs only Python, and the others Salt.
const PYTHON_LANGUAGES: [&str; 5] = ["py", "mako", "genshi", "cheetah", "wempy"];

impl FromValue for Language {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            _ if !value.is_truthy() => Ok(Self::Plain),
            Some("jinja") => Ok(Self::Jinja),
            name => {
                PYTHON_LANGUAGES.into_iter().find(|known| name == Some(known)).map(Self::Python).with_context(
                    || {
                        format!(
                            "this template format is not supported; there are jinja, {}",
                            PYTHON_LANGUAGES.join(", ")
                        )
                    },
                )
            }
        }
    }
}

impl Language {
    /// Renders text that was given in place.
    pub fn render(self, context: &Context, text: &str, variables: Map) -> Result<String> {
        self.render_template(context, &Template { env: context.saltenv(), path: None, text }, variables)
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
        let rendered = self.render_template(
            context,
            &Template { env, path, text: &Encoding::Utf8.decode(&bytes)? },
            variables,
        )?;
        Encoding::Utf8.encode(&rendered, Unencodable::Strict)
    }

    fn render_template(self, context: &Context, template: &Template, mut variables: Map) -> Result<String> {
        match self {
            Self::Plain => Ok(template.text.into()),
            Self::Python(language) => bridge::calls::template(context, language, template, variables),
            Self::Jinja => {
                variables.entry("saltenv".into()).or_insert_with(|| template.env.into());
                Ok(jinja::render(template, &context.scope()?, &variables)?.text)
            }
        }
    }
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

//! Renderer pipelines such as `jinja|yaml|gpg`, which turn a file's text into data.

mod gpg;
mod pipeline;
mod stateconf;

use std::sync::Arc;

use brine_proto::{Map, Value, map};
pub(crate) use gpg::holds_message;
pub use gpg::{KEEP_ENCRYPTED, decrypt};
use pipeline::Renderer;
pub(crate) use stateconf::Overrides;

use crate::data::Marks;
use crate::functions::Rendering;
use crate::jinja::{self, Scope, Template};
use crate::source::{Place, Source};
use crate::yaml::{self, Dialect};
use crate::{Error, python};

/// Rendered data, and where it was written.
pub(crate) struct Document {
    pub value: Value,
    pub marks: Marks,
    pub place: Place,
}

/// Renders by the `#!` line, or else by `default_pipeline`, or else by the `renderer` setting.
pub fn render(
    template: &Template,
    scope: &Scope,
    default_pipeline: Option<&str>,
    variables: &Map,
) -> Result<Value, Error> {
    Ok(document(template, scope, default_pipeline, variables)?.value)
}

/// Renders the SLS called `name`, which lies at `path`.
pub(crate) fn sls(scope: &Scope, env: &str, path: &str, name: &str, extra: &Map) -> Result<Document, Error> {
    sls_of_run(scope, env, path, name, extra, &mut Overrides::default())
}

/// Like [`sls`], for one of several files that may set each other's `stateconf` parameters.
pub(crate) fn sls_of_run(
    scope: &Scope,
    env: &str,
    path: &str,
    name: &str,
    extra: &Map,
    overrides: &mut Overrides,
) -> Result<Document, Error> {
    let text = read(scope, env, path)?;
    let mut variables = map! { "saltenv" => env, "sls" => name };
    variables.extend(extra.clone());
    run_pipeline(&Template { env, path: Some(path), text: &text }, scope, None, &variables, overrides)
}

/// Finds the errors that a file has whatever the grains and pillar, and runs nothing of it.
pub fn check_syntax(scope: &Scope, env: &str, path: &str) -> Result<(), Error> {
    let text = read(scope, env, path)?;
    let source = Source::new(path, &text);
    let renderers =
        pipeline::choose(source.text(), None, &scope.settings).map_err(|error| error.at(source.start()))?;
    let template = Template { env, path: Some(path), text: source.text() };
    if matches!(renderers.first(), Some(Renderer::Jinja | Renderer::Stateconf(_)))
        && (text.contains("{%") || text.contains("{{"))
    {
        return jinja::check_syntax(&template, scope);
    }
    if renderers.iter().any(|renderer| matches!(renderer, Renderer::Python { .. })) {
        return Ok(());
    }
    document(&template, scope, None, &Map::new()).map(drop)
}

fn read(scope: &Scope, env: &str, path: &str) -> Result<String, Error> {
    let unreadable = |cause: &dyn std::fmt::Display| Error::new(format!("cannot read {path}: {cause}"));
    let bytes = scope.files.read(env, path).map_err(|error| unreadable(&error))?;
    String::from_utf8(bytes.ok_or_else(|| unreadable(&"it is gone"))?)
        .map_err(|error| unreadable(&error).hint("save it as UTF-8"))
}

pub(crate) fn document(
    template: &Template,
    scope: &Scope,
    default_pipeline: Option<&str>,
    variables: &Map,
) -> Result<Document, Error> {
    run_pipeline(template, scope, default_pipeline, variables, &mut Overrides::default())
}

fn run_pipeline(
    template: &Template,
    scope: &Scope,
    default_pipeline: Option<&str>,
    variables: &Map,
    overrides: &mut Overrides,
) -> Result<Document, Error> {
    let file = template.path.unwrap_or("<string>");
    let mut source = Source::new(file, template.text);
    let mut data: Option<(Value, Marks)> = None;
    let renderers = pipeline::choose(source.text(), default_pipeline, &scope.settings);
    for renderer in renderers.map_err(|error| error.at(source.start()))? {
        match (renderer, &mut data) {
            (Renderer::Gpg, Some((value, _))) => {
                decrypt(value, &scope.settings).map_err(|error| error.during(file))?
            }
            (Renderer::Python { name, options }, _) => {
                let input = data.take().map_or_else(|| source.text().into(), |(value, _)| value);
                let step =
                    Rendering { renderer: &name, options: &options, template, input: &input, variables };
                let placed = |error: Error| {
                    let at = error.at.clone().map_or_else(|| source.start(), |at| source.trace(at));
                    error.at(at)
                };
                let made = scope
                    .functions
                    .render(&step)
                    .and_then(|made| made.ok_or_else(|| pipeline::unavailable(&name)));
                match made.map_err(placed)? {
                    Value::Str(text) => source = Source::new(file, &text),
                    Value::Null => data = Some((Map::new().into(), Marks::default())),
                    value => data = Some((value, Marks::default())),
                }
            }
            (_, Some(_)) => {
                let misplaced = Error::new("only gpg or Python can follow a renderer that makes data");
                return Err(misplaced.at(source.start()).hint("the usual order is `#!jinja|yaml|gpg`"));
            }
            (Renderer::Gpg, None) => {
                let clear =
                    gpg::decrypt_text(source.text(), &scope.settings).map_err(|error| error.during(file))?;
                source = Source::new(file, &String::from_utf8_lossy(&clear));
            }
            (Renderer::Jinja, None) => {
                let template = Template { text: source.text(), ..*template };
                source = Source::rendered(file, jinja::render(&template, scope, variables)?);
            }
            (Renderer::Stateconf(options), None) => {
                let template = Template { text: source.text(), ..*template };
                return stateconf::render(&template, scope, variables, options, overrides);
            }
            (Renderer::Yaml, None) => data = Some(read_yaml(&source, Dialect::Yaml)?),
            (Renderer::Yamlex, None) => data = Some(read_yaml(&source, Dialect::Yamlex)?),
            // The words that stand for sealed data are no JSON, but JSON is YAML.
            (Renderer::Json, None) if scope.seal.is_some() => data = Some(read_yaml(&source, Dialect::Yaml)?),
            (Renderer::Json, None) => data = Some((read_json(&source, file)?, Marks::default())),
        }
    }
    let (value, marks) = data.unwrap_or_else(|| (source.text().into(), Marks::default()));
    Ok(Document { value, marks, place: Place::Root(Arc::new(source)) })
}

pub(crate) fn read_yaml(source: &Source, dialect: Dialect) -> Result<(Value, Marks), Error> {
    let (value, marks) = yaml::parse(source.text(), dialect).map_err(|problem| source.explain(problem))?;
    Ok((if value.is_truthy() { value } else { Map::new().into() }, marks))
}

fn read_json(source: &Source, file: &str) -> Result<Value, Error> {
    let text = source.text();
    // The `#!` line goes, but its newline stays, so that line numbers hold.
    let text = if text.starts_with("#!") {
        text.trim_start_matches(|letter| !matches!(letter, '\n' | '\r'))
    } else {
        text
    };
    if text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    python::json::load(text, file).map_err(|error| Error { at: error.at.map(|at| source.trace(at)), ..error })
}

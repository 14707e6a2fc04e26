//! Calling Python: functions, grains, renderers, templates and pillar sources.

use std::sync::Arc;

use anyhow::Context as _;
use brine_proto::{Args, Map, Settings, Value, map};
use brine_sls::functions::Rendering;
use brine_sls::jinja::Template;
use brine_sls::{Error, Location};

use super::conversation::{Raised, request};
use super::{Found, INSTALL_SALT, Kind, has_salt, tree};
use crate::local::Confined;
use crate::{Caller, Context, Machine, Result};

/// Every command waits for the grains, so a module that hangs is given less time than a state.
const GRAINS_SECONDS_MAX: f64 = 60.0;

/// The renderers and template languages that need nothing but Python.
const BUILT_IN: [&str; 2] = ["py", "pyobjects"];

pub fn function(context: &Context, kind: Kind, name: &str, found: &Found, args: Args) -> Result<Value> {
    let Args { positional, mut named } = args;
    if !found.takes_extra {
        named.retain(|name, _| {
            name.as_str().is_none_or(|name| !name.starts_with("__") || found.declares(name))
        });
    } else if let Some(job) = context.job().filter(|_| context.caller() == Caller::Job) {
        named.extend(map! {
            "__pub_fun" => name,
            "__pub_jid" => job.jid.to_string(),
            "__pub_pid" => std::process::id(),
            "__pub_arg" => job.args.to_list(),
            "__pub_tgt" => job.target.clone(),
            "__pub_tgt_type" => &job.target_type,
            "__pub_user" => &job.user,
        });
    }
    let call = map! {
        "kind" => kind.folder(), "origin" => found.origin, "name" => name, "positional" => positional, "named" => named,
    };
    let mut returned = request(context, "call", call)?.into_map().unwrap_or_default();
    if let Some(retcode) = returned.get("retcode").and_then(|retcode| retcode.parse().ok()) {
        context.set_retcode(retcode);
    }
    Ok(returned.remove("value").unwrap_or_default())
}

/// What each function of the synced `_grains` returns, given the built-in grains. Trouble is only logged.
pub fn grains(settings: &Settings, built_in: &Map) -> Vec<Map> {
    let mut settings = settings.clone();
    let usual = settings.get("python_timeout").and_then(Value::as_f64).filter(|seconds| *seconds > 0.0);
    settings
        .0
        .insert("python_timeout", usual.map_or(GRAINS_SECONDS_MAX, |usual| usual.min(GRAINS_SECONDS_MAX)));
    let upstream =
        Arc::new(Confined { who: "a grains module", file_roots: None, pillar_roots: None, fleet: None });
    let machine = Machine { settings: Arc::new(settings), grains: Arc::new(built_in.clone()), upstream };
    let context = Context::with_bridge(&machine, None, Arc::default());
    let gather = || match tree(&context)?.has("grains") {
        true => anyhow::Ok(request(&context, "grains", Map::new())?.parse()?),
        false => Ok(Vec::new()),
    };
    gather()
        .inspect_err(|error| tracing::error!("the grains of `_grains` are missing: {error:#}"))
        .unwrap_or_default()
}

/// Runs one step of a pipeline, unless nobody has a renderer of that name.
pub fn render(context: &Context, step: &Rendering) -> Result<Option<Value>, Error> {
    let Rendering { renderer, options, template, input, variables } = *step;
    let mut details = describe(template, input.clone(), variables.clone());
    details.extend(map! { "name" => renderer, "argline" => options });
    let render = || match BUILT_IN.contains(&renderer) || tree(context)?.has("renderers") || has_salt(context)
    {
        true => data(request(context, "renderer", details)),
        false => Ok(None),
    };
    render().map_err(|error| locate(&error, template, input.as_str().unwrap_or_default()))
}

/// Renders a managed file in a language other than Jinja.
pub fn template(context: &Context, language: &str, template: &Template, variables: Map) -> Result<String> {
    let mut details = describe(template, template.text.trim_start_matches('\u{feff}').into(), variables);
    details.insert("language", language);
    let rendered =
        data(request(context, "template", details)).map_err(|error| locate(&error, template, template.text));
    match rendered?.with_context(|| format!("for `template: {language}`, {INSTALL_SALT}"))? {
        Value::Str(text) => Ok(text),
        Value::Bytes(bytes) => Ok(String::from_utf8(bytes)?),
        other => anyhow::bail!("the template's `run()` must return text, not {}", other.kind()),
    }
}

/// The data of an `ext_pillar` source, unless nobody has one of that name.
pub fn external_pillar(context: &Context, name: &str, options: &Value) -> Result<Option<Value>> {
    if !tree(context)?.has("pillar") && !has_salt(context) {
        return Ok(None);
    }
    let details = map! { "name" => name, "minion_id" => context.id(), "options" => options.clone() };
    data(request(context, "external_pillar", details))
}

fn data(answer: Result<Value>) -> Result<Option<Value>> {
    Ok(answer?.into_map().and_then(|mut answer| answer.remove("data")))
}

fn describe(template: &Template, source: Value, variables: Map) -> Map {
    let file = template.path.unwrap_or("<string>");
    map! { "source" => source, "file" => file, "env" => template.env, "variables" => variables }
}

fn locate(error: &anyhow::Error, template: &Template, text: &str) -> Error {
    let line = error.downcast_ref::<Raised>().and_then(|raised| raised.line);
    let at = line.map(|line| {
        let text = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().to_owned();
        let column = text.chars().take_while(|letter| letter.is_whitespace()).count() + 1;
        Location { file: template.path.unwrap_or("<string>").to_owned(), line, column, text }
    });
    Error { at, ..Error::new(format!("{error:#}")) }
}

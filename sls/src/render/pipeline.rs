//! Chooses a file's renderers.

use brine_proto::Settings;
use serde::Deserialize;

use super::stateconf;
use crate::Error;

#[derive(Clone)]
pub(super) enum Renderer {
    Jinja,
    Yaml,
    Yamlex,
    Json,
    Gpg,
    /// It stands alone, and runs Jinja and YAML itself.
    Stateconf(stateconf::Options),
    /// Any other, with what follows its name.
    Python {
        name: String,
        options: String,
    },
}

const RENDERERS: [(&str, Renderer); 5] = [
    ("jinja", Renderer::Jinja),
    ("yaml", Renderer::Yaml),
    ("yamlex", Renderer::Yamlex),
    ("json", Renderer::Json),
    ("gpg", Renderer::Gpg),
];

#[derive(Deserialize)]
struct Options<'a> {
    renderer: &'a str,
    #[serde(borrow)]
    renderer_whitelist: Vec<&'a str>,
    renderer_blacklist: Vec<&'a str>,
}

pub(super) fn choose(text: &str, default: Option<&str>, settings: &Settings) -> Result<Vec<Renderer>, Error> {
    let options: Options = settings.view()?;
    // `#!/bin/sh` and the like name no renderer.
    let shebang = text
        .split(['\n', '\r'])
        .next()
        .and_then(|line| line.strip_prefix("#!"))
        .filter(|rest| !rest.starts_with('/'));
    let pipeline = shebang.or(default).unwrap_or(options.renderer).trim();
    if let ["stateconf", words @ ..] = &Vec::from_iter(pipeline.split_whitespace())[..]
        && options.allows("stateconf")
    {
        return Ok(vec![Renderer::Stateconf(stateconf::Options::parse(words)?)]);
    }
    let steps = match pipeline.strip_suffix("_jinja").filter(|format| !format.contains('|')) {
        Some(format) => vec!["jinja", format],
        None => pipeline.split('|').map(str::trim).collect(),
    };
    let steps = steps.into_iter().map(|step| step.split_once(char::is_whitespace).unwrap_or((step, "")));
    Ok(steps.filter(|(name, _)| options.allows(name)).map(named).collect())
}

impl Options<'_> {
    fn allows(&self, name: &str) -> bool {
        let listed = self.renderer_whitelist.is_empty() || self.renderer_whitelist.contains(&name);
        let allowed = listed && !self.renderer_blacklist.contains(&name);
        if !allowed {
            tracing::warn!("the renderer `{name}` is skipped, because the settings do not allow it");
        }
        allowed
    }
}

fn named((name, options): (&str, &str)) -> Renderer {
    let own = RENDERERS.into_iter().find(|(known, _)| *known == name).map(|(_, renderer)| renderer);
    own.unwrap_or_else(|| Renderer::Python { name: name.to_owned(), options: options.trim().to_owned() })
}

pub(super) fn unavailable(name: &str) -> Error {
    let known = RENDERERS.map(|(name, _)| name);
    let own = known.join(", ");
    Error::new(format!("the renderer `{name}` is not available"))
        .hint(format!("Brine has {own}, py, pyobjects, and stateconf alone; others come from `_renderers` or an installed Salt"))
        .suggest(name, known)
}

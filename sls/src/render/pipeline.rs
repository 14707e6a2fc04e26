//! Chooses a file's renderers.

use brine_proto::Settings;
use serde::Deserialize;

use super::stateconf;
use crate::Error;

#[derive(Clone, Copy)]
pub(super) enum Renderer {
    Jinja,
    Yaml,
    Yamlex,
    Json,
    Gpg,
    /// It stands alone, and runs Jinja and YAML itself.
    Stateconf(stateconf::Options),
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
    let names = match pipeline.strip_suffix("_jinja").filter(|format| !format.contains('|')) {
        Some(format) => vec!["jinja", format],
        None => pipeline.split('|').map(|part| part.split_whitespace().next().unwrap_or_default()).collect(),
    };
    names.into_iter().filter(|name| options.allows(name)).map(named).collect()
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

fn named(name: &str) -> Result<Renderer, Error> {
    let known = RENDERERS.map(|(name, _)| name);
    RENDERERS.iter().find(|(known, _)| *known == name).map(|(_, renderer)| *renderer).ok_or_else(|| {
        Error::new(format!("the renderer `{name}` is not available"))
            .hint(format!(
                "Brine runs no Python; its renderers are {}, and stateconf alone",
                known.join(", ")
            ))
            .suggest(name, known)
    })
}

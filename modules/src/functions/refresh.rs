//! `saltutil`: bringing pillar, grains and a tree's own modules up to date.

use anyhow::ensure;
use brine_proto::{Map, Value};

use super::state::Names;
use crate::{Arguments, Context, Function, Result, function, grains};

pub const FUNCTIONS: &[Function] = &[
    REFRESH_PILLAR,
    REFRESH_GRAINS,
    REFRESH_MODULES,
    SYNC_ALL,
    SYNC_MODULES,
    SYNC_STATES,
    SYNC_GRAINS,
    REGEN_KEYS,
];

/// The kinds of Python module that Salt takes from a tree, each from the folder `_KIND`.
#[rustfmt::skip]
const KINDS: &[&str] = &[
    "beacons", "clouds", "engines", "executors", "grains", "log_handlers", "matchers", "modules", "output",
    "proxymodules", "renderers", "resources", "returners", "sdb", "serializers", "states", "thorium", "utils",
];

/// Has the pillar compiled anew for later jobs and targets.
#[function(reads_content, alias = "pillar_refresh")]
fn refresh_pillar(
    context: &Context,
    /// Has no effect: the next job always sees the new pillar.
    #[arg(default)]
    _wait: bool,
    /// Has no effect.
    _timeout: Option<f64>,
    /// Has no effect.
    _clean_cache: Option<bool>,
) -> Result<bool> {
    context.upstream().refresh_pillar()?;
    Ok(true)
}

/// Replaces this agent's key. The old key endorses the new one, so the agent stays accepted.
#[function]
fn regen_keys(context: &Context) -> Result<()> {
    Ok(context.upstream().rotate_key()?)
}

/// Gathers the grains anew.
#[function(reads_content)]
fn refresh_grains(
    context: &Context,
    /// Has no effect: pillar always follows the grains.
    _refresh_pillar: Option<bool>,
    /// Has no effect.
    _clean_pillar_cache: Option<bool>,
) -> Result<bool> {
    let grains = grains::gather(context.settings())?;
    context.upstream().grains_changed(&grains)?;
    context.set_grains(grains);
    Ok(true)
}

/// Answers `True`, or fails with the names of the Python modules in the file roots, which Brine cannot load.
#[function(read_only, reads_content)]
fn refresh_modules(context: &Context, _async: Option<bool>) -> Result<bool> {
    refuse_python(context, KINDS, &context.files()?.envs()?).map(|()| true)
}

/// The addresses of a tree's own Python modules of these kinds.
pub(super) fn python_modules(context: &Context, kinds: &[&str], envs: &[String]) -> Result<Vec<String>> {
    let files = context.files()?;
    let mut found = Vec::new();
    for (env, kind) in envs.iter().flat_map(|env| kinds.iter().map(move |kind| (env, kind))) {
        let modules =
            files.list(env, &format!("_{kind}/"))?.into_iter().filter(|entry| entry.path.ends_with(".py"));
        found.extend(modules.map(|entry| format!("salt://{}?saltenv={env}", entry.path)));
    }
    Ok(found)
}

fn refuse_python(context: &Context, kinds: &[&str], envs: &[String]) -> Result<()> {
    let found = python_modules(context, kinds, envs)?;
    ensure!(
        found.is_empty(),
        "Brine cannot load Python modules, and the file roots have these: {}",
        found.join(", ")
    );
    Ok(())
}

#[derive(Arguments)]
#[arguments(lacks = "extmod_whitelist extmod_blacklist")]
struct Sync {
    /// The environments to look in. The default is all.
    saltenv: Option<Names>,
    /// Also refresh grains and pillar.
    #[arg(default = true)]
    refresh: bool,
}

impl Sync {
    /// Returns the modules that were copied, which are never any.
    fn run(self, context: &Context, kinds: &[&str]) -> Result<Vec<Value>> {
        if self.refresh {
            refresh_grains(context, None, None)?;
            context.upstream().refresh_pillar()?;
        }
        let envs = self.saltenv.map_or_else(|| Ok(context.files()?.envs()?), |names| anyhow::Ok(names.0))?;
        refuse_python(context, kinds, &envs).map(|()| Vec::new())
    }
}

/// Refreshes grains and pillar. Fails with the names of any Python modules in the file roots.
#[function(reads_content)]
fn sync_all(context: &Context, #[arg(flatten)] sync: Sync) -> Result<Map> {
    let copied = sync.run(context, KINDS)?;
    Ok(KINDS.iter().map(|kind| (*kind, copied.clone())).collect())
}

/// Like `saltutil.sync_all`, for `_modules` alone.
#[function(reads_content)]
fn sync_modules(context: &Context, #[arg(flatten)] sync: Sync) -> Result<Vec<Value>> {
    sync.run(context, &["modules"])
}

/// Like `saltutil.sync_all`, for `_states` alone.
#[function(reads_content)]
fn sync_states(context: &Context, #[arg(flatten)] sync: Sync) -> Result<Vec<Value>> {
    sync.run(context, &["states"])
}

/// Like `saltutil.sync_all`, for `_grains` alone.
#[function(reads_content)]
fn sync_grains(context: &Context, #[arg(flatten)] sync: Sync) -> Result<Vec<Value>> {
    sync.run(context, &["grains"])
}

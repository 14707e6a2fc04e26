//! `saltutil`: bringing pillar and grains up to date.

use crate::{Context, Function, Result, function, grains};

pub const FUNCTIONS: &[Function] = &[REFRESH_PILLAR, REFRESH_GRAINS, REFRESH_MODULES, REGEN_KEYS];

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
pub(super) fn refresh_grains(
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

/// Has this job load its Python modules anew. Every job starts with fresh ones.
#[function(quick)]
fn refresh_modules(context: &Context, _async: Option<bool>) -> bool {
    context.bridge().reload();
    true
}

//! `saltutil.sync_*`, as functions and as states: bringing a tree's own modules to this machine.

use std::collections::BTreeMap;

use anyhow::ensure;
use brine_proto::{Map, Value};

use super::mine::is_masterless;
use super::refresh::refresh_grains;
use super::state::{Names, top_envs};
use crate::bridge::sync::{self, Copied, Selection};
use crate::state::{Bound, Mode};
use crate::{Arguments, Context, Effect, FromValue, Function, Outcome, Result, StateEntry, function};

/// Declares the kinds of module, each from the folder `_KIND`, with a function and a state for each and for all.
macro_rules! kinds {
    ($($kind:literal)*) => {
        const KINDS: &[&str] = &[$($kind),*];
        pub const FUNCTIONS: &[Function] = &[LIST_EXTMODS, SYNC_ALL, $(Function {
            name: concat!("sync_", $kind),
            aliases: &[],
            signature: Sync::SIGNATURE,
            effect: Effect::Changes,
            reads_content: true,
            outputter: None,
            call: |context, given| Ok(Sync::bind(given)?.run(context, &[$kind])?.remove($kind).into()),
        }),*];
        pub const STATES: &[StateEntry] = &[kinds!(state "all"), $(kinds!(state $kind)),*];
    };
    (state $kind:literal) => {
        StateEntry {
            name: concat!("sync_", $kind),
            signature: Synced::SIGNATURE,
            bind: |given| Ok(Box::new(($kind, Synced::bind(given)?))),
        }
    };
}

kinds! {
    "beacons" "clouds" "engines" "executors" "grains" "log_handlers" "matchers" "modules" "output" "pillar"
    "proxymodules" "renderers" "resources" "returners" "sdb" "serializers" "states" "thorium" "tops" "utils"
    "wrapper"
}

/// Elsewhere these are the masters' business.
const MASTERLESS_KINDS: [&str; 3] = ["pillar", "tops", "wrapper"];

/// Copies the tree's modules of this kind to this machine, and lists those that are new or changed.
#[derive(Arguments, Default)]
pub struct Sync {
    /// The environments to copy from. The default is those that the top file gives this machine, or `base`.
    saltenv: Option<Names>,
    /// Also refresh grains and pillar.
    #[arg(default = true)]
    refresh: bool,
    /// The only modules to copy, or those for each kind.
    extmod_whitelist: Option<Value>,
    /// Modules to leave out, or those for each kind.
    extmod_blacklist: Option<Value>,
    /// Has no effect.
    _clean_pillar_cache: Option<bool>,
}

/// The modules that were copied, by kind.
type Report = BTreeMap<&'static str, Vec<String>>;

impl Sync {
    /// For a state run. It says whether the grains have changed, which it leaves to the run to gather.
    pub fn before_run(context: &Context, envs: Vec<String>, named: &[String]) -> Result<bool> {
        let copied = Self::default().copy(context, &envs, &kinds_named(context, named)?)?;
        Ok(copied
            .iter()
            .any(|(kind, copied)| ["grains", "utils"].contains(kind) && copied.changed_anything()))
    }

    fn run(&self, context: &Context, kinds: &[&'static str]) -> Result<Report> {
        let envs = self.saltenv.as_ref().map_or_else(|| top_envs(context), |names| names.0.clone());
        let copied = self.copy(context, &envs, kinds)?;
        if self.refresh {
            refresh_grains(context, None, None)?;
        }
        Ok(copied.into_iter().map(|(kind, copied)| (kind, copied.names)).collect())
    }

    fn copy(
        &self,
        context: &Context,
        envs: &[String],
        kinds: &[&'static str],
    ) -> Result<Vec<(&'static str, Copied)>> {
        let (files, folder, mut all) = (context.files()?, sync::folder(context)?, Vec::new());
        for &kind in kinds {
            let listed = |given: &Option<Value>, setting| {
                let list = given.as_ref().or(context.settings().get(setting));
                let of_kind = list.and_then(|list| list.as_map().map_or(Some(list), |kinds| kinds.get(kind)));
                of_kind.map(|names| Names::from_value(names.clone()).map(|names| names.0)).transpose()
            };
            let selection = Selection {
                envs: envs.to_vec(),
                only: listed(&self.extmod_whitelist, "extmod_whitelist")?,
                except: listed(&self.extmod_blacklist, "extmod_blacklist")?.unwrap_or_default(),
                keep_others: !context.is_set("clean_dynamic_modules"),
            };
            let copied = selection.copy(&*files, kind, &folder)?;
            if copied.changed_anything() {
                context.bridge().reload();
            }
            if !sync::is_loaded(kind) && !copied.names.is_empty() {
                tracing::warn!(
                    "Brine does not run `_{kind}`, so these have no effect: {}",
                    copied.names.join(", ")
                );
            }
            all.push((kind, copied));
        }
        Ok(all)
    }
}

fn kinds_named(context: &Context, named: &[String]) -> Result<Vec<&'static str>> {
    for name in named {
        ensure!(name == "all" || KINDS.contains(&name.as_str()), "`{name}` is no kind of module");
    }
    let belongs_here = |kind| is_masterless(context) || !MASTERLESS_KINDS.contains(kind);
    let is_named = |kind: &&str| named.iter().any(|name| name == kind || name == "all");
    Ok(KINDS.iter().filter(|kind| is_named(kind) && belongs_here(*kind)).copied().collect())
}

/// Copies the tree's modules of every kind to this machine, and lists those that are new or changed.
#[function(reads_content)]
fn sync_all(context: &Context, #[arg(flatten)] sync: Sync) -> Result<Map> {
    Ok(sync.run(context, &kinds_named(context, &["all".to_owned()])?)?.into_iter().collect())
}

/// The modules that have been synced, by kind.
#[function(quick)]
fn list_extmods(context: &Context) -> Result<Map> {
    Ok(sync::present(context)?.into_iter().collect())
}

/// Runs the execution function of this name, so that later states can use the modules.
#[derive(Arguments)]
struct Synced {
    _name: String,
    #[arg(flatten)]
    sync: Sync,
}

impl Bound for (&'static str, Synced) {
    fn run(&self, context: &Context, mode: Mode) -> Result<Outcome> {
        let (kind, Synced { sync, .. }) = self;
        if mode == Mode::Test {
            return Ok(Outcome::pending(format!("saltutil.sync_{kind} would have been run")));
        }
        let mut copied = sync.run(context, &kinds_named(context, &[(*kind).to_owned()])?)?;
        copied.retain(|_, names| !names.is_empty());
        let comment = match *kind {
            _ if copied.is_empty() => "No updates to sync".to_owned(),
            "all" => "Sync performed".to_owned(),
            _ => format!("Updated {kind}."),
        };
        Ok(Outcome::ok(comment).with_changes(copied.into_iter().collect()))
    }

    fn run_reaction(&self, _: &Context, _: Mode) -> Result<Option<Outcome>> {
        Ok(None)
    }
}

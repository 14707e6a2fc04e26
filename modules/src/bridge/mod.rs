//! The Python bridge: a tree's own modules, and an installed Salt's, run by a worker process.
//!
//! A job has one [`Bridge`]. It starts a worker when Python is first needed, and a further one only for a
//! `parallel` state that finds the others busy.

mod advice;
mod answers;
pub mod calls;
mod conversation;
mod interpreter;
pub mod runners;
mod sources;
pub mod states;
pub mod sync;
mod tree;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use brine_proto::{Map, Settings, Value, map};
use parking_lot::Mutex;
use serde::Deserialize;

pub use advice::INSTALL_SALT;
use conversation::request;
use tree::Tree;
use worker::Pool;

use crate::{Context, Result};

/// Salt's versions of these would run its own engine or talk to its master, so they are never used.
const ENGINE_MODULES: &[&str] = &[
    "beacon", "beacons", "event", "grains", "key", "mine", "minion", "pillar", "publish", "ret", "salt",
    "saltutil", "schedule", "state", "sys",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Function,
    State,
    Runner,
}

impl Kind {
    /// Its folder in a tree, without the underscore.
    fn folder(self) -> &'static str {
        match self {
            Self::Function => "modules",
            Self::State => "states",
            Self::Runner => "runners",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Tree,
    Salt,
}

impl From<Origin> for Value {
    fn from(origin: Origin) -> Self {
        if origin == Origin::Tree { "tree".into() } else { "salt".into() }
    }
}

/// A Python function.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Found {
    pub origin: Origin,
    pub parameters: Vec<String>,
    /// How many of them can be given by position.
    pub by_position: usize,
    pub required: Vec<String>,
    /// The name of its `*args`.
    pub rest: Option<String>,
    pub takes_extra: bool,
    pub outputter: Option<String>,
}

impl Found {
    pub fn declares(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter == name)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Lookup {
    pub found: Option<Found>,
    /// Why its module is there but cannot be used.
    pub refusal: Option<String>,
}

/// A Python function with its help.
#[derive(Clone, Deserialize)]
pub struct Documented {
    pub found: Found,
    pub doc: Option<String>,
    pub defaults: Vec<Value>,
}

type Catalogue = Arc<HashMap<String, Documented>>;

/// Where the tree's own modules come from.
#[derive(Clone, Copy, Default, PartialEq)]
enum Supply {
    /// What `saltutil.sync_*` has copied to this machine.
    #[default]
    Synced,
    /// Straight from the file roots, so that all masters agree. These never replace a native function.
    Roots,
    /// Likewise, but a function is looked for in their text, so that none of them runs unasked.
    RootsUnopened,
}

#[derive(Default)]
pub struct Bridge {
    supply: Supply,
    cluster: Option<Arc<dyn runners::Cluster>>,
    workers: Pool,
    known: Mutex<Known>,
    /// How many states have changed the machine.
    changes: AtomicU64,
}

/// All that a reload forgets.
#[derive(Default)]
struct Known {
    tree: Option<Arc<Tree>>,
    lookups: HashMap<(Kind, Origin, String), Lookup>,
    catalogues: HashMap<(Kind, Origin), Catalogue>,
}

impl Bridge {
    pub fn new(settings: &Settings) -> Arc<Self> {
        let is_master = settings.get("__role").and_then(Value::as_str) == Some("master");
        Arc::new(Self { supply: if is_master { Supply::Roots } else { Supply::Synced }, ..Self::default() })
    }

    /// For examining a tree that is not trusted to run.
    pub fn for_check() -> Arc<Self> {
        Arc::new(Self { supply: Supply::RootsUnopened, ..Self::default() })
    }

    /// Has every module loaded anew when it is next needed.
    pub fn reload(&self) {
        *self.known.lock() = Known::default();
    }

    /// Gives modules that would not load another try, since what they were missing may have been installed.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
        self.known.lock().lookups.retain(|_, lookup| lookup.found.is_some());
    }
}

fn tree(context: &Context) -> Result<Arc<Tree>> {
    let bridge = context.bridge();
    let mut known = bridge.known.lock();
    match &known.tree {
        Some(tree) => Ok(tree.clone()),
        None => Ok(known.tree.insert(Arc::new(Tree::open(context, bridge.supply)?)).clone()),
    }
}

/// Whether the text of one of the tree's modules seems to define this function. It starts no Python.
pub fn seems_defined(context: &Context, kind: Kind, name: &str) -> bool {
    tree(context).is_ok_and(|tree| tree.outline(kind).contains(name))
}

/// Whether one of the tree's modules may replace this native function.
pub fn may_replace(context: &Context, kind: Kind, name: &str) -> bool {
    context.bridge().supply == Supply::Synced && seems_defined(context, kind, name)
}

/// Whether Salt's function of this name would be used if Salt were there.
pub fn may_fall_through(kind: Kind, name: &str) -> bool {
    let module = module_of(name);
    // Salt's `grains` states only call the functions.
    !ENGINE_MODULES.contains(&module) || (kind, module) == (Kind::State, "grains")
}

pub fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

/// Whether asking a worker can find anything.
fn is_worth_asking(context: &Context, kind: Kind, origin: Origin) -> Result<bool> {
    match origin {
        Origin::Tree => Ok(tree(context)?.has(kind.folder())),
        Origin::Salt => Ok(has_salt(context)),
    }
}

/// It starts a worker, but imports nothing of Salt's.
pub fn has_salt(context: &Context) -> bool {
    context.is_set("python_use_salt")
        && context.bridge().workers.lease(context).is_ok_and(|lease| lease.has_salt)
}

/// Trouble with Python itself is the refusal.
pub fn look_up(context: &Context, kind: Kind, origin: Origin, name: &str) -> Lookup {
    let (known, key) = (&context.bridge().known, (kind, origin, name.to_owned()));
    if let Some(lookup) = known.lock().lookups.get(&key) {
        return lookup.clone();
    }
    match ask_for(context, kind, origin, name) {
        Ok(lookup) => known.lock().lookups.entry(key).or_insert(lookup).clone(),
        Err(error) => Lookup { found: None, refusal: Some(format!("'{name}' is not available. {error:#}")) },
    }
}

fn ask_for(context: &Context, kind: Kind, origin: Origin, name: &str) -> Result<Lookup> {
    if origin == Origin::Tree && context.bridge().supply == Supply::RootsUnopened {
        let found =
            seems_defined(context, kind, name).then(|| Found { takes_extra: true, ..Found::default() });
        return Ok(Lookup { found, refusal: None });
    }
    let is_barred = !name.contains('.') || (origin == Origin::Salt && !may_fall_through(kind, name));
    if is_barred || !is_worth_asking(context, kind, origin)? {
        return Ok(Lookup::default());
    }
    Ok(request(context, "look_up", map! { "kind" => kind.folder(), "origin" => origin, "name" => name })?
        .parse()?)
}

/// Every function of one origin, which takes loading all its modules.
pub fn catalogue(context: &Context, kind: Kind, origin: Origin) -> Catalogue {
    let known = &context.bridge().known;
    if let Some(catalogue) = known.lock().catalogues.get(&(kind, origin)) {
        return catalogue.clone();
    }
    let listed = list(context, kind, origin)
        .inspect_err(|error| tracing::warn!("the Python {} are left out: {error:#}", kind.folder()));
    known.lock().catalogues.entry((kind, origin)).or_insert(Arc::new(listed.unwrap_or_default())).clone()
}

fn list(context: &Context, kind: Kind, origin: Origin) -> Result<HashMap<String, Documented>> {
    if origin == Origin::Tree && context.bridge().supply == Supply::RootsUnopened {
        let bare = || Documented { found: Found::default(), doc: None, defaults: Vec::new() };
        return Ok(tree(context)?.outline(kind).iter().map(|name| (name.clone(), bare())).collect());
    }
    if !is_worth_asking(context, kind, origin)? {
        return Ok(HashMap::new());
    }
    let details: Map = map! { "kind" => kind.folder(), "origin" => origin };
    let mut listed: HashMap<String, Documented> = request(context, "catalogue", details)?.parse()?;
    listed.retain(|name, _| origin == Origin::Tree || may_fall_through(kind, name));
    Ok(listed)
}

/// What would make a function that nobody provides available.
pub fn remedy(context: &Context, kind: Kind, name: &str) -> Option<String> {
    if context.bridge().supply == Supply::Synced && sync::awaits_sync(context, kind, name) {
        return Some(format!("The tree's `_{}` has it: run `saltutil.sync_all` first.", kind.folder()));
    }
    may_fall_through(kind, name).then(|| advice::for_module(module_of(name), has_salt(context))).flatten()
}

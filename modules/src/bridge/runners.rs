//! A tree's `_runners`, on a master.

use std::sync::Arc;

use brine_proto::{Args, Map, Return, Settings, Value};
use brine_sls::Files;

use super::sync::Selection;
use super::{Bridge, Kind, Origin, Supply, calls, catalogue, look_up};
use crate::local::Confined;
use crate::{Arguments, Context, Machine, Result, grains, job};

/// What a runner can have its master do. The methods block.
pub trait Cluster: Send + Sync {
    /// The names of the native runners.
    fn runners(&self) -> Vec<String>;

    fn run(&self, runner: &str, args: Args) -> Result<Value>;

    /// Runs a job to its end. Each target has its `ret` and `retcode`, or `False` if it did not answer.
    fn publish(&self, job: Publication) -> Result<Map>;
}

pub struct Publication {
    pub target: Value,
    pub target_type: String,
    pub function: String,
    pub args: Args,
    /// In seconds.
    pub timeout: Option<f64>,
}

/// Prints each event as it comes: its tag, a tab and its payload. Anywhere but in `salt-run`, it returns a list.
#[derive(Arguments)]
#[arguments(lacks = "sock_dir node")]
pub struct Listening {
    /// A glob or a regular expression for the tags.
    #[arg(default = "*")]
    pub tagmatch: String,
    /// End after this many. -1, which only `salt-run` takes, means never.
    #[arg(default = -1)]
    pub count: i64,
    /// In `salt-run`, print nothing.
    #[arg(default)]
    pub quiet: bool,
    /// In `salt-run`, indent the payloads.
    #[arg(default)]
    pub pretty: bool,
    /// Start after the event with this `_cursor`, or with 0 at the oldest that is kept. Each event then has one.
    pub cursor: Option<u64>,
}

/// The runners in one revision of the file roots.
pub struct Runners(Context);

impl Runners {
    pub fn new(settings: Arc<Settings>, file_roots: Arc<dyn Files>, cluster: Arc<dyn Cluster>) -> Self {
        let upstream = Arc::new(Confined {
            who: "a runner",
            file_roots: Some(file_roots),
            pillar_roots: None,
            fleet: None,
        });
        let machine = Machine { grains: Arc::new(grains::built_in(&settings)), settings, upstream };
        let bridge = Bridge { supply: Supply::Roots, cluster: Some(cluster), ..Bridge::default() };
        Self(Context::with_bridge(&machine, None, Arc::new(bridge)))
    }

    /// The error, if there is no such runner, is why its module would not load.
    pub fn run(&self, name: &str, args: Args) -> Result<Return, Option<String>> {
        let lookup = look_up(&self.0, Kind::Runner, Origin::Tree, name);
        let found = lookup.found.ok_or(lookup.refusal)?;
        Ok(match calls::function(&self.0, Kind::Runner, name, &found, args) {
            Ok(value) => {
                Return { retcode: self.0.retcode(), outputter: found.outputter, ..Return::ok(value) }
            }
            Err(error) => job::failed(name, &error),
        })
    }

    /// Runs an execution function on the master's machine.
    pub fn call(&self, name: &str, args: Args, pillar: Map) -> Return {
        self.0.set_pillar(Arc::new(pillar));
        match self.0.call(name, args) {
            Ok(value) => Return { retcode: self.0.retcode(), ..Return::ok(value) },
            Err(error) => job::failed(name, &error),
        }
    }

    /// The grains of the master's machine.
    pub fn grains(&self) -> Map {
        Map::clone(&self.0.grains())
    }

    /// Each runner's help.
    pub fn docs(&self) -> Map {
        let catalogue = catalogue(&self.0, Kind::Runner, Origin::Tree);
        catalogue.iter().map(|(name, runner)| (name, runner.doc.clone().unwrap_or_default())).collect()
    }

    /// The modules of a kind that are new or changed since this master was last asked.
    pub fn news(&self, kind: &str) -> Result<Vec<String>> {
        let selection = Selection::of(vec![self.0.saltenv().to_owned()]);
        Ok(selection.copy(&*self.0.files()?, kind, &self.0.cache_path("extmods")?)?.names)
    }
}

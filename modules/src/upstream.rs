//! Where a machine's files and pillar come from: its own roots, or its cluster.

use std::io;
use std::sync::Arc;

use brine_proto::{Map, Settings};
use brine_sls::Files;

use crate::fleet::Fleet;

/// What a pillar is compiled for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PillarQuery {
    pub grains: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// Pillar given on the command line. Templates and external sources see it, and it wins the merge.
    pub overrides: Map,
    /// For `pillar.ext`: further sources, each with its options.
    pub external: Map,
}

impl PillarQuery {
    /// The query for the environments that an agent's settings name.
    pub fn new(settings: &Settings, grains: &Map) -> Self {
        let text = |name| settings.get(name)?.as_str().map(str::to_owned);
        let follows_saltenv = settings.get("pillarenv_from_saltenv").is_some_and(|flag| flag.is_truthy());
        let pillarenv = text("pillarenv").or_else(|| text("saltenv").filter(|_| follows_saltenv));
        Self { grains: grains.clone(), saltenv: text("saltenv"), pillarenv, ..Self::default() }
    }
}

/// Every method may block, and its errors are messages for the user.
pub trait Upstream: Send + Sync {
    /// The file roots. They do not change during a job.
    fn files(&self) -> io::Result<Arc<dyn Files>>;

    /// The pillar roots, which only a masterless machine and a master's pillar templates can see.
    fn pillar_files(&self) -> io::Result<Arc<dyn Files>> {
        Err(io::Error::other("the pillar files are on the masters; ask from a pillar template"))
    }

    /// This machine's pillar, compiled afresh. Problems in the sources are listed under `_errors`, as in Salt.
    fn pillar(&self, query: &PillarQuery) -> io::Result<Map>;

    /// The pillar as last compiled with default settings, which `pillar.get` and matchers read.
    fn current_pillar(&self, grains: &Map) -> io::Result<Arc<Map>>;

    /// The masters' settings that shape a state run, such as `state_top` and `nodegroups`. Empty without
    /// masters.
    fn master_settings(&self) -> io::Result<Map>;

    /// Fires all of the events in the cluster, or none.
    fn send_events(&self, _events: Vec<brine_proto::Event>) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "there are no masters here to send events to"))
    }

    /// The master that runs this orchestration, if it is one.
    fn conductor(&self) -> Option<Arc<dyn crate::conductor::Conductor>> {
        None
    }

    /// Announces grains that a job has changed or gathered anew, so that later jobs and targets see them.
    fn grains_changed(&self, grains: &Map) -> io::Result<()>;

    /// Announces that the pillar should be compiled anew for later jobs and targets.
    fn refresh_pillar(&self) -> io::Result<()>;

    /// The other machines.
    fn fleet(&self) -> io::Result<Arc<dyn Fleet>> {
        Err(io::Error::other("this needs a master, so it cannot run masterless"))
    }

    /// Gives this machine a new key, which its cluster accepts in place of the old one.
    fn rotate_key(&self) -> io::Result<()> {
        Err(io::Error::other("a key is rotated together with the masters, so this cannot run masterless"))
    }
}

//! Compiling one agent's pillar, in a pool of its own so that a bad template stalls nothing else.

use std::sync::Arc;
use std::time::Duration;

use brine_modules::{PillarQuery, PillarSources, PillarWork};
use brine_proto::Map;
use brine_proto::wire::{Pins, Tree};
use tokio::sync::{Semaphore, oneshot};
use tonic::Status;

use crate::content;
use crate::mine::OnMaster;
use crate::node::Node;

/// More than there are cores, since templates also wait for programs.
pub const COMPILES_MAX: usize = 16;
/// For the wait in line and the compile together.
const TIMEOUT: Duration = Duration::from_secs(120);
const STACK_BYTES: usize = 64 << 20;
/// Raft's heartbeats come first.
const NICENESS: i32 = 5;
/// A full pool at that niceness would outweigh the threads that serve agents and commands.
const NICENESS_WHEN_FULL: i32 = 15;

tokio::task_local! {
    /// Whether a pillar template is waiting for this work. A compile within it would never end.
    pub static ASKED_BY_PILLAR: bool;
}

pub struct Pool(Arc<Semaphore>);

impl Default for Pool {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(COMPILES_MAX)))
    }
}

/// From the current revision, with default settings.
pub async fn current(node: &Arc<Node>, id: &str, grains: Map) -> Result<Map, Status> {
    compile(node, id, PillarQuery { grains, ..PillarQuery::default() }, &content::current_pins(node)?).await
}

pub async fn compile(node: &Arc<Node>, id: &str, query: PillarQuery, pins: &Pins) -> Result<Map, Status> {
    in_pool(node, id, || Ok(query), pins, brine_sls::pillar::for_agent).await
}

/// The query is made when its turn comes: a whole fleet may wait in line, and decoded grains are large.
pub async fn in_pool(
    node: &Arc<Node>,
    id: &str,
    query: impl FnOnce() -> Result<PillarQuery, Status> + Send + 'static,
    pins: &Pins,
    work: PillarWork,
) -> Result<Map, Status> {
    if ASKED_BY_PILLAR.try_get().unwrap_or(false) {
        return Err(Status::failed_precondition("a pillar template cannot ask for pillar, or target by it"));
    }
    let fleet = Some(OnMaster::fleet(node.clone(), Some(id), format!("pillar@{id}")));
    let pillar_roots = content::open(node, Tree::Pillar, &pins.pillar).await?;
    let file_roots = content::open(node, Tree::Files, &pins.files).await?;
    let sources = PillarSources { pillar_roots, file_roots, fleet };
    let (settings, agent) = (node.settings.clone(), id.to_owned());
    let compiled = async {
        let turn = node.pillar.0.clone().acquire_owned().await.map_err(std::io::Error::other)?;
        let niceness = if node.pillar.0.available_permits() == 0 { NICENESS_WHEN_FULL } else { NICENESS };
        let (done, pillar) = oneshot::channel();
        std::thread::Builder::new().name("pillar".into()).stack_size(STACK_BYTES).spawn(move || {
            // On Linux this applies to the calling thread alone.
            _ = rustix::process::setpriority_process(None, niceness);
            let compile = |query| brine_modules::compile_pillar(&settings, &agent, &query, sources, work);
            _ = done.send(query().map(compile));
            drop(turn);
        })?;
        pillar.await.map_err(|_| {
            Status::internal(format!("compiling the pillar of {id} failed; see the master's log"))
        })?
    };
    tokio::time::timeout(TIMEOUT, compiled).await.map_err(|_| {
        Status::deadline_exceeded(format!(
            "the pillar of {id} was not compiled in {TIMEOUT:?}; a template may be stuck"
        ))
    })?
}

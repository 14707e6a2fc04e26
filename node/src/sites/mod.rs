//! This site among others. Every master is in the mesh and answers calls. The leader makes the calls to parents.

mod atlas;
mod beacons;
mod calls;
mod census;
mod children;
mod detours;
mod enrolment;
mod inherit;
mod intake;
mod joining;
mod options;
mod orders;
mod profile;
mod reports;
mod rising;
pub mod roll;
mod status;
mod tidings;
mod trace;
mod uplink;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use brine_mesh::Mesh;
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::site_command::Change;
use brine_proto::wire::{Acknowledge, ForgetReceipts, SiteCommand};
use brine_store::ReadSites;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tonic::Status;

pub use atlas::atlas;
pub use calls::ask_for_matches;
pub use children::welcome;
pub use inherit::{fetch_from_parent, inherits};
pub use options::Options;
pub use profile::Site;
pub use status::report;
pub use tidings::{Reach, reach};
pub use trace::trace;

use crate::node::Node;

/// The feature level that sites need.
pub const LEVEL: u32 = 2;
const SWEPT_AT_ONCE: usize = 10_000;

pub struct Sites {
    options: Options,
    /// A master that has no parent or child opens no port.
    mesh: OnceLock<Mesh>,
    atlas: Mutex<Arc<atlas::Atlas>>,
    tidings: Mutex<tidings::Tidings>,
    /// By the parents' tags. Only the leader has any.
    uplinks: Mutex<HashMap<u64, Arc<uplink::Uplink>>>,
    /// What is wrong at each entry of `syndic_master`.
    troubles: Mutex<BTreeMap<String, String>>,
    dropped: Mutex<BTreeMap<&'static str, u64>>,
    intake: intake::Intake,
    /// Held while bodies come from the parent.
    inheriting: tokio::sync::Mutex<()>,
    fetching_for_child: Arc<tokio::sync::Mutex<()>>,
}

/// Why a message from another site was not acted on.
#[derive(Clone, Copy)]
enum Fault {
    Forged,
    Replayed,
}

impl Sites {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            mesh: OnceLock::new(),
            atlas: Mutex::default(),
            tidings: Mutex::default(),
            uplinks: Mutex::default(),
            troubles: Mutex::default(),
            dropped: Mutex::new([("forged", 0), ("replayed", 0)].into()),
            intake: intake::Intake::default(),
            inheriting: tokio::sync::Mutex::default(),
            fetching_for_child: Arc::default(),
        }
    }

    /// This site's name.
    pub fn name(&self) -> &str {
        &self.options.name
    }

    fn mesh(&self) -> Result<&Mesh, Status> {
        self.mesh.get().ok_or_else(|| Status::unavailable("this master has not joined the mesh yet"))
    }

    fn count(&self, fault: Fault, messages: u64) {
        let kind = match fault {
            Fault::Forged => "forged",
            Fault::Replayed => "replayed",
        };
        *self.dropped.lock().entry(kind).or_default() += messages;
    }

    /// What this master has turned away since it started, by kind. Empty outside a mesh.
    pub fn dropped(&self) -> BTreeMap<String, u64> {
        let Some(mesh) = self.mesh.get() else { return BTreeMap::new() };
        let by_mesh = [("oversized", mesh.oversized_dropped()), ("strangers", mesh.strangers_refused())];
        self.dropped
            .lock()
            .clone()
            .into_iter()
            .chain(by_mesh)
            .map(|(kind, count)| (kind.to_owned(), count))
            .collect()
    }
}

pub async fn take_part(node: Arc<Node>) -> Result<()> {
    joining::await_need(&node).await?;
    let (events, driver) = joining::start_mesh(&node).await?;
    let mut tasks = JoinSet::new();
    tasks.spawn(async {
        driver.await;
        Ok(())
    });
    tasks.spawn(calls::serve(node.clone(), events));
    tasks.spawn(joining::stay_listed(node.clone()));
    tasks.spawn(uplink::lead(node.clone()));
    tasks.spawn(beacons::send_forever(node.clone()));
    for address in node.sites.options.parents.clone() {
        tasks.spawn(enrolment::knock_forever(node.clone(), address));
    }
    tasks.join_next().await.unwrap_or(Ok(Ok(())))?
}

async fn commit(node: &Node, change: Change) -> Result<Option<Answer>, Status> {
    node.act(Action::Site(SiteCommand { change: Some(change) })).await
}

/// The leader's chore: dropping old receipts, and the notices for parents that no master's settings name any more.
pub async fn sweep(node: &Node, now: u64) -> Result<(), Status> {
    let mut receipts = node.read(|view| view.old_receipts(SWEPT_AT_ONCE)).await?;
    receipts.retain(|receipt| receipt.until < now);
    if !receipts.is_empty() {
        commit(node, Change::ForgetReceipts(ForgetReceipts { receipts })).await?;
    }
    let atlas = atlas(node)?;
    let is_gone = |tag: &u64| !atlas.posts.is_empty() && atlas.parent(*tag).is_none();
    for parent in node.view().parents_owed()?.into_iter().filter(is_gone) {
        let notices = node.read(move |view| view.notices(parent, 0, SWEPT_AT_ONCE)).await?;
        let numbers = notices.into_iter().map(|(number, _)| number).collect();
        commit(node, Change::NoticesSent(Acknowledge { parent, numbers, child: String::new() })).await?;
    }
    Ok(())
}

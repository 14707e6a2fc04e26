//! File roots and pillar roots as replicated revisions. The two trees are kept apart throughout.

mod folders;
pub mod git;
pub mod layers;
mod mending;
mod pace;
mod pull;
mod replication;
mod revisions;
mod scan;
mod standing;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use brine_proto::bodies::{BODIES_PER_REQUEST, Bodies};
use brine_proto::wire::{BodiesRequest, FolderStatus, Pins, Tree};
use brine_proto::{Hash, Settings};
use brine_sls::Files;
use brine_store::Read;
use parking_lot::Mutex;
use tonic::Status;

pub use folders::{
    glance, prepare, publish, sync, sync_everywhere, sync_for_agent, sync_unhurried, watch_folders,
};
pub use mending::{Stock, distinct, scrub};
pub use pull::pull;
pub use replication::{hold, holds_everything, keep_bodies, open, pins_in_use};
pub use revisions::{Author, adopt, roll_back};

use crate::node::Node;

pub struct Content {
    files: Shelf,
    pillar: Shelf,
}

/// All that this master holds of one tree.
pub struct Shelf {
    tree: Tree,
    /// Files and manifests.
    pub bodies: Bodies,
    /// A second copy of each manifest whose bodies are all here and synced.
    complete: Bodies,
    /// Held while bodies are added or deleted.
    stocking: tokio::sync::Mutex<()>,
    /// The revision opened last.
    opened: Mutex<Option<(Hash, Arc<dyn Files>)>>,
    folders: tokio::sync::Mutex<folders::Folders>,
    agents_turn: tokio::sync::Mutex<()>,
    pace: pace::Pace,
    status: Mutex<FolderStatus>,
    home: PathBuf,
    pub git: git::Git,
}

impl Content {
    pub fn open(settings: &Settings, data_dir: &Path) -> Result<Self> {
        check_roots(settings)?;
        let shelf = |tree: Tree| {
            let home = Stock::home(data_dir, tree);
            Shelf::open(tree, home.clone(), git::Git::read(settings, tree)?)
                .with_context(|| format!("cannot open {}", home.display()))
        };
        Ok(Self { files: shelf(Tree::Files)?, pillar: shelf(Tree::Pillar)? })
    }

    pub fn shelf(&self, tree: Tree) -> &Shelf {
        match tree {
            Tree::Files => &self.files,
            Tree::Pillar => &self.pillar,
        }
    }
}

impl Shelf {
    fn open(tree: Tree, home: PathBuf, git: git::Git) -> io::Result<Self> {
        let shelf = Self {
            tree,
            bodies: Bodies::open(home.join("bodies"))?,
            complete: Bodies::open(home.join("complete"))?,
            stocking: tokio::sync::Mutex::default(),
            opened: Mutex::default(),
            folders: folders::Folders::load(home.join("base"))?.into(),
            agents_turn: Default::default(),
            pace: pace::Pace::default(),
            status: Mutex::new(FolderStatus { tree: tree.into(), ..FolderStatus::default() }),
            home,
            git,
        };
        shelf.home.ancestors().take(3).try_for_each(brine_proto::disk::sync_dir)?;
        Ok(shelf)
    }

    pub fn status(&self) -> FolderStatus {
        self.status.lock().clone()
    }

    async fn stocking(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let _waiting = self.pace.hurry();
        self.stocking.lock().await
    }

    fn stock(&self) -> Stock {
        Stock { bodies: self.bodies.clone(), complete: self.complete.clone() }
    }

    /// Records that every body of a manifest is here.
    fn mark_complete(&self, manifest: Hash) -> io::Result<()> {
        self.bodies.sync()?;
        self.complete.insert(manifest, std::fs::File::open(self.bodies.path(manifest))?)?;
        self.complete.sync()
    }
}

pub fn check_roots(settings: &Settings) -> Result<()> {
    Ok(brine_proto::wire::TREES.into_iter().try_for_each(|tree| scan::roots(settings, tree).map(drop))?)
}

pub fn current_pins(node: &Node) -> Result<Pins, Status> {
    let pin = |tree| node.view().current_revision(tree).map(|revision| revision.unwrap_or_default().manifest);
    Ok(Pins { files: pin(Tree::Files)?, pillar: pin(Tree::Pillar)? })
}

pub fn hash(bytes: &[u8]) -> Result<Hash, Status> {
    Hash::from_slice(bytes).ok_or_else(|| Status::invalid_argument("a hash takes 32 bytes"))
}

pub fn hashes(request: &BodiesRequest) -> Result<Vec<Hash>, Status> {
    if request.hashes.len() > BODIES_PER_REQUEST {
        return Err(Status::out_of_range(format!("ask for at most {BODIES_PER_REQUEST} bodies at once")));
    }
    request.hashes.iter().map(|bytes| hash(bytes)).collect()
}

/// The setting that names a tree's folders.
fn setting(tree: Tree) -> &'static str {
    match tree {
        Tree::Files => "file_roots",
        Tree::Pillar => "pillar_roots",
    }
}

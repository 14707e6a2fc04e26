//! Keeping this master's folders and the cluster's revision in step.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{
    ContentChange, FolderBase, FolderState, FolderStatus, Layers, Mark, Revision, Tree, TreeRef,
};
use brine_proto::{Hash, disk};
use brine_raft::Lane;
use brine_store::Read;
use futures_util::future::join_all;
use prost::Message;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tonic::{Code, Status};

use super::revisions::{self, Author};
use super::scan::{self, Scan, Scanner};
use super::standing::{Found, Standing, judge};
use super::{layers, replication, setting};
use crate::node::{Node, blocking};
use crate::{masters, sites};

/// Folders are polled, which also works on NFS. A large tree is polled less often, to keep to a share of a core.
const POLL_INTERVAL_MIN: Duration = Duration::from_millis(500);
const POLL_INTERVAL_PER_SCAN_TIME: u32 = 20;
const POLL_INTERVAL_MAX: Duration = Duration::from_secs(30);
/// How often a sync starts again because the folders or the revision changed under it.
const TRIES_MAX: usize = 5;
const SCAN_TIMEOUT: Duration = Duration::from_secs(60);
const PEER_SYNC_TIMEOUT: Duration = Duration::from_secs(10);
const FILES_NAMED_MAX: usize = 10;

/// What this master remembers of its folders.
pub struct Folders {
    scanner: Arc<Mutex<Scanner>>,
    /// When the scan that began last is given up.
    scan_deadline: Instant,
    base: FolderBase,
    base_file: PathBuf,
    /// The tree at the last look. An edit has settled when two looks agree.
    last_seen: Option<Hash>,
    /// When the last completed sync began.
    synced_as_of: Option<Instant>,
}

impl Folders {
    pub(super) fn load(base_file: PathBuf) -> io::Result<Self> {
        let saved = disk::read_if_present(&base_file)?.unwrap_or_default();
        let base = FolderBase::decode(saved.as_slice()).unwrap_or_else(|_| {
            tracing::error!("{} is damaged, so the folders count as never seen before", base_file.display());
            FolderBase::default()
        });
        Ok(Self {
            scanner: Arc::default(),
            scan_deadline: Instant::now(),
            base,
            base_file,
            last_seen: None,
            synced_as_of: None,
        })
    }

    /// A scan of a hung mount never ends, so it is left to itself, and no other starts meanwhile.
    pub(super) async fn scan(&mut self, node: &Node, tree: Tree) -> io::Result<Arc<Scan>> {
        let too_slow = || io::Error::other(format!("the folders in {SCAN_TIMEOUT:?}; a mount may have hung"));
        let turn = self.scanner.clone().lock_owned();
        let patience = self.scan_deadline.saturating_duration_since(Instant::now());
        let mut scanner = timeout(patience, turn).await.map_err(|_| too_slow())?;
        self.scan_deadline = Instant::now() + SCAN_TIMEOUT;
        let (settings, pace) = (node.settings.clone(), node.content.shelf(tree).pace.clone());
        let scan = blocking(move || scanner.scan(&scan::roots(&settings, tree)?, &pace).map(Arc::new));
        timeout(SCAN_TIMEOUT, scan).await.map_err(|_| too_slow())?
    }

    /// Makes `scan` the tree against which edits are told.
    pub(super) async fn rebase(&mut self, scan: &Scan, current: Option<&Revision>) -> io::Result<()> {
        let in_step =
            current.and_then(layers::folders_mark).filter(|current| current.manifest[..] == scan.hash.0);
        let held = in_step.unwrap_or(Mark { manifest: scan.hash.into(), number: 0 });
        self.save(FolderBase { held: Some(held), proposed: None, populated: scan.populated.clone() }).await
    }

    async fn save(&mut self, base: FolderBase) -> io::Result<()> {
        if base != self.base {
            let (path, bytes) = (self.base_file.clone(), base.encode_to_vec());
            blocking(move || disk::write_durably(&path, &bytes)).await?;
            self.base = base;
        }
        Ok(())
    }

    fn judge(&self, scan: &Scan, current: Option<&Revision>) -> Standing {
        let has_files = scan.manifest.bodies().next().is_some();
        let found =
            Found { manifest: &scan.hash.0, has_files, roots: &scan.roots, populated: &scan.populated };
        judge(&self.base, &found, current.and_then(layers::folders_mark).as_ref())
    }

    async fn commit(
        &mut self,
        node: &Arc<Node>,
        tree: Tree,
        scan: &Arc<Scan>,
        over: Option<&Revision>,
        author: Author,
    ) -> Result<Revision, Status> {
        node.check_disk()?;
        replication::stock(node, tree, scan.clone()).await?;
        let held = over
            .and_then(layers::folders_mark)
            .filter(|current| self.base.proposed.as_ref() == Some(current));
        let proposed =
            Mark { manifest: scan.hash.into(), number: over.map_or(0, |current| current.number) + 1 };
        let (held, populated) = (held.or(self.base.held.clone()), self.base.populated.clone());
        self.save(FolderBase { held, proposed: Some(proposed.clone()), populated }).await?;
        let revision = match over.and_then(|current| current.layers.clone()) {
            Some(current) => {
                let changed =
                    Layers { folders: proposed.manifest, folders_number: proposed.number, ..current };
                layers::commit(node, tree, changed, over, author).await?
            }
            None => revisions::commit(node, tree, (scan.hash, &scan.manifest), None, over, author).await?,
        };
        self.rebase(scan, Some(&revision)).await?;
        Ok(revision)
    }

    /// Looks at the folders once, and commits them if that is a fast-forward.
    async fn look(
        &mut self,
        node: &Arc<Node>,
        tree: Tree,
        must_settle: bool,
    ) -> Result<(FolderState, String), Status> {
        if sites::inherits(node, tree) {
            return Ok((FolderState::Unused, "the parent's are inherited".to_owned()));
        }
        let current = node.view().current_revision(tree)?;
        let scan = match self.scan(node, tree).await {
            Ok(scan) => scan,
            Err(error) => return Ok((FolderState::Held, format!("cannot read {error}"))),
        };
        let has_settled = self.last_seen.replace(scan.hash) == Some(scan.hash);
        let standing = self.judge(&scan, current.as_ref());
        if standing == Standing::InStep || (self.base.held.is_none() && standing != Standing::FastForward) {
            self.rebase(&scan, current.as_ref()).await?;
        }
        let differences = async || {
            Ok::<_, Status>(name_some(&revisions::differences(node, current.as_ref(), &scan.manifest).await?))
        };
        Ok(match standing {
            Standing::InStep => (FolderState::InStep, String::new()),
            Standing::Unused => (FolderState::Unused, String::new()),
            Standing::Emptied(root) => (FolderState::Held, format!("{root} is missing or empty")),
            Standing::Stale => (FolderState::Stale, differences().await?),
            Standing::Diverged => (FolderState::Diverged, differences().await?),
            Standing::FastForward if must_settle && !has_settled => (FolderState::Edited, String::new()),
            Standing::FastForward => {
                self.commit(node, tree, &scan, current.as_ref(), Author::default()).await?;
                (FolderState::InStep, String::new())
            }
        })
    }
}

fn name_some(files: &[String]) -> String {
    let named = files[..files.len().min(FILES_NAMED_MAX)].join(", ");
    match files.len().saturating_sub(FILES_NAMED_MAX) {
        _ if files.is_empty() => "the list of environments".to_owned(),
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

async fn look_until_steady(
    node: &Arc<Node>,
    tree: Tree,
    asked: Instant,
    must_settle: bool,
) -> Result<FolderStatus, Status> {
    let shelf = node.content.shelf(tree);
    let mut folders = shelf.folders.lock().await;
    // Everyone who queued up behind one scan is served by the next.
    if folders.synced_as_of > Some(asked) {
        return Ok(shelf.status());
    }
    shelf.pace.begin_look();
    let (began, mut tries) = (Instant::now(), 1);
    let (state, detail) = loop {
        match folders.look(node, tree, must_settle).await {
            Err(status) if status.code() == Code::Aborted && tries < TRIES_MAX => node.barrier().await?,
            looked => break looked?,
        }
        tries += 1;
    };
    if !must_settle {
        folders.synced_as_of = Some(began);
    }
    let status = FolderStatus { tree: tree.into(), state: state.into(), detail };
    if std::mem::replace(&mut *shelf.status.lock(), status.clone()) != status && state == FolderState::Held {
        tracing::warn!("`{}` is not committed: {}", setting(tree), status.detail);
    }
    Ok(status)
}

/// Commits the folders as they are now, if that is a fast-forward. The caller has passed a barrier.
pub async fn sync(node: &Arc<Node>, tree: Tree) -> Result<FolderStatus, Status> {
    let shelf = node.content.shelf(tree);
    let _waiting = shelf.pace.hurry();
    shelf.git.await_first_fetch().await;
    look_until_steady(node, tree, Instant::now(), false).await
}

/// The same, in a line of its own, so that an operator's command waits behind one agent and not the fleet.
pub async fn sync_for_agent(node: &Arc<Node>, tree: Tree) -> Result<FolderStatus, Status> {
    let _waiting = node.content.shelf(tree).pace.hurry();
    sync_unhurried(node, tree).await
}

/// The same, for an agent that can wait some seconds for a large file.
pub async fn sync_unhurried(node: &Arc<Node>, tree: Tree) -> Result<FolderStatus, Status> {
    let shelf = node.content.shelf(tree);
    shelf.git.await_first_fetch().await;
    let asked = Instant::now();
    let _turn = shelf.agents_turn.lock().await;
    look_until_steady(node, tree, asked, false).await
}

/// Brings the folders' status up to date. An edit is committed only if it has settled.
pub async fn glance(node: &Arc<Node>, tree: Tree) -> Result<FolderStatus, Status> {
    let _waiting = node.content.shelf(tree).pace.hurry();
    look_until_steady(node, tree, Instant::now(), true).await
}

async fn sync_others(node: &Node, tree: Tree) -> Result<(), Status> {
    let reachable = node.presence.reachable_masters();
    let ask = async |other| {
        masters::client(node, &other, Lane::Control)?.sync_folders(TreeRef { tree: tree.into() }).await
    };
    let asked = masters::others(node).into_iter().filter(|other| reachable.contains(&other.id)).map(ask);
    _ = timeout(PEER_SYNC_TIMEOUT, join_all(asked)).await;
    node.barrier().await
}

/// Readies a tree for a job from a parent, whose operator may have edited any master's folders.
pub async fn sync_everywhere(node: &Arc<Node>, tree: Tree) -> Result<(), Status> {
    // Folders that cannot be committed are logged as they are watched, and must not hold up the parent's jobs.
    tokio::join!(sync(node, tree), sync_others(node, tree)).1
}

/// Readies a tree for a job through this master, and returns a warning for the operator if there is one.
pub async fn prepare(node: &Arc<Node>, tree: Tree) -> Result<Option<String>, Status> {
    let mut status = sync(node, tree).await?;
    if crate::automation::is_unattended() {
        return Ok(None);
    }
    if status.state() == FolderState::Diverged {
        // Masters that share a folder, or all pull at once, may each have missed a step that another saw.
        sync_others(node, tree).await?;
        status = sync(node, tree).await?;
    }
    let (setting, master) = (setting(tree), &node.options.id);
    match status.state() {
        FolderState::Diverged => Err(not_a_fast_forward(node, tree, &status.detail)),
        FolderState::Held => Ok(Some(format!(
            "`{setting}` on master {master} is not committed ({}), so the cluster's current revision is used",
            status.detail
        ))),
        _ => Ok(None),
    }
}

fn not_a_fast_forward(node: &Node, tree: Tree, differing: &str) -> Status {
    Status::failed_precondition(format!(
        "`{}` on master {} has been edited, and is not based on the cluster's current revision. They differ in: \
         {differing}\nhint: `brine content pull` takes the cluster's files, and keeps a copy of yours; `brine \
         content publish --force` replaces the cluster's files with yours",
        setting(tree),
        node.options.id
    ))
}

/// `brine content publish`.
pub async fn publish(
    node: &Arc<Node>,
    tree: Tree,
    author: Author,
    force: bool,
) -> Result<ContentChange, Status> {
    if sites::inherits(node, tree) {
        let (revision, notes) = (node.view().current_revision(tree)?, vec![revisions::INHERITED.to_owned()]);
        return Ok(ContentChange { tree: tree.into(), revision, changed: vec![], notes });
    }
    let shelf = node.content.shelf(tree);
    let (_waiting, mut folders) = (shelf.pace.hurry(), shelf.folders.lock().await);
    let (setting, current) = (setting(tree), node.view().current_revision(tree)?);
    let scan = folders.scan(node, tree).await;
    let scan =
        scan.map_err(|error| Status::failed_precondition(format!("`{setting}`: cannot read {error}")))?;
    let changed = revisions::differences(node, current.as_ref(), &scan.manifest).await?;
    let unchanged = |notes: Vec<String>| ContentChange {
        tree: tree.into(),
        revision: current.clone(),
        changed: vec![],
        notes,
    };
    let revision = match folders.judge(&scan, current.as_ref()) {
        Standing::InStep => return Ok(unchanged(vec![])),
        // Forcing one tree must not wipe the other, of which this master never had a copy.
        Standing::Unused => return Ok(unchanged(vec![format!("`{setting}` has no files on this master")])),
        Standing::Emptied(root) if !force => {
            let advice = "if that is meant, run `brine content publish --force`";
            return Err(Status::failed_precondition(format!("{root} is missing or empty; {advice}")));
        }
        Standing::Stale | Standing::Diverged if !force => {
            return Err(not_a_fast_forward(node, tree, &name_some(&changed)));
        }
        standing => {
            let note = if standing == Standing::FastForward { "" } else { "forced" };
            folders
                .commit(node, tree, &scan, current.as_ref(), Author { note: note.to_owned(), ..author })
                .await?
        }
    };
    Ok(ContentChange { tree: tree.into(), revision: Some(revision), changed, notes: vec![] })
}

/// Commits edits once they have settled, with no job to prompt it.
pub async fn watch_folders(node: Arc<Node>, tree: Tree) -> anyhow::Result<()> {
    let (mut revisions, mut trouble) = (node.hub.revisions.subscribe(), String::new());
    loop {
        let began = Instant::now();
        if node.cluster.has_quorum() {
            let looked = look_until_steady(&node, tree, began, true).await;
            let now = looked.err().map(|status| status.message().to_owned());
            if let Some(now) = now.as_ref().filter(|now| **now != trouble) {
                tracing::warn!("cannot commit `{}`: {now}", setting(tree));
            }
            trouble = now.unwrap_or_default();
        }
        let worked = began.elapsed().saturating_sub(node.content.shelf(tree).pace.rested());
        let interval = (worked * POLL_INTERVAL_PER_SCAN_TIME).clamp(POLL_INTERVAL_MIN, POLL_INTERVAL_MAX);
        // A new revision is looked at straight away, to catch a folder in step with it before the next edit.
        _ = timeout(interval, revisions.changed()).await;
    }
}

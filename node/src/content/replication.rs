//! Bodies move between masters beside the log: onto a majority before their revision is committed, and onto
//! the rest afterwards.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::Hash;
use brine_proto::bodies::BODIES_PER_REQUEST;
use brine_proto::manifest::Manifest;
use brine_proto::net::describe;
use brine_proto::wire::{self, BodiesRequest, HoldRequest, Member, TREES, Tree};
use brine_raft::Lane;
use brine_sls::Files;
use brine_sls::revision::{BodySource, Revision};
use brine_store::{Read, View};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout};
use tonic::{Code, Status};

use super::scan::Scan;
use super::{Shelf, hash, mending};
use crate::node::{Node, blocking};
use crate::{masters, sites};

const RETRY_INTERVAL: Duration = Duration::from_secs(2);
const COLLECT_INTERVAL: Duration = Duration::from_secs(300);
/// Bodies newer than this may belong to a revision that is about to be committed.
const COLLECT_GRACE: Duration = Duration::from_secs(3600);

/// Copies a scan's files onto the shelf.
pub async fn stock(node: &Arc<Node>, tree: Tree, scan: Arc<Scan>) -> Result<(), Status> {
    let (_stocking, stocker) = (node.content.shelf(tree).stocking().await, node.clone());
    let copy = move || {
        let shelf = stocker.content.shelf(tree);
        for ((env, path), place) in &scan.places {
            if let Some(hash) = scan
                .manifest
                .get(env, path)
                .and_then(|item| item.body)
                .filter(|hash| !shelf.bodies.has(*hash))
            {
                let copied = shelf.pace.open(place).and_then(|file| shelf.bodies.insert(hash, file));
                copied
                    .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", place.display())))?;
            }
        }
        shelf.bodies.insert(scan.hash, scan.manifest.encode().as_slice())?;
        shelf.mark_complete(scan.hash)
    };
    blocking(copy).await.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::NotFound => {
            Status::aborted(format!("a file changed while it was being committed: {error}"))
        }
        _ => Status::resource_exhausted(format!("cannot store {error}")),
    })
}

/// Returns once a majority holds a manifest that this master holds. The others go on fetching.
pub async fn spread(node: &Arc<Node>, tree: Tree, manifest: Hash) -> Result<(), Status> {
    let me = node.cluster.me().id;
    let ask = |other: Member| {
        let (client, request) = (
            masters::client(node, &other, Lane::Transfer),
            HoldRequest { tree: tree.into(), manifest: manifest.into(), source: me, target: other.id },
        );
        tokio::spawn(async move { (other, async { client?.hold(request).await }.await) })
    };
    let mut asked: FuturesUnordered<_> = masters::others(node).into_iter().map(ask).collect();
    let (mut holders, mut troubles) = (BTreeSet::from([me]), Vec::new());
    while node.cluster.roster().spare(&holders).is_none() {
        match asked.next().await.transpose().map_err(io::Error::from)? {
            Some((other, Ok(_))) => _ = holders.insert(other.id),
            Some((other, Err(status))) => troubles.push(format!("{}: {}", other.name, describe(&status))),
            None => {
                let troubles = troubles.join("; ");
                return Err(Status::unavailable(format!(
                    "the {tree} tree did not reach a majority of masters: {troubles}"
                )));
            }
        }
    }
    Ok(())
}

/// Fetches what this master lacks of a manifest, from `source` if it can.
pub async fn hold(node: &Arc<Node>, tree: Tree, hash: Hash, source: Option<u64>) -> Result<(), Status> {
    let shelf = node.content.shelf(tree);
    if source.is_none() && shelf.complete.has(hash) {
        return Ok(());
    }
    let _stocking = shelf.stocking().await;
    if shelf.complete.touch(hash) {
        return Ok(());
    }
    let bodies: BTreeSet<_> = load(node, shelf, hash, source).await?.bodies().collect();
    for batch in Vec::from_iter(bodies).chunks(BODIES_PER_REQUEST) {
        fetch(node, shelf, hash, batch, source).await?;
    }
    let node = node.clone();
    Ok(blocking(move || node.content.shelf(tree).mark_complete(hash)).await?)
}

/// The same for a revision, with the layers that it is merged from.
pub async fn hold_revision(node: &Arc<Node>, revision: &wire::Revision) -> Result<(), Status> {
    for manifest in Vec::from_iter(revision.manifests()) {
        hold(node, revision.tree(), hash(manifest)?, None).await?;
    }
    Ok(())
}

/// A manifest alone, with no wait for its bodies.
pub async fn manifest(node: &Node, tree: Tree, hash: Hash) -> Result<Manifest, Status> {
    load(node, node.content.shelf(tree), hash, None).await
}

async fn load(node: &Node, shelf: &Shelf, hash: Hash, source: Option<u64>) -> Result<Manifest, Status> {
    let (bodies, checker) = (shelf.bodies.clone(), shelf.bodies.clone());
    blocking(move || Ok(checker.has(hash) && checker.verify(hash))).await?;
    fetch(node, shelf, hash, &[hash], source).await?;
    blocking(move || bodies.manifest(hash))
        .await
        .map_err(|error| Status::data_loss(format!("manifest {hash}: {error}")))
}

async fn fetch(
    node: &Node,
    shelf: &Shelf,
    manifest: Hash,
    hashes: &[Hash],
    mut source: Option<u64>,
) -> Result<(), Status> {
    let (mut others, mut troubles) = (masters::others(node), Vec::new());
    if sites::inherits(node, shelf.tree) && !hashes.iter().all(|hash| shelf.bodies.has(*hash)) {
        match inherit(node, manifest, hashes).await {
            Ok(leader) => source = Some(leader),
            Err(status) => troubles.push(format!("the parent: {}", describe(&status))),
        }
    }
    others.sort_by_key(|other| Some(other.id) != source);
    let mut others = others.into_iter();
    loop {
        let missing: Vec<Hash> = hashes.iter().copied().filter(|hash| !shelf.bodies.has(*hash)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        node.check_disk()?;
        let Some(other) = others.next() else {
            let (tree, troubles) = (shelf.tree, troubles.join("; "));
            return Err(Status::unavailable(format!(
                "no master can supply the {tree} tree {manifest:.12}: {troubles}"
            )));
        };
        let transfer = async {
            let request = BodiesRequest::new(shelf.tree, manifest.into(), &missing);
            let chunks = masters::client(node, &other, Lane::Transfer)?.bodies(request).await?;
            shelf.bodies.receive(missing, chunks.into_inner()).await
        };
        match transfer.await {
            Err(status) if status.code() == Code::ResourceExhausted => return Err(status),
            Err(status) => troubles.push(format!("{}: {}", other.name, describe(&status))),
            Ok(()) => {}
        }
    }
}

/// Has the leader fetch bodies from the parent, and returns the leader's id.
async fn inherit(node: &Node, manifest: Hash, hashes: &[Hash]) -> Result<u64, Status> {
    let roster = node.cluster.roster();
    let leader = roster.leader.and_then(|id| roster.members.get(&id)).ok_or_else(|| node.no_quorum())?;
    if leader.id == node.cluster.me().id {
        sites::fetch_from_parent(node, manifest, hashes).await?;
    } else {
        let request =
            HoldRequest { tree: Tree::Files.into(), manifest: manifest.into(), source: 0, target: leader.id };
        masters::client(node, leader, Lane::Transfer)?.hold(request).await?;
    }
    Ok(leader.id)
}

/// The tree that a pin names. Its reads block, and fetch bodies that have not reached this master yet.
pub async fn open(node: &Arc<Node>, tree: Tree, pin: &[u8]) -> Result<Arc<dyn Files>, Status> {
    let (shelf, pinned) = (node.content.shelf(tree), Hash::from_slice(pin));
    if let Some((_, files)) = shelf.opened.lock().as_ref().filter(|(hash, _)| Some(*hash) == pinned) {
        return Ok(files.clone());
    }
    let (hash, manifest) = match pinned {
        Some(hash) => (hash, manifest(node, tree, hash).await?),
        None => (Hash::of(&[]), Manifest::empty()),
    };
    let bodies = OnShelf { node: node.clone(), tree, manifest: hash, runtime: Handle::current() };
    Ok(shelf.opened.lock().insert((hash, Arc::new(Revision { manifest, bodies }))).1.clone())
}

struct OnShelf {
    node: Arc<Node>,
    tree: Tree,
    manifest: Hash,
    runtime: Handle,
}

impl BodySource for OnShelf {
    fn obtain(&self, hashes: &[Hash]) -> io::Result<()> {
        let shelf = self.node.content.shelf(self.tree);
        let lacking: Vec<_> = hashes.iter().copied().filter(|hash| !shelf.bodies.verify(*hash)).collect();
        let fetched = fetch(&self.node, shelf, self.manifest, &lacking, None);
        self.runtime.block_on(fetched).map_err(|status| io::Error::other(describe(&status)))
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.node.content.shelf(self.tree).bodies.path(hash)
    }
}

/// Whether this master could stand in for any other as a source of content.
pub fn holds_everything(node: &Node) -> bool {
    let holds_tree = |tree| {
        let is_here = |pin: &[u8]| {
            Hash::from_slice(pin).is_some_and(|hash| node.content.shelf(tree).complete.has(hash))
        };
        node.view()
            .revisions(tree)
            .is_ok_and(|kept| kept.iter().flat_map(|revision| revision.manifests()).all(|pin| is_here(pin)))
    };
    node.cluster.is_current() && TREES.into_iter().all(holds_tree)
}

/// Fetches every kept revision, and deletes the bodies that nothing needs any more.
pub async fn keep_bodies(node: Arc<Node>, tree: Tree) -> anyhow::Result<()> {
    let (mut revisions, mut collected) = (node.hub.revisions.subscribe(), Instant::now());
    loop {
        let mut has_all = node.cluster.is_current();
        if node.content.shelf(tree).bodies.take_loss() {
            let troubles = mending::mend(&node, tree).await.unwrap_or_else(|status| vec![describe(&status)]);
            troubles.iter().for_each(|trouble| tracing::error!("cannot mend the {tree} tree: {trouble}"));
        }
        for revision in node.view().revisions(tree)?.iter().rev() {
            if let Err(status) = hold_revision(&node, revision).await {
                tracing::info!("revision {} is not here yet: {}", revision.number, status.message());
                has_all = false;
            }
        }
        if has_all && collected.elapsed() > COLLECT_INTERVAL {
            let (_stocking, collector) = (node.content.shelf(tree).stocking().await, node.clone());
            if let Err(error) = blocking(move || collect(&collector, tree)).await {
                tracing::warn!("cannot delete unused bodies of the {tree} tree: {error}");
            }
            collected = Instant::now();
        }
        _ = timeout(RETRY_INTERVAL, revisions.changed()).await;
    }
}

/// The manifests of the kept revisions and of the open jobs.
pub fn pins_in_use(view: &View, tree: Tree) -> io::Result<Vec<Bytes>> {
    let mut pins: Vec<_> =
        view.revisions(tree)?.iter().flat_map(|revision| revision.manifests()).cloned().collect();
    let jobs = view.open_jobs()?.into_iter().map(|jid| view.job(jid));
    for job in jobs.chain(brine_store::ReadAutomation::open_runs(view)?.into_iter().map(|run| Ok(run.job))) {
        let job_pins = job?.and_then(|job| job.pins).unwrap_or_default();
        pins.push(if tree == Tree::Files { job_pins.files } else { job_pins.pillar });
    }
    Ok(pins)
}

fn collect(node: &Node, tree: Tree) -> io::Result<()> {
    let pins = pins_in_use(&node.view(), tree)?;
    node.content
        .shelf(tree)
        .keep_only(&pins.iter().filter_map(|pin| Hash::from_slice(pin)).collect(), COLLECT_GRACE)
}

impl Shelf {
    /// Deletes what is older than `grace` and belongs neither to `manifests` nor to a newer manifest.
    fn keep_only(&self, manifests: &HashSet<Hash>, grace: Duration) -> io::Result<()> {
        let wanted: HashSet<_> = manifests.iter().map(|hash| self.complete.path(*hash)).collect();
        let mut needed = HashSet::new();
        for (path, age) in self.complete.ages()? {
            if age >= grace && !wanted.contains(&path) {
                fs::remove_file(path)?;
            } else {
                let bytes = fs::read(path)?;
                let bodies = Manifest::decode(&bytes)?.bodies().chain([Hash::of(&bytes)]).collect::<Vec<_>>();
                needed.extend(bodies.into_iter().map(|hash| self.bodies.path(hash)));
            }
        }
        // A manifest stops counting as complete before any of its bodies goes.
        self.complete.sync()?;
        let unneeded =
            self.bodies.ages()?.into_iter().filter(|(path, age)| *age >= grace && !needed.contains(path));
        unneeded.map(|(path, _)| path).try_for_each(fs::remove_file)
    }
}

#[cfg(test)]
mod tests {
    use brine_proto::manifest::Item;

    use super::*;

    fn stock_revision(shelf: &Shelf, contents: &[&str]) -> Hash {
        let mut manifest = Manifest::empty();
        for content in contents {
            let body = Hash::of(content.as_bytes());
            shelf.bodies.insert(body, content.as_bytes()).unwrap();
            manifest.envs[0]
                .insert((*content).to_owned(), Item { body: Some(body), size: 0, mode: 0, link: None });
        }
        let hash = Hash::of(&manifest.encode());
        shelf.bodies.insert(hash, manifest.encode().as_slice()).unwrap();
        shelf.mark_complete(hash).unwrap();
        hash
    }

    #[test]
    fn bodies_go_only_when_no_kept_or_recent_revision_needs_them() {
        let folder = tempfile::tempdir().unwrap();
        let git = crate::content::git::Git::read(&Default::default(), Tree::Files).unwrap();
        let shelf = Shelf::open(Tree::Files, folder.path().join("content/files"), git).unwrap();
        let (old, kept) =
            (stock_revision(&shelf, &["shared", "dropped"]), stock_revision(&shelf, &["shared"]));

        shelf.keep_only(&[kept].into(), COLLECT_GRACE).unwrap();
        assert!(shelf.complete.has(old) && shelf.bodies.has(Hash::of(b"dropped")));
        shelf.keep_only(&[kept].into(), Duration::ZERO).unwrap();
        assert!(!shelf.complete.has(old) && !shelf.bodies.has(Hash::of(b"dropped")));
        assert!(shelf.bodies.has(kept) && shelf.bodies.has(Hash::of(b"shared")));
    }
}

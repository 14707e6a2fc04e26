//! Committing a revision, and going back to an earlier one.

use std::sync::Arc;

use brine_proto::Hash;
use brine_proto::manifest::{HIDDEN_ENV, Manifest};
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{Command, CommitRevision, ContentChange, Layers, Revision, Tree};
use brine_store::Read;
use bytes::Bytes;
use tonic::Status;

use super::{hash, layers, replication};
use crate::node::{Node, unexpected_outcome};

pub const INHERITED: &str =
    "the file roots are the parent's, by `syndic_inherit_file_roots`; change them there";

/// Who asked for a revision. It is empty for an automatic one.
#[derive(Default)]
pub struct Author {
    pub request_id: Bytes,
    pub user: String,
    pub note: String,
}

/// Makes a manifest, whose bodies this master holds, the current revision in place of `over`.
pub async fn commit(
    node: &Arc<Node>,
    tree: Tree,
    (hash, manifest): (Hash, &Manifest),
    layers: Option<Layers>,
    over: Option<&Revision>,
    author: Author,
) -> Result<Revision, Status> {
    let revision = Revision {
        tree: tree.into(),
        manifest: hash.into(),
        master: node.options.id.clone(),
        user: author.user,
        note: author.note,
        files: manifest.bodies().count() as u64,
        bytes: manifest.items().map(|(_, _, item)| item.size).sum(),
        layers,
        ..Revision::default()
    };
    for manifest in Vec::from_iter(revision.manifests()) {
        replication::spread(node, tree, super::hash(manifest)?).await?;
    }
    let (replaces, keep) = (over.map_or(0, |current| current.number), node.options.content_revisions);
    let action = Action::CommitRevision(CommitRevision { revision: Some(revision), replaces, keep });
    let command = Command { request_id: author.request_id, speaker: None, action: Some(action) };
    let Some(Answer::Revision(revision)) = node.commit(&command).await? else {
        return Err(unexpected_outcome());
    };
    tracing::info!("committed revision {} of the {tree} tree", revision.number);
    node.barrier().await?;
    Ok(revision)
}

/// Fetches a manifest that another site has made, and commits it.
pub async fn adopt(
    node: &Arc<Node>,
    tree: Tree,
    hash: Hash,
    over: Option<&Revision>,
    note: String,
) -> Result<(), Status> {
    replication::hold(node, tree, hash, None).await?;
    let manifest = replication::manifest(node, tree, hash).await?;
    commit(node, tree, (hash, &manifest), None, over, Author { note, ..Author::default() }).await.map(drop)
}

async fn manifest_of(node: &Arc<Node>, revision: Option<&Revision>) -> Result<Manifest, Status> {
    match revision {
        Some(revision) => replication::manifest(node, revision.tree(), hash(&revision.manifest)?).await,
        None => Ok(Manifest::default()),
    }
}

/// The part of a revision that came from a master's folders.
pub async fn folders_of(node: &Node, revision: Option<&Revision>) -> Result<Manifest, Status> {
    layers::manifest(node, revision.map_or(Tree::Files, Revision::tree), &layers::of(revision).folders).await
}

/// How folders differ from that part.
pub async fn differences(
    node: &Arc<Node>,
    revision: Option<&Revision>,
    other: &Manifest,
) -> Result<Vec<String>, Status> {
    Ok(folders_of(node, revision).await?.differences(other))
}

/// Commits an earlier revision's files as a new revision. The masters' folders are then stale.
pub async fn roll_back(
    node: &Arc<Node>,
    tree: Tree,
    number: Option<u64>,
    author: Author,
) -> Result<ContentChange, Status> {
    if crate::sites::inherits(node, tree) {
        return Err(Status::failed_precondition(INHERITED));
    }
    let mut change = ContentChange { tree: tree.into(), ..ContentChange::default() };
    if let Some(Answer::Revision(revision)) = node.view().past_outcome(&author.request_id)? {
        return Ok(ContentChange { revision: Some(revision), ..change });
    }
    let kept = node.view().revisions(tree)?;
    let current =
        kept.last().ok_or_else(|| Status::not_found(format!("the {tree} tree has no revisions")))?;
    let number = number.unwrap_or(current.number - 1);
    let earlier = kept.iter().find(|revision| revision.number == number).ok_or_else(|| {
        let (first, last) = (kept[0].number, current.number);
        Status::not_found(format!(
            "the {tree} tree has no revision {number}; revisions {first} to {last} are kept"
        ))
    })?;
    change.revision = Some(current.clone());
    if earlier.manifest != current.manifest {
        let (hash, manifest) = (hash(&earlier.manifest)?, manifest_of(node, Some(earlier)).await?);
        replication::hold_revision(node, earlier).await?;
        let changed = manifest_of(node, Some(current)).await?.differences(&manifest);
        change.changed = changed.iter().map(|path| path.replace(HIDDEN_ENV, "/")).collect();
        let (then, now) = (layers::of(Some(earlier)), layers::of(Some(current)));
        // Folders that the rollback does not touch stay in step.
        let folders_number =
            if then.folders == now.folders { now.folders_number } else { current.number + 1 };
        let layers = Layers { folders_number, fetched: now.fetched, precedence: now.precedence, ..then };
        let layers = current.layers.is_some().then_some(layers);
        let author = Author { note: format!("rollback to {number}"), ..author };
        change.revision = Some(commit(node, tree, (hash, &manifest), layers, Some(current), author).await?);
    }
    Ok(change)
}

//! A revision that is merged from a master's folders and from git. Each layer changes without the other.

use std::collections::BTreeMap;
use std::sync::Arc;

use brine_proto::Hash;
use brine_proto::manifest::{HIDDEN_ENV, Manifest};
use brine_proto::wire::{Layers, Mark, Precedence, Revision, Tree};
use brine_store::Read;
use tonic::Status;

use super::revisions::{self, Author};
use super::{hash, replication};
use crate::node::{Node, blocking};

/// The folders' part of a revision, which is what the fast-forward rule is about. `None` if it has none.
pub fn folders_mark(revision: &Revision) -> Option<Mark> {
    let Layers { folders, folders_number, .. } = of(Some(revision));
    (!folders.is_empty()).then_some(Mark { manifest: folders, number: folders_number })
}

/// The layers of any revision, or of none.
pub fn of(revision: Option<&Revision>) -> Layers {
    let Some(Revision { manifest, number, layers, .. }) = revision else { return Layers::default() };
    layers.clone().unwrap_or(Layers {
        folders: manifest.clone(),
        folders_number: *number,
        ..Layers::default()
    })
}

/// A layer's manifest, without its bodies.
pub async fn manifest(node: &Node, tree: Tree, layer: &[u8]) -> Result<Manifest, Status> {
    if layer.is_empty() {
        Ok(Manifest::default())
    } else {
        replication::manifest(node, tree, hash(layer)?).await
    }
}

/// Puts a manifest whose bodies are all here on the shelf.
pub async fn shelve(node: &Arc<Node>, tree: Tree, manifest: &Manifest) -> Result<Hash, Status> {
    let (bytes, stocker) = (manifest.encode(), node.clone());
    let (hash, _stocking) = (Hash::of(&bytes), node.content.shelf(tree).stocking().await);
    blocking(move || {
        let shelf = stocker.content.shelf(tree);
        shelf.bodies.insert(hash, bytes.as_slice())?;
        shelf.mark_complete(hash)
    })
    .await?;
    Ok(hash)
}

/// Merges the layers, and makes the result the current revision in place of `over`.
pub async fn commit(
    node: &Arc<Node>,
    tree: Tree,
    layers: Layers,
    over: Option<&Revision>,
    author: Author,
) -> Result<Revision, Status> {
    for layer in [&layers.folders, &layers.git].into_iter().filter(|layer| !layer.is_empty()) {
        replication::hold(node, tree, hash(layer)?, None).await?;
    }
    let (folders, git) =
        (manifest(node, tree, &layers.folders).await?, manifest(node, tree, &layers.git).await?);
    let merged = match tree {
        Tree::Files => merge_files(folders, git, layers.precedence()),
        // Each remote is compiled by itself, so it keeps its hidden names.
        Tree::Pillar => Manifest {
            envs: Manifest::empty().envs.into_iter().chain(folders.envs).chain(git.envs).collect(),
        },
    };
    let hash = shelve(node, tree, &merged).await?;
    revisions::commit(node, tree, (hash, &merged), Some(layers), over, author).await
}

/// The current file roots, or the part of them that one backend gives.
pub async fn served(node: &Node, of_folders: bool, of_git: bool) -> Result<Manifest, Status> {
    let layers = of(node.view().current_revision(Tree::Files)?.as_ref());
    let part = async |is_wanted, layer: &[u8]| {
        manifest(node, Tree::Files, if is_wanted { layer } else { &[] }).await
    };
    Ok(merge_files(
        part(of_folders, &layers.folders).await?,
        part(of_git, &layers.git).await?,
        layers.precedence(),
    ))
}

fn merge_files(folders: Manifest, git: Manifest, precedence: Precedence) -> Manifest {
    let (mut sources, mut last_remote) = (Vec::<Manifest>::new(), String::new());
    for (name, items) in git.envs {
        let Some((remote, env)) = name.rsplit_once(HIDDEN_ENV) else { continue };
        if std::mem::replace(&mut last_remote, remote.to_owned()) != remote {
            sources.push(Manifest::default());
        }
        _ = sources.last_mut().map(|source| source.envs.insert(env.to_owned(), items));
    }
    match precedence {
        Precedence::FoldersFirst => sources.insert(0, folders),
        Precedence::GitFirst => sources.push(folders),
        Precedence::GitOnly => {}
    }
    let mut merged = Manifest::empty();
    merged.envs.extend(
        sources.iter().flat_map(|source| source.envs.keys()).map(|env| (env.clone(), BTreeMap::new())),
    );
    for (env, items) in &mut merged.envs {
        items
            .extend(sources.iter().rev().filter_map(|source| source.items_of(env)).flat_map(BTreeMap::clone));
    }
    merged
}

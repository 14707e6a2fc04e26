//! Finding damaged or missing bodies, and replacing them from other masters or this master's folders.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_proto::Hash;
use brine_proto::bodies::Bodies;
use brine_proto::wire::{Inspection, Tree};
use brine_store::Read;
use tonic::Status;

use super::{hash, replication};
use crate::node::{Node, blocking};

/// The folders of one tree, as far as damage is concerned.
#[derive(Clone)]
pub struct Stock {
    pub bodies: Bodies,
    pub complete: Bodies,
}

/// A file that a complete manifest needs, and that is not as it should be.
pub struct Flaw {
    manifest: Hash,
    file: PathBuf,
    /// `ENV:PATH`, or `a manifest`.
    role: String,
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} ({})", self.file.display(), self.role)
    }
}

impl Stock {
    pub fn home(data_dir: &Path, tree: Tree) -> PathBuf {
        data_dir.join("content").join(tree.to_string())
    }

    /// It makes no folder.
    pub fn at(data_dir: &Path, tree: Tree) -> Self {
        let home = Self::home(data_dir, tree);
        Self { bodies: Bodies::at(home.join("bodies")), complete: Bodies::at(home.join("complete")) }
    }

    /// Whether a manifest and all its bodies are here and intact.
    pub fn has_all_of(&self, manifest: Hash) -> bool {
        self.bodies
            .manifest(manifest)
            .is_ok_and(|listed| listed.bodies().all(|hash| self.bodies.is_intact(hash)))
    }

    /// Goes through all that is marked as complete, and asks `is_sound` once about each body.
    pub fn flaws(&self, is_sound: impl Fn(&Bodies, Hash) -> bool) -> io::Result<Vec<Flaw>> {
        let (mut flaws, mut verdicts) = (Vec::new(), HashMap::new());
        for manifest in self.complete.hashes()? {
            let mut flag = |file, role| flaws.push(Flaw { manifest, file, role });
            let copy = self.complete.manifest(manifest);
            if copy.is_err() {
                flag(self.complete.path(manifest), "a manifest".to_owned());
            }
            let listed = copy.or_else(|_| self.bodies.manifest(manifest)).unwrap_or_default();
            let files = listed.items().filter_map(|(env, path, item)| Some((item.body?, Some((env, path)))));
            for (hash, place) in files.chain([(manifest, None)]) {
                if !*verdicts.entry(hash).or_insert_with(|| is_sound(&self.bodies, hash)) {
                    let role = place.map_or("a manifest".to_owned(), |(env, path)| format!("{env}:{path}"));
                    flag(self.bodies.path(hash), role);
                }
            }
        }
        // What is deleted during the search is no flaw.
        flaws.retain(|flaw| self.complete.has(flaw.manifest));
        Ok(flaws)
    }

    /// Has manifests that lack a body count as incomplete again, so that they are fetched.
    pub(super) fn unmark_flawed(&self) -> io::Result<()> {
        for manifest in self.flaws(Bodies::has)?.into_iter().map(|flaw| flaw.manifest).collect::<HashSet<_>>()
        {
            if !self.bodies.has(manifest) {
                _ = File::open(self.complete.path(manifest))
                    .and_then(|copy| self.bodies.insert(manifest, copy));
            }
            fs::remove_file(self.complete.path(manifest))?;
        }
        self.complete.sync()
    }
}

/// One line for each file, though several revisions may share it.
pub fn distinct(mut flaws: Vec<Flaw>) -> Vec<Flaw> {
    let mut seen = HashSet::new();
    flaws.retain(|flaw| seen.insert(flaw.file.clone()));
    flaws
}

/// Reads every body of a tree, replaces what it can, and enters the outcome in `report`.
pub async fn scrub(node: &Arc<Node>, tree: Tree, report: &mut Inspection) -> Result<(), Status> {
    let stock = node.content.shelf(tree).stock();
    let flaws = distinct(blocking(move || stock.flaws(Bodies::verify)).await?);
    report.problems.extend(mend(node, tree).await?);
    for flaw in flaws {
        match flaw.file.exists() {
            true => report.mended.push(flaw.to_string()),
            false => report.problems.push(format!("{flaw} is damaged or missing")),
        }
    }
    Ok(())
}

/// Fetches again what is missing, and says which revisions are still not whole.
pub(super) async fn mend(node: &Arc<Node>, tree: Tree) -> Result<Vec<String>, Status> {
    let (shelf, mut troubles) = (node.content.shelf(tree), Vec::new());
    let (stocking, stock) = (shelf.stocking().await, shelf.stock());
    blocking(move || stock.unmark_flawed()).await?;
    drop(stocking);
    for revision in node.view().revisions(tree)?.iter().rev() {
        if replication::hold_revision(node, revision).await.is_ok() {
            continue;
        }
        if let Some(folders) = super::layers::folders_mark(revision) {
            _ = take_from_folders(node, tree, hash(&folders.manifest)?).await;
        }
        if let Err(status) = replication::hold_revision(node, revision).await {
            troubles.push(format!("revision {} is not whole: {}", revision.number, status.message()));
        }
    }
    Ok(troubles)
}

/// For a master that is alone, or the last to have had a body.
async fn take_from_folders(node: &Node, tree: Tree, manifest: Hash) -> io::Result<()> {
    let shelf = node.content.shelf(tree);
    let _waiting = shelf.pace.hurry();
    let (scan, bodies) = (shelf.folders.lock().await.scan(node, tree).await?, shelf.bodies.clone());
    blocking(move || {
        if scan.hash == manifest {
            bodies.insert(manifest, scan.manifest.encode().as_slice())?;
        }
        let missing: HashSet<_> =
            bodies.manifest(manifest)?.bodies().filter(|hash| !bodies.has(*hash)).collect();
        for ((env, path), place) in &scan.places {
            if let Some(hash) =
                scan.manifest.get(env, path).and_then(|item| item.body).filter(|hash| missing.contains(hash))
            {
                bodies.insert(hash, File::open(place)?)?;
            }
        }
        Ok(())
    })
    .await
}

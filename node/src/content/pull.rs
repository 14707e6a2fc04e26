//! `brine content pull`: making this master's folders equal to the cluster's revision, and losing nothing.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_proto::bodies::Bodies;
use brine_proto::manifest::{Item, Manifest};
use brine_proto::wire::{ContentChange, Tree};
use brine_proto::{Jid, disk};
use brine_sls::roots::LocalRoots;
use brine_store::Read;
use tonic::Status;

use super::scan::{self, Scan};
use super::{layers, replication, revisions, setting};
use crate::node::{Node, blocking};

pub async fn pull(node: &Arc<Node>, tree: Tree) -> Result<ContentChange, Status> {
    let mut change = ContentChange {
        tree: tree.into(),
        revision: node.view().current_revision(tree)?,
        ..ContentChange::default()
    };
    let revision = change.revision.as_ref().filter(|revision| layers::folders_mark(revision).is_some());
    let Some(revision) = revision else { return Ok(change) };
    let shelf = node.content.shelf(tree);
    // Nothing damaged may reach the folders, from which it would be committed.
    super::scrub(node, tree, &mut Default::default()).await?;
    let (_waiting, mut folders) = (shelf.pace.hurry(), shelf.folders.lock().await);
    replication::hold_revision(node, revision).await?;
    let failed =
        |error| Status::failed_precondition(format!("cannot pull into `{}`: {error}", setting(tree)));
    let pull = Arc::new(Pull {
        wanted: revisions::folders_of(node, Some(revision)).await?,
        found: folders.scan(node, tree).await.map_err(failed)?,
        roots: scan::roots(&node.settings, tree)?,
        bodies: shelf.bodies.clone(),
        copies: shelf.home.join("replaced").join(Jid::now().to_string()),
    });
    let worker = pull.clone();
    blocking(move || worker.run()).await.map_err(failed)?;

    let after = folders.scan(node, tree).await.map_err(failed)?;
    folders.rebase(&after, Some(revision)).await?;
    change.changed = pull.found.manifest.differences(&after.manifest);
    if pull.copies.exists() {
        change
            .notes
            .push(format!("the files that were replaced or removed are kept in {}", pull.copies.display()));
    }
    let left = pull.wanted.differences(&after.manifest);
    if !left.is_empty() {
        let why = "being behind links, ignored, or in environments that this master lacks";
        change.notes.push(format!("these still differ, {why}: {}", left.join(", ")));
    }
    Ok(change)
}

struct Pull {
    wanted: Manifest,
    found: Arc<Scan>,
    roots: LocalRoots,
    bodies: Bodies,
    /// Where what is replaced goes.
    copies: PathBuf,
}

impl Pull {
    fn run(&self) -> io::Result<()> {
        let naming = |place: &Path, result: io::Result<()>| {
            result.map_err(|error| io::Error::other(format!("{}: {error}", place.display())))
        };
        for ((env, path), place) in self.found.places.iter().rev() {
            let (old, new) = (self.found.manifest.get(env, path), self.wanted.get(env, path));
            let stays = old.zip(new).is_some_and(|(old, new)| (old.body, &old.link) == (new.body, &new.link));
            if !stays && !is_behind_link(place, path) {
                naming(place, self.remove(place, &self.copies.join(env).join(path)))?;
            }
        }
        for (env, path, item) in self.wanted.items() {
            let known = self.found.places.get(&(env.to_owned(), path.to_owned())).cloned();
            let Some(place) = known.or_else(|| Some(self.roots.folders_of(env).first()?.join(path))) else {
                continue;
            };
            if !is_behind_link(&place, path) {
                naming(&place, self.write(&place, item))?;
            }
        }
        Ok(())
    }

    fn remove(&self, place: &Path, copy: &Path) -> io::Result<()> {
        let kind = place.symlink_metadata()?.file_type();
        if kind.is_dir() {
            // It stays if it holds files that the scan ignores.
            _ = fs::remove_dir(place);
            return Ok(());
        }
        copy.parent().map_or(Ok(()), disk::create_private_dir)?;
        if kind.is_symlink() {
            symlink(fs::read_link(place)?, copy)?;
        } else {
            fs::copy(place, copy)?;
            File::open(copy)?.sync_all()?;
        }
        fs::remove_file(place)
    }

    fn write(&self, place: &Path, item: &Item) -> io::Result<()> {
        let parent = place.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(parent)?;
        match (place.symlink_metadata(), &item.link, item.body) {
            (Ok(existing), _, _) if existing.is_symlink() => return Ok(()),
            (Ok(_), _, _) => {}
            (Err(_), Some(target), _) => return symlink(target, place),
            (Err(_), None, None) => fs::create_dir(place)?,
            (Err(_), None, Some(body)) => {
                let file = tempfile::NamedTempFile::new_in(parent)?;
                fs::copy(self.bodies.path(body), &file)?;
                file.as_file().sync_all()?;
                file.persist(place)?;
            }
        }
        fs::set_permissions(place, Permissions::from_mode(item.mode))
    }
}

/// Whether a folder on the way from the root to `place` is a link. Writing there could leave the root.
fn is_behind_link(place: &Path, path: &str) -> bool {
    place.ancestors().skip(1).take(path.matches('/').count()).any(Path::is_symlink)
}

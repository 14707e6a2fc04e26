//! A running master's side of a backup: the state of one moment, with the bodies that it refers to.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{BackupHeader, BodyChunk, Inspection, Revision, TREES, Tree};
use brine_proto::{Hash, Jid, VERSION};
use brine_store::survey::Census;
use brine_store::{Read, View};
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::archive::{FORMAT, ROOT_KEY, STATE, Writer, body_name};
use crate::content;
use crate::node::Node;
use crate::options::Options;

const CHUNK_BYTES: usize = 256 << 10;
/// The moment that a backup is taken from keeps old records on the disk, so it does not wait for ever.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

type Sender = mpsc::Sender<Result<BodyChunk, Status>>;

pub fn header(options: &Options, view: &View) -> io::Result<BackupHeader> {
    Ok(BackupHeader {
        format: FORMAT,
        version: VERSION.to_owned(),
        cluster_id: options.cluster_id().to_owned(),
        master: options.id.clone(),
        time: Jid::now().0,
        index: view.position()?.applied.unwrap_or_default().index,
        level: view.level()?,
    })
}

pub async fn stream(
    node: Arc<Node>,
    user: &str,
) -> Result<ReceiverStream<Result<BodyChunk, Status>>, Status> {
    for tree in TREES {
        content::scrub(&node, tree, &mut Inspection::default()).await?;
    }
    node.audit(user, "backup.create", &node.options.id, "").await;
    node.barrier().await?;
    let ((sender, chunks), runtime) = (mpsc::channel(2), Handle::current());
    tokio::task::spawn_blocking(move || {
        let output = BufWriter::with_capacity(CHUNK_BYTES, Outlet { sender: &sender, runtime: &runtime });
        if let Err(error) = write(&node, &runtime, output) {
            let failed =
                Status::data_loss(format!("master {} cannot read its data: {error}", node.options.id));
            _ = runtime.block_on(sender.send_timeout(Err(failed), STALL_TIMEOUT));
        }
    });
    Ok(ReceiverStream::new(chunks))
}

fn write(node: &Arc<Node>, runtime: &Handle, output: impl Write) -> io::Result<()> {
    let (view, mut census, mut chunks) = (node.view(), Census::default(), 0);
    let mut archive = Writer::new(output, &header(&node.options, &view)?)?;
    view.copy_to(|chunk| {
        chunks += 1;
        archive.add(&format!("{STATE}{chunks:08}"), &chunk)?;
        census.count(chunk)
    })?;
    archive.add(ROOT_KEY, latest_root(node)?.as_bytes())?;
    for (tree, hash) in bodies_of(node, runtime, &census.revisions) {
        let file = File::open(node.content.shelf(tree).bodies.path(hash))?;
        archive.add_hashed(&body_name(tree, hash), (hash, file.metadata()?.len()), file)?;
    }
    archive.finish()
}

/// The state may have a root that this master is only about to take up.
fn latest_root(node: &Node) -> io::Result<String> {
    let stored = node.view().credentials()?.root;
    Ok(if stored.is_empty() { node.cluster.identity().root().pem() } else { stored })
}

/// A revision that no master can supply is left out, and whoever reads the backup is warned of that.
fn bodies_of(node: &Arc<Node>, runtime: &Handle, revisions: &[Revision]) -> BTreeSet<(Tree, Hash)> {
    let listed = |(tree, manifest): (Tree, &bytes::Bytes)| {
        let hash = Hash::from_slice(manifest)?;
        runtime.block_on(content::hold(node, tree, hash, None)).ok()?;
        let manifest = node.content.shelf(tree).bodies.manifest(hash).ok()?;
        Some(manifest.bodies().chain([hash]).map(|hash| (tree, hash)).collect::<Vec<_>>())
    };
    let manifests = revisions
        .iter()
        .flat_map(|revision| revision.manifests().map(|manifest| (revision.tree(), manifest)));
    manifests.filter_map(listed).flatten().collect()
}

struct Outlet<'a> {
    sender: &'a Sender,
    runtime: &'a Handle,
}

impl Write for Outlet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = BodyChunk { data: Bytes::copy_from_slice(bytes), last: false };
        let sent = self.runtime.block_on(self.sender.send_timeout(Ok(chunk), STALL_TIMEOUT));
        sent.map(|()| bytes.len()).map_err(|_| io::Error::other("the command has stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Serving a parent's file roots as this site's own. Only the leader fetches, so each body crosses the link once.

use std::fs::File;
use std::io::{self, Read as _, Seek, SeekFrom};
use std::sync::Arc;
use std::time::Duration;

use brine_proto::Hash;
use brine_proto::bodies::Bodies;
use brine_proto::wire::site_call::Call;
use brine_proto::wire::{BodiesPage, BodiesPageRequest, BodiesRequest, BodyChunk, Tree};
use brine_store::Read;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};

use super::atlas::{Atlas, atlas};
use super::uplink::Uplink;
use crate::content;
use crate::node::{Node, blocking};

const PAGE_BYTES: u64 = 1 << 20;
const BODIES_PER_PAGE: usize = 512;
/// How long a parent that lacks the bodies itself keeps a child waiting before it says so.
const FETCH_WAIT: Duration = Duration::from_secs(2);
/// How long a transfer outlasts a link that is down.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const MIRROR_INTERVAL: Duration = Duration::from_secs(1);

pub fn inherits(node: &Node, tree: Tree) -> bool {
    tree == Tree::Files && node.sites.options.inherits
}

/// The tag of the parent whose file roots are used: the first in `syndic_master` that has been reached.
pub fn source(node: &Node, atlas: &Atlas) -> Option<u64> {
    let configured = node.sites.options.parents.iter().map(ToString::to_string);
    let mut parents = configured.filter_map(|address| {
        atlas.parents.iter().find(|parent| parent.doors.iter().any(|door| door.configured == address))
    });
    parents.next().map(|parent| parent.tag).filter(|_| inherits(node, Tree::Files))
}

/// Makes the parent's current revision this site's, so that it serves while the site is cut off.
pub async fn mirror(node: &Arc<Node>, uplink: &Uplink) -> Result<(), Status> {
    sleep(MIRROR_INTERVAL).await;
    let theirs = (*uplink.files.lock())
        .filter(|_| atlas(node).is_ok_and(|atlas| source(node, &atlas) == Some(uplink.tag)));
    let current = node.view().current_revision(Tree::Files)?;
    match theirs.filter(|theirs| current.as_ref().is_none_or(|current| current.manifest != theirs.0[..])) {
        Some(theirs) => {
            let note = format!("inherited from site {}", uplink.parent(node)?.name);
            content::adopt(node, Tree::Files, theirs, current.as_ref(), note).await
        }
        None => Ok(()),
    }
}

/// Fetches bodies from the parent. Only the leader has a link to it.
pub async fn fetch_from_parent(node: &Node, manifest: Hash, hashes: &[Hash]) -> Result<(), Status> {
    let uplink = source(node, &*atlas(node)?).and_then(|tag| node.sites.uplinks.lock().get(&tag).cloned());
    let uplink = uplink.ok_or_else(|| Status::unavailable("this master has no link to the parent"))?;
    let (_turn, bodies) = (node.sites.inheriting.lock().await, &node.content.shelf(Tree::Files).bodies);
    let missing: Vec<_> = hashes.iter().copied().filter(|hash| !bodies.has(*hash)).collect();
    let (sender, chunks) = mpsc::channel(BODIES_PER_PAGE);
    let stored = bodies.receive(missing.clone(), ReceiverStream::new(chunks));
    let (fetched, stored) = tokio::join!(page_through(node, &uplink, manifest, &missing, sender), stored);
    fetched.and(stored)
}

async fn page_through(
    node: &Node,
    uplink: &Uplink,
    manifest: Hash,
    mut left: &[Hash],
    sender: mpsc::Sender<Result<BodyChunk, Status>>,
) -> Result<(), Status> {
    let (mut offset, mut answered) = (0, Instant::now());
    while !left.is_empty() && !sender.is_closed() {
        let bodies =
            Some(BodiesRequest::new(Tree::Files, manifest.into(), &left[..left.len().min(BODIES_PER_PAGE)]));
        let BodiesPage { chunks } =
            match uplink.call(node, Call::Bodies(BodiesPageRequest { bodies, offset })).await {
                Err(status) if status.code() == Code::Unavailable && answered.elapsed() < OUTAGE_PATIENCE => {
                    sleep(RETRY_PAUSE).await;
                    continue;
                }
                page => page?,
            };
        answered = Instant::now();
        for chunk in chunks {
            offset += chunk.data.len() as u64;
            if chunk.last {
                (left, offset) = (left.get(1..).unwrap_or_default(), 0);
            }
            _ = sender.send(Ok(chunk)).await;
        }
    }
    Ok(())
}

/// A child may read the file roots, as any agent may. It never gets pillar sources.
pub async fn serve_bodies(node: &Arc<Node>, request: BodiesPageRequest) -> Result<BodiesPage, Status> {
    let asked = request.bodies.unwrap_or_default();
    let (bodies, hashes) = (node.content.shelf(Tree::Files).bodies.clone(), content::hashes(&asked)?);
    if !hashes.iter().all(|hash| bodies.has(*hash)) {
        if !node.read(move |view| content::pins_in_use(&view, Tree::Files)).await?.contains(&asked.manifest) {
            return Err(Status::not_found("the parent no longer has that revision of its file roots"));
        }
        // The fetch outlives the call, so children get one at a time.
        let Ok(turn) = timeout(FETCH_WAIT, node.sites.fetching_for_child.clone().lock_owned()).await else {
            return Ok(BodiesPage::default());
        };
        let (node, manifest) = (node.clone(), content::hash(&asked.manifest)?);
        let holding = tokio::spawn(async move {
            let _turn = turn;
            content::hold(&node, Tree::Files, manifest, None).await
        });
        match timeout(FETCH_WAIT, holding).await {
            Ok(held) => held.map_err(io::Error::from)??,
            Err(_) => return Ok(BodiesPage::default()),
        }
    }
    let page = blocking(move || read_page(&bodies, &hashes, request.offset)).await;
    page.map_err(|error| Status::unavailable(format!("cannot read a body: {error}")))
}

fn read_page(bodies: &Bodies, hashes: &[Hash], mut offset: u64) -> io::Result<BodiesPage> {
    let (mut chunks, mut room) = (Vec::new(), PAGE_BYTES);
    for hash in hashes {
        let (mut file, mut data) = (File::open(bodies.path(*hash))?, Vec::new());
        file.seek(SeekFrom::Start(std::mem::take(&mut offset)))?;
        room -= file.take(room).read_to_end(&mut data)? as u64;
        chunks.push(BodyChunk { data: data.into(), last: room > 0 });
        if room == 0 {
            break;
        }
    }
    Ok(BodiesPage { chunks })
}

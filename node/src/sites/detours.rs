//! Looking for a site that can carry the link to a parent, while there is no direct way.

use std::time::Duration;

use brine_mesh::{Mesh, PeerId};
use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use tonic::Status;

use super::atlas::atlas;
use super::profile::Site;
use super::uplink::Uplink;
use crate::node::Node;

/// A direct connection gets this long to come back first.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// How many masters one round tries as relays, and how many attempts run together.
const RELAYS_PER_ROUND: usize = 12;
const ATTEMPTS_AT_ONCE: usize = 12;

pub async fn seek_forever(node: &Node, uplink: &Uplink) {
    let mut pause = FIRST_PAUSE;
    loop {
        let was_stranded = round(node, uplink, pause).await.unwrap_or(true);
        pause = if was_stranded { LONGEST_PAUSE.min(pause * 2) } else { FIRST_PAUSE };
    }
}

/// Returns whether any of the parent's masters was out of reach.
async fn round(node: &Node, uplink: &Uplink, pause: Duration) -> Result<bool, Status> {
    let missing =
        |mesh: &Mesh, parent: &Site| Vec::from_iter(parent.peers().filter(|peer| mesh.link(*peer).is_none()));
    let before = uplink.parent(node).and_then(|parent| Ok(missing(node.sites.mesh()?, &parent)));
    sleep(pause).await;
    let (mesh, parent, before) = (node.sites.mesh()?, uplink.parent(node)?, before?);
    let lost = Vec::from_iter(missing(mesh, &parent).into_iter().filter(|peer| before.contains(peer)));
    // A master that is simply down is not worth a search. One that answers is enough, unless it cannot serve.
    let relays = match Vec::from_iter(parent.peers().filter_map(|peer| mesh.link(peer))) {
        _ if lost.is_empty() => return Ok(false),
        links if !links.is_empty() && uplink.failure().is_none() => {
            links.iter().filter_map(|link| link.relay).take(1).collect()
        }
        _ => candidates(node, mesh, &lost)?,
    };
    let ways = Vec::from_iter(relays.iter().flat_map(|relay| lost.iter().map(|peer| (*peer, *relay))));
    let attempts =
        stream::iter(ways).map(|(peer, relay)| async move { mesh.detour(peer, relay).await.is_ok() });
    let has_found_one = attempts.buffer_unordered(ATTEMPTS_AT_ONCE).any(std::future::ready).await;
    Ok(!has_found_one && !relays.is_empty())
}

/// Masters of any site: those that are connected already, and then others by chance.
fn candidates(node: &Node, mesh: &Mesh, lost: &[PeerId]) -> Result<Vec<PeerId>, Status> {
    let atlas = atlas(node)?;
    let all = atlas
        .directory
        .iter()
        .flat_map(Site::peers)
        .filter(|peer| *peer != mesh.me() && !lost.contains(peer));
    let (mut connected, mut others): (Vec<_>, Vec<_>) =
        all.partition(|peer| mesh.link(*peer).is_some_and(|link| link.relay.is_none()));
    fastrand::shuffle(&mut connected);
    fastrand::shuffle(&mut others);
    connected.truncate(RELAYS_PER_ROUND / 2);
    Ok(connected.into_iter().chain(others).take(RELAYS_PER_ROUND).collect())
}

//! Asking a parent for acceptance, on its port for agents, and learning there how to reach it in the mesh.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use brine_mesh::PeerId;
use brine_proto::acceptance::Applicant;
use brine_proto::net::{self, Address, Keepalive, Lineage, Rank, describe};
use brine_proto::wire::site_command::Change;
use brine_proto::wire::site_enrolment_client::SiteEnrolmentClient;
use brine_proto::wire::{Door, EnrolSiteReply, EnrolSiteRequest, KeyState, Parent};
use brine_store::ReadSites;
use tokio::time::{sleep, timeout};
use tonic::Code;

use super::atlas::{atlas, directory_of};
use super::commit;
use super::profile::{Site, tag_of};
use crate::node::Node;

const REVIEW_INTERVAL: Duration = Duration::from_millis(250);
/// How long the parent holds a request while the key is not accepted.
const ACCEPTANCE_WAIT: Duration = Duration::from_secs(10);
/// The mesh redials by itself, and whoever deleted the key should not find it listed again at once.
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub async fn knock_forever(node: Arc<Node>, address: Address) -> Result<()> {
    let (mut pause, mut wait) = (FIRST_PAUSE, Duration::ZERO);
    loop {
        if is_in(&node, &address)? {
            note(&node, &address, None);
            while is_in(&node, &address)? {
                sleep(REVIEW_INTERVAL).await;
            }
            (pause, wait) = (FIRST_PAUSE, Duration::ZERO);
            sleep(PAUSE_AFTER_LOSS).await;
        } else if atlas(&node)?.own.is_none() {
            sleep(FIRST_PAUSE).await;
        } else {
            let state = knock(&node, &address, wait).await;
            let refusal = state.as_ref().ok().and_then(|state| refusal(&node, *state));
            wait = if refusal.is_some() { ACCEPTANCE_WAIT } else { Duration::ZERO };
            pause = if matches!(state, Ok(KeyState::Pending)) {
                FIRST_PAUSE
            } else {
                LONGEST_PAUSE.min(pause * 2)
            };
            note(&node, &address, state.err().map(|error| format!("{error:#}")).or(refusal));
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }
}

/// Whether the master that answers at this address is connected in the mesh, and its site has not refused this one.
fn is_in(node: &Node, address: &Address) -> Result<bool> {
    let (atlas, mesh, configured) = (atlas(node)?, node.sites.mesh()?, address.to_string());
    let is_open = |door: &Door| {
        door.configured == configured
            && PeerId::from_bytes(&door.peer).is_ok_and(|peer| mesh.link(peer).is_some())
    };
    // Two sites that accept each other at once are both let in, and see the loop only afterwards.
    let is_refused = |tag| {
        atlas.loop_with(tag).is_some()
            || node.sites.uplinks.lock().get(&tag).is_some_and(|uplink| uplink.is_refused())
    };
    Ok(atlas.parents.iter().any(|parent| parent.doors.iter().any(is_open) && !is_refused(parent.tag)))
}

fn note(node: &Node, address: &Address, trouble: Option<String>) {
    let mut troubles = node.sites.troubles.lock();
    match trouble {
        Some(trouble) if troubles.get(&address.to_string()) != Some(&trouble) => {
            tracing::warn!("the parent at {address}: {trouble}");
            troubles.insert(address.to_string(), trouble);
        }
        Some(_) => {}
        None if troubles.remove(&address.to_string()).is_some() => {
            tracing::warn!("the parent at {address} has let this site in");
        }
        None => {}
    }
}

fn refusal(node: &Node, state: KeyState) -> Option<String> {
    let (what, fix) = Applicant::Site(node.sites.name()).objection(&node.cluster.root(), state)?;
    Some(format!("{what}; {fix}"))
}

async fn knock(node: &Node, address: &Address, wait: Duration) -> Result<KeyState> {
    let (stream, peer) = net::dial(address, &node.cluster.credential(), net::GRPC).await?;
    let lineage = peer.lineage_as(Rank::Master).context("it is not a master")?.clone();
    node.barrier().await.map_err(|status| anyhow!(describe(&status)))?;
    let known = trust(node, address, &lineage)?;
    let mut door = Door { configured: address.to_string(), ..Door::default() };
    let mut news =
        Parent { tag: tag_of(&lineage), lineage: Some(lineage), doors: vec![door.clone()], directory: None };
    if !known.as_ref().is_some_and(|known| known.doors.iter().any(|old| old.configured == door.configured)) {
        meet(node, news.clone()).await?;
    }

    let mut parent = SiteEnrolmentClient::new(net::channel_over(stream, Keepalive::PROMPT).await?);
    let profile = atlas(node)?.own.as_ref().map(|own| own.signed.clone());
    let asked = parent.enrol_site(EnrolSiteRequest { profile, wait_ms: wait.as_millis() as u32 });
    let reply: EnrolSiteReply = match timeout(wait + ACCEPTANCE_WAIT, asked)
        .await
        .context("it does not answer")?
    {
        Err(status) if status.code() == Code::Unimplemented => bail!("its release has no sites; upgrade it"),
        reply => reply.map_err(|status| anyhow!(describe(&status)))?.into_inner(),
    };
    if reply.state() != KeyState::Accepted {
        return Ok(reply.state());
    }
    let site = reply.profile.and_then(Site::check).filter(|site| site.tag == news.tag);
    let site = site.context("its profile is not signed by its key")?;
    let mesh_address = Address { host: address.host.clone(), port: reply.mesh_port.try_into()? };
    (door.peer, door.mesh_address) = (reply.peer, mesh_address.to_string());

    let atlas = atlas(node)?;
    let directory = atlas.parent(news.tag).map_or(&[][..], |parent| &parent.directory);
    if directory.first().is_none_or(|old| old.version < site.version) {
        news.directory = Some(directory_of([&site].into_iter().chain(directory.iter().skip(1))));
    }
    if news.directory.is_some() || !known.is_some_and(|known| known.doors.contains(&door)) {
        meet(node, Parent { doors: vec![door], ..news }).await?;
    }
    Ok(KeyState::Accepted)
}

async fn meet(node: &Node, parent: Parent) -> Result<()> {
    let met = async {
        commit(node, Change::MeetParent(parent)).await?;
        node.barrier().await
    };
    met.await.map_err(|status| anyhow!(describe(&status)))
}

/// Refuses a cluster that is not to be this site's parent. Returns its record, if it has been met.
fn trust(node: &Node, address: &Address, lineage: &Lineage) -> Result<Option<Parent>> {
    let (fingerprints, theirs, tag) =
        (&node.sites.options.fingerprints, lineage.current().fingerprint(), tag_of(lineage));
    if let Some(why) = atlas(node)?.loop_with(tag) {
        bail!(why);
    }
    let advice = "if it is the right one, set `syndic_finger` to what `salt-key -F` shows there";
    ensure!(
        fingerprints.is_empty()
            || fingerprints.iter().any(|fingerprint| lineage.has_fingerprint(fingerprint)),
        "wrong cluster: its root key is {theirs}, and `syndic_finger` is {}; {advice}",
        fingerprints.join(", ")
    );
    let parents = node.view().parents()?;
    let is_here = |parent: &&Parent| parent.doors.iter().any(|door| door.configured == address.to_string());
    let pinned = parents.iter().filter(is_here).filter(|_| fingerprints.is_empty());
    let known = parents.iter().find(|parent| parent.tag == tag);
    for pinned in pinned.chain(known).filter_map(|parent| parent.lineage.as_ref()).map(Lineage::current) {
        ensure!(
            lineage.descends_from(&pinned),
            "wrong cluster: its root key is {theirs}, and this site trusts {}; {advice}",
            pinned.fingerprint()
        );
    }
    Ok(known.cloned())
}

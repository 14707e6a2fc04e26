//! Taking jobs from a parent's outbox.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::site_call::Call;
use brine_proto::wire::site_command::Change;
use brine_proto::wire::{Cursor, Delivery, Directory, Job, Parent, Pull, Pulled, Receive, TREES};
use brine_proto::{Args, Hash, Map, names};
use brine_sls::matcher::Target;
use brine_store::ReadSites;
use tonic::Status;

use super::atlas::{atlas, directory_of, hash_of};
use super::calls::{MATCHING_PILLAR, forged};
use super::children::ORDERS_PER_PAGE;
use super::profile::{SITES_MAX, Site};
use super::uplink::Uplink;
use super::{commit, inherit};
use crate::content;
use crate::node::Node;

/// With this many notices waiting to go up, a site takes no further jobs. They wait at the parent.
const NOTICES_MAX: u64 = 1_000_000;
const FULL_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Puller {
    /// A new leader starts with none, and gets again what the parent has not yet dropped.
    cursor: Option<Cursor>,
}

impl Puller {
    pub async fn step(&mut self, node: &Arc<Node>, uplink: &Uplink) -> Result<(), Status> {
        if node.view().notices_waiting(uplink.tag)? >= NOTICES_MAX {
            tokio::time::sleep(FULL_PAUSE).await;
            return Ok(());
        }
        let held = atlas(node)?.parent(uplink.tag).map(|parent| hash_of(&parent.directory));
        let pull = Pull { after: self.cursor, directory: held.map(Into::into).unwrap_or_default() };
        let Pulled { cursor, mut deliveries, directory, files } = uplink.call(node, Call::Pull(pull)).await?;
        let parent = uplink.parent(node)?;
        *uplink.files.lock() = Hash::from_slice(&files);
        if deliveries.len() > ORDERS_PER_PAGE {
            return Err(forged(node, "the parent sent too many jobs at once"));
        }
        if self.cursor.zip(cursor).is_some_and(|(old, new)| old.epoch != new.epoch) {
            uplink.note_upset();
        }
        if !deliveries.is_empty() {
            node.check_disk()?;
            make_local(node, &parent, &mut deliveries).await?;
            commit(node, Change::Receive(Receive { parent: parent.tag, deliveries })).await?;
        }
        self.cursor = cursor;
        match directory {
            Some(directory) => adopt_directory(node, &parent, directory).await,
            None => Ok(()),
        }
    }
}

/// Gives each job this site's content, name and limits.
async fn make_local(node: &Arc<Node>, parent: &Site, deliveries: &mut [Delivery]) -> Result<(), Status> {
    let (atlas, site) = (atlas(node)?, node.sites.name());
    let reads_content = |delivery: &Delivery| {
        let job = delivery.job.as_ref();
        job.is_some_and(|job| {
            brine_modules::reads_content(&job.function, &Args::decode(&job.args).unwrap_or_default())
        })
    };
    if deliveries.iter().any(reads_content) {
        for tree in TREES {
            content::sync_everywhere(node, tree).await?;
        }
    }
    let (own, inherits) = (content::current_pins(node)?, inherit::source(node, &atlas) == Some(parent.tag));
    for Delivery { job, targets, refusal, .. } in deliveries {
        let job = job.get_or_insert_default();
        let theirs = job.pins.replace(own.clone()).unwrap_or_default();
        if inherits {
            job.pins.get_or_insert_default().files = theirs.files;
        }
        (job.user, job.site) = (format!("{}@{}", names::tame(&job.user), parent.name), site.to_owned());
        let pillar_refusal = atlas.refusal_of(MATCHING_PILLAR).filter(|_| targets_by_pillar(job));
        *refusal = atlas.refusal_of(&job.function).or(pillar_refusal).unwrap_or_default();
        targets.retain(|target| names::is_remote(&target.name));
        for target in targets {
            target.name = names::seen_from(site, &target.name).to_owned();
            target.withdrawn = names::tame(&target.withdrawn);
        }
    }
    Ok(())
}

/// Agents check such a target again, and whether they run the job then tells of their pillar.
fn targets_by_pillar(job: &Job) -> bool {
    let (targeting, nodegroups) =
        (job.targeting.clone().unwrap_or_default(), Map::decode(&job.nodegroups).unwrap_or_default());
    let target = Target::parse(&targeting.kind, &targeting.expression(), targeting.delimiter(), &nodegroups);
    target.is_ok_and(|target| target.uses_pillar())
}

async fn adopt_directory(node: &Node, parent: &Site, directory: Directory) -> Result<(), Status> {
    let sites: Option<Vec<_>> = directory.sites.into_iter().take(SITES_MAX).map(Site::check).collect();
    let is_the_parent = |site: &Site| site.lineage.descends_from(&parent.lineage.current());
    let sites = sites.filter(|sites| sites.first().is_some_and(is_the_parent));
    let sites = sites.ok_or_else(|| forged(node, "the parent's list of sites is not as they signed it"))?;
    let (lineage, directory) = (Some(sites[0].lineage.clone()), Some(directory_of(&sites)));
    commit(node, Change::MeetParent(Parent { tag: parent.tag, lineage, doors: Vec::new(), directory }))
        .await?;
    Ok(())
}

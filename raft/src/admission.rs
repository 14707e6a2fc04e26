//! How a master keeps itself listed: at its present addresses, and with a vote if it wants one.

use std::time::Duration;

use brine_proto::net::Address;
use brine_proto::wire::{AdmitRequest, Member};
use brine_store::Read;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use crate::founding::describe_self;
use crate::{Cluster, Lane};

const INTERVAL: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(10);

impl Cluster {
    /// Returns why, once the cluster will not have this master. It is promoted only while `ready` says that
    /// it holds all content.
    pub(crate) async fn seek_admission(&self, ready: impl Fn() -> bool) -> anyhow::Error {
        let (config, mut me) = (self.config(), self.me().clone());
        loop {
            sleep(INTERVAL).await;
            let roster = self.roster();
            // A master that listens on every address learns its own only once it has others to reach.
            if me.peer_address.is_empty() {
                let others = roster.members.values().filter(|other| other.id != me.id);
                let others = others.filter_map(|other| Address::parse(&other.peer_address, 0).ok());
                me = describe_self(config, me.id, &Vec::from_iter(others)).await;
            }
            let is_in_place =
                roster.is_voter(me.id) == config.voter && roster.members.get(&me.id) == Some(&me);
            // Without a quorum, the roster may be from before this master was replaced.
            if is_in_place
                && self.is_current()
                && !self.machine().store.view().was_removed(me.id).unwrap_or(false)
            {
                continue;
            }
            let request = AdmitRequest {
                member: Some(me.clone()),
                ready: config.voter && ready(),
                level: config.level,
                non_voting: !config.voter,
            };
            if let Ok(Some(refusal)) = timeout(TIMEOUT, self.apply_for(&request)).await {
                return anyhow::anyhow!("{}", refusal.message());
            }
        }
    }

    /// Gives the leader's refusal, if there is one.
    async fn apply_for(&self, request: &AdmitRequest) -> Option<Status> {
        let mut errors = vec![self.ask_admission(request.clone()).await.err()?];
        // A master that is not listed, or is listed at its old address, hears of no leader. So it asks everyone.
        let mut others = self.roster().members;
        for peer in self.peers().discovered() {
            others.entry(peer.id).or_insert(peer);
        }
        others.remove(&self.me().id);
        let replies = join_all(others.values().map(|peer| self.admit_through(peer, request))).await;
        errors.extend(replies.into_iter().filter_map(Result::err));
        errors.into_iter().find(|status| status.code() == Code::FailedPrecondition)
    }

    async fn admit_through(&self, peer: &Member, request: &AdmitRequest) -> Result<(), Status> {
        self.peers().client(peer, Lane::Control)?.admit(request.clone()).await.map(drop)
    }
}

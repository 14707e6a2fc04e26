//! What only the leader can do: append, vouch for reads, and pass the lead on.

use std::collections::BTreeSet;
use std::fmt::Display;

use brine_proto::Jid;
use brine_proto::wire::{self, Outcomes, Proposal};
use bytes::Bytes;
use openraft::ReadPolicy;
use tonic::Status;

use crate::Cluster;
use crate::types::{Commands, log_id_out};

/// A master within this many entries of the leader may become a voter, or take the lead.
const CAUGHT_UP_ENTRIES: u64 = 64;
/// In heartbeats.
const HAND_OVER_TIMEOUT: u32 = 8;

pub fn unavailable(error: impl Display) -> Status {
    Status::unavailable(error.to_string())
}

impl Cluster {
    pub(crate) async fn append_as_leader(&self, commands: Vec<Bytes>) -> Result<Outcomes, Status> {
        let proposal = Proposal { time: Jid::now().0, commands };
        Ok(self.raft().client_write(Commands(proposal)).await.map_err(unavailable)?.data)
    }

    /// An entry such that whoever has applied it has seen every acknowledged write.
    pub(crate) async fn read_index_as_leader(&self) -> Result<wire::LogId, Status> {
        let linearizer = self.raft().get_read_linearizer(ReadPolicy::ReadIndex).await.map_err(unavailable)?;
        let (needed, mut applied) =
            (log_id_out(*linearizer.read_log_id().log_id()), self.machine().applied.subscribe());
        // A leader may have a backlog. If its state has stopped, it answers no write, and must not seem well.
        if *applied.borrow_and_update() < needed.index {
            _ = applied.changed().await;
        }
        Ok(needed)
    }

    pub(crate) fn has_caught_up(&self, id: u64) -> bool {
        let metrics = self.metrics();
        let matched = metrics.replication.and_then(|matched| *matched.get(&id)?);
        matched
            .is_some_and(|matched| matched.index + CAUGHT_UP_ENTRIES >= metrics.last_log_index.unwrap_or(0))
    }

    /// If this master leads, passes that on to the best of `candidates`, and waits a moment for it to take over.
    /// Returns whether this master is rid of the lead.
    pub async fn hand_over(&self, candidates: &BTreeSet<u64>) -> bool {
        let (me, roster) = (self.me().id, self.roster());
        let matched = self.metrics().replication.unwrap_or_default();
        let fit = matched.into_iter().filter(|(id, _)| {
            *id != me && roster.is_voter(*id) && candidates.contains(id) && self.has_caught_up(*id)
        });
        if let Some((successor, _)) = fit.max_by_key(|(_, matched)| *matched)
            && self.raft().trigger().transfer_leader(successor).await.is_ok()
        {
            let mut rosters = self.rosters();
            let taken_over = rosters.wait_for(|roster| roster.leader.is_some_and(|leader| leader != me));
            _ = tokio::time::timeout(self.heartbeats(HAND_OVER_TIMEOUT), taken_over).await;
        }
        self.roster().leader.is_some_and(|leader| leader != me)
    }
}

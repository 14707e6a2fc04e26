//! What only the leader can do: append, vouch for reads, and change the membership.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use brine_proto::Jid;
use brine_proto::wire::{self, AdmitRequest, Member, Outcomes, Proposal};
use bytes::Bytes;
use openraft::{ChangeMembers, ReadPolicy};
use tonic::Status;

use crate::types::{Commands, log_id_out};
use crate::{Cluster, Roster};

/// A learner within this many entries of the leader may become a voter.
const CAUGHT_UP_ENTRIES: u64 = 64;
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(2);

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
        let state = linearizer.await_ready(self.raft()).await.map_err(unavailable)?;
        Ok(log_id_out(*state.read_log_id().log_id()))
    }

    /// Takes a master one step on its way to being a voter at its present addresses.
    pub(crate) async fn admit_as_leader(&self, request: AdmitRequest) -> Result<(), Status> {
        let member = request.member.unwrap_or_default();
        let roster = self.roster();
        let change = match roster.members.get(&member.id) {
            None => ChangeMembers::AddNodes([(member.id, member)].into()),
            Some(listed) if *listed != member => ChangeMembers::SetNodes([(member.id, member)].into()),
            Some(_) if roster.is_voter(member.id) || !request.ready || !self.has_caught_up(member.id) => {
                return Ok(());
            }
            Some(_) => self.promotion(&roster, &member).await,
        };
        self.change_members(change).await
    }

    /// Makes a learner a voter, in place of the master that it was before it lost its data.
    async fn promotion(&self, roster: &Roster, learner: &Member) -> ChangeMembers<u64, Member> {
        let others =
            || roster.members.values().filter(|other| other.id != learner.id && other.id != self.me().id);
        let same_address = others().filter(|other| other.peer_address == learner.peer_address);
        let mut gone = BTreeSet::new();
        for other in same_address.chain(others().filter(|other| other.name == learner.name)) {
            let may_go = !roster.is_voter(other.id) || !gone.iter().any(|id| roster.is_voter(*id));
            if may_go && !self.peers().answers(other).await {
                gone.insert(other.id);
            }
        }
        tracing::info!("master {} becomes a voter, in place of {} earlier members", learner.name, gone.len());
        let (voters, learners) = gone.into_iter().partition(|id| roster.is_voter(*id));
        ChangeMembers::Batch(vec![
            ChangeMembers::RemoveNodes(learners),
            ChangeMembers::AddVoterIds([learner.id].into()),
            ChangeMembers::RemoveVoters(voters),
        ])
    }

    /// Completes a change of voters that an earlier leader left half done.
    pub(crate) async fn finish_membership_change(&self) -> Result<(), Status> {
        match self.roster().configs.as_slice() {
            [_, goal] if self.is_leader() => {
                self.change_members(ChangeMembers::ReplaceAllVoters(goal.clone())).await
            }
            _ => Ok(()),
        }
    }

    async fn change_members(&self, change: ChangeMembers<u64, Member>) -> Result<(), Status> {
        self.raft().change_membership(change, false).await.map(drop).map_err(unavailable)
    }

    fn has_caught_up(&self, id: u64) -> bool {
        let metrics = self.metrics();
        let matched = metrics.replication.and_then(|matched| *matched.get(&id)?);
        matched
            .is_some_and(|matched| matched.index + CAUGHT_UP_ENTRIES >= metrics.last_log_index.unwrap_or(0))
    }

    /// If this master leads, passes that on to the best of `candidates`, and waits a moment for it to take over.
    pub async fn hand_over(&self, candidates: &BTreeSet<u64>) {
        let (me, roster) = (self.me().id, self.roster());
        let matched = self.metrics().replication.unwrap_or_default();
        let fit = matched
            .into_iter()
            .filter(|(id, _)| *id != me && roster.is_voter(*id) && candidates.contains(id));
        if let Some((successor, _)) = fit.max_by_key(|(_, matched)| *matched)
            && self.raft().trigger().transfer_leader(successor).await.is_ok()
        {
            let mut rosters = self.rosters();
            let taken_over = rosters.wait_for(|roster| roster.leader.is_some_and(|leader| leader != me));
            _ = tokio::time::timeout(HAND_OVER_TIMEOUT, taken_over).await;
        }
    }
}

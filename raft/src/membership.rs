//! The leader's changes to the membership: admitting, promoting, demoting and removing masters.

use std::collections::BTreeSet;

use brine_proto::level;
use brine_proto::wire::{AdmitRequest, Member};
use brine_store::Read;
use futures_util::future::join_all;
use openraft::ChangeMembers;
use tonic::Status;

use crate::leader::unavailable;
use crate::{Cluster, Roster};

type Change = ChangeMembers<u64, Member>;

#[derive(PartialEq)]
enum FormerVoters {
    Leave,
    StayAsLearners,
}

impl Cluster {
    /// Takes a master one step towards the place that it asks for, at its present addresses.
    pub(crate) async fn admit_as_leader(&self, request: AdmitRequest) -> Result<(), Status> {
        let (member, roster) = (request.member.unwrap_or_default(), self.roster());
        let votes = roster.is_voter(member.id);
        let change = match roster.members.get(&member.id) {
            None => self.admission(&roster, member, level::stated(request.level)).await?,
            Some(listed) if *listed != member => Change::SetNodes([(member.id, member)].into()),
            Some(_) if votes && request.non_voting => return self.demote(&roster, &member).await,
            Some(_) if votes || !request.ready || !self.has_caught_up(member.id) => return Ok(()),
            Some(_) => self.promotion(&roster, &member).await,
        };
        self.change_members(change, FormerVoters::Leave).await
    }

    /// Makes a newcomer a learner. A refusal is final, and the newcomer stops with it.
    async fn admission(&self, roster: &Roster, newcomer: Member, spoken: u32) -> Result<Change, Status> {
        self.machine().reaches(self.read_index_as_leader().await?.index).await;
        let view = self.machine().store.view();
        if view.was_removed(newcomer.id)? {
            return Err(Status::failed_precondition(
                "this master was removed from its cluster; to join again as a new member, move its `data_dir` away",
            ));
        }
        if spoken < view.level()? {
            // A program of the first level does not stop at a refusal, and cannot say what it waits for.
            if self.0.turned_away.lock().insert(newcomer.id) {
                tracing::warn!(
                    "master {} cannot join: it speaks only feature level {spoken}; upgrade it",
                    newcomer.name
                );
            }
            return Err(Status::failed_precondition(level::too_old(view.level()?, spoken)));
        }
        let mut gone = self.predecessors(roster, &newcomer).await;
        gone.retain(|id| !roster.is_voter(*id));
        Ok(Change::Batch(vec![Change::RemoveNodes(gone), Change::AddNodes([(newcomer.id, newcomer)].into())]))
    }

    /// Makes a learner a voter, in place of the master that it was before it lost its data.
    async fn promotion(&self, roster: &Roster, learner: &Member) -> Change {
        let gone = self.predecessors(roster, learner).await;
        tracing::info!("master {} becomes a voter, in place of {} earlier members", learner.name, gone.len());
        let (voters, learners) = gone.into_iter().partition(|id| roster.is_voter(*id));
        Change::Batch(vec![
            Change::RemoveNodes(learners),
            Change::AddVoterIds([learner.id].into()),
            Change::RemoveVoters(voters),
        ])
    }

    /// The silent members with this one's address or name. At most one of them is a voter.
    async fn predecessors(&self, roster: &Roster, heir: &Member) -> BTreeSet<u64> {
        let others =
            || roster.members.values().filter(|other| other.id != heir.id && other.id != self.me().id);
        let same_address = others().filter(|other| other.peer_address == heir.peer_address);
        let mut gone = BTreeSet::new();
        for other in same_address.chain(others().filter(|other| other.name == heir.name)) {
            let may_go = !roster.is_voter(other.id) || !gone.iter().any(|id| roster.is_voter(*id));
            if may_go && !self.peers().answers(other).await {
                gone.insert(other.id);
            }
        }
        gone
    }

    async fn demote(&self, roster: &Roster, voter: &Member) -> Result<(), Status> {
        let staying = self.check_quorum_without(voter, &roster.voters()).await;
        // The voter is to ask again, as the others may be back later.
        let staying = staying.map_err(|refusal| unavailable(refusal.message()))?;
        if voter.id == self.me().id {
            self.hand_over(&staying).await;
            return Ok(());
        }
        tracing::info!("master {} gives up its vote", voter.name);
        self.change_members(Change::RemoveVoters([voter.id].into()), FormerVoters::StayAsLearners).await
    }

    /// Refuses unless most of the other voters are among `fit`, in step and answering. Returns those that are.
    pub async fn check_quorum_without(
        &self,
        leaver: &Member,
        fit: &BTreeSet<u64>,
    ) -> Result<BTreeSet<u64>, Status> {
        let roster = self.roster();
        if !self.is_leader() || roster.configs.len() > 1 {
            return Err(unavailable("the leader or the membership is changing; try again"));
        }
        let rest = roster.members.values().filter(|other| other.id != leaver.id && roster.is_voter(other.id));
        let examine = async |other: &Member| {
            let keeps_up = other.id == self.me().id
                || (self.has_caught_up(other.id) && self.peers().answers(other).await);
            (other.clone(), fit.contains(&other.id) && keeps_up)
        };
        let (present, missing): (Vec<_>, Vec<_>) =
            join_all(rest.map(examine)).await.into_iter().partition(|(_, present)| *present);
        if present.len() > missing.len() {
            return Ok(present.into_iter().map(|(other, _)| other.id).collect());
        }
        let (name, missing) =
            (&leaver.name, Vec::from_iter(missing.into_iter().map(|(other, _)| other.name)));
        Err(Status::failed_precondition(match missing.is_empty() {
            true => format!("{name} is the cluster's only voter"),
            false => format!(
                "without {name} the cluster would have no quorum; first bring back or remove {}",
                missing.join(" and ")
            ),
        }))
    }

    /// Takes another master out of the cluster. The caller has passed [`Cluster::check_quorum_without`].
    pub async fn remove(&self, leaver: &Member) -> Result<(), Status> {
        let leavers = [leaver.id].into();
        let votes = self.roster().is_voter(leaver.id);
        let change = if votes { Change::RemoveVoters(leavers) } else { Change::RemoveNodes(leavers) };
        self.change_members(change, FormerVoters::Leave).await
    }

    /// Completes a change of voters that was left half done. One that is under way would fail if it were overtaken.
    pub(crate) async fn finish_membership_change(&self) -> Result<(), Status> {
        match self.roster().configs.as_slice() {
            [_, goal] if self.is_leader() && self.0.changing.try_write().is_ok() => {
                self.change_members(Change::ReplaceAllVoters(goal.clone()), FormerVoters::Leave).await
            }
            _ => Ok(()),
        }
    }

    async fn change_members(&self, change: Change, former: FormerVoters) -> Result<(), Status> {
        let (_under_way, retain) = (self.0.changing.read().await, former == FormerVoters::StayAsLearners);
        self.raft().change_membership(change, retain).await.map(drop).map_err(unavailable)
    }
}

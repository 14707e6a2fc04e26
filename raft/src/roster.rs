//! Who is in the cluster.

use std::collections::{BTreeMap, BTreeSet};

use brine_proto::wire::Member;
use openraft::metrics::RaftServerMetrics;

use crate::types::Types;

/// The members and the leader, as far as this master knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    pub leader: Option<u64>,
    pub term: u64,
    pub members: BTreeMap<u64, Member>,
    /// The sets of voters. There are two while the membership changes.
    pub(crate) configs: Vec<BTreeSet<u64>>,
}

impl Roster {
    pub(crate) fn of(metrics: &RaftServerMetrics<Types>) -> Self {
        let membership = &metrics.membership_config;
        Self {
            leader: metrics.current_leader,
            term: metrics.vote.leader_id.term,
            members: membership
                .nodes()
                .map(|(id, member)| (*id, Member { founding_level: 0, ..member.clone() }))
                .collect(),
            configs: membership.get_joint_config().clone(),
        }
    }

    pub fn is_voter(&self, id: u64) -> bool {
        self.configs.iter().any(|voters| voters.contains(&id))
    }

    pub fn voters(&self) -> BTreeSet<u64> {
        self.configs.iter().flatten().copied().collect()
    }

    /// They are worse than one: the cluster needs both.
    pub fn has_two_voters(&self) -> bool {
        self.voters().len() == 2
    }

    /// How many of `present` can go while a majority remains. `None` if they are no majority.
    pub fn spare(&self, present: &BTreeSet<u64>) -> Option<usize> {
        let spare_in =
            |voters: &BTreeSet<u64>| voters.intersection(present).count().checked_sub(voters.len() / 2 + 1);
        self.configs.iter().map(spare_in).min()?
    }
}

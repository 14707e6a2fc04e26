//! Feature levels: what lets masters of two releases work in one cluster, and the older one come back.
//!
//! A program speaks every level from [`FIRST`] to [`LATEST`]. A cluster has one level, and its masters store
//! and replicate nothing of a higher one. A master's data format is its cluster's level.

use crate::wire::command::Action;

pub const FIRST: u32 = 1;
pub const LATEST: u32 = 2;

/// A level as a message gives it. Programs of the first level state none.
pub fn stated(level: u32) -> u32 {
    level.max(FIRST)
}

/// The highest level that a daemon speaks, given its `feature_level_max`.
pub fn capped(cap: Option<u32>) -> u32 {
    cap.map_or(LATEST, |cap| cap.clamp(FIRST, LATEST))
}

/// Why a master cannot be in a cluster that has risen past it.
pub fn too_old(cluster_level: u32, spoken: u32) -> String {
    format!(
        "the cluster is at feature level {cluster_level}, and this master speaks only up to {spoken}; upgrade it, or \
         raise its `feature_level_max`"
    )
}

impl Action {
    /// The level that a cluster must have before this may enter its log.
    pub fn level(&self) -> u32 {
        match self {
            Self::Enrol(_)
            | Self::ChangeKeys(_)
            | Self::SetFacts(_)
            | Self::Publish(_)
            | Self::Claim(_)
            | Self::StorePart(_)
            | Self::Report(_)
            | Self::Expire(_)
            | Self::Evict(_)
            | Self::CommitRevision(_)
            | Self::ForgetRequests(_)
            | Self::Record(_) => FIRST,
            // Whoever proposes it has made sure that every master knows it.
            Self::RaiseLevel(_) => FIRST,
            _ => 2,
        }
    }
}

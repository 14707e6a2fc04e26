//! The cluster's feature level, and the masters that were removed from it.

use brine_proto::wire::command::Action;
use brine_proto::wire::{Command, FeatureLevel, Proposal, Removal};
use prost::Message;

use super::Applied;
use crate::transaction::Transaction;
use crate::{Read, slots};

/// What every replica applies along with the cluster's first membership.
pub fn founding(level: u32) -> Proposal {
    let command = Command { action: Some(Action::RaiseLevel(FeatureLevel { level })), ..Command::default() };
    Proposal { time: 0, commands: vec![command.encode_to_vec().into()] }
}

pub fn raise_level(state: &mut Transaction, raised: &FeatureLevel) -> Applied {
    if raised.level > state.level()? {
        state.put(slots::level(), raised);
    }
    Ok(None)
}

pub fn remove_master(state: &mut Transaction, removal: &Removal) -> Applied {
    state.put(slots::removal(removal.master), removal);
    Ok(None)
}

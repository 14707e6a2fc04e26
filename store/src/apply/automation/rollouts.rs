//! Rollouts that can be resumed: which agents are still to be started, and which have failed.

use brine_proto::wire::{Refusal, RolloutChange, Stage};

use crate::Read;
use crate::apply::{Applied, refuse};
use crate::slots::{self, automation as at};
use crate::transaction::Transaction;

pub fn change(state: &mut Transaction, change: RolloutChange) -> Applied {
    let (to, RolloutChange { id, plan, agents, .. }) = (change.to(), change);
    // It begins once, and nothing moves in one that is forgotten.
    if state.get(&at::rollouts().number(id))?.is_some() != plan.is_empty() {
        return refuse(Refusal::Superseded);
    }
    if !plan.is_empty() {
        state.put(at::rollouts().number(id), &plan);
    }
    if agents.is_empty() {
        for (name, _) in state.scan(&at::stages(id))? {
            state.delete(at::stages(id).id(&slots::id_in(&name)));
        }
        state.delete(at::rollouts().number(id));
    }
    for agent in agents.iter().filter(|_| to == Stage::Started) {
        if state.get(&at::stages(id).id(agent))?.is_none() {
            return refuse(Refusal::Superseded);
        }
    }
    for agent in &agents {
        match to {
            Stage::Started => state.delete(at::stages(id).id(agent)),
            Stage::Waiting | Stage::Failed => state.put(at::stages(id).id(agent), &to.into()),
        }
    }
    Ok(None)
}

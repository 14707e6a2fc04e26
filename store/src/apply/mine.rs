//! The mine: results that agents keep in the cluster for each other.

use std::collections::BTreeMap;
use std::io;

use brine_proto::wire::MineUpdate;
use bytes::Bytes;

use super::Applied;
use crate::Read;
use crate::slots::{self, mine};
use crate::transaction::Transaction;

/// Look-ups in the mine. Results are CBOR.
pub trait ReadMine: Read {
    /// The results of one function, by agent.
    fn mined(&self, function: &str) -> io::Result<Vec<(String, Bytes)>> {
        let results = self.scan(&mine::results(function))?;
        Ok(results.into_iter().map(|(suffix, result)| (slots::id_in(&suffix), result)).collect())
    }

    /// The results of one agent, by function.
    fn mine_of(&self, id: &str) -> io::Result<BTreeMap<String, Bytes>> {
        let mut results = BTreeMap::new();
        for function in self.records(&mine::functions(id))? {
            results.extend(self.get(&mine::results(&function).id(id))?.map(|result| (function, result)));
        }
        Ok(results)
    }
}

impl<R: Read> ReadMine for R {}

pub fn update(state: &mut Transaction, update: &MineUpdate) -> Applied {
    for id in &update.agents {
        // Its key may have been deleted since the update was proposed.
        if !state.has_agent(id)? {
            continue;
        }
        if update.clear {
            clear(state, id)?;
        }
        update.forget.iter().for_each(|function| forget(state, id, function));
        for (function, result) in &update.entries {
            state.put(mine::results(function).id(id), result);
            state.put(mine::functions(id).id(function), function);
        }
    }
    Ok(None)
}

pub fn clear(state: &mut Transaction, id: &str) -> io::Result<()> {
    state.records(&mine::functions(id))?.iter().for_each(|function| forget(state, id, function));
    Ok(())
}

fn forget(state: &mut Transaction, id: &str, function: &str) {
    state.delete(mine::results(function).id(id));
    state.delete(mine::functions(id).id(function));
}

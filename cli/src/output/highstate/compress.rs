//! `state_compress_ids`: the `names` of one id that ended alike, as one state.

use std::borrow::Cow;

use brine_proto::{Map, map};
use brine_sls::python;
use indexmap::IndexMap;

use super::state::State;

/// The key under which a merged state keeps each name's changes.
pub const MERGED_CHANGES: &str = "compressed changes";

/// Takes the states in run order, and keeps it.
pub fn by_id(states: Vec<State>) -> Vec<State> {
    let mut groups: IndexMap<_, Vec<State>> = IndexMap::new();
    for state in states {
        let sls = state.fields.get("__sls__");
        groups.entry((state.module, state.id.clone(), sls, state.result)).or_default().push(state);
    }
    groups.into_values().map(merge).collect()
}

fn merge(mut group: Vec<State>) -> State {
    let weight = group.len();
    let milliseconds: f64 = group.iter().map(State::milliseconds).sum();
    let changed = group.iter().filter(|state| state.changes.is_truthy());
    let changes: Map = changed.map(|state| (&*state.name, state.changes.clone().into_owned())).collect();
    let mut first = group.swap_remove(0);
    if weight == 1 {
        return first;
    }
    let sls = first.fields.get("__sls__").map(python::str).unwrap_or_default();
    first.name = format!("state_compressed_{sls}_{}_{}", first.id, python::str(&first.result.into())).into();
    first.id = format!("{} ({weight})", first.id).into();
    first.duration = Some(((milliseconds * 1000.0).round() / 1000.0).into());
    first.weight = weight;
    // Changes of the first name alone stay as they are.
    if changes.len() > usize::from(first.changes.is_truthy()) {
        first.changes = Cow::Owned(map! { MERGED_CHANGES => changes }.into());
    }
    first
}

//! Keys as `salt-key` and the `key` wheel functions list them.

use indexmap::IndexMap;

use crate::net::PublicKey;
use crate::wire::{Key, KeyState};
use crate::{Map, Value};

/// Salt's name for each state, in the order of its listings.
pub const STATES: [(KeyState, &str); 4] = [
    (KeyState::Pending, "minions_pre"),
    (KeyState::Rejected, "minions_rejected"),
    (KeyState::Accepted, "minions"),
    (KeyState::Denied, "minions_denied"),
];

/// The name under which the cluster's root key is listed.
pub const ROOT_NAME: &str = "master.pub";

pub fn every_state() -> Vec<KeyState> {
    STATES.map(|(state, _)| state).to_vec()
}

/// As in Salt, only the start of the word counts.
pub fn states_named(word: &str) -> Result<Vec<KeyState>, &'static str> {
    use KeyState::{Accepted, Denied, Pending, Rejected};
    let starts = [
        ("acc", Accepted),
        ("pre", Pending),
        ("un", Pending),
        ("pend", Pending),
        ("rej", Rejected),
        ("den", Denied),
    ];
    let one = starts.into_iter().find(|(start, _)| word.starts_with(start)).map(|(_, state)| vec![state]);
    one.or_else(|| word.starts_with("all").then(every_state))
        .ok_or("write accepted, unaccepted, rejected, denied or all")
}

/// The ids in each of these states.
pub fn names(keys: &[Key], states: &[KeyState]) -> Map {
    let ids = |state| by_id(keys, state).into_keys().collect::<Value>();
    STATES
        .into_iter()
        .filter(|(state, _)| states.contains(state))
        .map(|(state, name)| (name, ids(state)))
        .collect()
}

/// Several denied keys can have one id.
fn by_id(keys: &[Key], state: KeyState) -> IndexMap<&str, Vec<&Key>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    let in_state = keys.iter().filter(|key| key.state() == state);
    in_state.for_each(|key| groups.entry(key.id.as_str()).or_default().push(key));
    groups
}

/// Each id with what `describe` says of its key, or a list of that where it has several.
pub fn details(keys: &[Key], describe: fn(&PublicKey) -> String) -> Map {
    let text = |key: &Key| Value::from(describe(&PublicKey(key.public_key.clone())));
    let entry = |(id, keys): (&str, Vec<&Key>)| match keys[..] {
        [only] => (id.to_owned(), text(only)),
        _ => (id.to_owned(), keys.into_iter().map(text).collect()),
    };
    let groups =
        STATES.map(|(state, name)| (name, by_id(keys, state).into_iter().map(entry).collect::<Map>()));
    groups.into_iter().filter(|(_, entries)| !entries.is_empty()).collect()
}

//! What several Salt masters and the cluster say about each id, brought together.
//!
//! Where they disagree nothing is taken: a wrong guess would let a machine in.

use std::collections::BTreeMap;

use brine_proto::net::PublicKey;
use brine_proto::wire::{Key, KeyState};

const CLUSTER: &str = "the cluster";

#[derive(Debug, Default)]
pub struct Merged {
    /// What the cluster lacks.
    pub new: Vec<Key>,
    /// How many keys it has already.
    pub known: usize,
    pub conflicts: Vec<String>,
}

/// A key, and who lists it.
type Claim<'a> = (&'a str, &'a Key);

/// `masters` has each Salt master's name and keys.
pub fn merge(cluster: &[Key], masters: &[(String, Vec<Key>)]) -> Merged {
    // An id can have a denied key beside its own, and that is judged apart.
    fn slot(key: &Key) -> (bool, &str) {
        (key.state() == KeyState::Denied, &key.id)
    }
    let (mut offers, mut merged) = (BTreeMap::<_, Vec<Claim>>::new(), Merged::default());
    let mut held = BTreeMap::<_, Vec<Claim>>::new();
    cluster.iter().for_each(|key| held.entry(slot(key)).or_default().push((CLUSTER, key)));
    for (master, keys) in masters {
        keys.iter().for_each(|key| offers.entry(slot(key)).or_default().push((master, key)));
    }
    for ((is_denied, id), offered) in &offers {
        let own = held.get(&(*is_denied, *id)).map_or(&[][..], Vec::as_slice);
        let all = [own, offered].concat();
        let key =
            offered.iter().map(|(_, key)| *key).max_by_key(|key| is_decided(key)).expect("it was offered");
        let rivals = || [&held, &offers].into_iter().filter_map(|claims| claims.get(&(false, *id))).flatten();
        if !is_denied && disagree(&all) {
            merged.conflicts.push(format!("{id}: {}", Vec::from_iter(all.iter().map(describe)).join("; ")));
        } else if own.iter().any(|(_, own)| is_decided(own) >= is_decided(key))
            || (*is_denied && rivals().any(|(_, rival)| outranks(rival, key)))
        {
            merged.known += 1;
        } else {
            merged.new.push(key.clone());
        }
    }
    merged
}

fn is_decided(key: &Key) -> bool {
    key.state() != KeyState::Pending
}

/// Whether an id's own key leaves no place for this denied one.
fn outranks(own: &Key, denied: &Key) -> bool {
    own.state() == KeyState::Rejected || own.rsa() == denied.rsa()
}

fn disagree(claims: &[Claim]) -> bool {
    let has = |state| claims.iter().any(|(_, key)| key.state() == state);
    claims.windows(2).any(|pair| pair[0].1.rsa() != pair[1].1.rsa())
        || (has(KeyState::Accepted) && has(KeyState::Rejected))
}

fn describe((source, key): &Claim) -> String {
    let fingerprint = key.rsa().unwrap_or_else(|| PublicKey(key.public_key.clone())).fingerprint();
    format!("{source} has {fingerprint:.23} {}", key.state())
}

#[cfg(test)]
mod tests {
    use KeyState::{Accepted, Denied, Pending, Rejected};

    use super::*;

    fn key(id: &str, state: KeyState, which: u8) -> Key {
        Key { id: id.into(), state: state.into(), public_key: vec![which; 294].into(), ..Key::default() }
    }

    #[test]
    fn agreement_is_taken_once_and_disagreement_never() {
        let first =
            vec![key("a", Pending, 1), key("b", Accepted, 2), key("c", Accepted, 3), key("a", Denied, 9)];
        let second =
            vec![key("a", Accepted, 1), key("b", Accepted, 4), key("c", Rejected, 3), key("d", Pending, 5)];
        let masters = [("first".to_owned(), first), ("second".to_owned(), second)];
        let merged = merge(&[], &masters);
        assert_eq!(merged.new, [key("a", Accepted, 1), key("d", Pending, 5), key("a", Denied, 9)]);
        assert_eq!(Vec::from_iter(merged.conflicts.iter().map(|conflict| &conflict[..2])), ["b:", "c:"]);
        let again = merge(&merged.new, &masters);
        assert_eq!((again.new.len(), again.known), (0, 3));
    }

    #[test]
    fn what_the_cluster_has_decided_since_stands() {
        let changed_over =
            Key { public_key: "agent".into(), salt_key: vec![1; 294].into(), ..key("a", Accepted, 0) };
        let cluster = [changed_over, key("b", Rejected, 2), key("c", Accepted, 3), key("d", Pending, 4)];
        let salt =
            vec![key("a", Accepted, 1), key("b", Accepted, 2), key("c", Pending, 3), key("d", Accepted, 4)];
        let merged = merge(&cluster, &[("salt".to_owned(), salt)]);
        assert_eq!((merged.new, merged.known, merged.conflicts.len()), (vec![key("d", Accepted, 4)], 2, 1));
    }
}

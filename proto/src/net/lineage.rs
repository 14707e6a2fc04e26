//! Keys that succeed each other. Each endorses the next, so whoever trusts an old one can follow.

use std::path::Path;

use prost::Message;

use super::keys::{self, KeyError, PrivateKey, PublicKey};
use crate::wire::{Generation, Lineage};

/// The longest lineage. All of it travels in a TLS handshake, which takes 64 KiB.
pub const GENERATIONS_MAX: usize = 256;
const LINEAGE_TAG: &str = "BRINE LINEAGE";
const PURPOSE: &str = "successor";

impl Generation {
    fn key(&self) -> PublicKey {
        PublicKey(self.public_key.clone())
    }
}

impl Lineage {
    /// The lineage of a key that has no predecessor.
    pub fn of(key: PublicKey) -> Self {
        Self { generations: vec![Generation { public_key: key.0, ..Generation::default() }] }
    }

    /// Oldest first. Only [`Lineage::descends_from`] says whether one of them really belongs here.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = PublicKey> {
        self.generations.iter().map(Generation::key)
    }

    /// The founding key, which names a cluster for as long as it lasts.
    pub fn first(&self) -> PublicKey {
        self.keys().next().unwrap_or_default()
    }

    /// Whether it has a key, and every endorsement holds.
    pub fn is_sound(&self) -> bool {
        self.descends_from(&self.first())
    }

    pub fn current(&self) -> PublicKey {
        self.keys().next_back().unwrap_or_default()
    }

    pub fn predecessor(&self) -> Option<PublicKey> {
        self.keys().nth_back(1)
    }

    /// Whether `ancestor` is the current key, or endorsements lead from it to the current key.
    pub fn descends_from(&self, ancestor: &PublicKey) -> bool {
        let endorsed =
            |pair: &[Generation]| pair[0].key().signed(PURPOSE, &pair[1].public_key, &pair[1].endorsement);
        let start = match self.keys().position(|key| key == *ancestor) {
            // Only the first key can be one of Salt's.
            Some(0) if ancestor.is_rsa() && self.generations.len() > 1 => {
                ancestor.has_handed_over_to(&self.generations[1]).then_some(1)
            }
            start => start,
        };
        self.generations.len() <= GENERATIONS_MAX
            && start.is_some_and(|start| self.generations[start..].windows(2).all(endorsed))
    }

    /// Whether it descends from the key with this fingerprint.
    pub fn has_fingerprint(&self, fingerprint: &str) -> bool {
        let named = self.keys().find(|key| key.fingerprint().eq_ignore_ascii_case(fingerprint.trim()));
        named.is_some_and(|key| self.descends_from(&key))
    }

    pub fn load(path: &Path) -> Result<Option<Self>, KeyError> {
        keys::load(path, |text| Self::from_pem(&pem::parse(text).ok()?))
    }

    pub fn save(&self, path: &Path) -> Result<(), KeyError> {
        keys::save(path, &self.pem())
    }

    fn pem(&self) -> String {
        keys::encode_pem(LINEAGE_TAG, self.encode_to_vec())
    }

    /// Checks every endorsement, so that damage shows.
    fn from_pem(block: &pem::Pem) -> Option<Self> {
        let lineage = Self::decode(block.contents()).ok().filter(|_| block.tag() == LINEAGE_TAG)?;
        Some(lineage).filter(Self::is_sound)
    }
}

/// A private key, and the lineage that ends in it. They share a file, so a crash cannot part them.
pub struct EndorsedKey {
    pub key: PrivateKey,
    pub lineage: Lineage,
}

impl From<PrivateKey> for EndorsedKey {
    fn from(key: PrivateKey) -> Self {
        Self { lineage: Lineage::of(key.public()), key }
    }
}

impl EndorsedKey {
    pub fn generate() -> Self {
        PrivateKey::generate().into()
    }

    pub fn public(&self) -> PublicKey {
        self.key.public()
    }

    /// A new key that this one endorses.
    pub fn successor(&self) -> Self {
        let (key, mut lineage) = (PrivateKey::generate(), self.lineage.clone());
        let public_key = key.public().0;
        lineage.generations.push(Generation { endorsement: self.key.sign(PURPOSE, &public_key), public_key });
        Self { key, lineage }
    }

    /// Whether this key came after `other`, in the same lineage.
    pub fn succeeds(&self, other: &Self) -> bool {
        self.public() != other.public() && self.lineage.descends_from(&other.public())
    }

    pub fn from_pem(text: &str) -> Option<Self> {
        let key = PrivateKey::from_pem(text)?;
        if !text.contains(LINEAGE_TAG) {
            return Some(key.into());
        }
        let lineage = Lineage::from_pem(pem::parse_many(text).ok()?.get(1)?)?;
        (lineage.current() == key.public()).then_some(Self { key, lineage })
    }

    /// A key with no predecessor is a plain PKCS #8 file.
    pub fn pem(&self) -> String {
        let lineage = self.lineage.predecessor().map(|_| self.lineage.pem());
        self.key.pem() + &lineage.unwrap_or_default()
    }

    pub fn load(path: &Path) -> Result<Option<Self>, KeyError> {
        keys::load(path, Self::from_pem)
    }

    pub fn save(&self, path: &Path) -> Result<(), KeyError> {
        keys::save(path, &self.pem())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_of_any_earlier_key_can_follow_but_not_into_a_fork() {
        let first = EndorsedKey::generate();
        let (second, fork) = (first.successor(), first.successor());
        let third = second.successor();
        assert!([&first, &second, &third].iter().all(|old| third.lineage.descends_from(&old.public())));
        assert!(third.lineage.has_fingerprint(&first.public().fingerprint().to_uppercase()));
        assert!(!fork.lineage.descends_from(&second.public()));
        assert!(!second.lineage.descends_from(&third.public()));
    }

    #[test]
    fn naming_an_ancestor_without_its_endorsement_proves_nothing() {
        let (real, mut claimed) = (EndorsedKey::generate(), EndorsedKey::generate().successor().lineage);
        claimed.generations[0].public_key = real.public().0;
        assert!(!claimed.descends_from(&real.public()));
        assert!(!claimed.has_fingerprint(&real.public().fingerprint()));
    }

    #[test]
    fn a_rotated_key_survives_an_editor_but_not_a_cut() {
        let key = EndorsedKey::generate().successor();
        let resaved = format!("\u{feff}{}", key.pem().trim_end().replace('\n', "\r\n"));
        assert_eq!(EndorsedKey::from_pem(&resaved).unwrap().lineage, key.lineage);
        assert!(EndorsedKey::from_pem(&resaved[..resaved.len() - 40]).is_none());
    }
}

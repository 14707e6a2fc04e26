//! Salt's RSA keys, in the forms that its releases have written, and their word for the keys that succeed them.

use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der, PublicKeyX509Der};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{self, KeySize};
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, UnparsedPublicKey};
use bytes::Bytes;

use super::keys::{self, ED25519_DER_BYTES_MAX, PublicKey};
use crate::wire::{Generation, Key, Lineage};

const PURPOSE: &str = "successor of a Salt key";

pub struct SaltKey(rsa::KeyPair);

/// A blank line inside the block would be taken for the end of its headers.
fn der(text: &str) -> Option<Vec<u8>> {
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
    pem::parse(lines.join("\n")).ok().map(pem::Pem::into_contents)
}

fn spki(key: &rsa::PublicKey) -> Option<PublicKey> {
    let der: PublicKeyX509Der = key.as_der().ok()?;
    Some(PublicKey(Bytes::copy_from_slice(der.as_ref())))
}

impl SaltKey {
    pub fn generate() -> Self {
        Self(rsa::KeyPair::generate(KeySize::Rsa2048).expect("the system's random source works"))
    }

    /// PKCS #1 or PKCS #8.
    pub fn from_pem(text: &str) -> Option<Self> {
        let der = der(text)?;
        rsa::KeyPair::from_der(&der).or_else(|_| rsa::KeyPair::from_pkcs8(&der)).ok().map(Self)
    }

    pub fn pkcs8(&self) -> Vec<u8> {
        let der: Pkcs8V1Der = self.0.as_der().expect("an RSA key can be written");
        der.as_ref().to_vec()
    }

    pub fn pem(&self) -> String {
        keys::encode_pem("PRIVATE KEY", self.pkcs8())
    }

    pub fn public(&self) -> PublicKey {
        spki(self.0.public_key()).expect("an RSA key can be written")
    }

    /// The lineage in which `successor` follows this key.
    pub fn endorse(&self, successor: PublicKey) -> Lineage {
        let (mut signature, mut lineage) = (vec![0; self.0.public_modulus_len()], Lineage::of(self.public()));
        self.0
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                &keys::statement(PURPOSE, &successor.0),
                &mut signature,
            )
            .expect("an RSA key signs");
        lineage.generations.push(Generation { public_key: successor.0, endorsement: signature.into() });
        lineage
    }
}

impl PublicKey {
    /// An RSA key in PEM, as PKCS #1 or as a SubjectPublicKeyInfo.
    pub fn from_salt(text: &str) -> Option<Self> {
        spki(&rsa::PublicKey::from_der(&der(text)?).ok()?)
    }

    pub fn is_rsa(&self) -> bool {
        self.0.len() > ED25519_DER_BYTES_MAX
    }

    /// Whether `next` is what [`SaltKey::endorse`] made with this key.
    pub(super) fn has_handed_over_to(&self, next: &Generation) -> bool {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.0);
        key.verify(&keys::statement(PURPOSE, &next.public_key), &next.endorsement).is_ok()
    }
}

impl Lineage {
    /// This lineage behind the Salt key that `other` starts with, if that key vouches for this one's first.
    pub fn vouched_for_by(&self, other: &Self) -> Self {
        match (&other.generations[..], &self.generations[..]) {
            ([salt, heir, ..], [first, rest @ ..])
                if other.first().is_rsa() && heir.public_key == first.public_key =>
            {
                Self { generations: [&[salt.clone(), heir.clone()], rest].concat() }
            }
            _ => self.clone(),
        }
    }
}

impl Key {
    /// The key with which a stock minion can have this id.
    pub fn rsa(&self) -> Option<PublicKey> {
        [&self.public_key, &self.salt_key]
            .into_iter()
            .map(|key| PublicKey(key.clone()))
            .find(PublicKey::is_rsa)
    }
}

#[cfg(test)]
mod tests {
    use super::super::EndorsedKey;
    use super::*;

    #[test]
    fn a_salt_key_vouches_for_its_successor_and_its_heirs_and_for_nobody_else() {
        let (salt, root) = (SaltKey::generate(), EndorsedKey::generate());
        let (mut voucher, finger) = (salt.endorse(root.public()), salt.public().fingerprint());
        assert!(root.successor().lineage.vouched_for_by(&voucher).has_fingerprint(&finger));
        let stranger = EndorsedKey::generate();
        assert!(!stranger.lineage.vouched_for_by(&voucher).has_fingerprint(&finger));
        voucher.generations[1].public_key = stranger.public().0;
        assert!(!stranger.lineage.vouched_for_by(&voucher).has_fingerprint(&finger));
    }
}

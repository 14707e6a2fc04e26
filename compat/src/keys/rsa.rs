//! The three things that Salt does with an RSA key: OAEP, PKCS #1 signatures, and X9.31 stamps.

use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA224};
use brine_proto::net::{PublicKey, SaltKey};

use super::engine::{Key, Operation, Padding};
use crate::Refused;
use crate::wire::envelope::Digest;

/// 2,048 to 8,192 bits. Salt makes no smaller key, and a larger one would be a way to waste a master's time.
const SIZES: std::ops::RangeInclusive<usize> = 256..=1024;
const FAILED: Refused = Refused("an RSA operation failed");

pub struct Rsa(Key);

impl Rsa {
    pub fn private(key: &SaltKey) -> Result<Self, Refused> {
        Key::from_pkcs8(&key.pkcs8()).map(Self).ok_or(FAILED)
    }

    pub fn public(key: &PublicKey) -> Result<Self, Refused> {
        let key = Key::from_spki(&key.0).filter(|key| SIZES.contains(&key.size()));
        key.map(Self).ok_or(Refused("its key is not an RSA key of 2,048 to 8,192 bits"))
    }

    pub fn encrypt(&self, digest: Digest, message: &[u8]) -> Result<Vec<u8>, Refused> {
        self.0.apply(Operation::Encrypt, Padding::Oaep(digest), message).ok_or(FAILED)
    }

    pub fn decrypt(&self, digest: Digest, message: &[u8]) -> Result<Vec<u8>, Refused> {
        self.0.apply(Operation::Decrypt, Padding::Oaep(digest), message).ok_or(FAILED)
    }

    pub fn sign(&self, digest: Digest, message: &[u8]) -> Result<Vec<u8>, Refused> {
        let hash =
            digest::digest(if digest == Digest::Sha1 { &SHA1_FOR_LEGACY_USE_ONLY } else { &SHA224 }, message);
        self.0.apply(Operation::Sign, Padding::Pkcs1(digest), hash.as_ref()).ok_or(FAILED)
    }

    /// A signature from which the short message can be recovered.
    pub fn stamp(&self, message: &[u8]) -> Result<Vec<u8>, Refused> {
        self.0.apply(Operation::Sign, Padding::None, &self.x931_block(message)).ok_or(FAILED)
    }

    /// A signer may send the modulus minus the stamp, which opens to the modulus minus the block.
    pub fn has_stamped(&self, message: &[u8], stamp: &[u8]) -> bool {
        let block = self.x931_block(message);
        let opened = self.0.apply(Operation::Encrypt, Padding::None, stamp);
        opened.is_some_and(|opened| opened == block || self.0.modulus() == Some(sum(&opened, &block)))
    }

    fn x931_block(&self, message: &[u8]) -> Vec<u8> {
        let filling = vec![0xbb; self.0.size().saturating_sub(message.len() + 3)];
        [&[0x6b][..], &filling, &[0xba], message, &[0xcc]].concat()
    }
}

/// Of two big-endian numbers of one length.
fn sum(left: &[u8], right: &[u8]) -> Vec<u8> {
    let (mut sum, mut carry) = (left.to_vec(), false);
    for (digit, other) in sum.iter_mut().zip(right).rev() {
        (*digit, carry) = digit.carrying_add(*other, carry);
    }
    sum
}

//! Ed25519 keys and their files.

use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use bytes::Bytes;
use rcgen::{KeyPair, PKCS_ED25519, PublicKeyData, SigningKey};

use crate::disk;

const PUBLIC_KEY_TAG: &str = "PUBLIC KEY";
/// The DER in front of the 32 bytes of an Ed25519 key, from RFC 8410.
const PUBLIC_KEY_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const PRIVATE_KEY_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
/// No encoding of an Ed25519 key is longer, and none of an RSA key is as short.
pub(super) const ED25519_DER_BYTES_MAX: usize = 128;

/// A public key, held as its DER SubjectPublicKeyInfo so that keys compare parsed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PublicKey(pub Bytes);

pub struct PrivateKey(pub(super) KeyPair);

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot use the key file {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("the key file {0} is damaged; restore it from a backup, or move it away to start without it")]
    Damaged(PathBuf),
}

pub(super) fn load<T>(path: &Path, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, KeyError> {
    let bytes = disk::read_if_present(path).map_err(|error| KeyError::Io(path.to_owned(), error))?;
    bytes
        .map(|bytes| {
            parse(&String::from_utf8_lossy(&bytes)).ok_or_else(|| KeyError::Damaged(path.to_owned()))
        })
        .transpose()
}

pub(super) fn save(path: &Path, pem: &str) -> Result<(), KeyError> {
    path.parent()
        .map_or(Ok(()), disk::create_private_dir)
        .and_then(|()| disk::write_durably(path, pem.as_bytes()))
        .map_err(|error| KeyError::Io(path.to_owned(), error))
}

pub(super) fn encode_pem(tag: &str, contents: Vec<u8>) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(tag, contents), config)
}

/// A signature for one purpose is worthless for any other, and for TLS.
pub(super) fn statement(purpose: &str, message: &[u8]) -> Vec<u8> {
    [b"brine ", purpose.as_bytes(), b"\0", message].concat()
}

impl PublicKey {
    pub fn load(path: &Path) -> Result<Option<Self>, KeyError> {
        load(path, |text| {
            let block = pem::parse(text).ok().filter(|block| block.tag() == PUBLIC_KEY_TAG)?;
            Some(Self(block.into_contents().into())).filter(|key| key.point().is_some())
        })
    }

    fn point(&self) -> Option<&[u8]> {
        self.0.strip_prefix(PUBLIC_KEY_PREFIX).filter(|point| point.len() == 32)
    }

    /// Whether `signature` is what [`PrivateKey::sign`] made of these.
    pub fn signed(&self, purpose: &str, message: &[u8], signature: &[u8]) -> bool {
        let key = self.point().map(|point| UnparsedPublicKey::new(&ED25519, point));
        key.is_some_and(|key| key.verify(&statement(purpose, message), signature).is_ok())
    }

    pub fn save(&self, path: &Path) -> Result<(), KeyError> {
        save(path, &self.pem())
    }

    pub fn pem(&self) -> String {
        encode_pem(PUBLIC_KEY_TAG, self.0.to_vec())
    }

    pub fn fingerprint(&self) -> String {
        crate::hash::pem_fingerprint(&self.pem())
    }
}

impl PrivateKey {
    pub fn generate() -> Self {
        Self(KeyPair::generate_for(&PKCS_ED25519).expect("the system's random source works"))
    }

    pub(super) fn from_seed(seed: &[u8; 32]) -> Self {
        let der = [PRIVATE_KEY_PREFIX, seed].concat().into();
        Self(KeyPair::from_pkcs8_der_and_sign_algo(&der, &PKCS_ED25519).expect("any 32 bytes are a key"))
    }

    /// Whether the file holds a well-formed key of another kind, as Salt's own RSA keys are.
    pub fn is_foreign(path: &Path) -> bool {
        let is_large = |text: &str| Some(pem::parse(text).ok()?.contents().len() > ED25519_DER_BYTES_MAX);
        matches!(load(path, is_large), Ok(Some(true)))
    }

    pub fn sign(&self, purpose: &str, message: &[u8]) -> Bytes {
        self.0.sign(&statement(purpose, message)).expect("an Ed25519 key signs").into()
    }

    pub fn from_pem(text: &str) -> Option<Self> {
        KeyPair::from_pkcs8_pem_and_sign_algo(text, &PKCS_ED25519).ok().map(Self)
    }

    pub fn load(path: &Path) -> Result<Option<Self>, KeyError> {
        load(path, Self::from_pem)
    }

    pub fn save(&self, path: &Path) -> Result<(), KeyError> {
        save(path, &self.pem())
    }

    pub fn pem(&self) -> String {
        self.0.serialize_pem()
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.subject_public_key_info().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_file_reads_the_same_however_an_editor_saved_it_and_damage_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let (path, key) = (folder.path().join("key"), PrivateKey::generate());
        let resaved = |pem: String| format!("\u{feff}{}", pem.trim_end().replace('\n', "\r\n"));

        std::fs::write(&path, resaved(key.pem())).unwrap();
        assert_eq!(PrivateKey::load(&path).unwrap().unwrap().public(), key.public());
        std::fs::write(&path, resaved(key.public().pem())).unwrap();
        assert_eq!(PublicKey::load(&path).unwrap().unwrap(), key.public());
        std::fs::write(&path, &key.pem()[..50]).unwrap();
        assert!(matches!(PrivateKey::load(&path), Err(KeyError::Damaged(named)) if named == path));
    }
}

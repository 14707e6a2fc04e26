//! Ed25519 keys and their files.

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rcgen::{KeyPair, PKCS_ED25519, PublicKeyData};

use crate::disk;

const PUBLIC_KEY_TAG: &str = "PUBLIC KEY";
const PUBLIC_KEY_BYTES: usize = 44;

/// A public key, held as its DER SubjectPublicKeyInfo so that keys compare parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(pub Bytes);

pub struct PrivateKey(pub(super) KeyPair);

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot use the key file {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("the key file {0} is damaged; restore it from a backup, or move it away to start without it")]
    Damaged(PathBuf),
}

fn load<T>(path: &Path, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, KeyError> {
    let bytes = disk::read_if_present(path).map_err(|error| KeyError::Io(path.to_owned(), error))?;
    bytes
        .map(|bytes| {
            parse(&String::from_utf8_lossy(&bytes)).ok_or_else(|| KeyError::Damaged(path.to_owned()))
        })
        .transpose()
}

fn save(path: &Path, pem: &str) -> Result<(), KeyError> {
    path.parent()
        .map_or(Ok(()), disk::create_private_dir)
        .and_then(|()| disk::write_durably(path, pem.as_bytes()))
        .map_err(|error| KeyError::Io(path.to_owned(), error))
}

impl PublicKey {
    pub fn load(path: &Path) -> Result<Option<Self>, KeyError> {
        load(path, |text| {
            let block = pem::parse(text).ok().filter(|block| block.tag() == PUBLIC_KEY_TAG)?;
            (block.contents().len() == PUBLIC_KEY_BYTES).then(|| Self(block.into_contents().into()))
        })
    }

    pub fn save(&self, path: &Path) -> Result<(), KeyError> {
        save(path, &self.pem())
    }

    pub fn pem(&self) -> String {
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        pem::encode_config(&pem::Pem::new(PUBLIC_KEY_TAG, self.0.to_vec()), config)
    }

    pub fn fingerprint(&self) -> String {
        crate::hash::pem_fingerprint(&self.pem())
    }
}

impl PrivateKey {
    pub fn generate() -> Self {
        Self(KeyPair::generate_for(&PKCS_ED25519).expect("the system's random source works"))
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

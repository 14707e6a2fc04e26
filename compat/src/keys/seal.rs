//! Salt's sealed messages: AES-192 in CBC mode, then HMAC-SHA256.

use aws_lc_rs::cipher::{
    AES_192, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use brine_proto::Value;

use crate::wire::pack;

const CIPHER_KEY_BYTES: usize = 24;
const MAC_BYTES: usize = 32;
const IV_BYTES: usize = 16;
/// Every plaintext starts so, although none is pickled.
const MARK: &[u8] = b"pickle::";

/// The cipher's key, then the MAC's.
pub struct Seal(pub [u8; CIPHER_KEY_BYTES + MAC_BYTES]);

impl Seal {
    /// The form in which a minion is given it.
    pub fn text(&self) -> String {
        BASE64_STANDARD.encode(self.0)
    }

    pub fn from_text(text: &[u8]) -> Option<Self> {
        BASE64_STANDARD.decode(text).ok()?.try_into().ok().map(Self)
    }

    fn cipher(&self) -> UnboundCipherKey {
        UnboundCipherKey::new(&AES_192, &self.0[..CIPHER_KEY_BYTES]).expect("the key has the cipher's length")
    }

    fn mac(&self) -> hmac::Key {
        hmac::Key::new(HMAC_SHA256, &self.0[CIPHER_KEY_BYTES..])
    }

    /// `nonce` is that of the request which this answers, or empty.
    pub fn close(&self, nonce: &str, value: &Value) -> Vec<u8> {
        let (iv, mut text) =
            (super::random::<IV_BYTES>(), [MARK, nonce.as_bytes(), &pack::encode(value)].concat());
        PaddedBlockEncryptingKey::cbc_pkcs7(self.cipher())
            .and_then(|key| key.less_safe_encrypt(&mut text, EncryptionContext::Iv128(iv.into())))
            .expect("AES takes any text");
        let mut sealed = [&iv[..], &text].concat();
        sealed.extend(hmac::sign(&self.mac(), &sealed).as_ref());
        sealed
    }

    /// Nothing is decrypted before its MAC has held.
    pub fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (signed, mac) = sealed.split_last_chunk::<MAC_BYTES>()?;
        hmac::verify(&self.mac(), signed, mac).ok()?;
        let (iv, text) = signed.split_first_chunk::<IV_BYTES>()?;
        let (key, mut text) = (PaddedBlockDecryptingKey::cbc_pkcs7(self.cipher()).ok()?, text.to_vec());
        key.decrypt(&mut text, DecryptionContext::Iv128(iv.into()))
            .ok()?
            .strip_prefix(MARK)
            .map(<[u8]>::to_vec)
    }
}

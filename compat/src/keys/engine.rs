//! RSA straight from AWS-LC. Its Rust interface leaves out what Salt needs: SHA-1 signatures, SHA-224, and no padding.

#![expect(unsafe_code, reason = "these are calls into a C library")]

use std::ptr::{NonNull, null_mut};

use aws_lc_sys as lc;

use crate::wire::envelope::Digest;

pub struct Key(NonNull<lc::EVP_PKEY>);

// SAFETY: the key is never changed, and AWS-LC locks what it caches in one.
unsafe impl Send for Key {}
// SAFETY: as above.
unsafe impl Sync for Key {}

struct Context(NonNull<lc::EVP_PKEY_CTX>);

#[derive(Clone, Copy)]
pub enum Operation {
    Encrypt,
    Decrypt,
    Sign,
}

#[derive(Clone, Copy)]
pub enum Padding {
    None,
    Oaep(Digest),
    /// The input is a digest of this kind.
    Pkcs1(Digest),
}

type Parse = unsafe extern "C" fn(*mut lc::CBS) -> *mut lc::EVP_PKEY;
type Begin = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX) -> i32;
type Run = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX, *mut u8, *mut usize, *const u8, usize) -> i32;

/// AWS-LC says 1 for success, and queues the reasons for a failure on the calling thread.
fn check(status: i32) -> Option<()> {
    if status != 1 {
        // SAFETY: it takes no arguments.
        unsafe { lc::ERR_clear_error() };
    }
    (status == 1).then_some(())
}

impl Key {
    pub fn from_pkcs8(der: &[u8]) -> Option<Self> {
        Self::parse(der, lc::EVP_parse_private_key)
    }

    pub fn from_spki(der: &[u8]) -> Option<Self> {
        Self::parse(der, lc::EVP_parse_public_key)
    }

    /// Keys of other kinds are `None`, so the other methods can count on RSA.
    fn parse(der: &[u8], parse: Parse) -> Option<Self> {
        let mut input = lc::CBS { data: der.as_ptr(), len: der.len() };
        // SAFETY: `input` describes `der`, which outlives the call. The result is ours to free.
        let parsed = unsafe { parse(&mut input) };
        check((!parsed.is_null()).into())?;
        let key = Self(NonNull::new(parsed)?);
        // SAFETY: the key is live.
        (unsafe { lc::EVP_PKEY_id(parsed) } == lc::EVP_PKEY_RSA).then_some(key)
    }

    /// The length of the modulus, and of every result, in bytes.
    pub fn size(&self) -> usize {
        // SAFETY: the key is live.
        unsafe { lc::EVP_PKEY_size(self.0.as_ptr()) as usize }
    }

    pub fn modulus(&self) -> Option<Vec<u8>> {
        let mut modulus = vec![0; self.size()];
        // SAFETY: the key is RSA, so it has a modulus, and the buffer has the length that is passed.
        check(unsafe {
            let number = lc::RSA_get0_n(lc::EVP_PKEY_get0_RSA(self.0.as_ptr()));
            lc::BN_bn2bin_padded(modulus.as_mut_ptr(), modulus.len(), number)
        })?;
        Some(modulus)
    }

    pub fn apply(&self, operation: Operation, padding: Padding, input: &[u8]) -> Option<Vec<u8>> {
        let (begin, run): (Begin, Run) = match operation {
            Operation::Encrypt => (lc::EVP_PKEY_encrypt_init, lc::EVP_PKEY_encrypt),
            Operation::Decrypt => (lc::EVP_PKEY_decrypt_init, lc::EVP_PKEY_decrypt),
            Operation::Sign => (lc::EVP_PKEY_sign_init, lc::EVP_PKEY_sign),
        };
        // SAFETY: the key is live, and the context takes a reference of its own to it.
        let context = Context(NonNull::new(unsafe { lc::EVP_PKEY_CTX_new(self.0.as_ptr(), null_mut()) })?);
        // SAFETY: the context is live.
        check(unsafe { begin(context.0.as_ptr()) })?;
        context.pad(padding)?;
        let (mut output, mut length) = (vec![0; self.size()], self.size());
        // SAFETY: both buffers have the lengths that are passed.
        check(unsafe {
            run(context.0.as_ptr(), output.as_mut_ptr(), &mut length, input.as_ptr(), input.len())
        })?;
        output.truncate(length);
        Some(output)
    }
}

impl Context {
    fn pad(&self, padding: Padding) -> Option<()> {
        let context = self.0.as_ptr();
        // SAFETY: the context is live, and the digests are static.
        unsafe {
            let named = |digest| if digest == Digest::Sha1 { lc::EVP_sha1() } else { lc::EVP_sha224() };
            match padding {
                Padding::None => check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_NO_PADDING)),
                Padding::Oaep(digest) => {
                    check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_PKCS1_OAEP_PADDING))?;
                    check(lc::EVP_PKEY_CTX_set_rsa_oaep_md(context, named(digest)))?;
                    check(lc::EVP_PKEY_CTX_set_rsa_mgf1_md(context, named(digest)))
                }
                Padding::Pkcs1(digest) => {
                    check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_PKCS1_PADDING))?;
                    check(lc::EVP_PKEY_CTX_set_signature_md(context, named(digest)))
                }
            }
        }
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: this is its one owner.
        unsafe { lc::EVP_PKEY_free(self.0.as_ptr()) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this is its one owner.
        unsafe { lc::EVP_PKEY_CTX_free(self.0.as_ptr()) }
    }
}

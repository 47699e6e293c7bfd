//! NaCl's `crypto_box`. This is the only module that knows which library provides it.

use dryoc::classic::{crypto_box, crypto_core};
use zeroize::Zeroizing;

use super::{PublicKey, SecretKey};
use crate::Error;

/// The size of the authentication tag at the start of each box.
pub(super) const TAG: usize = 16;

pub(super) fn public_key(secret: &[u8; 32]) -> [u8; 32] {
    let mut public = [0; 32];
    crypto_core::crypto_scalarmult_base(&mut public, secret);
    public
}

#[derive(Clone, Copy)]
pub(super) struct Nonce([u8; 24]);

impl Nonce {
    #[inline]
    pub(super) fn counted(prefix: &[u8; 16], counter: u64) -> Self {
        Self::join(prefix, &counter.to_be_bytes())
    }

    pub(super) fn random(prefix: &[u8; 8], random: &[u8; 16]) -> Self {
        Self::join(prefix, random)
    }

    #[inline]
    fn join(prefix: &[u8], suffix: &[u8]) -> Self {
        let mut nonce = [0; 24];
        nonce[..prefix.len()].copy_from_slice(prefix);
        nonce[prefix.len()..].copy_from_slice(suffix);
        Self(nonce)
    }
}

/// The key for boxes between two key pairs, in either direction.
pub(super) struct SharedKey(Zeroizing<[u8; 32]>);

impl SharedKey {
    pub(super) fn agree(theirs: &PublicKey, ours: &SecretKey) -> Result<Self, Error> {
        let key = crypto_box::crypto_box_beforenm(theirs.as_bytes(), ours.expose_bytes());
        key.map(|key| Self(Zeroizing::new(key))).map_err(|_| Error::WeakKey)
    }

    /// Appends a box that holds the concatenation of `parts`.
    #[inline]
    pub(super) fn seal_into(&self, nonce: Nonce, parts: &[&[u8]], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; TAG]);
        parts.iter().for_each(|part| out.extend_from_slice(part));
        let (tag, text) = out[start..].split_first_chunk_mut().expect("the tag was just added");
        crypto_box::crypto_box_detached_afternm_inplace(text, tag, &nonce.0, &self.0);
    }

    pub(super) fn seal(&self, nonce: Nonce, parts: &[&[u8]]) -> Vec<u8> {
        let mut sealed = Vec::new();
        self.seal_into(nonce, parts, &mut sealed);
        sealed
    }

    /// Decrypts a box where it is, and returns the part after the tag.
    #[inline]
    pub(super) fn open_in_place<'b>(&self, nonce: Nonce, sealed: &'b mut [u8]) -> Option<&'b [u8]> {
        let (tag, text) = sealed.split_first_chunk_mut()?;
        crypto_box::crypto_box_open_detached_afternm_inplace(text, tag, &nonce.0, &self.0).ok()?;
        Some(text)
    }

    pub(super) fn open(&self, nonce: Nonce, sealed: &[u8]) -> Option<Vec<u8>> {
        self.open_in_place(nonce, &mut sealed.to_vec()).map(<[u8]>::to_vec)
    }
}

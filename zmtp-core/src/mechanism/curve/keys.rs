use std::{fmt, str::FromStr, sync::Arc};

use zeroize::Zeroizing;

use super::crypto;

/// Why a key or a certificate could not be read. It never quotes the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The text is not the Z85 encoding of 32 bytes.
    #[error("a key is 40 characters of Z85")]
    NotZ85,
    /// A certificate has no key in it.
    #[error("not a CURVE certificate: it has no public-key in a curve section")]
    NoKey,
    /// A certificate gives one key two values, as when two files were joined.
    #[error("the certificate has more than one key pair; keep each in a file of its own")]
    SeveralKeys,
    /// A certificate's two keys are not a pair.
    #[error("the certificate's public key does not belong to its secret key")]
    Mismatch,
}

/// A CURVE public key. It is displayed and parsed as Z85 (RFC 32).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// The key's 32 bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl From<[u8; 32]> for PublicKey {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(z85: &str) -> Result<Self, KeyError> {
        decode(z85).map(|bytes| Self(*bytes))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&z85::encode(self.0))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey(\"{self}\")")
    }
}

/// A CURVE secret key, with its public key. It is parsed from Z85 and never displayed. Clones share
/// one copy, which the last of them wipes.
#[derive(Clone)]
pub struct SecretKey {
    secret: Arc<Zeroizing<[u8; 32]>>,
    public: PublicKey,
}

impl SecretKey {
    /// The key with these bytes.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self::from_random(|secret| secret.copy_from_slice(bytes))
    }

    /// A new key. `random` fills a buffer with bytes from a cryptographically secure source.
    pub fn from_random(random: impl FnOnce(&mut [u8])) -> Self {
        let mut secret = Arc::new(Zeroizing::new([0; 32]));
        random(&mut Arc::make_mut(&mut secret)[..]);
        Self { public: PublicKey(crypto::public_key(&secret)), secret }
    }

    /// The public half of the pair.
    pub fn public_key(&self) -> PublicKey {
        self.public
    }

    /// The secret's 32 bytes.
    pub fn expose_bytes(&self) -> &[u8; 32] {
        &self.secret
    }

    /// The secret as Z85.
    pub fn expose_z85(&self) -> Zeroizing<String> {
        Zeroizing::new(z85::encode(self.expose_bytes()))
    }
}

impl FromStr for SecretKey {
    type Err = KeyError;

    fn from_str(z85: &str) -> Result<Self, KeyError> {
        decode(z85).map(|bytes| Self::from_bytes(&bytes))
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("public", &self.public).finish_non_exhaustive()
    }
}

fn decode(text: &str) -> Result<Zeroizing<[u8; 32]>, KeyError> {
    // No group of Z85 starts with '#'; the z85 crate would take that for its own padding.
    if text.len() != 40 || text.as_bytes()[35] == b'#' {
        return Err(KeyError::NotZ85);
    }
    let bytes = Zeroizing::new(z85::decode(text).map_err(|_| KeyError::NotZ85)?);
    bytes[..].try_into().map(Zeroizing::new).map_err(|_| KeyError::NotZ85)
}

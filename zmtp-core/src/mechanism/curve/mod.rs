//! CurveZMQ as libzmq speaks it. It departs from RFC 26 in the padding of HELLO (72 bytes), in the
//! nonce prefixes of MESSAGE, and in the command flag inside the box.

mod certificate;
mod cipher;
mod crypto;
mod handshake;
mod keys;

pub use certificate::Certificate;
pub(crate) use cipher::Cipher;
pub(super) use handshake::{client, server};
pub use keys::{KeyError, PublicKey, SecretKey};

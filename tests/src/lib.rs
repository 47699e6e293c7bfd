//! The helpers that this package's tests and programs share.
//!
//! Only `libzmq` and `process` need libzmq, and only `process` needs Unix.

#![allow(missing_docs, missing_debug_implementations, reason = "only tests use this library")]

pub mod audit;
mod checks;
pub mod conversation;
mod either;
#[cfg(feature = "libzmq")]
pub mod libzmq;
mod numbers;
mod party;
#[cfg(all(unix, feature = "libzmq"))]
pub mod process;
pub mod raw;
mod relay;
pub mod scenario;
mod sockets;
mod transport;

#[cfg(feature = "libzmq")]
pub use self::libzmq::{BOTH, Peer};
#[cfg(all(unix, feature = "libzmq"))]
pub use self::process::Process;
pub use self::{
    checks::*, either::*, numbers::*, party::*, raw::Raw, relay::Relay, sockets::*, transport::*,
};

/// The manual's code is compiled and run as this module's doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../zmtp-mio/README.md")]
    struct SocketsReadme;

    #[doc = include_str!("../../docs/guide.md")]
    struct Guide;

    #[doc = include_str!("../../docs/security.md")]
    struct Security;
}

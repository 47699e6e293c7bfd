use std::io;

use zmtp_core::{
    PeerText, SocketType,
    mechanism::LoginTooLong,
    pattern::{InvalidRoutingId, Subscription},
};

use crate::{Endpoint, EndpointError, Stats};

/// The result of a call on a socket.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The socket remains usable, unless it is closed.
///
/// What goes wrong with one connection is not an error but an [`Event`](crate::Event).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
// With a one-byte tag, a `Result<Message>` is moved in misaligned pieces at a third of the speed.
#[repr(u64)]
pub enum Error {
    /// A `try_` call would have had to wait.
    #[error("the call would have to wait")]
    WouldBlock,
    /// The time allowed ran out.
    #[error("timed out")]
    TimedOut,
    /// An [`Interrupter`](crate::Interrupter) ended the wait.
    #[error("interrupted")]
    Interrupted,
    /// The socket's other half has closed it.
    #[error("the socket is closed")]
    Closed,
    /// The socket closed without getting everything out.
    #[error("{}", describe_unsent(*.messages, *.unconfirmed_bytes))]
    Unsent {
        /// The messages that were never written, counted once for each peer that was to get them.
        messages: u64,
        /// At least this many bytes were written that a peer was not seen to take, and may not
        /// arrive. It is 1 if the peer reset the connection, or never closed it.
        unconfirmed_bytes: usize,
        /// The socket's final counts.
        stats: Stats,
    },
    /// No connected peer has this routing id.
    #[error("no peer has the routing id \"{0}\"")]
    UnknownPeer(PeerText),
    /// The connection broke between a request and its reply. The request may have been acted on.
    #[error("the connection broke before the reply arrived")]
    ReplyLost,
    /// A [`PendingReply`](crate::PendingReply) was asked again after it had returned the reply.
    #[error("the reply has been received already")]
    AlreadyAnswered,
    /// A [`Poller`](crate::Poller) was given an empty list.
    #[error("there is nothing to wait for")]
    NothingToPoll,
    /// A message to send had no frames.
    #[error("a message needs at least one frame")]
    NoFrames,
    /// A prefix is longer than [`Subscription::MAX_PREFIX`].
    #[error("a subscription prefix has at most {} bytes", Subscription::MAX_PREFIX)]
    PrefixTooLong,
    /// An endpoint is malformed, or does not suit the call.
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    /// The system would not let the socket bind.
    #[error("cannot bind {endpoint}")]
    Bind {
        /// What was asked for.
        endpoint: Endpoint,
        /// Why not.
        source: io::Error,
    },
    /// The socket is not bound, or not connected, to this endpoint.
    #[error("the socket does not use {0}")]
    UnknownEndpoint(Endpoint),
    /// An option was set that would do nothing on this type of socket.
    #[error("the option {option} does not apply to a {socket_type} socket")]
    UnsupportedOption {
        /// The name of its method in [`Options`](crate::Options).
        option: &'static str,
        /// The type that was asked for.
        socket_type: SocketType,
    },
    /// A metadata property's name is not `X-` and up to 253 more characters.
    #[error("the property name {0:?} must start with X- and have at most 255 bytes")]
    PropertyName(String),
    /// A server's [`Admit`](crate::Admit) rule could let nobody in.
    #[error("a PLAIN server admits logins, and a CURVE server keys")]
    AdmitMismatch,
    /// A key file could not be used.
    #[cfg(feature = "curve")]
    #[error(transparent)]
    KeyFile(#[from] crate::keys::KeyFileError),
    /// See [`RoutingId::new`](crate::RoutingId::new).
    #[error(transparent)]
    RoutingId(#[from] InvalidRoutingId),
    /// See [`Login::new`](crate::Login::new).
    #[error(transparent)]
    Login(#[from] LoginTooLong),
    /// The system refused a thread, a poller or random bytes.
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn describe_unsent(messages: u64, unconfirmed_bytes: usize) -> String {
    let noun = if messages == 1 { "message" } else { "messages" };
    let unsent = format!("{messages} {noun} unsent");
    let unconfirmed =
        format!("data that a peer was not seen to take ({unconfirmed_bytes} B or more)");
    match (messages, unconfirmed_bytes) {
        (_, 0) => format!("closed with {unsent}"),
        (0, _) => format!("closed with {unconfirmed}"),
        _ => format!("closed with {unsent}, and {unconfirmed}"),
    }
}

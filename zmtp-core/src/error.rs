use std::fmt;

use crate::{SocketType, wire::Version};

/// Why a connection cannot go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum Error {
    #[error("the peer does not speak ZMTP")]
    NotZmtp,
    #[error("the peer speaks ZMTP {0}; 3.0 or later is required")]
    UnsupportedVersion(Version),
    #[error("security mechanisms differ: ours is {ours}, the peer's is {theirs}")]
    MechanismMismatch { ours: &'static str, theirs: PeerText },
    #[error("a {ours} socket cannot talk to a {theirs} socket")]
    IncompatibleSocket { ours: SocketType, theirs: SocketType },
    #[error("a {ours} socket cannot talk to the unknown socket type {theirs}")]
    UnknownSocketType { ours: SocketType, theirs: PeerText },

    #[error("malformed {0} command")]
    MalformedCommand(&'static str),
    #[error("malformed metadata")]
    MalformedMetadata,
    #[error("expected the {expected} command, got \"{got}\"")]
    UnexpectedCommand { expected: &'static str, got: PeerText },
    #[error("a subscription arrived between the frames of a message")]
    SubscriptionInsideMessage,
    #[error("the peer's routing id is longer than 255 bytes")]
    RoutingIdTooLong,

    #[error("the handshake is larger than the limit of {limit} bytes")]
    HandshakeTooLarge { limit: usize },
    #[error("a command is larger than the limit of {limit} bytes")]
    CommandTooLarge { limit: usize },
    #[error("a message is larger than the limit of {limit} bytes")]
    MessageTooLarge { limit: usize },
    #[error("a message has more than the limit of {limit} frames")]
    TooManyFrames { limit: usize },
    #[error("a subscription prefix is longer than the limit of {limit} bytes")]
    PrefixTooLong { limit: usize },
    #[error("the peer holds more than the limit of {limit} subscriptions")]
    TooManySubscriptions { limit: usize },
    #[error("the peer's subscriptions are larger than the limit of {limit} bytes")]
    SubscriptionsTooLarge { limit: usize },
    #[error("the peer has stopped reading our subscriptions")]
    SubscriptionsUnread,

    #[error("the peer refused us, with the reason \"{reason}\"{}", explain_status(.reason))]
    RefusedByPeer { reason: PeerText },
    #[error("the peer's credentials were refused")]
    CredentialsRefused,
    #[error("the client's HELLO does not decrypt: it probably has the wrong server key")]
    WrongServerKey,
    #[error("the peer's {0} command does not decrypt")]
    DecryptionFailed(&'static str),
    #[error("the peer's key is of low order, so it can keep no secret")]
    WeakKey,
    #[error("the client returned a cookie that is not ours")]
    WrongCookie,
    #[error("the client's vouch does not prove its key")]
    WrongVouch,
    #[error("an encrypted frame was replayed, removed or reordered")]
    OutOfSequence,
    #[error("a clear-text frame arrived on an encrypted connection")]
    ClearTextFrame,

    #[error("the handshake did not finish in time")]
    HandshakeTimeout,
    #[error("the peer's heartbeat stopped")]
    HeartbeatTimeout,
    #[error("the peer closed the connection in the greeting; its security mechanism may differ")]
    ClosedInGreeting,
    #[error("the peer closed the connection in the handshake; it may not accept a {ours} socket")]
    ClosedInHandshake { ours: SocketType },
    #[error("the server closed the connection after HELLO: we probably have the wrong server key")]
    ClosedAfterHello,
    #[error("the server closed the connection after our login; it may be unable to check it")]
    ClosedAfterLogin,
    #[error("the client closed the connection before the handshake was done")]
    ClosedByClient,
    #[error("the peer closed the connection in the middle of a message")]
    Truncated,
}

/// Servers give a ZAP status code (RFC 27) as their reason.
fn explain_status(reason: &PeerText) -> &'static str {
    match reason.as_bytes() {
        b"300" => " (temporary failure)",
        b"400" => " (credentials not accepted)",
        b"500" => " (internal error)",
        _ => "",
    }
}

/// Bytes that a peer chose, at most 255 of them. They are displayed with everything but printable
/// ASCII escaped, so they are safe in a log or a terminal.
#[derive(Clone, PartialEq, Eq)]
pub struct PeerText(Box<[u8]>);

impl PeerText {
    /// The bytes as they arrived.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for PeerText {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes[..bytes.len().min(255)].into())
    }
}

impl fmt::Display for PeerText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl fmt::Debug for PeerText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

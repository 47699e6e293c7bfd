use std::{fmt, io, sync::Arc, time::Duration};

use super::{Endpoint, Peer};
use crate::Error as ProtocolError;

/// Something that happened to a socket's connections.
///
/// It is displayed as one line, with anything that a peer chose escaped.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Event {
    /// The socket has bound `endpoint`.
    Listening { endpoint: Endpoint },
    /// A connection could not be accepted, as when the process is out of descriptors. The socket
    /// keeps trying, and reports again only after a success.
    AcceptFailed { endpoint: Endpoint, reason: Reason },
    /// A connection is up, and its handshake starts.
    Connected { peer: Arc<Peer> },
    /// Messages can now flow. A subscriber's subscriptions may still be on their way.
    HandshakeDone { peer: Arc<Peer> },
    /// A connection ended before any message could flow.
    HandshakeFailed { peer: Arc<Peer>, reason: Reason },
    /// A connection ended, and what was in flight may be lost. The peer missed `dropped` messages
    /// that no earlier event has counted. Those that another peer can take are not among them.
    Disconnected { peer: Arc<Peer>, reason: Reason, dropped: u64 },
    /// The socket will connect to `endpoint` again after `delay`.
    Retrying { endpoint: Endpoint, delay: Duration, reason: Reason },
    /// The socket will not connect to `endpoint` again, because it is set not to retry.
    GaveUp { endpoint: Endpoint, reason: Reason },
    /// A peer's queue is full. Its messages go to another peer or into the reserve, or else sending
    /// waits. It is reported at most once a second.
    PeerFull { peer: Arc<Peer> },
    /// The reserve is used up, and sending waits for a peer that is still reading. It is reported
    /// at most once in ten seconds.
    PeerSetsPace { peer: Arc<Peer> },
    /// A client is not reading its replies, so its requests wait until it does. It is reported at
    /// most once a second.
    PeerHeldBack { peer: Arc<Peer> },
    /// Messages for a full peer are being dropped.
    PeerPassedOver { peer: Arc<Peer> },
    /// A peer that was passed over has drained its queue, having missed `dropped` messages.
    PeerResumed { peer: Arc<Peer>, dropped: u64 },
    /// A ROUTER's peer has lost its routing id. It stays connected and unserved, since it would
    /// otherwise reconnect and take the id back.
    PeerSetAside { peer: Arc<Peer>, reason: Reason },
    /// A peer that was set aside has its routing id again.
    PeerReinstated { peer: Arc<Peer> },
    /// The monitor was not read in time, and its oldest `missed` events are gone.
    Overflowed { missed: u64 },
}

/// Why a connection ended, or could not be made.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The peer closed it, between messages.
    #[error("the peer closed the connection")]
    ClosedByPeer,
    /// We did, by `close`, `unbind` or `disconnect`.
    #[error("closed on our side")]
    ClosedByUs,
    /// We were closing it, and gave up on the peer: it took nothing more within the linger time, or
    /// the close was cut short.
    #[error("we gave up waiting for the peer while closing")]
    LingerExpired,
    /// The system reported an error.
    #[error("{0}")]
    Io(Arc<io::Error>),
    /// The peer is incompatible, was refused, broke the protocol or went past a limit.
    #[error("{0}")]
    Protocol(#[from] ProtocolError),
    /// A newer connection took over its routing id, and it then held up a flush or a close.
    #[error("a new connection took over its routing id")]
    Replaced,
    /// Its routing id belongs to another connection.
    #[error("its routing id is in use")]
    RoutingIdInUse,
    /// A PAIR socket has its peer already.
    #[error("this PAIR socket already has a peer")]
    AlreadyPaired,
    /// It made way for a newer connection, or no thread was free to check its credentials.
    #[error("too many handshakes are unfinished")]
    TooManyHandshakes,
    /// A REQ socket gave up on a request, and cut the connection so that no late reply can come.
    #[error("its request was abandoned")]
    RequestAbandoned,
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listening { endpoint } => write!(f, "listening on {endpoint}"),
            Self::AcceptFailed { endpoint, reason } => {
                write!(f, "cannot accept on {endpoint}: {reason}")
            }
            Self::Connected { peer } => write!(f, "starting the handshake with {peer}"),
            Self::HandshakeDone { peer } => write!(f, "connected to {peer}"),
            Self::HandshakeFailed { peer, reason } => {
                write!(f, "handshake with {peer} failed: {reason}")
            }
            Self::Disconnected { peer, reason, dropped: 0 } => {
                write!(f, "disconnected from {peer}: {reason}")
            }
            Self::Disconnected { peer, reason, dropped } => {
                write!(f, "disconnected from {peer}: {reason}; messages dropped: {dropped}")
            }
            Self::Retrying { endpoint, delay, reason } => {
                write!(f, "retrying {endpoint} in {} ms: {reason}", delay.as_millis())
            }
            Self::GaveUp { endpoint, reason } => write!(f, "giving up on {endpoint}: {reason}"),
            Self::PeerFull { peer } => write!(f, "the queue for {peer} is full"),
            Self::PeerSetsPace { peer } => write!(
                f,
                "all peers are waiting for {peer}, which reads slowly; WhenFull::Drop would drop its messages instead"
            ),
            Self::PeerHeldBack { peer } => {
                write!(f, "holding back the requests of {peer} until it reads its replies")
            }
            Self::PeerSetAside { peer, reason } => write!(f, "no longer serving {peer}: {reason}"),
            Self::PeerReinstated { peer } => write!(f, "serving {peer} again"),
            Self::PeerPassedOver { peer } => {
                write!(f, "dropping messages for {peer}, whose queue is full")
            }
            Self::PeerResumed { peer, dropped } => {
                write!(f, "{peer} has caught up; messages dropped: {dropped}")
            }
            Self::Overflowed { missed } => {
                write!(f, "the monitor fell behind; events missed: {missed}")
            }
        }
    }
}

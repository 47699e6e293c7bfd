//! What a socket asks of its driver, and the words in which the driver answers.

use std::io;

use super::{Endpoint, Reason};
use crate::mechanism::Credentials;

slotmap::new_key_type! {
    /// Names one connection, and no later one.
    pub struct PeerId;
    /// Names an endpoint that the socket listens on.
    pub struct ListenerId;
    /// Names an endpoint that the socket connects to.
    pub struct DialerId;
}

/// Something for the driver of a [`Socket`](super::Socket) to do. None of it may block.
///
/// `Read`, `Write` and `Measure` are repeated until they are answered, so answer them before the
/// next poll. [`Transfer::WouldBlock`] is an answer.
#[derive(Debug)]
pub enum Action {
    /// Call [`handle_read`](super::Socket::handle_read).
    Read(PeerId),
    /// The stream may have more. Call [`handle_resume`](super::Socket::handle_resume) once other
    /// streams have had their turn.
    Resume(PeerId),
    /// Call [`handle_write`](super::Socket::handle_write).
    Write(PeerId),
    /// Call [`handle_send_queue`](super::Socket::handle_send_queue).
    Measure(PeerId),
    /// Shut down the stream's writing half.
    ShutDown(PeerId),
    /// Close the stream and forget it.
    Close(PeerId),
    /// Decide whether a client may come in, now or later, and call
    /// [`handle_verdict`](super::Socket::handle_verdict).
    Authenticate(PeerId, Credentials),
    /// Start connecting, and later call [`add_peer`](super::Socket::add_peer) or
    /// [`handle_dial_failure`](super::Socket::handle_dial_failure).
    Dial(DialerId, Endpoint),
    /// Abandon any attempt to connect, and forget the endpoint.
    StopDialing(DialerId),
    /// Close the listener.
    StopListening(ListenerId),
}

/// How a connection came about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The peer connected to us.
    Accepted(ListenerId),
    /// We connected to the peer.
    Dialed(DialerId),
}

impl Origin {
    pub(super) fn dialer(self) -> Option<DialerId> {
        match self {
            Self::Accepted(_) => None,
            Self::Dialed(dialer) => Some(dialer),
        }
    }
}

/// What carries a connection's bytes, which decides what its send queue means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// The queue holds the bytes that are not acknowledged, and our FIN. A reset loses them.
    Tcp,
    /// The queue holds what the peer has not read, but its size includes the kernel's overhead.
    Unix,
    /// The queue holds exactly what the peer has not read.
    Memory,
}

/// The outcome of one read or write.
#[derive(Debug, Clone)]
pub enum Transfer {
    /// This many bytes moved. A read of none is the end of the stream.
    Moved(usize),
    /// This many bytes were read, and the driver will report when there are more.
    Drained(usize),
    /// Nothing can move until the driver reports that the stream is ready.
    WouldBlock,
    /// The stream is broken.
    Failed(Reason),
}

impl From<io::Result<usize>> for Transfer {
    #[inline]
    fn from(result: io::Result<usize>) -> Self {
        use io::ErrorKind::{BrokenPipe, NotConnected, WouldBlock};
        match result {
            Ok(len) => Self::Moved(len),
            Err(error) => match error.kind() {
                WouldBlock => Self::WouldBlock,
                BrokenPipe | NotConnected => Self::Failed(Reason::ClosedByPeer),
                _ => Self::Failed(error.into()),
            },
        }
    }
}

/// Where messages are to go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Target {
    /// To the peers that the socket type picks. A ROUTER or REP picks none, and drops them.
    #[default]
    ByPattern,
    /// To one peer of a ROUTER or REP.
    Peer(PeerId, IfFull),
}

/// What a message for one peer may do if that peer is full, under [`WhenFull::Wait`](super::WhenFull).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfFull {
    /// Nothing: there is no room.
    Refuse,
    /// Go into the reserve.
    Reserve,
    /// Go into the reserve, and keep the peer's own messages from the application until it has
    /// room. This is for a caller that would otherwise have to stop serving everyone.
    HoldBack,
}

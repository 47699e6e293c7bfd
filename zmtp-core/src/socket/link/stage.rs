use crate::socket::Reason;

/// Where a connection is in its life. It only moves down this list.
#[derive(Debug, Clone)]
pub(in crate::socket) enum Stage {
    Handshake,
    Open,
    /// We are closing it. Once its queue is written, writing is shut down, and it is read to the
    /// end: closing with unread input would reset the connection and lose what is in flight.
    Closing,
    /// The peer's stream has ended in good order, but it may still be reading. A message that was
    /// started is finished, and we wait to see that the peer has taken it.
    Finishing(Reason),
    /// It ends as soon as the last input has been read, and the send queue measured.
    Ending(Reason),
}

//! How long one peer's turn with the application lasts.

use std::time::Duration;

/// A turn has at most this many messages while another peer is waiting.
const LONGEST: usize = 32;

/// A turn that took the application longer than this could be noticed by a waiting client.
const NOTICEABLE: Duration = Duration::from_micros(50);

/// How far an application may go through a [`Batch`](super::Batch) without asking the socket.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Turn {
    /// After this many messages, it gives way under [`Contention::Others`].
    pub length: usize,
    /// Having looked at the [`Contention`], it need not look again for this many. With 0, it looks
    /// whenever it is about to take one.
    pub step: usize,
}

/// Whether an application may go on with the batch that it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Contention {
    /// Yes: no other peer has messages waiting.
    None,
    /// For the length of its turn.
    Others,
    /// No: its peer is held back, or a newer message has replaced it.
    Revoked,
}

/// What counts as a fair turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::socket) enum Fairness {
    /// A fixed number of messages.
    ByBatch,
    /// One message, unless the application takes so little time for each that nobody can tell.
    ByMessage,
}

impl Fairness {
    /// `length` is what [`next_length`] last gave for this peer.
    pub(super) fn turn(self, length: usize) -> Turn {
        match self {
            Self::ByBatch => Turn { length: LONGEST, step: LONGEST },
            Self::ByMessage => Turn { length, step: 0 },
        }
    }
}

/// The length of a peer's next turn, after one in which `taken` messages took `elapsed`.
pub(super) fn next_length(length: usize, taken: usize, elapsed: Duration) -> usize {
    let affordable = (NOTICEABLE.as_nanos() as u64).saturating_mul(taken as u64)
        / (elapsed.as_nanos() as u64).max(1);
    affordable.clamp(1, (2 * length).min(LONGEST) as u64) as usize
}

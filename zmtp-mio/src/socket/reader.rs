//! The batch of messages that a caller is working through, without a lock.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use zmtp_core::socket::{Batch, Contention, Turn};

use crate::{
    Peer,
    driver::{Driver, State},
};

/// Changes whenever the application takes messages. It has a cache line to itself, because the
/// receiving thread writes it for each.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Receptions(AtomicUsize);

impl Receptions {
    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

pub(super) struct Reader {
    receptions: Arc<Receptions>,
    batch: Option<Batch>,
    turn: Turn,
    /// How many messages the batch had when it was fetched.
    fetched: usize,
    /// With no more than this many left, the next one needs a look at the contention.
    look_at: usize,
    /// The sender of the last message taken from any earlier batch.
    earlier_peer: Option<Arc<Peer>>,
}

impl Reader {
    pub(super) fn new(state: &State) -> Self {
        let (receptions, turn) = (state.receptions(), Turn::default());
        Self { receptions, batch: None, turn, fetched: 0, look_at: 0, earlier_peer: None }
    }

    #[inline(always)]
    pub(super) fn has_message(&mut self, driver: &Driver) -> bool {
        let left = self.unread();
        if left > self.look_at {
            return true;
        }
        let may_go_on = left > 0
            && match driver.contention() {
                Contention::None => true,
                Contention::Others => self.fetched - left < self.turn.length,
                Contention::Revoked => false,
            };
        if may_go_on {
            self.look_at = left.saturating_sub(self.turn.step);
        }
        may_go_on
    }

    /// Swaps its batch for the next, and returns whether there is one.
    pub(super) fn refill(&mut self, state: &mut State) -> bool {
        self.put_back(state);
        if !state.socket().has_messages() {
            return false;
        }
        let (socket, now) = state.socket_now();
        let Some((batch, turn)) = socket.next_batch(now) else {
            return false;
        };
        (self.fetched, self.look_at) = (batch.len(), batch.len().saturating_sub(turn.step));
        (self.batch, self.turn) = (Some(batch), turn);
        true
    }

    pub(super) fn put_back(&mut self, state: &mut State) {
        if let Some(batch) = self.batch.take() {
            if batch.len() < self.fetched {
                self.earlier_peer = Some(batch.peer().clone());
            }
            let (socket, now) = state.socket_now();
            socket.put_back(batch, now);
        }
    }

    #[inline(always)]
    pub(super) fn unread(&self) -> usize {
        self.batch.as_ref().map_or(0, Batch::len)
    }

    pub(super) fn last_peer(&self) -> Option<&Peer> {
        let current = self.batch.as_ref().filter(|batch| batch.len() < self.fetched);
        current.map(Batch::peer).or(self.earlier_peer.as_ref()).map(|peer| &**peer)
    }

    /// The batch to take the next message from. A wait must have found one.
    #[inline(always)]
    pub(super) fn batch(&mut self) -> &mut Batch {
        self.note_reception();
        self.batch.as_mut().expect("the wait found a message")
    }

    /// Only one thread receives at a time, so this need not be one atomic step.
    #[inline(always)]
    pub(super) fn note_reception(&self) {
        self.receptions.0.store(self.receptions.count().wrapping_add(1), Ordering::Relaxed);
    }
}

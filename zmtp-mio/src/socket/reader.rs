//! The batch of messages that a caller is working through, without a lock.

use std::{mem, sync::Arc};

use zmtp_core::{Message, MessageRef};

use crate::{
    Peer,
    engine::{Batch, Engine, Segment, State, Taken},
};

/// After this many messages in a row from one peer, another that has some gets its turn.
const TURN: usize = 32;

pub(super) struct Reader {
    taken: Arc<Taken>,
    /// Its count of messages leaves out those of the current turn.
    batch: Option<Batch>,
    left_in_turn: usize,
    /// How many messages the batch had when it was fetched.
    fetched: usize,
    /// The sender of the last message taken from any earlier batch.
    earlier_peer: Option<Arc<Peer>>,
}

impl Reader {
    pub(super) fn new(state: &State) -> Self {
        Self {
            taken: state.taken.clone(),
            batch: None,
            left_in_turn: 0,
            fetched: 0,
            earlier_peer: None,
        }
    }

    #[inline(always)]
    pub(super) fn has_message(&mut self, engine: &Engine) -> bool {
        self.left_in_turn > 0 || !engine.others_have_input() && self.start_turn()
    }

    #[inline]
    fn start_turn(&mut self) -> bool {
        if let Some(batch) = &mut self.batch {
            self.left_in_turn = batch.messages.min(TURN);
            batch.messages -= self.left_in_turn;
        }
        self.left_in_turn > 0
    }

    /// Returns false only if the inbox is empty.
    pub(super) fn refill(&mut self, state: &mut State) -> bool {
        if self.left_in_turn > 0 {
            return true;
        }
        self.put_back(state);
        self.batch = state.next_batch();
        self.fetched = self.unread();
        self.start_turn()
    }

    pub(super) fn put_back(&mut self, state: &mut State) {
        let unread = self.unread();
        if let Some(mut batch) = self.batch.take() {
            if unread < self.fetched {
                self.earlier_peer = Some(batch.peer.clone());
            }
            (batch.messages, self.left_in_turn) = (unread, 0);
            state.put_back(batch);
        }
    }

    pub(super) fn unread(&self) -> usize {
        self.left_in_turn + self.batch.as_ref().map_or(0, |batch| batch.messages)
    }

    pub(super) fn last_peer(&self) -> Option<&Peer> {
        let current = self.batch.as_ref().filter(|_| self.unread() < self.fetched);
        current.map(|batch| &*batch.peer).or(self.earlier_peer.as_deref())
    }

    /// The batch of the next message. Like the `take` methods, it needs a message to be there.
    #[inline]
    pub(super) fn next_batch(&self) -> &Batch {
        self.batch.as_ref().expect("the wait found a message")
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> (MessageRef<'_>, &Peer) {
        self.count_one().next()
    }

    #[inline(always)]
    pub(super) fn take_owned(&mut self) -> Message {
        self.count_one().next_owned()
    }

    #[inline]
    pub(super) fn take_stripped(
        &mut self,
        strip: impl FnOnce(MessageRef<'_>) -> MessageRef<'_>,
    ) -> Message {
        self.count_one().next_stripped(strip)
    }

    /// Takes the rest of the batch in one piece, if it is large.
    #[inline]
    pub(super) fn take_segment(&mut self) -> Option<Segment> {
        let batch = self.batch.as_mut()?;
        let bytes = batch.take_rest()?;
        self.taken.note_some();
        Some(Segment {
            bytes,
            messages: mem::take(&mut batch.messages) + mem::take(&mut self.left_in_turn),
        })
    }

    #[inline(always)]
    fn count_one(&mut self) -> &mut Batch {
        self.left_in_turn -= 1;
        self.taken.note_some();
        self.batch.as_mut().expect("the wait found a message")
    }
}

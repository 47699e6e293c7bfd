//! The messages that have arrived and wait for a receive call, queued fairly between peers.

use std::{collections::VecDeque, mem, sync::Arc};

use bytes::Bytes;
use slotmap::SecondaryMap;
use zmtp_core::{Message, MessageRef};

use super::{LinkId, buffers::Buffer, intake::Arrived};
use crate::Peer;

/// Roughly what a batch takes besides its buffer.
const BATCH_OVERHEAD: usize = 128;

/// What peers that have left may hold between them, in queue limits, before all reading pauses.
const DEPARTED_SHARE: usize = 16;

/// No share of the limit is smaller than this. Otherwise one departure could stop all handshakes,
/// and a few unread messages the answers to heartbeats.
const SMALLEST_SHARE: usize = 64 * 1024;

/// Whether `len` bytes should keep their buffer alive, instead of being copied out of it.
#[inline]
fn is_worth_taking_over(len: usize, buffer_len: usize) -> bool {
    len >= 48 * 1024 && len >= buffer_len / 3
}

/// Whole messages from one peer.
pub(crate) struct Batch {
    buffer: Buffer,
    start: usize,
    end: usize,
    pub(crate) messages: usize,
    pub(crate) link: LinkId,
    pub(crate) peer: Arc<Peer>,
    /// The version of the socket's filter that these messages have passed.
    pub(super) filtered_by: Option<u64>,
}

impl Batch {
    pub(super) fn new(arrived: Arrived, link: LinkId, peer: Arc<Peer>) -> Self {
        let Arrived { buffer, len, messages } = arrived;
        Self { buffer, start: 0, end: len, messages, link, peer, filtered_by: None }
    }

    /// Takes the next message. The caller keeps count, and adjusts `messages`.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> (MessageRef<'_>, &Peer) {
        let (message, _) =
            MessageRef::split(&self.buffer[self.start..]).expect("a batch holds whole messages");
        self.start += message.encoded().len();
        (message, &self.peer)
    }

    /// Takes the next message as an owned one.
    #[inline(always)]
    pub(crate) fn next_owned(&mut self) -> Message {
        let input = &self.buffer[self.start..];
        if let Some((message, len)) = Message::copy_small(input) {
            self.start += len;
            return message;
        }
        self.next_stripped(|whole| whole)
    }

    /// Takes the next message as an owned one, less the start that `strip` cuts off.
    #[inline(never)]
    pub(crate) fn next_stripped(
        &mut self,
        strip: impl FnOnce(MessageRef<'_>) -> MessageRef<'_>,
    ) -> Message {
        let capacity = self.buffer.len();
        let message = strip(self.next().0);
        let len = message.encoded().len();
        if !is_worth_taking_over(len, capacity) {
            return message.into();
        }
        Message::from_encoded(self.take_over(len)).expect("it was just parsed")
    }

    /// Takes all the messages that are left, if that saves a copy. The caller adjusts `messages`.
    #[inline]
    pub(crate) fn take_rest(&mut self) -> Option<Bytes> {
        let len = self.end - self.start;
        is_worth_taking_over(len, self.buffer.len()).then(|| {
            self.start = self.end;
            self.take_over(len)
        })
    }

    /// The `len` bytes that end at `start`.
    fn take_over(&mut self, len: usize) -> Bytes {
        let rest = Buffer::unpooled(self.buffer[self.start..self.end].to_vec());
        let end = mem::take(&mut self.start);
        self.end -= end;
        Bytes::from_owner(mem::replace(&mut self.buffer, rest)).slice(end - len..end)
    }

    /// Removes the messages that `keep` refuses, and returns their number.
    #[inline]
    pub(super) fn retain(&mut self, mut keep: impl FnMut(MessageRef<'_>) -> bool) -> u64 {
        let (mut read, mut write, before) = (self.start, self.start, self.messages);
        while let Some((message, _)) = MessageRef::split(&self.buffer[read..self.end]) {
            let len = message.encoded().len();
            if keep(message) {
                if read != write {
                    self.buffer.copy_within(read..read + len, write);
                }
                write += len;
            } else {
                self.messages -= 1;
            }
            read += len;
        }
        self.end = write;
        (before - self.messages) as u64
    }

    fn cost(&self) -> usize {
        self.buffer.len() + BATCH_OVERHEAD
    }
}

pub(super) struct Inbox {
    limit: usize,
    queues: SecondaryMap<LinkId, Queue>,
    /// The links whose queues are not empty, in the order of their turns.
    turns: VecDeque<LinkId>,
    /// What peers left behind, each with the number of departures up to its own. It comes before
    /// anything from a later peer, so a sender that reconnects keeps its order.
    departed: VecDeque<(u64, Batch)>,
    departed_cost: usize,
    departures: u64,
    last_served: Option<LinkId>,
}

struct Queue {
    batches: VecDeque<Batch>,
    cost: usize,
    departures_before: u64,
}

impl Inbox {
    pub(super) fn new(limit: usize) -> Self {
        let (queues, turns, departed) = Default::default();
        Self { limit, queues, turns, departed, departed_cost: 0, departures: 0, last_served: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.departed.is_empty()
    }

    pub(super) fn others_have_input(&self) -> bool {
        !self.departed.is_empty()
            || self.turns.iter().take(2).any(|&link| Some(link) != self.last_served)
    }

    pub(super) fn has_room(&self, link: LinkId) -> bool {
        // Reading far ahead for many peers would take the memory and the CPU from the application.
        let share = (self.limit.saturating_mul(2) / self.turns.len().max(1)).max(SMALLEST_SHARE);
        let limit = self.limit.min(share);
        !self.is_crowded() && self.queues.get(link).is_none_or(|queue| queue.cost < limit)
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.departed_cost / DEPARTED_SHARE >= self.limit.max(SMALLEST_SHARE)
    }

    pub(super) fn add(&mut self, link: LinkId) {
        self.queues.insert(
            link,
            Queue { batches: VecDeque::new(), cost: 0, departures_before: self.departures },
        );
    }

    pub(super) fn depart(&mut self, link: LinkId) {
        self.departures += 1;
        if let Some(queue) = self.queues.remove(link).filter(|queue| !queue.batches.is_empty()) {
            self.turns.retain(|&turn| turn != link);
            queue.batches.into_iter().for_each(|batch| self.push_ordered(batch));
        }
    }

    pub(super) fn push(&mut self, batch: Batch) {
        match self.queue_for(&batch) {
            Some(queue) => queue.push_back(batch),
            None => self.push_ordered(batch),
        }
    }

    /// Queues a batch in order of arrival with all that are queued so, whatever their peer.
    pub(super) fn push_ordered(&mut self, batch: Batch) {
        self.departed_cost += batch.cost();
        self.departed.push_back((self.departures, batch));
    }

    /// Returns the rest of the batch that was popped last.
    pub(super) fn put_back(&mut self, batch: Batch) {
        match self.queue_for(&batch) {
            Some(queue) => queue.push_front(batch),
            None => self.put_back_ordered(batch),
        }
    }

    pub(super) fn put_back_ordered(&mut self, batch: Batch) {
        self.departed_cost += batch.cost();
        self.departed.push_front((0, batch));
    }

    pub(super) fn pop(&mut self) -> Option<Batch> {
        let departed_first = self.departed.front().is_some_and(|(departure, batch)| {
            // A peer that was already there takes turns with the departed ones.
            let is_older = |&link: &LinkId| self.queues[link].departures_before < *departure;
            let had_turn = self
                .last_served
                .is_none_or(|last| last == batch.link || !self.queues.contains_key(last));
            !(had_turn && self.turns.front().is_some_and(is_older))
        });
        let batch = if departed_first {
            self.departed
                .pop_front()
                .map(|(_, batch)| batch)
                .inspect(|batch| self.departed_cost -= batch.cost())?
        } else {
            if self.turns.front().copied() == self.last_served && self.turns.len() > 1 {
                self.turns.rotate_left(1);
            }
            let link = self.turns.pop_front()?;
            let queue = &mut self.queues[link];
            let batch = queue.batches.pop_front()?;
            queue.cost -= batch.cost();
            match queue.batches.is_empty() {
                true => queue.batches.shrink_to(4),
                false => self.turns.push_back(link),
            }
            batch
        };
        self.last_served = Some(batch.link);
        Some(batch)
    }

    /// Empties one link's queue, and returns the number of messages.
    pub(super) fn clear_link(&mut self, link: LinkId) -> u64 {
        let Some(queue) = self.queues.get_mut(link).filter(|queue| !queue.batches.is_empty())
        else {
            return 0;
        };
        self.turns.retain(|&turn| turn != link);
        queue.cost = 0;
        queue.batches.drain(..).map(|batch| batch.messages as u64).sum()
    }

    /// Accounts for `batch` in its link's queue, if that is still there.
    fn queue_for(&mut self, batch: &Batch) -> Option<&mut VecDeque<Batch>> {
        let queue = self.queues.get_mut(batch.link)?;
        if queue.batches.is_empty() {
            self.turns.push_back(batch.link);
        }
        queue.cost += batch.cost();
        Some(&mut queue.batches)
    }
}

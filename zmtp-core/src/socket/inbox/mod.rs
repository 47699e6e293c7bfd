//! The messages that have arrived and wait for the application, in a queue for each peer.

mod batch;
mod buffer;
mod intake;
mod lines;
mod turn;

use std::{collections::VecDeque, mem};

use slotmap::SlotMap;

use self::lines::{Lines, Place};
pub(super) use self::{
    batch::Arrived, buffer::Buffers, intake::Intake, lines::Line, turn::Fairness,
};
pub use self::{
    batch::Batch,
    buffer::{BufferClass, BufferPool},
    turn::{Contention, Turn},
};
use crate::{Time, Timestamp};

/// What the queues of departed peers may hold between them, in queue limits, before all reading pauses.
const DEPARTED_LIMITS: usize = 16;

/// No share of the limit is smaller than this. Otherwise one departure could stop all handshakes,
/// and a few unread messages the answers to heartbeats.
const SMALLEST_SHARE: usize = 64 * 1024;

slotmap::new_key_type! {
    pub(super) struct QueueId;
}

/// Whether the application gets a queue's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    Served,
    /// Not until its peer has room for replies, or has left.
    HeldBack,
    /// Not while another peer has its routing id, and never if it is closed like this.
    SetAside,
}

/// What fills a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Feed {
    OnePeer,
    /// All peers do, to keep the order of arrival. It has no limit but that of departed peers.
    AllPeers,
    /// Its connection has ended. It goes once it is empty.
    Ended,
}

pub(super) struct Inbox {
    limit: usize,
    fairness: Fairness,
    queues: SlotMap<QueueId, Queue>,
    /// The queues that can be served, in the order of their turns.
    turns: VecDeque<QueueId>,
    lines: Lines,
    departed_cost: usize,
    last_served: QueueId,
    lent: Option<Loan>,
}

struct Queue {
    batches: VecDeque<Batch>,
    cost: usize,
    feed: Feed,
    service: Service,
    has_turn: bool,
    turn_length: usize,
    line: Option<Line>,
    waits_at: Option<Place>,
    leftovers_at: Option<Place>,
}

/// The batch that the application has, from the queue that was served last.
struct Loan {
    since: Time,
    messages: usize,
    is_outdated: bool,
}

impl Inbox {
    pub(super) fn new(limit: usize, fairness: Fairness) -> Self {
        let (queues, turns, lines, last_served) = Default::default();
        Self { limit, fairness, queues, turns, lines, departed_cost: 0, last_served, lent: None }
    }

    /// Whether there is nothing to serve.
    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(super) fn contention(&self) -> Contention {
        match self.queues.get(self.last_served) {
            Some(queue) if queue.service != Service::Served => Contention::Revoked,
            _ if self.is_loan_outdated() => Contention::Revoked,
            _ if self.turns.iter().take(2).any(|&id| id != self.last_served) => Contention::Others,
            _ => Contention::None,
        }
    }

    /// Whether a connection may read. One that is in its handshake has no queue.
    pub(super) fn has_room(&self, id: Option<QueueId>) -> bool {
        // Reading far ahead for many peers would take the memory and the CPU from the application.
        let share = (self.limit.saturating_mul(2) / self.turns.len().max(1)).max(SMALLEST_SHARE);
        let has_room = |queue: &Queue| match queue.service {
            _ if queue.feed == Feed::AllPeers => true,
            Service::HeldBack => queue.cost < self.limit,
            _ => queue.cost < self.limit.min(share),
        };
        !self.is_crowded() && id.and_then(|id| self.queues.get(id)).is_none_or(has_room)
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.departed_cost / DEPARTED_LIMITS >= self.limit.max(SMALLEST_SHARE)
    }

    pub(super) fn service(&self, id: QueueId) -> Service {
        self.queues[id].service
    }

    pub(super) fn open(&mut self, feed: Feed, line: Option<Line>, service: Service) -> QueueId {
        let id = self.queues.insert(Queue {
            batches: VecDeque::new(),
            cost: 0,
            feed,
            service: Service::SetAside,
            has_turn: false,
            turn_length: 1,
            line,
            waits_at: None,
            leftovers_at: None,
        });
        self.set_service(id, service);
        id
    }

    pub(super) fn set_service(&mut self, id: QueueId, service: Service) {
        let queue = &mut self.queues[id];
        let was_aside = mem::replace(&mut queue.service, service) == Service::SetAside;
        if was_aside && service != Service::SetAside {
            queue.waits_at = queue.line.as_ref().and_then(|line| self.lines.wait(line, id));
        }
        self.update_turn(id);
    }

    /// Puts all that this queue has, and will get, ahead of the later queues of its line.
    pub(super) fn retire(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        if let (Some(line), None) = (&queue.line, queue.leftovers_at) {
            queue.leftovers_at = Some(self.lines.add_leftovers(line));
        }
    }

    /// Parts a queue from its connection. Returns the number of messages that are lost by it.
    pub(super) fn close(&mut self, id: QueueId) -> usize {
        let lost = if self.service(id) == Service::SetAside { self.clear(id) } else { 0 };
        self.retire(id);
        let queue = &mut self.queues[id];
        (queue.feed, queue.service) = (Feed::Ended, Service::Served);
        self.departed_cost += queue.cost;
        self.update_turn(id);
        self.remove_if_spent(id);
        lost
    }

    /// Closes a queue that is being served, and opens one of the same line in its place.
    pub(super) fn renew(&mut self, id: QueueId, service: Service) -> QueueId {
        let line = self.queues[id].line.clone();
        self.close(id);
        self.open(Feed::OnePeer, line, service)
    }

    pub(super) fn push(&mut self, id: QueueId, batch: Batch) {
        self.charge(id, &batch).push_back(batch);
        self.update_turn(id);
    }

    /// Makes `batch` the only one of its queue, and drops what departed peers have left. Returns
    /// the number of messages that it replaces.
    pub(super) fn replace(&mut self, id: QueueId, batch: Batch) -> usize {
        if let Some(loan) = &mut self.lent {
            loan.is_outdated |=
                self.last_served == id || self.queues[self.last_served].feed == Feed::Ended;
        }
        let mut replaced = self.clear(id);
        self.push(id, batch);
        if self.departed_cost > 0 {
            replaced += self.clear_where(|queue| queue.feed != Feed::OnePeer);
        }
        replaced
    }

    /// Empties every queue, and returns the number of messages.
    pub(super) fn clear_all(&mut self) -> usize {
        for id in mem::take(&mut self.turns) {
            self.queues[id].has_turn = false;
        }
        self.clear_where(|_| true)
    }

    /// Lends the next batch, which must be given to [`end_loan`](Self::end_loan).
    pub(super) fn lend(&mut self, now: Time) -> Option<(Batch, Turn)> {
        if self.turns.front() == Some(&self.last_served) {
            self.turns.rotate_left(1);
        }
        let id = self.turns.pop_front()?;
        let queue = &mut self.queues[id];
        let batch = queue.batches.pop_front().expect("a queue with a turn has a batch");
        queue.batches.shrink_to(2 * queue.batches.len() + 4);
        (queue.cost, queue.has_turn) = (queue.cost - batch.cost(), false);
        self.departed_cost -= if queue.feed != Feed::OnePeer { batch.cost() } else { 0 };
        let turn = self.fairness.turn(queue.turn_length);
        (self.last_served, self.lent) =
            (id, Some(Loan { since: now, messages: batch.len(), is_outdated: false }));
        self.update_turn(id);
        Some((batch, turn))
    }

    /// Whether a newer message has replaced those that are on loan.
    pub(super) fn is_loan_outdated(&self) -> bool {
        self.lent.as_ref().is_some_and(|loan| loan.is_outdated)
    }

    /// Takes back what is left of the batch on loan, if anything is to be.
    pub(super) fn end_loan(&mut self, rest: Option<Batch>, now: Time) {
        let (Some(loan), id) = (self.lent.take(), self.last_served) else {
            return;
        };
        let taken = loan.messages - rest.as_ref().map_or(0, Batch::len);
        if self.fairness == Fairness::ByMessage && taken > 0 {
            let length = &mut self.queues[id].turn_length;
            *length = turn::next_length(*length, taken, now.since(loan.since));
        }
        if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
            self.charge(id, &rest).push_front(rest);
        }
        self.update_turn(id);
        self.remove_if_spent(id);
    }

    fn charge(&mut self, id: QueueId, batch: &Batch) -> &mut VecDeque<Batch> {
        let queue = &mut self.queues[id];
        queue.cost += batch.cost();
        self.departed_cost += if queue.feed != Feed::OnePeer { batch.cost() } else { 0 };
        &mut queue.batches
    }

    /// The caller updates its turn.
    fn clear(&mut self, id: QueueId) -> usize {
        let queue = &mut self.queues[id];
        let cost = mem::take(&mut queue.cost);
        self.departed_cost -= if queue.feed != Feed::OnePeer { cost } else { 0 };
        queue.batches.drain(..).map(|batch| batch.len()).sum()
    }

    fn clear_where(&mut self, is_meant: impl Fn(&Queue) -> bool) -> usize {
        let meant = self.queues.iter().filter(|(_, queue)| queue.cost > 0 && is_meant(queue));
        let meant: Vec<QueueId> = meant.map(|(id, _)| id).collect();
        let cleared = meant.iter().map(|&id| self.clear(id)).sum();
        for id in meant {
            self.update_turn(id);
            self.remove_if_spent(id);
        }
        cleared
    }

    fn update_turn(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        let is_due = !queue.batches.is_empty()
            && queue.service == Service::Served
            && queue.waits_at.is_none();
        match (mem::replace(&mut queue.has_turn, is_due), is_due) {
            (false, true) => self.turns.push_back(id),
            (true, false) => self.turns.retain(|&turn| turn != id),
            _ => {}
        }
    }

    fn remove_if_spent(&mut self, id: QueueId) {
        let queue = &self.queues[id];
        let is_lent = self.lent.is_some() && self.last_served == id;
        if queue.feed != Feed::Ended || !queue.batches.is_empty() || is_lent {
            return;
        }
        let Some(Queue { line: Some(line), waits_at, leftovers_at, .. }) = self.queues.remove(id)
        else {
            return;
        };
        waits_at.into_iter().chain(leftovers_at).for_each(|place| self.lines.remove(&line, place));
        while let Some(released) = self.lines.pop_released(&line) {
            self.queues[released].waits_at = None;
            self.update_turn(released);
        }
    }
}

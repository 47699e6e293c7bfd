//! From a connection to the inbox, and from the inbox to the application.

use std::sync::Arc;

use super::Peers;
use crate::{
    Time,
    socket::{
        Batch, BufferPool, Contention, PeerId, Transfer, Turn,
        inbox::{Arrived, Buffers, Feed, Inbox, Line, QueueId, Service},
        ledger::Receipt,
        link::{Link, Room},
    },
};

/// How a peer's messages are ordered among those of others.
pub(in crate::socket) enum Order {
    /// It takes turns with all.
    Turns,
    /// The same, but only after what departed peers of this line have left.
    After(Line),
    /// All peers' messages keep the order of their arrival.
    Arrival,
}

/// Where a connection's messages go.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Own(QueueId),
    /// Into its own queue until all that has arrived is read, and then into a new one.
    Draining(QueueId, Service),
    Shared(QueueId),
}

impl Source {
    fn queue(self) -> QueueId {
        let (Self::Own(queue) | Self::Draining(queue, _) | Self::Shared(queue)) = self;
        queue
    }
}

/// The application's end of the inbox.
#[derive(Default)]
pub(super) struct Inlet {
    buffers: Buffers,
    shared_queue: Option<QueueId>,
    receptions: u64,
    is_closed: bool,
}

impl Inlet {
    pub(super) fn is_open(&self) -> bool {
        !self.is_closed
    }

    pub(super) fn receptions(&self, inbox: &Inbox, feed: Option<Source>) -> Option<u64> {
        feed.filter(|feed| inbox.service(feed.queue()) == Service::Served).map(|_| self.receptions)
    }
}

pub(super) fn room(inbox: &Inbox, feed: Option<Source>) -> Room {
    match inbox.has_room(feed.map(Source::queue)) {
        true => Room::Some,
        false if inbox.is_crowded() => Room::None,
        false => Room::ForTheEnd,
    }
}

impl Peers {
    pub(in crate::socket) fn use_pool(&mut self, pool: Arc<dyn BufferPool>) {
        self.inlet.buffers = Buffers::pooled(pool);
    }

    /// Whether there is still an application to receive.
    pub(in crate::socket) fn is_receiving(&self) -> bool {
        self.inlet.is_open()
    }

    pub(in crate::socket) fn stop_receiving(&mut self) {
        self.inlet.is_closed = true;
        self.discard_inbox();
    }

    /// Empties the inbox, and has every connection looked at again.
    pub(in crate::socket) fn discard_inbox(&mut self) {
        self.ledger.record(self.inbox.clear_all(), Receipt::Discarded);
        for id in self.ids_where(|_| true) {
            self.get_mut(id).map(Link::unpause);
        }
    }

    pub(in crate::socket) fn read(
        &mut self,
        id: PeerId,
        now: Time,
        fill: impl FnOnce(&mut [u8]) -> Transfer,
    ) -> Option<(Transfer, Option<Arrived>)> {
        self.agenda.touch(id);
        Some(self.members.get_mut(id)?.link.read(&self.inlet.buffers, now, fill))
    }

    pub(in crate::socket) fn judge(
        &mut self,
        id: PeerId,
        user_id: Option<String>,
        now: Time,
    ) -> Option<Arrived> {
        self.agenda.touch(id);
        self.members.get_mut(id)?.link.judge(user_id, &self.inlet.buffers, now)
    }

    /// Whether a peer's handshake was done, however far it has come since.
    pub(in crate::socket) fn has_joined(&self, id: PeerId) -> bool {
        self.members.get(id).is_some_and(|member| member.feed.is_some())
    }

    /// Queues messages for the application.
    pub(in crate::socket) fn deliver(&mut self, mut batch: Batch) {
        let feed = self.members[batch.sender()].feed.filter(|_| self.inlet.is_open());
        match feed {
            _ if batch.is_empty() => {}
            None => self.ledger.record(batch.len(), Receipt::Discarded),
            Some(feed) if self.settings.conflate => {
                let mut left = batch.len();
                let older = batch.retain(|_| {
                    left -= 1;
                    left == 0
                });
                let replaced = self.inbox.replace(feed.queue(), batch);
                self.ledger.record(older + replaced, Receipt::Conflated);
            }
            Some(feed) => self.inbox.push(feed.queue(), batch),
        }
    }

    #[inline]
    pub(in crate::socket) fn has_messages(&self) -> bool {
        !self.inbox.is_empty()
    }

    #[inline]
    pub(in crate::socket) fn contention(&self) -> Contention {
        self.inbox.contention()
    }

    pub(in crate::socket) fn note_reception(&mut self) {
        self.inlet.receptions += 1;
    }

    /// Lends the next batch that has messages left after `filter`, which says how many it removed.
    pub(in crate::socket) fn lend(
        &mut self,
        now: Time,
        mut filter: impl FnMut(&mut Batch, &mut Self) -> usize,
    ) -> Option<(Batch, Turn)> {
        loop {
            self.inbox.end_loan(None, now);
            let was_crowded = self.inbox.is_crowded();
            let (mut batch, turn) = self.inbox.lend(now)?;
            self.unpause_if_uncrowded(was_crowded);
            self.unpause_if_room(batch.sender());
            let removed = filter(&mut batch, self);
            self.ledger.record(removed, Receipt::Discarded);
            if !batch.is_empty() {
                self.ledger.record(batch.len(), Receipt::Received);
                return Some((batch, turn));
            }
        }
    }

    pub(in crate::socket) fn take_back(&mut self, rest: Batch, now: Time) {
        self.ledger.unreceive(rest.len());
        let receipt = match self.inlet.is_open() {
            false => Receipt::Discarded,
            true if self.inbox.is_loan_outdated() => Receipt::Conflated,
            true => return self.inbox.end_loan(Some(rest), now),
        };
        self.ledger.record(rest.len(), receipt);
        self.inbox.end_loan(None, now);
    }

    /// Keeps what a peer sends from now on from the application. What has arrived still goes first.
    pub(in crate::socket) fn set_aside(&mut self, id: PeerId) {
        self.stop_holding_back(id);
        self.set_aside.insert(id);
        self.route_changes += 1;
        let Some(queue) = self.members[id].feed.map(Source::queue) else { return };
        self.inbox.retire(queue);
        self.members[id].feed = Some(Source::Draining(queue, Service::SetAside));
        self.get_mut(id).map(Link::drain_input);
    }

    pub(in crate::socket) fn reinstate(&mut self, id: PeerId) {
        self.set_aside.remove(&id);
        self.agenda.touch(id);
        match &mut self.members[id].feed {
            Some(Source::Draining(_, next)) => *next = Service::Served,
            Some(Source::Own(queue)) => self.inbox.set_service(*queue, Service::Served),
            _ => {}
        }
    }

    /// Notes that two connections are the same client's.
    pub(in crate::socket) fn make_twins(&mut self, one: PeerId, other: PeerId) {
        (self.members[one].twin, self.members[other].twin) = (Some(other), Some(one));
    }

    /// Returns whether that is news.
    pub(super) fn hold_back(&mut self, id: PeerId) -> bool {
        self.members[id]
            .twin
            .map(|twin| self.change_service(twin, Service::Served, Service::HeldBack));
        self.change_service(id, Service::Served, Service::HeldBack)
    }

    pub(super) fn stop_holding_back(&mut self, id: PeerId) {
        for id in [Some(id), self.members[id].twin].into_iter().flatten() {
            self.change_service(id, Service::HeldBack, Service::Served);
        }
    }

    pub(super) fn is_held_back(&self, id: PeerId) -> bool {
        self.own_queue(id).is_some_and(|queue| self.inbox.service(queue) == Service::HeldBack)
    }

    pub(super) fn open_feed(&mut self, order: Order) -> Source {
        let mut open = |feed, line| self.inbox.open(feed, line, Service::Served);
        match order {
            Order::Turns => Source::Own(open(Feed::OnePeer, None)),
            Order::After(line) => Source::Own(open(Feed::OnePeer, Some(line))),
            Order::Arrival => Source::Shared(
                *self.inlet.shared_queue.get_or_insert_with(|| open(Feed::AllPeers, None)),
            ),
        }
    }

    #[inline]
    pub(super) fn renew_feed_if_drained(&mut self, id: PeerId) {
        let member = &mut self.members[id];
        if let Some(Source::Draining(old, service)) = member.feed
            && !member.link.is_draining()
        {
            member.feed = Some(Source::Own(self.inbox.renew(old, service)));
        }
    }

    pub(super) fn close_feed(&mut self, id: PeerId) {
        if let Some(Source::Own(queue) | Source::Draining(queue, _)) = self.members[id].feed {
            self.ledger.record(self.inbox.close(queue), Receipt::Discarded);
        }
    }

    fn own_queue(&self, id: PeerId) -> Option<QueueId> {
        match self.members.get(id)?.feed? {
            Source::Own(queue) => Some(queue),
            Source::Draining(..) | Source::Shared(_) => None,
        }
    }

    fn change_service(&mut self, id: PeerId, from: Service, to: Service) -> bool {
        let Some(queue) = self.own_queue(id).filter(|&queue| self.inbox.service(queue) == from)
        else {
            return false;
        };
        self.inbox.set_service(queue, to);
        self.unpause_if_room(id);
        true
    }

    fn unpause_if_room(&mut self, id: PeerId) {
        if let Some(member) = self.members.get_mut(id)
            && room(&self.inbox, member.feed) == Room::Some
            && member.link.unpause()
        {
            self.agenda.touch(id);
        }
    }

    fn unpause_if_uncrowded(&mut self, was_crowded: bool) {
        if was_crowded && !self.inbox.is_crowded() {
            self.ids_where(|_| true).into_iter().for_each(|id| self.unpause_if_room(id));
        }
    }
}

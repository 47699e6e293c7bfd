//! From a run of messages to the peers' queues, by the rules for full peers.
//!
//! Under [`WhenFull::Wait`], a peer that still reads loses nothing:
//!
//! 1. While some peer has room, what is meant for a full one goes into the reserve.
//! 2. When the reserve is used up, or every peer is full, the sender waits.
//! 3. When the reserve is used up, a peer that has stalled is passed over if there are others.

use bytes::Bytes;
use smallvec::SmallVec;

use super::{
    Member, Peers,
    flow::{Complaint, Standing},
};
use crate::{
    Time,
    socket::{
        Encoded, Event, IfFull, PeerId, Transfer, WhenFull,
        ledger::{Copies, Fate},
        queue::{Run, Segment},
    },
};

/// What happens to a message for one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Admission {
    Outbox,
    Reserve,
    Drop,
    Wait,
}

/// Whether messages can wait for room.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::socket) enum Urgency {
    MayWait,
    /// Their peers are about to be closed.
    NowOrNever,
}

impl Peers {
    /// Enters messages from a send call in the ledger.
    pub(in crate::socket) fn accept(&mut self, messages: Encoded) -> Segment {
        self.is_flushing = false;
        messages.accept(&mut self.ledger)
    }

    #[inline]
    pub(in crate::socket) fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    #[inline]
    pub(in crate::socket) fn is_backlog_full(&self) -> bool {
        self.backlog.bytes() >= self.settings.queue_limit
    }

    /// Keeps messages that have no peer yet.
    pub(in crate::socket) fn defer(&mut self, segment: Segment) {
        if self.settings.conflate {
            self.ledger.settle(self.backlog.take_copies(), Fate::Conflated);
        }
        if self.settings.when_full == WhenFull::Drop
            && self.open.is_empty()
            && self.is_backlog_full()
        {
            self.ledger.settle(segment.into_copies(), Fate::Dropped);
        } else {
            segment.give(|run| self.backlog.push(run));
        }
    }

    /// Offers the backlog to `route`, until that leaves something.
    pub(in crate::socket) fn route_backlog(
        &mut self,
        mut route: impl FnMut(&mut Run<'_>, &mut Self),
    ) {
        while let Some(segment) = self.backlog.pop() {
            if let Some(rest) = segment.deal(|run| route(run, self)) {
                return self.backlog.push_front(rest);
            }
        }
    }

    /// Drops the backlog, as messages that this peer has missed if one is given.
    pub(in crate::socket) fn drop_backlog(&mut self, missed_by: Option<PeerId>) {
        let copies = self.backlog.take_copies();
        self.drop_for(missed_by.unwrap_or_default(), copies);
    }

    /// Drops what a peer has not begun to be sent. Returns whether there was any.
    pub(in crate::socket) fn drop_queued(&mut self, id: PeerId, now: Time) -> bool {
        let Some(copies) = self.get_mut(id).map(|link| link.outbox_mut().take_queued()) else {
            return false;
        };
        self.review(id, now);
        self.ledger.settle(copies, Fate::Dropped) > 0
    }

    /// Whether a peer is open, and its own queue takes more.
    #[inline]
    pub(in crate::socket) fn has_room(&self, id: PeerId) -> bool {
        self.members.get(id).is_some_and(|member| self.has_room_in(member))
    }

    /// Whether a peer is open, and neither full nor passed over.
    pub(in crate::socket) fn is_keeping_up(&self, id: PeerId) -> bool {
        self.members.get(id).is_some_and(|member| member.flow.standing() == Standing::HasRoom)
    }

    /// Whether no peer is behind.
    #[inline]
    pub(in crate::socket) fn all_have_room(&self) -> bool {
        self.census.of(Standing::HasRoom) == self.open.len()
    }

    /// Whether [`send_to`](Self::send_to) would keep to the rules.
    pub(in crate::socket) fn has_room_for(&self, id: PeerId, if_full: IfFull) -> bool {
        if !self.get(id).is_some_and(|link| link.is_open()) {
            return true;
        }
        match (self.admission(id, Urgency::MayWait), if_full) {
            (Admission::Outbox, _) => true,
            _ if self.settings.when_full == WhenFull::Drop => true,
            (_, IfFull::Refuse) => false,
            (Admission::Reserve | Admission::Drop, _) => true,
            // Holding the peer back bounds what it can add.
            (Admission::Wait, IfFull::HoldBack) if !self.is_held_back(id) => true,
            (Admission::Wait, _) => {
                !self.reserve.has_room()
                    && (self.can_pass_over(id) || self.next_to_pass_over().is_some())
            }
        }
    }

    /// Whether a message could go to any one peer, whichever it is.
    pub(in crate::socket) fn has_room_for_any(&self) -> bool {
        if self.all_have_room() || self.settings.when_full == WhenFull::Drop {
            return true;
        }
        match self.reserve.has_room() {
            true => self.census.of(Standing::HasRoom) > 0,
            false => self.next_to_pass_over().is_some(),
        }
    }

    /// Whether some peer is taking messages, or has not been frozen for long enough to tell.
    pub(in crate::socket) fn is_moving(&self) -> bool {
        let is_live = |id| !self.members[id].link.has_stalled(self.settings.stall_timeout);
        self.census.of(Standing::HasRoom) > 0 || self.open_ids().any(is_live)
    }

    /// Queues messages for a peer, whether or not it has room.
    #[inline]
    pub(in crate::socket) fn give(&mut self, id: PeerId, run: Run<'_>, now: Time) {
        let member = &mut self.members[id];
        if self.settings.conflate && member.link.is_blocked() {
            self.ledger.settle(member.link.outbox_mut().take_queued(), Fate::Conflated);
        }
        member.link.outbox_mut().push(run);
        if member.link.outbox().bytes() >= self.settings.queue_limit {
            self.agenda.touch(id);
            self.review(id, now);
        } else if !member.link.is_blocked() {
            self.agenda.cork(id);
        }
    }

    /// Has what was given to peers written.
    #[inline]
    pub(in crate::socket) fn uncork(&mut self) {
        self.agenda.uncork();
    }

    /// Drops messages for which every peer is full, if the socket is set to.
    pub(in crate::socket) fn overflow(&mut self, run: &mut Run<'_>) {
        // A write that is still to come may make room.
        if self.settings.when_full == WhenFull::Drop
            && self.agenda.is_idle()
            && let Some(&id) = self.open.first()
        {
            self.pass_over(id);
            self.drop_for(id, run.take_all().into_copies());
        }
    }

    /// Places messages that were accepted for one peer.
    pub(in crate::socket) fn send_to(
        &mut self,
        id: PeerId,
        if_full: IfFull,
        run: Run<'_>,
        now: Time,
    ) {
        // Nobody is passed over for a message that would not have had to wait.
        let admission = match if_full {
            IfFull::HoldBack if self.is_held_back(id) => self.admit(id, Urgency::MayWait),
            IfFull::Reserve => self.admit(id, Urgency::MayWait),
            IfFull::HoldBack | IfFull::Refuse => self.admission(id, Urgency::MayWait),
        };
        let is_open = self.get(id).is_some_and(|link| link.is_open());
        let may_drop = self.settings.when_full == WhenFull::Drop;
        match admission {
            Admission::Outbox => return self.give(id, run, now),
            Admission::Drop if !is_open || may_drop || if_full != IfFull::Refuse => {
                self.pass_over(id);
                return self.drop_for(id, run.into_copies());
            }
            // The caller was told that there was room, before the rest of this batch took it.
            _ if (may_drop || if_full == IfFull::Refuse) && !self.reserve.has_share(id) => {
                return self.give(id, run, now);
            }
            _ => self.reserve.push(&[id], run, &mut self.ledger),
        }
        if if_full == IfFull::HoldBack && self.hold_back(id) {
            self.complain(id, Complaint::HeldBack, now);
        }
    }

    /// Whether [`fan_out`](Self::fan_out) may be called for these peers.
    pub(in crate::socket) fn admit_all(&mut self, ids: &[PeerId], urgency: Urgency) -> bool {
        self.all_have_room() || ids.iter().all(|&id| self.admit(id, urgency) != Admission::Wait)
    }

    /// Gives a copy of `run` to each of some peers, or counts it as unmatched if there are none.
    pub(in crate::socket) fn fan_out(&mut self, ids: &[PeerId], mut run: Run<'_>, now: Time) {
        let (mut full, mut others) = (SmallVec::<[PeerId; 8]>::new(), ids.len());
        for &id in ids {
            let admission = self.admission(id, Urgency::NowOrNever);
            others -= 1;
            if admission == Admission::Reserve {
                full.push(id);
                continue;
            }
            let is_last = others == 0 && full.is_empty();
            let copy = if is_last { run.take_all() } else { run.duplicate(&mut self.ledger) };
            if admission == Admission::Drop {
                self.pass_over(id);
                self.drop_for(id, copy.into_copies());
            } else {
                self.give(id, copy, now);
            }
        }
        match full[..] {
            [] => _ = self.ledger.settle(run.into_copies(), Fate::Unmatched),
            _ => self.reserve.push(&full, run, &mut self.ledger),
        }
    }

    pub(in crate::socket) fn write(
        &mut self,
        id: PeerId,
        now: Time,
        write: impl FnMut(&[u8]) -> Transfer,
    ) {
        let Some(Member { link, .. }) = self.members.get_mut(id) else {
            return;
        };
        link.write(&mut self.ledger, now, write);
        while link.outbox().bytes() < self.settings.queue_limit
            && let Some(segment) = self.reserve.pop(id)
        {
            segment.give(|run| link.outbox_mut().push(run));
        }
        self.after_writing(id, now);
    }

    /// See [`Link::write_direct`](crate::socket::link::Link::write_direct).
    pub(in crate::socket) fn write_direct(
        &mut self,
        id: PeerId,
        left: usize,
        now: Time,
        write: impl FnMut() -> Transfer,
    ) -> usize {
        self.is_flushing = false;
        let Some(Member { link, .. }) = self.members.get_mut(id) else {
            return 0;
        };
        let written = link.write_direct(left, || self.ledger.accept(1), now, write);
        self.after_writing(id, now);
        written
    }

    /// If the connection has ended meanwhile, that has counted the message.
    pub(in crate::socket) fn finish_direct(&mut self, id: PeerId, rest: Bytes, now: Time) {
        if let Some(member) = self.members.get_mut(id).filter(|it| it.link.outbox().is_direct()) {
            member.link.outbox_mut().finish_direct(rest, &mut self.ledger);
            self.after_writing(id, now);
        }
    }

    /// Takes a measurement, and returns whether the peer has made progress.
    pub(in crate::socket) fn on_send_queue(&mut self, id: PeerId, bytes: usize, now: Time) -> bool {
        let Some(link) = self.get_mut(id) else {
            return false;
        };
        let has_progressed = link.on_send_queue(bytes, now);
        if !link.is_exposed() {
            self.exposed.remove(&id);
        }
        let is_full = self.members[id].flow.standing() == Standing::Full;
        if is_full && self.has_backlog() {
            self.review(id, now);
        }
        if has_progressed && !self.reserve.has_room() && self.reserve.has_share(id) {
            self.complain(id, Complaint::SetsPace, now);
        }
        has_progressed && !self.members[id].link.has_stalled(self.settings.linger)
    }

    /// Starts looking for the acknowledgements that a flush waits for.
    pub(in crate::socket) fn start_flush(&mut self) {
        self.is_flushing = true;
        for &id in &self.exposed {
            self.members[id].link.measure_now();
            self.agenda.touch(id);
        }
    }

    /// Whether nothing has been sent since a flush began.
    pub(in crate::socket) fn is_flushing(&self) -> bool {
        self.is_flushing
    }

    pub(in crate::socket) fn is_acknowledged(&self) -> bool {
        self.exposed.is_subset(&self.set_aside)
    }

    /// Counts copies as dropped, and as missed by this peer if it is still there.
    pub(super) fn drop_for(&mut self, id: PeerId, copies: Copies) {
        let count = self.ledger.settle(copies, Fate::Dropped);
        if let Some(member) = self.members.get_mut(id) {
            member.flow.missed(count);
        }
    }

    pub(super) fn drop_share(&mut self, id: PeerId) {
        let share = self.reserve.take_share(id);
        self.drop_for(id, share);
    }

    #[inline]
    fn has_room_in(&self, member: &Member) -> bool {
        match member.flow.standing() {
            Standing::HasRoom => true,
            Standing::PassedOver => member.link.outbox().bytes() < self.settings.queue_limit,
            Standing::Absent | Standing::Full => false,
        }
    }

    #[inline]
    fn admission(&self, id: PeerId, urgency: Urgency) -> Admission {
        match self.members.get(id) {
            Some(member) if member.flow.standing() == Standing::HasRoom => Admission::Outbox,
            Some(member) if member.link.is_open() => self.admission_when_behind(id, urgency),
            _ => Admission::Drop,
        }
    }

    fn admission_when_behind(&self, id: PeerId, urgency: Urgency) -> Admission {
        let member = &self.members[id];
        let is_passed_over = member.flow.standing() == Standing::PassedOver;
        let is_urgent = urgency == Urgency::NowOrNever;
        match self.settings.when_full {
            WhenFull::Wait if is_passed_over && self.has_others(id) => Admission::Drop,
            _ if self.has_room_in(member) => Admission::Outbox,
            WhenFull::Drop if member.link.is_blocked() => Admission::Drop,
            WhenFull::Drop if is_urgent => Admission::Outbox,
            WhenFull::Wait if is_urgent => Admission::Reserve,
            // It has yet to be written to, which may empty it.
            _ if !member.link.is_blocked() => Admission::Wait,
            _ if self.reserve.has_room() && self.census.of(Standing::HasRoom) > 0 => {
                Admission::Reserve
            }
            _ => Admission::Wait,
        }
    }

    /// Like `admission`, but passes over stalled peers if that is what it takes to go on.
    #[inline]
    fn admit(&mut self, id: PeerId, urgency: Urgency) -> Admission {
        loop {
            let admission = self.admission(id, urgency);
            if admission != Admission::Wait || self.reserve.has_room() {
                return admission;
            }
            let itself = || self.can_pass_over(id).then_some(id);
            match self.next_to_pass_over().or_else(itself) {
                Some(stalled) => self.pass_over(stalled),
                None => return admission,
            }
        }
    }

    /// Whether a peer other than this one is being served. One that is set aside is not.
    fn has_others(&self, id: PeerId) -> bool {
        self.census.has_others(&self.members[id].flow)
            && (self.served_count() > 1 || self.set_aside.contains(&id))
    }

    fn can_pass_over(&self, id: PeerId) -> bool {
        let link = &self.members[id].link;
        link.is_open() && link.has_stalled(self.settings.stall_timeout) && self.has_others(id)
    }

    /// The stalled peer with the largest share of the reserve.
    fn next_to_pass_over(&self) -> Option<PeerId> {
        let stalled = self.reserve.holders().filter(|&(id, _)| self.can_pass_over(id));
        stalled.max_by_key(|&(_, bytes)| bytes).map(|(id, _)| id)
    }

    fn pass_over(&mut self, id: PeerId) {
        let Some(member) = self.members.get_mut(id).filter(|member| member.link.is_open()) else {
            return;
        };
        if member.flow.standing() != Standing::PassedOver {
            self.census.set(&mut member.flow, Standing::PassedOver);
            self.events.push_back(Event::PeerPassedOver { peer: member.link.peer().clone() });
            self.stop_holding_back(id);
        }
        self.drop_share(id);
    }

    fn after_writing(&mut self, id: PeerId, now: Time) {
        self.agenda.touch(id);
        if self.members[id].link.is_exposed() {
            self.exposed.insert(id);
        }
        self.review(id, now);
    }

    /// Brings a peer's standing into line with its queue.
    fn review(&mut self, id: PeerId, now: Time) {
        let Member { link, flow, .. } = &mut self.members[id];
        let is_full = link.outbox().bytes() >= self.settings.queue_limit && !self.settings.conflate;
        match flow.standing() {
            Standing::Absent => {}
            Standing::PassedOver if link.outbox().is_empty() => {
                self.census.set(flow, Standing::HasRoom);
                let (peer, dropped) = (link.peer().clone(), flow.take_missed());
                self.events.push_back(Event::PeerResumed { peer, dropped });
                self.stop_holding_back(id);
            }
            Standing::PassedOver => {}
            Standing::HasRoom if !is_full => {}
            Standing::Full if !is_full => {
                self.census.set(flow, Standing::HasRoom);
                self.stop_holding_back(id);
            }
            Standing::HasRoom | Standing::Full => {
                self.census.set(flow, Standing::Full);
                if link.is_blocked() && self.settings.when_full == WhenFull::Wait {
                    self.complain(id, Complaint::Full, now);
                }
            }
        }
    }

    fn complain(&mut self, id: PeerId, complaint: Complaint, now: Time) {
        let Member { link, flow, .. } = &mut self.members[id];
        if flow.may_complain(complaint, now) {
            let peer = link.peer().clone();
            self.events.push_back(match complaint {
                Complaint::Full => Event::PeerFull { peer },
                Complaint::HeldBack => Event::PeerHeldBack { peer },
                Complaint::SetsPace => Event::PeerSetsPace { peer },
            });
        }
    }
}

//! A socket's connections with their queues and counts: what is the same for every socket type.
//!
//! This file has their coming and going, [`sending`] the rules for full peers, and [`receiving`]
//! the way to the application.

mod agenda;
mod flow;
mod receiving;
mod sending;

use std::collections::{BTreeSet, VecDeque};

use slotmap::SlotMap;

use self::{
    agenda::Agenda,
    flow::{Census, Flow, Standing},
    receiving::Inlet,
};
pub(super) use self::{receiving::Order, sending::Urgency};
use super::{
    Event, PeerId, Reason, Settings, Stats,
    inbox::{Fairness, Inbox},
    ledger::{Fate, Ledger},
    link::{Circumstances, Link, Step},
    queue::{Queue, Reserve},
};
use crate::{PeerInfo, Time, pattern::RoutingId};

pub(super) struct Peers {
    settings: Settings,
    members: SlotMap<PeerId, Member>,
    /// Those that new messages can go to.
    open: BTreeSet<PeerId>,
    /// Those of `open` that have lost their routing id.
    set_aside: BTreeSet<PeerId>,
    route_changes: u64,
    census: Census,
    agenda: Agenda,
    reserve: Reserve,
    /// The messages that have no peer yet.
    backlog: Queue,
    /// Those for which a flush has to see an acknowledgement.
    exposed: BTreeSet<PeerId>,
    is_flushing: bool,
    inbox: Inbox,
    inlet: Inlet,
    ledger: Ledger,
    events: VecDeque<Event>,
}

struct Member {
    link: Link,
    flow: Flow,
    /// `None` until its handshake is done.
    feed: Option<receiving::Source>,
    /// Another connection of the same client, which is held back with this one.
    twin: Option<PeerId>,
}

/// What becomes of the messages that a departing peer was not sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Leftovers {
    Requeue,
    Drop,
}

impl Peers {
    pub(super) fn new(settings: Settings, fairness: Fairness) -> Self {
        // A conflating socket reads on whatever it holds, since that replaces what it holds.
        let inbox = match settings.conflate {
            true => Inbox::new(usize::MAX, Fairness::ByMessage),
            false => Inbox::new(settings.queue_limit, fairness),
        };
        Self {
            members: SlotMap::default(),
            open: BTreeSet::new(),
            set_aside: BTreeSet::new(),
            route_changes: 0,
            census: Census::default(),
            agenda: Agenda::default(),
            reserve: Reserve::new(settings.queue_limit),
            backlog: Queue::default(),
            exposed: BTreeSet::new(),
            is_flushing: false,
            inbox,
            inlet: Inlet::default(),
            ledger: Ledger::default(),
            events: VecDeque::new(),
            settings,
        }
    }

    #[inline]
    pub(super) fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub(super) fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    /// The copies that have been accepted and have no fate yet.
    #[inline]
    pub(super) fn unsettled(&self) -> u64 {
        self.ledger.unsettled()
    }

    /// The counts, with the queues as a look at each finds them.
    pub(super) fn stats(&self, mut queued: super::queue::Contents) -> Stats {
        queued += self.backlog.contents();
        queued += self.reserve.contents();
        self.members.values().for_each(|member| queued += member.link.outbox().contents());
        Stats { queued: queued.copies as u64, queued_bytes: queued.bytes, ..self.ledger.stats() }
    }

    pub(super) fn report(&mut self, event: Event) {
        self.events.push_back(event);
    }

    #[inline]
    pub(super) fn poll_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        self.events.shrink_to(2 * self.events.len() + 2);
        Some(event)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    #[inline]
    pub(super) fn open_count(&self) -> usize {
        self.open.len()
    }

    /// The number of open peers that are not set aside.
    pub(super) fn served_count(&self) -> usize {
        self.open.len() - self.set_aside.len()
    }

    pub(super) fn set_aside_ids(&self) -> impl Iterator<Item = PeerId> {
        self.set_aside.iter().copied()
    }

    pub(super) fn open_ids(&self) -> impl Iterator<Item = PeerId> {
        self.open.iter().copied()
    }

    pub(super) fn ids_where(&self, is_meant: impl Fn(&Link) -> bool) -> Vec<PeerId> {
        self.members.iter().filter(|(_, member)| is_meant(&member.link)).map(|(id, _)| id).collect()
    }

    #[inline]
    pub(super) fn get(&self, id: PeerId) -> Option<&Link> {
        self.members.get(id).map(|member| &member.link)
    }

    /// A connection to change, which is looked at again afterwards.
    pub(super) fn get_mut(&mut self, id: PeerId) -> Option<&mut Link> {
        self.agenda.touch(id);
        self.members.get_mut(id).map(|member| &mut member.link)
    }

    pub(super) fn add(&mut self, link: Link) -> PeerId {
        self.report(Event::Connected { peer: link.peer().clone() });
        let id =
            self.members.insert(Member { link, flow: Flow::default(), feed: None, twin: None });
        self.agenda.add(id);
        id
    }

    /// Starts serving a peer whose handshake is done.
    pub(super) fn open(
        &mut self,
        id: PeerId,
        info: PeerInfo,
        name: Option<RoutingId>,
        order: Order,
    ) {
        let feed = self.open_feed(order);
        let member = &mut self.members[id];
        member.feed = Some(feed);
        member.link.open(info, name, &self.settings);
        self.census.set(&mut member.flow, Standing::HasRoom);
        self.open.insert(id);
        self.events.push_back(Event::HandshakeDone { peer: member.link.peer().clone() });
    }

    /// Takes a peer out of routing, and returns whether it was in it.
    pub(super) fn withdraw(&mut self, id: PeerId) -> bool {
        self.census.set(&mut self.members[id].flow, Standing::Absent);
        self.stop_holding_back(id);
        self.set_aside.remove(&id);
        let was_open = self.open.remove(&id);
        self.route_changes += u64::from(was_open);
        was_open
    }

    pub(super) fn note_route_change(&mut self) {
        self.route_changes += 1;
    }

    #[inline]
    pub(super) fn route_changes(&self) -> u64 {
        self.route_changes
    }

    /// Acts on the orderly end of a peer's stream, and returns what it will not be sent.
    pub(super) fn start_finishing(&mut self, id: PeerId, reason: Reason, now: Time) -> Queue {
        self.agenda.touch(id);
        self.drop_share(id);
        self.members[id].link.start_finishing(reason, &mut self.ledger, now)
    }

    /// Gives up on a connection, and returns what it was not sent.
    pub(super) fn start_ending(&mut self, id: PeerId, reason: Reason) -> Queue {
        self.agenda.touch(id);
        self.drop_share(id);
        let member = &mut self.members[id];
        let (unstarted, cut_short) = member.link.start_ending(reason, &mut self.ledger);
        member.flow.missed(cut_short);
        unstarted
    }

    pub(super) fn dispose(&mut self, id: PeerId, mut unstarted: Queue, leftovers: Leftovers) {
        match leftovers {
            Leftovers::Drop => self.drop_for(id, unstarted.take_copies()),
            Leftovers::Requeue if self.settings.conflate && !self.backlog.is_empty() => {
                self.ledger.settle(unstarted.take_copies(), Fate::Conflated);
            }
            Leftovers::Requeue => self.backlog.prepend(unstarted),
        }
    }

    /// Forgets a connection that has nothing left to write, and says how it ended. Returns the bytes
    /// that it leaves unconfirmed.
    pub(super) fn remove(&mut self, id: PeerId, reason: Reason) -> usize {
        self.close_feed(id);
        self.agenda.remove(id);
        self.exposed.remove(&id);
        let Some(Member { link, mut flow, feed, .. }) = self.members.remove(id) else {
            return 0;
        };
        let unconfirmed_bytes = link.unconfirmed_bytes(&reason);
        self.ledger.leave_unconfirmed(unconfirmed_bytes);
        let peer = link.peer().clone();
        self.report(match feed {
            None => Event::HandshakeFailed { peer, reason },
            Some(_) => Event::Disconnected { peer, reason, dropped: flow.take_missed() },
        });
        unconfirmed_bytes
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.agenda.is_idle()
    }

    /// What some connection needs next.
    pub(super) fn next_step(&mut self, now: Time) -> Option<(PeerId, Step)> {
        loop {
            let id = self.agenda.current()?;
            self.renew_feed_if_drained(id);
            let Member { link, feed, .. } = &mut self.members[id];
            let around = Circumstances {
                settings: &self.settings,
                is_socket_open: self.inlet.is_open(),
                is_flushing: self.is_flushing && !self.set_aside.contains(&id),
                receptions: self.inlet.receptions(&self.inbox, *feed),
            };
            match link.next_step(|| receiving::room(&self.inbox, *feed), around, now) {
                Some(step) => return Some((id, step)),
                None => self.agenda.rest(link.deadline(around)),
            }
        }
    }

    #[inline]
    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.agenda.next_timer()
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        while let Some(id) = self.agenda.pop_expired(now) {
            self.members[id].link.on_timer(now);
        }
    }
}

//! Where a socket listens and connects, and when it tries again.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    io::ErrorKind,
    time::Duration,
};

use slotmap::{SecondaryMap, SlotMap};

use super::{Action, Backoff, DialerId, Endpoint, Event, ListenerId, Origin, PeerId, Reason};
use crate::{Time, Timestamp};

/// A handshake that has lasted this long gives up its place to a waiting connection.
const DISPLACE_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Endpoints {
    listeners: SlotMap<ListenerId, Listener>,
    dialers: SlotMap<DialerId, Dialer>,
    dialer_ids: HashMap<Endpoint, DialerId>,
    retries: BTreeSet<(Time, DialerId)>,
    backoff: Backoff,
    jitter: fastrand::Rng,
    actions: VecDeque<Action>,
}

struct Listener {
    requested: Endpoint,
    bound: Endpoint,
}

struct Dialer {
    endpoint: Endpoint,
    next_delay: Duration,
    attempt: Attempt,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Dialing,
    Connected(PeerId),
    WaitingUntil(Time),
}

impl Endpoints {
    pub(super) fn new(backoff: Backoff, jitter: fastrand::Rng) -> Self {
        let (listeners, dialers, dialer_ids, retries, actions) = Default::default();
        Self { listeners, dialers, dialer_ids, retries, backoff, jitter, actions }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.listeners.is_empty() && self.dialers.is_empty()
    }

    #[inline]
    pub(super) fn is_dialing(&self) -> bool {
        !self.dialers.is_empty()
    }

    /// The endpoint that a connection came through, if that is still in use.
    pub(super) fn get(&self, origin: Origin) -> Option<&Endpoint> {
        match origin {
            Origin::Accepted(id) => self.listeners.get(id).map(|listener| &listener.bound),
            Origin::Dialed(id) => self.dialers.get(id).map(|dialer| &dialer.endpoint),
        }
    }

    pub(super) fn listen(&mut self, requested: Endpoint, bound: Endpoint) -> ListenerId {
        self.listeners.insert(Listener { requested, bound })
    }

    pub(super) fn unbind(&mut self, endpoint: &Endpoint) -> Option<ListenerId> {
        let is_meant = |it: &Listener| it.bound == *endpoint || it.requested == *endpoint;
        let (id, _) = self.listeners.iter().find(|(_, listener)| is_meant(listener))?;
        self.listeners.remove(id);
        self.actions.push_back(Action::StopListening(id));
        Some(id)
    }

    pub(super) fn connect(&mut self, endpoint: Endpoint) {
        if !self.dialer_ids.contains_key(&endpoint) {
            let (next_delay, attempt) = (self.backoff.first, Attempt::Dialing);
            let id =
                self.dialers.insert(Dialer { endpoint: endpoint.clone(), next_delay, attempt });
            self.dialer_ids.insert(endpoint, id);
            self.dial(id);
        }
    }

    pub(super) fn disconnect(&mut self, endpoint: &Endpoint) -> Option<DialerId> {
        let id = self.dialer_ids.remove(endpoint)?;
        self.set_attempt(id, Attempt::Dialing);
        self.dialers.remove(id);
        self.actions.push_back(Action::StopDialing(id));
        Some(id)
    }

    pub(super) fn clear(&mut self) {
        self.actions.extend(self.listeners.drain().map(|(id, _)| Action::StopListening(id)));
        self.actions.extend(self.dialers.drain().map(|(id, _)| Action::StopDialing(id)));
        (self.dialer_ids, self.retries) = Default::default();
    }

    pub(super) fn connected(&mut self, id: DialerId, peer: PeerId) {
        self.set_attempt(id, Attempt::Connected(peer));
    }

    pub(super) fn reset_backoff(&mut self, id: DialerId) {
        if let Some(dialer) = self.dialers.get_mut(id) {
            dialer.next_delay = self.backoff.first;
        }
    }

    /// Acts on the end of a connection, or with `None` of an attempt, unless that is old news.
    pub(super) fn retry(
        &mut self,
        id: DialerId,
        peer: Option<PeerId>,
        reason: Reason,
        now: Time,
    ) -> Option<Event> {
        let ended = peer.map_or(Attempt::Dialing, Attempt::Connected);
        let dialer = self.dialers.get_mut(id).filter(|dialer| dialer.attempt == ended)?;
        if matches!(reason, Reason::RequestAbandoned) {
            self.dial(id);
            return None;
        }
        let is_refused = matches!(&reason, Reason::Io(error)
            if peer.is_none() && matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound));
        let longest =
            if is_refused { self.backoff.longest_while_refused } else { self.backoff.longest };
        let full = dialer.next_delay.min(longest.max(self.backoff.first));
        dialer.next_delay = full.saturating_mul(2);
        let (delay, endpoint) =
            (full - full / 1024 * self.jitter.u32(..256), dialer.endpoint.clone());
        let Some(at) = now.after(delay) else {
            self.disconnect(&endpoint);
            return Some(Event::GaveUp { endpoint, reason });
        };
        self.set_attempt(id, Attempt::WaitingUntil(at));
        Some(Event::Retrying { endpoint, delay, reason })
    }

    /// Cuts short the wait for the next attempt.
    pub(super) fn retry_now(&mut self, id: DialerId) {
        if self.dialers.get(id).is_some_and(|it| matches!(it.attempt, Attempt::WaitingUntil(_))) {
            self.dial(id);
        }
    }

    #[inline]
    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.retries.first().map(|&(at, _)| at)
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        while let Some(&(_, id)) = self.retries.first().filter(|(at, _)| *at <= now) {
            self.dial(id);
        }
    }

    #[inline]
    pub(super) fn has_action(&self) -> bool {
        !self.actions.is_empty()
    }

    #[inline]
    pub(super) fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn dial(&mut self, id: DialerId) {
        self.set_attempt(id, Attempt::Dialing);
        self.actions.push_back(Action::Dial(id, self.dialers[id].endpoint.clone()));
    }

    fn set_attempt(&mut self, id: DialerId, attempt: Attempt) {
        let Some(dialer) = self.dialers.get_mut(id) else { return };
        if let Attempt::WaitingUntil(at) = std::mem::replace(&mut dialer.attempt, attempt) {
            self.retries.remove(&(at, id));
        }
        if let Attempt::WaitingUntil(at) = attempt {
            self.retries.insert((at, id));
        }
    }
}

/// The accepted connections that are still in their handshake.
#[derive(Default)]
pub(super) struct Handshakes {
    oldest_first: BTreeMap<u64, (PeerId, Time)>,
    numbers: SecondaryMap<PeerId, u64>,
    started: u64,
}

impl Handshakes {
    pub(super) fn add(&mut self, id: PeerId, now: Time) {
        self.started += 1;
        self.numbers.insert(id, self.started);
        self.oldest_first.insert(self.started, (id, now));
    }

    pub(super) fn remove(&mut self, id: PeerId) {
        if let Some(number) = self.numbers.remove(id) {
            self.oldest_first.remove(&number);
        }
    }

    /// The one that a newcomer would displace, and from when it may, if `limit` has been reached.
    pub(super) fn to_displace(&self, limit: usize) -> Option<(PeerId, Option<Time>)> {
        let (_, &(id, since)) = self.oldest_first.first_key_value()?;
        (self.oldest_first.len() >= limit).then(|| (id, since.after(DISPLACE_AFTER)))
    }
}

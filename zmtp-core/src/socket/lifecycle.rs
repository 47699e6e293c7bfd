//! How endpoints, peers and the socket itself begin and end.

use super::{
    DialerId, Endpoint, EndpointError, Event, ListenerId, Loss, Origin, PeerId, Reason, Socket,
    closing::Phase,
    inbox::Arrived,
    ledger::Receipt,
    link::{Link, Stage},
    peers::{Leftovers, Urgency},
    queue::Queue,
};
use crate::{PeerInfo, Time};

impl Socket {
    /// Notes that the driver listens at `bound`, which is `requested` with its wildcards filled in.
    pub fn add_listener(&mut self, requested: Endpoint, bound: Endpoint) -> ListenerId {
        self.peers.report(Event::Listening { endpoint: bound.clone() });
        self.endpoints.listen(requested, bound)
    }

    /// Stops listening at an endpoint, and closes in good order the connections that came through
    /// it. Returns false if there is no such endpoint.
    pub fn unbind(&mut self, endpoint: &Endpoint, now: Time) -> bool {
        let origin = self.endpoints.unbind(endpoint).map(Origin::Accepted);
        origin.inspect(|&origin| self.close_peers(|link| link.origin() == origin, now)).is_some()
    }

    /// Keeps a connection to an endpoint from now on. A second call does nothing.
    pub fn connect(&mut self, endpoint: Endpoint) -> Result<(), EndpointError> {
        endpoint.check_connectable().map(|()| self.endpoints.connect(endpoint))
    }

    /// Stops connecting to an endpoint, and closes its connection in good order. Returns false if
    /// there is no such endpoint.
    pub fn disconnect(&mut self, endpoint: &Endpoint, now: Time) -> bool {
        let Some(dialer) = self.endpoints.disconnect(endpoint) else {
            return false;
        };
        self.close_peers(|link| link.origin() == Origin::Dialed(dialer), now);
        self.forget_dialer(dialer);
        true
    }

    /// Ends a connection now. What it was not sent goes to another peer if it can, and is counted if
    /// not.
    pub fn end_peer(&mut self, id: PeerId, reason: Reason, now: Time) {
        let Some(link) = self.peers.get_mut(id) else { return };
        if let Stage::Ending(_) = link.stage() {
            return link.refine_reason(reason);
        }
        self.withdraw(id, now);
        let unstarted = self.peers.start_ending(id, reason);
        self.reclaim(id, unstarted);
    }

    /// Whether the application may still send and receive.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.closing.phase() == Phase::Open
    }

    /// Starts to get out what is queued, and to close each connection in good order. A batch that
    /// is on loan should be put back first.
    pub fn close(&mut self, now: Time) {
        if self.is_open() {
            self.end_set_aside(|_| true, now);
            let mut lost = Loss::so_far(self.peers.ledger().stats());
            lost.messages -= self.pattern.rules().given_up_before_closing().min(lost.messages);
            self.closing.start(lost, self.settings().linger, now);
            self.peers.stop_receiving();
            self.may_advance = true;
        }
    }

    /// Has closing finish without any more waiting, whatever is lost by that.
    pub fn abort(&mut self, now: Time) {
        self.close(now);
        self.closing.cut_short();
        self.may_advance = true;
    }

    /// What closing lost, once it has finished.
    #[inline]
    pub fn close_outcome(&self) -> Option<Loss> {
        self.closing.outcome()
    }

    /// Acts on what a connection's protocol state has to say, and on the messages it has decoded.
    pub(super) fn attend(&mut self, id: PeerId, arrived: Option<Arrived>, now: Time) {
        let mut failure = None;
        while let Some(event) = self.peers.get_mut(id).and_then(Link::poll_event) {
            match event {
                crate::Event::Authenticate(credentials) => {
                    if let Some(link) = self.peers.get_mut(id) {
                        link.ask_verdict(credentials);
                    }
                }
                crate::Event::Ready(info) => self.join(id, info, now),
                crate::Event::Failed(error) => failure = Some(error),
            }
        }
        if let (Some(arrived), Some(peer)) = (arrived, self.peer(id)) {
            let batch = arrived.sent_by(id, peer.clone());
            match self.peers.has_joined(id) {
                true => {
                    failure =
                        self.ask(now, |rules, scene| rules.arrived(batch, scene)).err().or(failure)
                }
                false => self.peers.ledger().record(batch.len(), Receipt::Discarded),
            }
        }
        if let Some(error) = failure {
            self.end_peer(id, error.into(), now);
        }
    }

    pub(super) fn on_end_of_stream(&mut self, id: PeerId, now: Time) {
        let is_open = self.is_open();
        let Some(link) = self.peers.get_mut(id) else { return };
        let reason = match (link.explain_end(), link.stage()) {
            (None, Stage::Closing) => Reason::ClosedByUs,
            // A closing socket wants no more messages, whole or not.
            (Some(_), Stage::Closing) if !is_open => Reason::ClosedByUs,
            (Some(error), _) => return self.end_peer(id, error.into(), now),
            (None, Stage::Ending(_)) => return,
            (None, _) => Reason::ClosedByPeer,
        };
        self.withdraw(id, now);
        let unstarted = self.peers.start_finishing(id, reason, now);
        self.reclaim(id, unstarted);
        self.pattern.rules_mut().fell_silent(id, &self.peers);
    }

    /// Ends a connection, but keeps the messages that its peer has been told were taken.
    pub(super) fn drain_and_end(&mut self, id: PeerId, reason: Reason, now: Time) {
        self.peers.get_mut(id).map(Link::drain_input);
        self.end_peer(id, reason, now);
    }

    pub(super) fn remove(&mut self, id: PeerId, reason: Reason, now: Time) {
        let dialer = self.peers.get(id).and_then(|link| link.origin().dialer());
        self.pattern.rules_mut().fell_silent(id, &self.peers);
        let unconfirmed_bytes = self.peers.remove(id, reason.clone());
        if let Reason::Replaced = reason {
            self.closing.excuse(unconfirmed_bytes);
        }
        if let Some(dialer) = dialer {
            self.retry(dialer, Some(id), reason, now);
        }
    }

    pub(super) fn retry(
        &mut self,
        dialer: DialerId,
        peer: Option<PeerId>,
        reason: Reason,
        now: Time,
    ) {
        if let Some(event) = self.endpoints.retry(dialer, peer, reason, now) {
            if let Event::GaveUp { .. } = event {
                self.forget_dialer(dialer);
            }
            self.peers.report(event);
        }
    }

    /// Nobody waits for a peer that has been replaced, which has most likely hung or gone.
    pub(super) fn end_set_aside(&mut self, is_meant: impl Fn(&Link) -> bool, now: Time) {
        let meant =
            self.peers.set_aside_ids().filter(|&id| self.peers.get(id).is_some_and(&is_meant));
        for id in Vec::from_iter(meant) {
            self.drain_and_end(id, Reason::Replaced, now);
        }
    }

    /// Takes the next step in closing. No connection needs anything at this point.
    pub(super) fn advance_close(&mut self, now: Time) {
        let is_cut_short = self.closing.is_cut_short();
        match self.closing.phase() {
            Phase::Flushing if is_cut_short || self.has_finished_flushing() => {
                self.start_draining(now)
            }
            Phase::Flushing if self.closing.deadline().is_some_and(|at| at <= now) => {
                self.give_up_flushing(now);
            }
            Phase::Draining if self.peers.is_empty() => {
                self.closing.finish(Loss::so_far(self.peers.ledger().stats()));
            }
            Phase::Draining if is_cut_short => {
                // With no linger, we never meant to wait for the peer's word.
                if !self.settings().linger.is_zero() {
                    self.end_peers(Reason::LingerExpired, Link::has_sent_messages, now);
                }
                self.end_peers(
                    Reason::ClosedByUs,
                    |link| !matches!(link.stage(), Stage::Ending(_)),
                    now,
                );
            }
            _ => {}
        }
    }

    fn has_finished_flushing(&self) -> bool {
        let is_routed = match self.pattern.rules().requeues() {
            true => self.peers.unsettled() == 0,
            false => !self.peers.has_backlog(),
        };
        is_routed || self.peers.is_empty() && self.endpoints.is_empty()
    }

    fn give_up_flushing(&mut self, now: Time) {
        let peers_before = self.peers.open_count();
        self.end_peers(Reason::LingerExpired, |link| link.outbox().has_messages(), now);
        if (1..peers_before).contains(&self.peers.open_count()) {
            // The peers that are left can take what the frozen ones were not sent.
            self.closing.note_progress(self.settings().linger, now);
        } else {
            self.start_draining(now);
        }
    }

    fn start_draining(&mut self, now: Time) {
        self.closing.start_draining();
        self.endpoints.clear();
        self.close_peers(|_| true, now);
        if !self.pattern.rules().waits_for_idle_peers() {
            let is_idle =
                |link: &Link| matches!(link.stage(), Stage::Closing) && !link.has_sent_messages();
            self.end_peers(Reason::ClosedByUs, is_idle, now);
        }
        self.peers.drop_backlog(None);
    }

    fn join(&mut self, id: PeerId, info: PeerInfo, now: Time) {
        if !self.is_in_handshake(id) {
            return;
        }
        let seat = self.ask(now, |rules, scene| {
            rules.refusal().map_or_else(|| rules.seat(id, &info, scene), Err)
        });
        let seat = match seat {
            Ok(seat) => seat,
            Err(reason) => return self.end_peer(id, reason, now),
        };
        self.handshakes.remove(id);
        self.peers.open(id, info, seat.routing_id, seat.order);
        if let Some(dialer) = self.peers.get(id).and_then(|link| link.origin().dialer()) {
            self.endpoints.reset_backoff(dialer);
        }
        self.ask(now, |rules, scene| rules.joined(id, scene));
        if self.pattern.rules().requeues() && self.peers.has_backlog() {
            // It is about to take messages that were waiting for a peer.
            self.closing.note_progress(self.settings().linger, now);
        }
    }

    /// Closes in good order the connections for which `is_meant` holds.
    fn close_peers(&mut self, is_meant: impl Fn(&Link) -> bool, now: Time) {
        self.route_backlog(Urgency::NowOrNever, now);
        self.may_advance = true;
        for id in self.peers.ids_where(is_meant) {
            if self.is_in_handshake(id) {
                self.end_peer(id, Reason::ClosedByUs, now);
            } else if self.withdraw(id, now) {
                self.peers.get_mut(id).expect("it was open").start_closing(now);
            }
        }
    }

    fn end_peers(&mut self, reason: Reason, is_meant: impl Fn(&Link) -> bool, now: Time) {
        for id in self.peers.ids_where(is_meant) {
            self.drain_and_end(id, reason.clone(), now);
        }
    }

    /// Takes a peer out of routing, and returns whether it was in it.
    fn withdraw(&mut self, id: PeerId, now: Time) -> bool {
        self.handshakes.remove(id);
        if !self.peers.withdraw(id) {
            return false;
        }
        let origin = self.peers.get(id).map(Link::origin);
        let redial = origin.filter(|&it| self.endpoints.get(it).is_some()).and_then(Origin::dialer);
        self.ask(now, |rules, scene| rules.left(id, redial, scene));
        true
    }

    fn reclaim(&mut self, id: PeerId, unstarted: Queue) {
        if !unstarted.is_empty() {
            let leftovers = match self.closing.phase() {
                Phase::Open | Phase::Flushing => {
                    self.pattern.rules_mut().reclaim(id, unstarted.contents().copies, &self.peers)
                }
                Phase::Draining | Phase::Closed => Leftovers::Drop,
            };
            self.peers.dispose(id, unstarted, leftovers);
        }
    }

    fn forget_dialer(&mut self, dialer: DialerId) {
        self.may_advance = true;
        self.peers.note_route_change();
        if let Some(absent) = self.pattern.rules_mut().absent() {
            absent.forget(dialer, self.peers.ledger());
        }
    }
}

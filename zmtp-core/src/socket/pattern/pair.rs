//! PAIR (RFC 31).
//!
//! The queue belongs to an endpoint that we connect to, and outlives its connections. One for a peer
//! that connected to us goes with that peer, since the next may be somebody else.

use super::{Rules, Scene, rotation};
use crate::socket::{
    DialerId, Origin, PeerId, Reason,
    ledger::Fate,
    peers::{Leftovers, Peers, Urgency},
    queue::Run,
};

#[derive(Default)]
pub(in crate::socket) struct Pair {
    partner: Option<PeerId>,
    /// How the latest partner came.
    origin: Option<Origin>,
}

impl Pair {
    fn was_accepted(&self) -> bool {
        matches!(self.origin, Some(Origin::Accepted(_)))
    }
}

impl Rules for Pair {
    fn refusal(&self) -> Option<Reason> {
        self.partner.map(|_| Reason::AlreadyPaired)
    }

    fn joined(&mut self, id: PeerId, scene: &mut Scene<'_>) {
        let was_dialed = matches!(self.origin, Some(Origin::Dialed(_)));
        (self.partner, self.origin) = (Some(id), scene.peers.get(id).map(|link| link.origin()));
        if was_dialed && self.was_accepted() {
            scene.peers.drop_backlog(None);
        }
    }

    fn left(&mut self, id: PeerId, _: Option<DialerId>, scene: &mut Scene<'_>) {
        self.partner = None;
        if self.was_accepted() {
            scene.peers.drop_backlog(Some(id));
        }
    }

    fn reclaim(&mut self, id: PeerId, _: usize, peers: &Peers) -> Leftovers {
        let was_dialed = peers.get(id).and_then(|link| link.origin().dialer()).is_some();
        if was_dialed && !self.was_accepted() { Leftovers::Requeue } else { Leftovers::Drop }
    }

    fn has_room(&self, peers: &Peers, is_dialing: bool) -> bool {
        rotation::has_room(peers, is_dialing)
    }

    fn route(&mut self, run: &mut Run<'_>, urgency: Urgency, scene: &mut Scene<'_>) {
        match self.partner {
            Some(id) if scene.peers.has_room(id) || urgency == Urgency::NowOrNever => {
                scene.peers.give(id, run.take_all(), scene.now);
            }
            Some(_) => scene.peers.overflow(run),
            // These were accepted for a peer that has left.
            None if self.was_accepted() && !scene.is_dialing => {
                scene.peers.ledger().settle(run.take_all().into_copies(), Fate::Dropped);
            }
            None => {}
        }
    }

    fn sole_recipient(&mut self, _: &[u8], peers: &Peers) -> Option<PeerId> {
        self.partner.filter(|&id| peers.has_room(id))
    }

    fn requeues(&self) -> bool {
        true
    }
}

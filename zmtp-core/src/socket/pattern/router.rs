//! ROUTER (RFC 28), which knows each peer by a routing id.
//!
//! Several connections may claim one id. Of those that we accepted the newest is served, and so is
//! the newest of those that we made: two sockets may well connect to each other. Both are read, and
//! one is sent on. The others are set aside and not closed, since they would reconnect and claim it
//! again.

use std::collections::HashMap;

use super::{Rules, Scene, Seat};
use crate::{
    Error, PeerInfo, SocketType,
    pattern::{RoutingId, RoutingTable},
    socket::{
        Batch, DialerId, DuplicateId, Event, Peer, PeerId, Reason,
        inbox::{Fairness, Line},
        peers::{Order, Peers},
    },
};

#[derive(Default)]
pub(in crate::socket) struct Router {
    /// The connection to send on.
    table: RoutingTable<PeerId>,
    /// For each announced id, the connections that claim it, oldest first.
    claims: HashMap<RoutingId, Claims>,
    set_aside: usize,
}

#[derive(Default)]
struct Claims {
    accepted: Vec<PeerId>,
    dialed: Vec<PeerId>,
}

impl Claims {
    fn is_served(&self, id: PeerId) -> bool {
        [self.accepted.last(), self.dialed.last()].contains(&Some(&id))
    }

    /// Those that came about as this connection did, and the rest.
    fn like(&mut self, id: PeerId, peers: &Peers) -> (&mut Vec<PeerId>, &[PeerId]) {
        match peers.get(id).and_then(|link| link.origin().dialer()) {
            Some(_) => (&mut self.dialed, &self.accepted),
            None => (&mut self.accepted, &self.dialed),
        }
    }
}

fn peer(id: PeerId, peers: &Peers) -> &std::sync::Arc<Peer> {
    peers.get(id).expect("a claim goes with its connection").peer()
}

impl Router {
    pub(in crate::socket) fn find(&self, routing_id: &[u8]) -> Option<PeerId> {
        self.table.get(routing_id)
    }

    pub(in crate::socket) fn set_aside(&self) -> usize {
        self.set_aside
    }

    fn claim(&mut self, id: PeerId, name: &RoutingId, peers: &mut Peers) -> Result<(), Reason> {
        let holder = self.find(name.as_ref());
        // A generated id has no claims. It is easy to guess, so it is never taken over.
        let may_join = |holder| {
            peers.settings().duplicate_id == DuplicateId::TakeOver
                && self.claims.contains_key(name)
                && peer(holder, peers).user_id() == peer(id, peers).user_id()
        };
        if !holder.is_none_or(may_join) {
            return Err(Reason::RoutingIdInUse);
        }
        let (rivals, others) = self.claims.entry(name.clone()).or_default().like(id, peers);
        let loser = rivals.last().copied();
        rivals.push(id);
        others.last().inspect(|&&twin| peers.make_twins(id, twin));
        if holder.is_none() || holder == loser {
            self.table.assign(id, Some(name.clone()));
        }
        if let Some(loser) = loser {
            self.set_aside += 1;
            peers.set_aside(loser);
            peers.note_route_change();
            let peer = peer(loser, peers).clone();
            peers.report(Event::PeerSetAside { peer, reason: Reason::Replaced });
        }
        Ok(())
    }
}

impl Rules for Router {
    fn fairness(&self) -> Fairness {
        Fairness::ByMessage
    }

    fn seat(&mut self, id: PeerId, info: &PeerInfo, scene: &mut Scene<'_>) -> Result<Seat, Reason> {
        let Some(name) = &info.routing_id else {
            return Ok(Seat { routing_id: Some(self.table.assign(id, None)), order: Order::Turns });
        };
        self.claim(id, name, scene.peers)?;
        Ok(Seat { routing_id: Some(name.clone()), order: Order::After(Line::Named(name.clone())) })
    }

    fn left(&mut self, id: PeerId, _: Option<DialerId>, scene: &mut Scene<'_>) {
        let peers = &mut *scene.peers;
        let name = peer(id, peers).routing_id().expect("each peer was given one").clone();
        self.table.release(id, &name);
        let Some(claims) = self.claims.get_mut(&name) else {
            return;
        };
        let (rivals, others) = claims.like(id, peers);
        let was_served = rivals.last() == Some(&id);
        rivals.retain(|&rival| rival != id);
        self.set_aside -= usize::from(!rivals.is_empty());
        if let Some(&next) = rivals.last().filter(|_| was_served && peers.is_receiving()) {
            peers.reinstate(next);
            others.last().inspect(|&&twin| peers.make_twins(next, twin));
            peers.report(Event::PeerReinstated { peer: peer(next, peers).clone() });
        }
        match others.last().or(rivals.last()).copied() {
            None => _ = self.claims.remove(&name),
            Some(next) if self.table.get(name.as_ref()).is_none() => {
                self.table.assign(next, Some(name));
            }
            Some(_) => {}
        }
    }

    fn arrived(&mut self, batch: Batch, scene: &mut Scene<'_>) -> Result<(), Error> {
        let (id, peer) = (batch.sender(), batch.peer());
        // A REQ takes a reply only on the connection of its request.
        if peer.socket_type() == Some(SocketType::Req)
            && let Some(name) =
                peer.routing_id().filter(|name| self.find(name.as_ref()) != Some(id))
            && self.claims.get(name).is_some_and(|claims| claims.is_served(id))
        {
            self.table.assign(id, Some(name.clone()));
            scene.peers.note_route_change();
        }
        scene.peers.deliver(batch);
        Ok(())
    }

    fn has_room(&self, peers: &Peers, _: bool) -> bool {
        peers.has_room_for_any()
    }
}

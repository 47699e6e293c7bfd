//! ROUTER (RFC 28), which knows each peer by a routing id.
//!
//! Several connections may claim one id. Of those that we accepted the newest is served, and so is
//! the newest of those that we made: two sockets may well connect to each other. Both are read, and
//! one is sent on. The others are set aside and not closed, since they would reconnect and claim it
//! again.
//!
//! A REQ takes whatever comes next on its connection for its reply, and would stay one reply behind
//! if it got its predecessor's. So an id of REQs goes with the request that was handed over last.

use std::{collections::HashMap, sync::Arc};

use super::{Rules, Scene, Seat};
use crate::{
    PeerInfo, SocketType,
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
    /// For each announced id, the connections that claim it.
    claims: HashMap<RoutingId, Claims>,
}

/// Oldest first.
#[derive(Default)]
struct Claims {
    accepted: Vec<PeerId>,
    dialed: Vec<PeerId>,
}

impl Claims {
    fn served(&self) -> impl Iterator<Item = PeerId> {
        self.accepted.last().into_iter().chain(self.dialed.last()).copied()
    }

    /// Those that came about as this connection did, and the one of the rest that is served.
    fn like(&mut self, id: PeerId, peers: &Peers) -> (&mut Vec<PeerId>, Option<PeerId>) {
        match peers.get(id).and_then(|link| link.origin().dialer()) {
            Some(_) => (&mut self.dialed, self.accepted.last().copied()),
            None => (&mut self.accepted, self.dialed.last().copied()),
        }
    }
}

fn peer(id: PeerId, peers: &Peers) -> &Arc<Peer> {
    peers.get(id).expect("a claim goes with its connection").peer()
}

fn is_req(peer: &Peer) -> bool {
    peer.socket_type() == Some(SocketType::Req)
}

impl Router {
    pub(in crate::socket) fn find(&self, routing_id: &[u8]) -> Option<PeerId> {
        self.table.get(routing_id)
    }

    fn may_claim(&self, id: PeerId, name: &RoutingId, peers: &Peers) -> bool {
        match self.claims.get(name).and_then(|claims| claims.served().next()) {
            Some(holder) => {
                peers.settings().duplicate_id == DuplicateId::TakeOver
                    && peer(holder, peers).user_id() == peer(id, peers).user_id()
            }
            // A generated id has no claims. It is easy to guess, so it is never taken over.
            None => self.find(name.as_ref()).is_none(),
        }
    }

    fn claim(&mut self, id: PeerId, name: &RoutingId, peers: &mut Peers) {
        let (rivals, twin) = self.claims.entry(name.clone()).or_default().like(id, peers);
        let loser = rivals.last().copied();
        rivals.push(id);
        twin.inspect(|&twin| peers.make_twins(id, twin));
        if let Some(loser) = loser {
            peers.set_aside(loser);
            let peer = peer(loser, peers).clone();
            peers.report(Event::PeerSetAside { peer, reason: Reason::Replaced });
        }
    }

    /// Sends on a served connection from now on, unless that is so or they are all REQs.
    fn choose_connection(&mut self, name: &RoutingId, peers: &mut Peers) {
        let Some(claims) = self.claims.get(name) else { return };
        let holder = self.find(name.as_ref());
        if !claims.served().any(|id| Some(id) == holder)
            && let Some(id) = claims.served().find(|&id| !is_req(peer(id, peers)))
        {
            self.table.assign(id, Some(name.clone()));
            peers.note_route_change();
        }
    }
}

impl Rules for Router {
    fn fairness(&self) -> Fairness {
        Fairness::ByMessage
    }

    fn seat(&mut self, id: PeerId, info: &PeerInfo, scene: &mut Scene<'_>) -> Result<Seat, Reason> {
        let Some(name) = info.routing_id.clone() else {
            let routing_id = self.table.generate_for(id, |name| self.claims.contains_key(name));
            return Ok(Seat { routing_id: Some(routing_id), order: Order::Turns });
        };
        if !self.may_claim(id, &name, scene.peers) {
            return Err(Reason::RoutingIdInUse);
        }
        self.claim(id, &name, scene.peers);
        Ok(Seat { routing_id: Some(name.clone()), order: Order::After(Line::Named(name)) })
    }

    fn joined(&mut self, id: PeerId, scene: &mut Scene<'_>) {
        if let Some(name) = peer(id, scene.peers).routing_id().cloned() {
            self.choose_connection(&name, scene.peers);
        }
    }

    fn left(&mut self, id: PeerId, _: Option<DialerId>, scene: &mut Scene<'_>) {
        let peers = &mut *scene.peers;
        let name = peer(id, peers).routing_id().expect("each peer was given one").clone();
        self.table.release(id, &name);
        let Some(claims) = self.claims.get_mut(&name) else {
            return;
        };
        // What it sent while set aside is served now. Only a REQ knows that it was not.
        if !is_req(peer(id, peers)) {
            peers.reinstate(id);
        }
        let (rivals, twin) = claims.like(id, peers);
        let was_served = rivals.last() == Some(&id);
        rivals.retain(|&rival| rival != id);
        if let Some(&next) = rivals.last().filter(|_| was_served) {
            peers.reinstate(next);
            twin.inspect(|&twin| peers.make_twins(next, twin));
            peers.report(Event::PeerReinstated { peer: peer(next, peers).clone() });
        }
        if claims.served().next().is_none() {
            self.claims.remove(&name);
        }
        self.choose_connection(&name, peers);
    }

    fn hand_over(&mut self, batch: &mut Batch, peers: &mut Peers) -> usize {
        let id = batch.sender();
        if is_req(batch.peer())
            && let Some(name) = batch.peer().routing_id()
            && let Some(claims) = self.claims.get(name)
            && let holder = self.find(name.as_ref())
            && holder != Some(id)
            && claims.served().all(|id| is_req(peer(id, peers)))
        {
            holder.inspect(|&holder| self.table.release(holder, name));
            if peers.get(id).is_some_and(|link| link.is_open()) {
                self.table.assign(id, Some(name.clone()));
            }
            peers.note_route_change();
        }
        0
    }

    fn has_room(&self, peers: &Peers, _: bool) -> bool {
        peers.has_room_for_any()
    }
}

//! REP (RFC 28). A reply names the connection of its request, so there is nothing to remember.

use super::{Rules, Scene, Seat};
use crate::{
    Error, PeerInfo,
    pattern::Envelope,
    socket::{
        Batch, PeerId, Reason,
        inbox::Fairness,
        ledger::Receipt,
        peers::{Order, Peers},
    },
};

pub(in crate::socket) struct Reply;

impl Rules for Reply {
    fn fairness(&self) -> Fairness {
        Fairness::ByMessage
    }

    fn seat(&mut self, _: PeerId, _: &PeerInfo, _: &mut Scene<'_>) -> Result<Seat, Reason> {
        Ok(Order::Turns.into())
    }

    fn arrived(&mut self, mut batch: Batch, scene: &mut Scene<'_>) -> Result<(), Error> {
        let unanswerable = batch.retain(|request| Envelope::split(request).is_some());
        scene.peers.ledger().record(unanswerable, Receipt::Discarded);
        scene.peers.deliver(batch);
        Ok(())
    }

    fn has_room(&self, peers: &Peers, _: bool) -> bool {
        peers.has_room_for_any()
    }
}

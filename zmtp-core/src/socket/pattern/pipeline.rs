//! PUSH and PULL (RFC 30), and DEALER (RFC 28), which is both at once.
//!
//! A message goes to any one peer with room. If that peer leaves before the message is started,
//! another gets it.

use super::{
    Rules, Scene,
    rotation::{self, Rotation},
};
use crate::{
    Error,
    socket::{
        Batch, DialerId, PeerId,
        ledger::Receipt,
        peers::{Leftovers, Peers, Urgency},
        queue::Run,
    },
};

#[derive(Default)]
pub(in crate::socket) struct Pipeline {
    rotation: Rotation,
    discards_input: bool,
}

impl Pipeline {
    pub(super) fn one_way() -> Self {
        Self { discards_input: true, ..Self::default() }
    }
}

impl Rules for Pipeline {
    fn joined(&mut self, id: PeerId, _: &mut Scene<'_>) {
        self.rotation.add(id);
    }

    fn left(&mut self, id: PeerId, _: Option<DialerId>, _: &mut Scene<'_>) {
        self.rotation.remove(id);
    }

    fn reclaim(&mut self, _: PeerId, _: usize, _: &Peers) -> Leftovers {
        Leftovers::Requeue
    }

    fn has_room_again(&mut self, id: PeerId) {
        self.rotation.add(id);
    }

    fn arrived(&mut self, batch: Batch, scene: &mut Scene<'_>) -> Result<(), Error> {
        match self.discards_input {
            true => scene.peers.ledger().record(batch.len(), Receipt::Discarded),
            false => scene.peers.deliver(batch),
        }
        Ok(())
    }

    fn has_room(&self, peers: &Peers, is_dialing: bool) -> bool {
        rotation::has_room(peers, is_dialing)
    }

    fn route(&mut self, run: &mut Run<'_>, _: Urgency, scene: &mut Scene<'_>) {
        self.rotation.deal(run, scene);
    }

    fn sole_recipient(&mut self, _: &[u8], peers: &Peers) -> Option<PeerId> {
        self.rotation.next(peers)
    }

    fn requeues(&self) -> bool {
        true
    }
}

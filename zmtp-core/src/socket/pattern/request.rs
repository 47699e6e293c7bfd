//! REQ (RFC 28), and its one outstanding request.
//!
//! A late reply must never answer a newer request, yet many servers understand only the plain
//! envelope. So the connection of an abandoned request is cut, which takes the reply with it. That
//! is not enough where the server's queue outlives the connection: at a ROUTER that knows us by a
//! routing id, and at any libzmq server that connected to us. Requests are numbered from then on.

use super::{
    Rules, Scene, Seat,
    rotation::{self, Rotation},
};
use crate::{
    Error, PeerInfo, SocketType,
    pattern::{Envelope, Requests},
    socket::{
        Batch, DialerId, Origin, PeerId, Reason,
        ledger::Receipt,
        link::Link,
        peers::{Leftovers, Order, Peers, Urgency},
        queue::Run,
    },
};

/// What a REQ socket that has no message waiting can expect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplyStatus {
    /// A reply may still come. Every other type of socket has this status.
    Awaited,
    /// The connection broke first. The request may have been acted on.
    Lost,
    /// The reply has come.
    Answered,
}

pub(in crate::socket) struct Request {
    rotation: Rotation,
    envelopes: Requests,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Idle,
    Queued,
    /// It was given up on before any of it was written, and taken back.
    Withdrawn,
    SentTo(PeerId),
    Lost,
    AnsweredBy(PeerId),
}

impl Request {
    pub(super) fn new(random: u32) -> Self {
        let envelopes = Requests::counting_from(random);
        Self { rotation: Rotation::default(), envelopes, progress: Progress::Idle }
    }

    pub(in crate::socket) fn status(&self) -> ReplyStatus {
        match self.progress {
            Progress::Lost => ReplyStatus::Lost,
            Progress::AnsweredBy(_) => ReplyStatus::Answered,
            _ => ReplyStatus::Awaited,
        }
    }

    /// Takes back a request that has not left, so that it is not acted on much later.
    pub(in crate::socket) fn withdraw(&mut self, scene: &mut Scene<'_>) {
        match self.progress {
            Progress::Queued => scene.peers.drop_backlog(None),
            Progress::SentTo(id) if scene.peers.drop_queued(id, scene.now) => {
                if scene.peers.has_room(id) {
                    self.rotation.add(id);
                }
            }
            _ => return,
        }
        self.progress = Progress::Withdrawn;
    }

    /// Has a late or second reply read, which would otherwise pass for the next request's.
    pub(in crate::socket) fn look_for_replies(&mut self, scene: &mut Scene<'_>) {
        self.withdraw(scene);
        Self::discard_replies(scene.peers);
        if let Progress::SentTo(id) | Progress::AnsweredBy(id) = self.progress {
            scene.peers.get_mut(id).map(Link::look_for_input);
        }
    }

    /// Gives up on the last request. Returns the connection that has to be cut for that.
    pub(in crate::socket) fn abandon(&mut self, scene: &mut Scene<'_>) -> Option<PeerId> {
        self.withdraw(scene);
        Self::discard_replies(scene.peers);
        let Progress::SentTo(id) = std::mem::replace(&mut self.progress, Progress::Idle) else {
            return None;
        };
        (!self.number_if_reply_outlives(id, scene.peers)).then_some(id)
    }

    /// Returns the envelope of a new request, which must be sent next.
    pub(in crate::socket) fn start(&mut self, peers: &Peers) -> Envelope<'_> {
        self.progress = Progress::Queued;
        let server = self.rotation.peek(peers).and_then(|id| peers.get(id));
        match server.is_some_and(may_hold_an_old_reply) {
            true => self.envelopes.start_numbered(),
            false => self.envelopes.start_next(),
        }
    }

    fn discard_replies(peers: &mut Peers) {
        if peers.has_messages() {
            peers.discard_inbox();
        }
    }

    fn number_if_reply_outlives(&mut self, id: PeerId, peers: &Peers) -> bool {
        let outlives = peers.settings().connection.routing_id.is_some()
            || peers.get(id).is_some_and(|link| matches!(link.origin(), Origin::Accepted(_)));
        if outlives {
            self.envelopes.number();
        }
        outlives
    }
}

/// A REP that connected to us may have a reply for an earlier process at our address, unless it is
/// one of ours. Numbering is safe with it, since a REP returns any envelope by itself.
fn may_hold_an_old_reply(server: &Link) -> bool {
    matches!(server.origin(), Origin::Accepted(_))
        && server.peer().socket_type() == Some(SocketType::Rep)
        && !server.reports_reading()
}

impl Rules for Request {
    fn seat(&mut self, _: PeerId, _: &PeerInfo, _: &mut Scene<'_>) -> Result<Seat, Reason> {
        Ok(Order::Turns.into())
    }

    fn joined(&mut self, id: PeerId, _: &mut Scene<'_>) {
        self.rotation.add(id);
    }

    fn left(&mut self, id: PeerId, _: Option<DialerId>, _: &mut Scene<'_>) {
        self.rotation.remove(id);
    }

    fn reclaim(&mut self, id: PeerId, count: usize, _: &Peers) -> Leftovers {
        // Anything but the current request has been abandoned.
        if self.progress != Progress::SentTo(id) || count > 1 {
            return Leftovers::Drop;
        }
        self.progress = Progress::Queued;
        Leftovers::Requeue
    }

    fn fell_silent(&mut self, id: PeerId, peers: &Peers) {
        if self.progress == Progress::SentTo(id) {
            self.progress = Progress::Lost;
            self.number_if_reply_outlives(id, peers);
        }
    }

    fn has_room_again(&mut self, id: PeerId) {
        self.rotation.add(id);
    }

    fn arrived(&mut self, mut batch: Batch, scene: &mut Scene<'_>) -> Result<(), Error> {
        let id = batch.sender();
        let strays = batch.retain(|message| {
            let is_reply =
                self.progress == Progress::SentTo(id) && self.envelopes.is_reply(message);
            if is_reply {
                self.progress = Progress::AnsweredBy(id);
                scene.peers.get_mut(id).map(Link::confirm_written);
            }
            is_reply
        });
        scene.peers.ledger().record(strays, Receipt::Discarded);
        scene.peers.deliver(batch);
        Ok(())
    }

    fn has_room(&self, peers: &Peers, is_dialing: bool) -> bool {
        rotation::has_room(peers, is_dialing)
    }

    fn route(&mut self, run: &mut Run<'_>, _: Urgency, scene: &mut Scene<'_>) {
        if let Some(id) = self.rotation.deal(run, scene) {
            self.progress = Progress::SentTo(id);
        }
    }

    fn sole_recipient(&mut self, _: &[u8], peers: &Peers) -> Option<PeerId> {
        self.rotation.next(peers).inspect(|&id| self.progress = Progress::SentTo(id))
    }

    fn requeues(&self) -> bool {
        true
    }

    fn given_up_before_closing(&self) -> u64 {
        u64::from(self.progress == Progress::Withdrawn)
    }

    fn waits_for_idle_peers(&self) -> bool {
        false
    }
}

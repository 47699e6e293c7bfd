//! What the application does with a socket: sending, receiving and subscribing.

use std::time::Duration;

use bytes::Bytes;

use super::{
    Batch, Contention, Encoded, IfFull, PeerId, Reason, ReplyStatus, Socket, Stats, Target,
    Transfer, Turn,
    pattern::{Pattern, Subscriber},
    peers::Urgency,
};
use crate::{Time, pattern::Subscription};

/// A large message that goes from the caller's memory to one peer, without a copy into a queue.
#[derive(Debug)]
#[must_use = "give it to `finish_direct`"]
pub struct Direct {
    peer: PeerId,
    len: usize,
    written: usize,
}

impl Direct {
    /// Whom it goes to.
    pub fn peer(&self) -> PeerId {
        self.peer
    }

    /// Whether some of it has been written, but not all. Only then may other calls come before
    /// [`finish_direct`](Socket::finish_direct).
    pub fn is_under_way(&self) -> bool {
        (1..self.len).contains(&self.written)
    }
}

impl Socket {
    /// Whether more messages may be sent to `target`. For a ROUTER, `ByPattern` asks whether one
    /// could go to any peer, with [`IfFull::Reserve`]. A wait for room at a peer also ends when
    /// [`find_peer`](Self::find_peer) no longer gives that peer.
    pub fn has_room(&self, target: Target) -> bool {
        let rules = self.pattern.rules();
        match target {
            Target::Peer(id, if_full) => {
                self.peers.has_room_for(id, if_full) || self.is_outdated(id)
            }
            Target::ByPattern if rules.is_holding() => false,
            Target::ByPattern => {
                !self.settings().waits_for_peers()
                    || rules.has_room(&self.peers, self.endpoints.is_dialing())
            }
        }
    }

    /// Whether a ROUTER would now send on another connection for this one's routing id.
    fn is_outdated(&self, id: PeerId) -> bool {
        let name = self.peer(id).and_then(|peer| peer.routing_id());
        name.is_some_and(|name| self.find_peer(name.as_ref()) != Some(id))
    }

    /// Whether no peer is behind, so that there is room for any.
    #[inline]
    pub fn all_have_room(&self) -> bool {
        self.peers.all_have_room()
    }

    /// Accepts messages, whether or not there is room for them. The socket must be open, or have
    /// had no poll since [`close`](Self::close).
    pub fn send(&mut self, target: Target, messages: Encoded, now: Time) {
        self.send_corked(target, messages, now);
        self.uncork();
    }

    /// Like [`send`](Self::send), but leaves the writing until [`uncork`](Self::uncork), so that
    /// messages for several peers in turn make one write for each.
    pub fn send_corked(&mut self, target: Target, messages: Encoded, now: Time) {
        let segment = self.peers.accept(messages);
        let rest = match target {
            Target::Peer(id, if_full) => {
                return segment.give(|run| self.peers.send_to(id, if_full, run, now));
            }
            Target::ByPattern if self.peers.has_backlog() => Some(segment),
            Target::ByPattern => self.ask(now, |rules, scene| {
                segment.deal(|run| rules.route(run, Urgency::MayWait, scene))
            }),
        };
        if let Some(rest) = rest {
            self.peers.defer(rest);
            self.may_advance = true;
        }
    }

    /// Has all that was sent written.
    #[inline]
    pub fn uncork(&mut self) {
        self.peers.uncork();
    }

    /// Routes a message of `len` encoded bytes, if it has just one recipient and that has room.
    pub fn start_direct(
        &mut self,
        target: Target,
        first_frame: &[u8],
        len: usize,
    ) -> Option<Direct> {
        let peer = match target {
            Target::Peer(id, _) => self.peers.is_keeping_up(id).then_some(id),
            Target::ByPattern if self.peers.has_backlog() => None,
            Target::ByPattern => self.pattern.rules_mut().sole_recipient(first_frame, &self.peers),
        };
        Some(Direct { peer: peer?, len, written: 0 })
    }

    /// Calls `write` for the next bytes of the message for as long as it may be written.
    /// Returns whether more could be, once the stream [is writable](Self::is_writable).
    pub fn write_direct(
        &mut self,
        direct: &mut Direct,
        now: Time,
        write: impl FnMut() -> Transfer,
    ) -> bool {
        direct.written +=
            self.peers.write_direct(direct.peer, direct.len - direct.written, now, write);
        direct.is_under_way() && !self.is_writable(direct.peer)
    }

    /// Whether a write to this peer would not block, if only because it has gone.
    pub fn is_writable(&self, id: PeerId) -> bool {
        self.peers.get(id).is_none_or(|link| !link.is_blocked())
    }

    /// Queues the `rest` of the message, which is all that has not been written.
    pub fn finish_direct(&mut self, direct: Direct, rest: Bytes, now: Time) {
        if direct.written > 0 {
            return self.peers.finish_direct(direct.peer, rest, now);
        }
        let whole = self.peers.accept(Encoded::new(rest, 1));
        whole.give(|run| self.peers.send_to(direct.peer, IfFull::Refuse, run, now));
        self.uncork();
    }

    /// Starts what [`is_flushed`](Self::is_flushed) waits for. Messages that were kept for a
    /// subscriber that is away are counted as unmatched.
    pub fn flush(&mut self) {
        self.peers.start_flush();
        self.may_advance = true;
        self.uncork();
    }

    /// Whether no message is waiting for a peer that is there, or for any peer at all.
    pub fn is_written(&self) -> bool {
        self.peers.unsettled() == self.pattern.rules().kept().copies as u64
    }

    /// Whether all is written, and acknowledged by each peer whose READING reports would reset the
    /// connection if the process exited now.
    pub fn is_flushed(&self) -> bool {
        self.peers.unsettled() == 0 && self.peers.is_acknowledged()
    }

    /// Whether [`next_batch`](Self::next_batch) may have something.
    #[inline]
    pub fn has_messages(&self) -> bool {
        self.peers.has_messages()
    }

    /// Lends the next messages for the application, which count as received until they are given to
    /// [`put_back`](Self::put_back). That must come before the next call, unless all were taken.
    pub fn next_batch(&mut self, now: Time) -> Option<(Batch, Turn)> {
        let rules = self.pattern.rules_mut();
        self.peers.lend(now, |batch, peers| rules.hand_over(batch, peers))
    }

    /// Takes back the batch that is on loan, with the messages that the application has not taken.
    pub fn put_back(&mut self, batch: Batch, now: Time) {
        self.peers.take_back(batch, now);
    }

    /// Whether the application may go on with the batch that is on loan.
    #[inline]
    pub fn contention(&self) -> Contention {
        self.peers.contention()
    }

    /// Notes that the application has taken messages since the last call. Senders that we have
    /// stopped reading are told so, and then do not take us for frozen.
    pub fn note_reception(&mut self) {
        self.peers.note_reception();
    }

    /// Whether some peer is taking our messages, or has not been still for long enough to tell.
    ///
    /// While that holds, a proxy that is waiting for room here should call
    /// [`note_reception`](Self::note_reception) on its other socket.
    pub fn is_moving(&self) -> bool {
        self.peers.is_moving()
    }

    /// How often senders that we have stopped reading are told of receptions.
    pub fn report_interval(&self) -> Duration {
        super::link::check_interval(self.settings().stall_timeout)
    }

    /// The counts so far. This looks at every queue.
    pub fn stats(&self) -> Stats {
        Stats { peers: self.peer_count(), ..self.peers.stats(self.pattern.rules().kept()) }
    }

    /// The number of peers that have finished their handshake and are being served.
    pub fn peer_count(&self) -> usize {
        self.peers.served_count()
    }

    /// The peer that a ROUTER knows by this routing id.
    pub fn find_peer(&self, routing_id: &[u8]) -> Option<PeerId> {
        let Pattern::Router(router) = &self.pattern else { return None };
        router.find(routing_id)
    }

    /// The number of a publisher's peers that have at least one subscription.
    #[inline]
    pub fn subscriber_count(&self) -> usize {
        let Pattern::Publisher(publisher) = &self.pattern else { return 0 };
        publisher.subscribers()
    }

    /// Whether no more subscriptions are expected under [`hold_for_subscribers`](super::Settings).
    pub fn is_settled(&self) -> bool {
        let Pattern::Publisher(publisher) = &self.pattern else { return true };
        publisher.is_settled()
    }

    /// How many peers the last message went to, which says how much batching would save.
    #[inline]
    pub fn last_audience(&self) -> usize {
        let Pattern::Publisher(publisher) = &self.pattern else { return 1 };
        publisher.last_audience().max(1)
    }

    /// Changes the subscriptions of a SUB or XSUB, and tells its publishers.
    pub fn subscribe(&mut self, change: Subscription<'_>) {
        if self.record_subscription(change) {
            Subscriber::announce(change, &mut self.peers);
        }
    }

    /// Like [`subscribe`](Self::subscribe), for a change that travels in a message of an XSUB's.
    /// Returns whether publishers need to know.
    pub fn record_subscription(&mut self, change: Subscription<'_>) -> bool {
        let Pattern::Subscriber(subscriber) = &mut self.pattern else { return false };
        subscriber.record(change)
    }

    /// Whether a proxy should pass on a change that this XPUB has shown. Whatever the verbosity, a
    /// cancel is passed on only if nobody holds the prefix any more.
    pub fn should_relay(&self, change: Subscription<'_>) -> bool {
        !matches!((&self.pattern, change), (Pattern::Publisher(publisher), Subscription::Cancel(prefix))
            if publisher.is_subscribed_to(prefix))
    }

    /// Like [`subscribe`](Self::subscribe), for a proxy: one cancel undoes all that it subscribed.
    pub fn relay_subscription(&mut self, change: Subscription<'_>) {
        if let Pattern::Subscriber(subscriber) = &mut self.pattern
            && subscriber.record_relayed(change)
        {
            Subscriber::announce(change, &mut self.peers);
        }
    }

    /// Takes back a REQ's request if none of it has been written.
    pub fn withdraw_request(&mut self, now: Time) {
        if let (Pattern::Request(request), mut scene) = self.scene(now) {
            request.withdraw(&mut scene);
        }
    }

    /// Has a REQ read any late or second reply. Carry out the actions before the next request.
    pub fn prepare_request(&mut self, now: Time) {
        if let (Pattern::Request(request), mut scene) = self.scene(now) {
            request.look_for_replies(&mut scene);
        }
    }

    /// Abandons a REQ's last request, and returns the encoded frames that must start the next. That
    /// is the next message to be sent.
    pub fn start_request(&mut self, now: Time) -> &[u8] {
        if let (Pattern::Request(request), mut scene) = self.scene(now)
            && let Some(server) = request.abandon(&mut scene)
        {
            self.end_peer(server, Reason::RequestAbandoned, now);
        }
        let Pattern::Request(request) = &mut self.pattern else { return &[] };
        request.start(&self.peers).encoded()
    }

    /// What a REQ that has no message waiting can expect.
    pub fn reply_status(&self) -> ReplyStatus {
        let Pattern::Request(request) = &self.pattern else { return ReplyStatus::Awaited };
        request.status()
    }
}

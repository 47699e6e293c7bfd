//! A whole ZeroMQ socket as a state machine: peers, queues, routing, liveness, closing and counts.
//!
//! Connections, bytes, the application's calls and the time go in. [`Action`]s, [`Event`]s and one
//! deadline come out. A *driver* owns the streams and the clock. After each call into the
//! [`Socket`], it carries out [`poll_action`](Socket::poll_action) until there is none, and then
//! waits for a stream to be ready or for [`poll_timeout`](Socket::poll_timeout).
//!
//! This driver joins two sockets by a stream in memory, on a clock that stands still:
//!
//! ```
//! use std::{collections::VecDeque, io::Read};
//! use zmtp_core::{Message, SocketType, Time, socket::*};
//!
//! fn drive(socket: &mut Socket, peer: PeerId, input: &mut VecDeque<u8>, output: &mut VecDeque<u8>) {
//!     let now = Time::default();
//!     socket.handle_readable(peer);
//!     while let Some(action) = socket.poll_action(now) {
//!         match action {
//!             Action::Read(id) => socket.handle_read(id, now, |buffer| match input.is_empty() {
//!                 true => Transfer::WouldBlock,
//!                 false => input.read(buffer).into(),
//!             }),
//!             Action::Write(id) => socket.handle_write(id, now, |bytes| {
//!                 output.extend(bytes);
//!                 Transfer::Moved(bytes.len())
//!             }),
//!             Action::Resume(id) => socket.handle_resume(id),
//!             Action::Measure(id) => socket.handle_send_queue(id, output.len(), now),
//!             other => println!("a real driver would {other:?}"),
//!         }
//!     }
//! }
//!
//! let open = |socket_type| {
//!     let mut socket = Socket::new(Settings::new(socket_type), 0);
//!     let endpoint: Endpoint = "inproc://example".parse().unwrap();
//!     let origin = Origin::Accepted(socket.add_listener(endpoint.clone(), endpoint));
//!     // Only CURVE asks for randomness.
//!     let peer = socket.add_peer(origin, Medium::Memory, None, Time::default(), |_| {});
//!     (socket, peer.unwrap())
//! };
//! let ((mut push, to_pull), (mut pull, to_push)) = (open(SocketType::Push), open(SocketType::Pull));
//! let (mut there, mut back) = (VecDeque::new(), VecDeque::new());
//!
//! push.send(Target::ByPattern, Message::from_iter(["hello"]).into(), Time::default());
//! while !pull.has_messages() {
//!     drive(&mut push, to_pull, &mut back, &mut there);
//!     drive(&mut pull, to_push, &mut there, &mut back);
//! }
//! let (mut batch, _) = pull.next_batch(Time::default()).unwrap();
//! assert_eq!(batch.take().0, ["hello"]);
//! assert_eq!(push.stats().written, 1);
//! ```

mod action;
mod calls;
mod closing;
mod endpoint;
mod endpoints;
mod event;
mod inbox;
mod ledger;
mod lifecycle;
mod link;
mod pattern;
mod peer;
mod peers;
mod queue;
mod settings;
mod stats;

use std::{fmt, net::SocketAddr, sync::Arc};

pub use self::{
    action::{Action, DialerId, IfFull, ListenerId, Medium, Origin, PeerId, Target, Transfer},
    calls::Direct,
    closing::Loss,
    endpoint::{Address, Endpoint, EndpointError, Host, IpcName, ToEndpoint},
    event::{Event, Reason},
    inbox::{Batch, BufferClass, BufferPool, Contention, Turn},
    pattern::ReplyStatus,
    peer::Peer,
    queue::Encoded,
    settings::{Backoff, DuplicateId, Settings, WhenFull},
    stats::Stats,
};
use self::{
    closing::{Closing, Phase},
    endpoints::{Endpoints, Handshakes},
    link::{Link, Stage, Step},
    pattern::{Pattern, Rules, Scene},
    peers::{Peers, Urgency},
};
use crate::{Config, Connection, Time};

/// One socket of any type. See the [module](self) for how to drive it.
///
/// Its methods are of three kinds:
///
/// - The application's calls, such as [`send`](Self::send) and [`next_batch`](Self::next_batch).
///   None waits. Where one has a condition, such as [`has_room`](Self::has_room), the driver waits.
/// - The `handle_*` methods, which take what happened. Each ignores a peer that has gone, and
///   readiness may be reported spuriously.
/// - The `poll_*` methods, which say what to do about it.
pub struct Socket {
    config: Arc<Config>,
    pattern: Pattern,
    peers: Peers,
    endpoints: Endpoints,
    handshakes: Handshakes,
    closing: Closing,
    /// Whether anything has happened that may let the backlog, or closing, get further.
    may_advance: bool,
}

impl Socket {
    /// A socket with no endpoints. `seed` spreads its retries, and need not be secret.
    pub fn new(settings: Settings, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let pattern = Pattern::new(&settings, random.u32(..));
        Self {
            config: Arc::new(settings.connection.clone()),
            endpoints: Endpoints::new(settings.backoff, random),
            peers: Peers::new(settings, pattern.rules().fairness()),
            pattern,
            handshakes: Handshakes::default(),
            closing: Closing::default(),
            may_advance: false,
        }
    }

    /// Takes read buffers from `pool`.
    pub fn with_pool(mut self, pool: Arc<dyn BufferPool>) -> Self {
        self.peers.use_pool(pool);
        self
    }

    /// What it was made with.
    #[inline]
    pub fn settings(&self) -> &Settings {
        self.peers.settings()
    }

    /// Whether a connection may be accepted now. If not, too many are in their handshake.
    pub fn can_accept(&self, now: Time) -> bool {
        let oldest = self.handshakes.to_displace(self.settings().max_handshakes);
        oldest.is_none_or(|(_, from)| from.is_some_and(|from| from <= now))
    }

    /// Takes on a new stream, which has yet to be reported as readable. Returns `None` if its
    /// endpoint is no longer in use.
    ///
    /// Under CURVE, `random` must fill buffers from a cryptographically secure source.
    pub fn add_peer(
        &mut self,
        origin: Origin,
        medium: Medium,
        address: Option<SocketAddr>,
        now: Time,
        random: impl FnMut(&mut [u8]),
    ) -> Option<PeerId> {
        let peer = Peer::new(self.endpoints.get(origin)?.clone(), address);
        if let Origin::Accepted(_) = origin
            && let Some((oldest, _)) = self.handshakes.to_displace(self.settings().max_handshakes)
        {
            self.end_peer(oldest, Reason::TooManyHandshakes, now);
        }
        let connection = Connection::new(self.config.clone(), now, random);
        let id = self.peers.add(Link::new(connection, peer, origin, medium));
        match origin {
            Origin::Accepted(_) => self.handshakes.add(id, now),
            Origin::Dialed(dialer) => self.endpoints.connected(dialer, id),
        }
        // Before our handshake tells the peer that it may send.
        if let Some(reason) = self.pattern.rules().refusal() {
            self.end_peer(id, reason, now);
        }
        Some(id)
    }

    /// Answers [`Action::Dial`] with a failure.
    pub fn handle_dial_failure(&mut self, dialer: DialerId, reason: Reason, now: Time) {
        self.retry(dialer, None, reason, now);
    }

    /// Notes that something now listens where this dialer is waiting to try again.
    pub fn handle_reachable(&mut self, dialer: DialerId) {
        self.endpoints.retry_now(dialer);
    }

    /// Notes that a stream may have input.
    pub fn handle_readable(&mut self, id: PeerId) {
        self.peers.get_mut(id).map(Link::on_readable);
    }

    /// Notes that a stream has input up to an end or an error, which will not be reported again.
    pub fn handle_hangup(&mut self, id: PeerId) {
        self.peers.get_mut(id).map(Link::on_hangup);
    }

    /// Answers [`Action::Resume`].
    pub fn handle_resume(&mut self, id: PeerId) {
        self.peers.get_mut(id).map(Link::on_resume);
    }

    /// Notes that a stream that would block may take bytes again.
    pub fn handle_writable(&mut self, id: PeerId) {
        self.peers.get_mut(id).map(Link::on_writable);
    }

    /// Answers [`Action::Read`]. `read` is called at most once, to fill the start of a buffer.
    pub fn handle_read(&mut self, id: PeerId, now: Time, read: impl FnOnce(&mut [u8]) -> Transfer) {
        let Some((transfer, arrived)) = self.peers.read(id, now, read) else {
            return;
        };
        match transfer {
            Transfer::Moved(0) | Transfer::Drained(0) => self.on_end_of_stream(id, now),
            Transfer::Moved(_) | Transfer::Drained(_) => self.attend(id, arrived, now),
            Transfer::WouldBlock => {}
            Transfer::Failed(reason) => self.end_peer(id, reason, now),
        }
    }

    /// Answers [`Action::Write`]. `write` is called until all is written or it moves nothing, and
    /// must not return `Moved(0)`.
    pub fn handle_write(&mut self, id: PeerId, now: Time, write: impl FnMut(&[u8]) -> Transfer) {
        self.peers.write(id, now, write);
        self.note_room(id);
    }

    /// Notes an error of a stream that no write has returned, such as that of shutting it down.
    pub fn handle_write_error(&mut self, id: PeerId, reason: Reason) {
        if let Some(link) = self.peers.get_mut(id) {
            link.on_write_error(reason);
        }
    }

    /// Answers [`Action::Measure`] with the size of the stream's send queue, or 0 if the system does
    /// not say. See [`Medium`] for what that holds.
    pub fn handle_send_queue(&mut self, id: PeerId, bytes: usize, now: Time) {
        if self.peers.on_send_queue(id, bytes, now) {
            self.closing.note_progress(self.settings().linger, now);
        }
        // A peer may take long over its last message, and its successor need not wait for that.
        if let Some(link) = self.peers.get(id).filter(|link| link.is_lingering())
            && let (Stage::Finishing(reason), Some(dialer)) = (link.stage(), link.origin().dialer())
        {
            self.retry(dialer, Some(id), reason.clone(), now);
        }
    }

    /// Answers [`Action::Authenticate`] with the client's user id, or with `None` to refuse it.
    pub fn handle_verdict(&mut self, id: PeerId, user_id: Option<String>, now: Time) {
        if self.is_in_handshake(id) {
            let arrived = self.peers.judge(id, user_id, now);
            self.attend(id, arrived, now);
        }
    }

    /// Acts on the deadlines that have passed. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.peers.handle_timeout(now);
        self.endpoints.handle_timeout(now);
        self.pattern.rules_mut().handle_timeout(now);
        self.may_advance = true;
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). Ask after the last action.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Time> {
        let (peers, retry) = (self.peers.poll_timeout(), self.endpoints.poll_timeout());
        [peers, retry, self.pattern.rules().poll_timeout(), self.closing.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether [`poll_action`](Self::poll_action) is sure to give nothing, which saves reading a clock.
    #[inline]
    pub fn is_idle(&self) -> bool {
        !self.may_advance && self.peers.is_idle() && !self.endpoints.has_action()
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self, now: Time) -> Option<Action> {
        loop {
            if let Some(action) = self.endpoints.poll_action() {
                return Some(action);
            }
            self.may_advance |= !self.peers.is_idle();
            match self.peers.next_step(now) {
                Some((id, Step::Read)) => return Some(Action::Read(id)),
                Some((id, Step::Resume)) => return Some(Action::Resume(id)),
                Some((id, Step::Write)) => return Some(Action::Write(id)),
                Some((id, Step::Measure)) => return Some(Action::Measure(id)),
                Some((id, Step::ShutDown)) => return Some(Action::ShutDown(id)),
                Some((id, Step::Authenticate(credentials))) => {
                    return Some(Action::Authenticate(id, credentials));
                }
                Some((id, Step::Attend)) => self.attend(id, None, now),
                Some((id, Step::Break(reason))) => self.drain_and_end(id, reason, now),
                Some((id, Step::Remove(reason))) => {
                    self.remove(id, reason, now);
                    return Some(Action::Close(id));
                }
                None if std::mem::take(&mut self.may_advance) => self.advance(now),
                None => return None,
            }
        }
    }

    /// The next event, if there is one.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.peers.poll_event()
    }

    /// The other end of a connection.
    pub fn peer(&self, id: PeerId) -> Option<&Arc<Peer>> {
        self.peers.get(id).map(Link::peer)
    }

    /// Whether what is read from this peer may change who gets later messages. A driver that
    /// gathers messages before it sends them should send those that it has first.
    pub fn may_reroute(&self, id: PeerId) -> bool {
        self.config.socket_type.is_publisher() || self.is_in_handshake(id)
    }

    /// Changes whenever a peer leaves or loses its routing id. A [`Target`] that was looked up, or
    /// room that was seen, holds only until then.
    #[inline]
    pub fn route_changes(&self) -> u64 {
        self.peers.route_changes()
    }

    fn is_in_handshake(&self, id: PeerId) -> bool {
        self.peers.get(id).is_some_and(|link| matches!(link.stage(), Stage::Handshake))
    }

    fn note_room(&mut self, id: PeerId) {
        if self.peers.has_room(id) {
            self.pattern.rules_mut().has_room_again(id);
        }
    }

    /// The pattern, and what it works with.
    #[inline]
    fn scene(&mut self, now: Time) -> (&mut Pattern, Scene<'_>) {
        let is_dialing = self.endpoints.is_dialing();
        (&mut self.pattern, Scene { peers: &mut self.peers, now, is_dialing })
    }

    #[inline]
    fn ask<T>(&mut self, now: Time, ask: impl FnOnce(&mut dyn Rules, &mut Scene<'_>) -> T) -> T {
        let (pattern, mut scene) = self.scene(now);
        ask(pattern.rules_mut(), &mut scene)
    }

    fn route_backlog(&mut self, urgency: Urgency, now: Time) {
        let (rules, is_dialing) = (self.pattern.rules_mut(), self.endpoints.is_dialing());
        self.peers.route_backlog(|run, peers| {
            rules.route(run, urgency, &mut Scene { peers, now, is_dialing });
        });
        self.peers.uncork();
    }

    /// Takes the steps that wait until no connection needs anything.
    fn advance(&mut self, now: Time) {
        let is_open = self.closing.phase() == Phase::Open;
        if self.peers.has_backlog() {
            self.route_backlog(if is_open { Urgency::MayWait } else { Urgency::NowOrNever }, now);
        }
        if (!is_open || self.peers.is_flushing())
            && let Some(absent) = self.pattern.rules_mut().absent()
        {
            absent.clear(self.peers.ledger());
        }
        if self.peers.is_flushing() {
            self.end_set_aside(|link| link.outbox().has_messages(), now);
        }
        if !is_open && self.peers.is_idle() {
            self.advance_close(now);
        }
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socket")
            .field("socket_type", &self.config.socket_type)
            .field("phase", &self.closing.phase())
            .finish_non_exhaustive()
    }
}

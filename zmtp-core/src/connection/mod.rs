mod config;
mod decoder;
mod handshake;
mod heartbeat;

use std::{
    collections::VecDeque,
    fmt, mem,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::BufMut;
use zeroize::Zeroizing;

pub use self::{
    config::{Config, Limits},
    decoder::Decoded,
    handshake::PeerInfo,
    heartbeat::Heartbeat,
};
use self::{
    decoder::{Cursor, Decoder},
    handshake::{Handshake, Progress},
    heartbeat::Pulse,
};
use crate::{
    Error, MessageRef, Timestamp,
    mechanism::{Cipher, Credentials, Output},
    pattern::Subscription,
    wire::{Command, Version},
};

/// With this many PINGs and PONGs unsent, more would tell the peer nothing.
const MAX_UNSENT_HEARTBEATS: usize = 64;

const READING: Command<'_> = Command::Other { name: b"READING", data: &[] };

/// The context of a PING that asks for an answer, and says nothing of heartbeats.
const PROBE: &[u8] = b"probe";

/// Something that the driver of a [`Connection`] must act on.
#[derive(Debug)]
pub enum Event {
    /// A client has shown its credentials. Answer with [`Connection::admit`] or
    /// [`Connection::refuse`].
    Authenticate(Credentials),
    /// The handshake is done. Messages may be sent, behind what [`Connection::poll_transmit`] gives
    /// now, which can be our last handshake command.
    Ready(PeerInfo),
    /// The connection is over. Send what [`Connection::poll_transmit`] still gives, then close it.
    Failed(Error),
}

/// The conversation with one peer.
///
/// The `handle_*` methods take what happened, and the `poll_*` methods say what to do about it, in
/// any order. A new connection already has its greeting to transmit.
///
/// Outgoing messages do not pass through a queue here. After [`Event::Ready`], encode them with
/// [`put_message`](crate::wire::frame::put_message) and write them, through [`seal`](Self::seal) if
/// the connection [is encrypted](Self::is_encrypted).
///
/// Time is an [`Instant`], or any other [`Timestamp`].
pub struct Connection<T = Instant> {
    config: Arc<Config>,
    phase: Phase<T>,
    events: VecDeque<Event>,
    /// Our side of the handshake, which may hold a password.
    handshake_output: Zeroizing<Vec<u8>>,
    /// Heartbeats, subscriptions and the welcome, sealed on their way out to keep nonces in order.
    commands: Vec<u8>,
    unsent_heartbeats: usize,
    cipher: Option<Cipher>,
    pulse: Pulse<T>,
    has_reading_report: bool,
    /// How many bytes the last call to `handle_input` left for the next.
    unfinished: usize,
}

enum Phase<T> {
    Handshake { handshake: Handshake, deadline: Option<T> },
    Open { decoder: Decoder, peer_version: Version },
    Failed,
}

impl<T: Timestamp> Connection<T> {
    /// Starts a connection. Under CURVE, `random` is called to fill buffers with bytes from a
    /// cryptographically secure source.
    pub fn new(config: Arc<Config>, now: T, mut random: impl FnMut(&mut [u8])) -> Self {
        let mut handshake_output = Zeroizing::default();
        let handshake = Handshake::start(&config, &mut handshake_output, &mut random);
        let deadline = now.after(config.handshake_timeout);
        Self {
            config,
            phase: Phase::Handshake { handshake, deadline },
            events: VecDeque::new(),
            handshake_output,
            commands: Vec::new(),
            unsent_heartbeats: 0,
            cipher: None,
            pulse: Pulse::new(),
            has_reading_report: false,
            unfinished: 0,
        }
    }

    /// Decodes received bytes in place.
    ///
    /// `buffer` holds what the last call left unfinished, then the new bytes. The result says where
    /// the whole messages are, and what to keep. A publisher gets subscriptions as messages, in the
    /// form of [`Subscription::from_frame`]. If the peer is at fault, the messages before the fault
    /// are still returned, and [`Event::Failed`] follows.
    pub fn handle_input(&mut self, buffer: &mut [u8], now: T) -> Decoded {
        if buffer.len() > self.unfinished {
            self.pulse.heard(now);
        }
        let mut cursor = Cursor::new(buffer);
        if let Phase::Handshake { handshake, .. } = &mut self.phase {
            let output = Output { config: &self.config, bytes: &mut self.handshake_output };
            let progress = handshake.receive(&mut cursor, output);
            self.advance(progress, now);
        }
        if let Phase::Open { decoder, .. } = &mut self.phase {
            let on_command = |command: Command<'_>, is_last_input| match command {
                Command::Ping { ttl, context } => {
                    if context != PROBE {
                        self.pulse.pinged(now);
                    }
                    // Any byte after a PING satisfies its time to live.
                    if is_last_input {
                        self.pulse.honour_ttl(ttl, now);
                    }
                    let pong = Command::Pong { context };
                    queue_heartbeat(pong, &mut self.commands, &mut self.unsent_heartbeats);
                }
                command => self.has_reading_report |= command == READING,
            };

            if let Err(error) =
                decoder.run(&mut cursor, &self.config, self.cipher.as_mut(), on_command)
            {
                self.fail(error);
            }
        }
        let mut decoded = cursor.finish();
        if matches!(self.phase, Phase::Failed) {
            decoded.end = decoded.whole;
        }
        self.unfinished = decoded.end - decoded.whole;
        decoded
    }

    /// Notes that the peer's stream has ended. Unless it did so between messages,
    /// [`Event::Failed`] follows with the likely cause.
    pub fn handle_end(&mut self) {
        match &self.phase {
            Phase::Handshake { handshake, .. } => self.fail(handshake.explain_close(&self.config)),
            Phase::Open { .. } if self.unfinished > 0 => self.fail(Error::Truncated),
            Phase::Open { .. } | Phase::Failed => {}
        }
    }

    /// Acts on the deadlines that have passed. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: T) {
        match self.phase {
            Phase::Handshake { deadline: Some(at), .. } if at <= now => {
                self.fail(Error::HandshakeTimeout)
            }
            Phase::Open { .. } if self.pulse.has_stopped(now) => self.fail(Error::HeartbeatTimeout),
            Phase::Open { .. } => {
                let ttl = self.pulse.take_ping(now);
                self.ping(ttl);
            }
            Phase::Handshake { .. } | Phase::Failed => {}
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<T> {
        match self.phase {
            Phase::Handshake { deadline, .. } => deadline,
            Phase::Open { .. } => self.pulse.deadline(),
            Phase::Failed => None,
        }
    }

    /// The next event, if there is one.
    pub fn poll_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        self.events.shrink_to_fit();
        Some(event)
    }

    /// Appends the protocol's own output: handshake, heartbeats and subscriptions. Write it between
    /// messages, never inside one.
    pub fn poll_transmit(&mut self, out: &mut Vec<u8>) {
        if self.has_transmit() {
            out.put_slice(&mem::take(&mut self.handshake_output));
            let commands = mem::take(&mut self.commands);
            self.seal(&commands, out);
            self.unsent_heartbeats = 0;
        }
    }

    /// Whether [`poll_transmit`](Self::poll_transmit) has anything to give.
    #[inline]
    pub fn has_transmit(&self) -> bool {
        !self.handshake_output.is_empty() || !self.commands.is_empty()
    }

    /// Answers [`Event::Authenticate`] by letting the client in. Call
    /// [`handle_input`](Self::handle_input) again if it left anything unfinished.
    pub fn admit(&mut self, now: T) {
        if let Phase::Handshake { handshake, .. } = &mut self.phase {
            let output = Output { config: &self.config, bytes: &mut self.handshake_output };
            let progress = handshake.admit(output);
            self.advance(progress, now);
        }
    }

    /// Answers [`Event::Authenticate`] with an ERROR, after which a libzmq client never retries.
    /// For a temporary failure, close the connection instead.
    pub fn refuse(&mut self) {
        if matches!(&self.phase, Phase::Handshake { handshake, .. } if handshake.awaits_verdict()) {
            Command::Error { reason: b"400" }.emit(&mut *self.handshake_output);
            self.fail(Error::CredentialsRefused);
        }
    }

    /// Queues a subscription in the form that the peer understands. It does nothing before
    /// [`Event::Ready`], which is the time to send all current prefixes.
    pub fn send_subscription(&mut self, subscription: Subscription<'_>) {
        let Phase::Open { peer_version, .. } = self.phase else {
            return;
        };
        // A low limit on what peers may hold says nothing about our own prefixes.
        let limit = self.config.limits.subscription_bytes;
        if self.commands.len() / 2 > limit.max(Limits::default().subscription_bytes) {
            // None may be dropped, but a new connection needs only those that still hold.
            self.fail(Error::SubscriptionsUnread);
        } else if peer_version >= Version::V3_1 {
            Command::Subscription(subscription).emit(&mut self.commands);
        } else {
            subscription.emit_message(&mut self.commands);
        }
    }

    /// Queues a message that belongs to this connection alone, to go out with the protocol's own
    /// output. It does nothing before [`Event::Ready`].
    pub fn send_welcome(&mut self, message: MessageRef<'_>) {
        if let Phase::Open { .. } = self.phase {
            self.commands.put_slice(message.encoded());
        }
    }

    /// Says whether the driver has stopped reading. While it has, the peer's silence is no fault,
    /// and a peer that has pinged is pinged in turn, since its PINGs go unanswered.
    pub fn set_reading_paused(&mut self, paused: bool) {
        self.pulse.set_paused(paused);
    }

    /// How long our heartbeats let this peer stay silent, if it gets any. A caller that has shut
    /// down writing can send no PING, and keeps to this limit by itself.
    pub fn longest_silence(&self) -> Option<Duration> {
        self.pulse.longest_silence()
    }

    /// Queues a READING command, which says that our application is still taking messages although
    /// we have stopped reading. TCP hides that from a sender until much of its buffer has drained.
    ///
    /// The command is not part of ZMTP. Send it only to a peer that [asked for
    /// it](PeerInfo::wants_reading_reports).
    pub fn report_reading(&mut self) {
        if let Phase::Open { .. } = self.phase {
            queue_heartbeat(READING, &mut self.commands, &mut self.unsent_heartbeats);
        }
    }

    /// Queues a PING whose answer brings TCP's acknowledgement of all before it, which the peer's
    /// system may otherwise hold back for 40 ms or more.
    pub(crate) fn probe(&mut self) {
        let ping = Command::Ping { ttl: 0, context: PROBE };
        queue_heartbeat(ping, &mut self.commands, &mut self.unsent_heartbeats);
    }

    /// Whether the peer has sent a READING command since the last call.
    pub fn take_reading_report(&mut self) -> bool {
        mem::take(&mut self.has_reading_report)
    }

    /// Whether outgoing frames must go through [`seal`](Self::seal).
    #[inline]
    pub fn is_encrypted(&self) -> bool {
        self.config.mechanism.encrypts()
    }

    /// Appends whole encoded frames as they must go on the wire: encrypted under CURVE, and
    /// otherwise as they are. Write the output of this and of
    /// [`poll_transmit`](Self::poll_transmit) in the order that it was made.
    ///
    /// # Panics
    ///
    /// Under CURVE, if `frames` ends inside a frame or there was no [`Event::Ready`] yet.
    pub fn seal(&mut self, frames: &[u8], out: &mut Vec<u8>) {
        match &mut self.cipher {
            Some(cipher) => cipher.seal(frames, out),
            None => {
                let would_leak = self.config.mechanism.encrypts() && !frames.is_empty();
                assert!(!would_leak, "there is no key until the handshake is done");
                out.put_slice(frames);
            }
        }
    }

    fn advance(&mut self, progress: Result<Progress, Error>, now: T) {
        match progress {
            Ok(Progress::Waiting) => {}
            Ok(Progress::Authenticate(credentials)) => {
                self.events.push_back(Event::Authenticate(credentials));
            }
            Ok(Progress::Done(peer, cipher)) => {
                self.phase =
                    Phase::Open { decoder: Decoder::default(), peer_version: peer.version };
                self.cipher = cipher;
                let first_ping = self.pulse.start(self.config.heartbeat, &peer, now);
                self.ping(first_ping);
                self.events.push_back(Event::Ready(peer));
            }
            Err(error) => self.fail(error),
        }
    }

    fn ping(&mut self, ttl: Option<u16>) {
        if let Some(ttl) = ttl {
            let ping = Command::Ping { ttl, context: &[] };
            queue_heartbeat(ping, &mut self.commands, &mut self.unsent_heartbeats);
        }
    }

    fn fail(&mut self, error: Error) {
        self.phase = Phase::Failed;
        self.commands = Vec::new();
        self.events.push_back(Event::Failed(error));
    }
}

fn queue_heartbeat(command: Command<'_>, commands: &mut Vec<u8>, unsent: &mut usize) {
    if *unsent < MAX_UNSENT_HEARTBEATS {
        *unsent += 1;
        command.emit(commands);
    }
}

impl<T> fmt::Debug for Connection<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = match self.phase {
            Phase::Handshake { .. } => "handshake",
            Phase::Open { .. } => "open",
            Phase::Failed => "failed",
        };
        f.debug_struct("Connection")
            .field("socket_type", &self.config.socket_type)
            .field("phase", &phase)
            .finish_non_exhaustive()
    }
}

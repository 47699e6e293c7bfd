//! One connection: its stream, its protocol state, its queue, and whether its bytes are leaving.

use std::{
    io::{self, IoSlice},
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use mio::{Interest, Registry};
use zmtp_core::Connection;

use super::{DialerId, ListenerId, intake::Intake, outbox::Outbox};
use crate::{
    Peer, ProtocolError, Reason,
    reactor::{Signal, Source},
    transport::{Stream, WriteSize},
};

/// Signs of life from a peer stand in for progress for at most this many timeouts.
const TIMEOUTS_ON_TRUST: u32 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Listener(ListenerId),
    Dialer(DialerId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Handshake,
    Open,
    /// It gets no new messages. Once its queue is written, writing is shut down, and it is read to
    /// the end: closing with unread input would reset the connection and lose what is in flight.
    Closing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// The last read found no more, so the reactor will say when there is more.
    Drained,
    /// There may be more, and a [`Signal::Resume`] is on its way.
    Resuming,
    /// The inbox is full.
    Paused,
}

enum Writing {
    Ready,
    Blocked,
    ShutDown,
    /// What the peer had sent is still read before the link ends.
    Broken(io::Error),
}

/// How often to look at a link that is held up, given how long it may be.
pub(super) fn check_interval(patience: Duration) -> Duration {
    (patience / 10).clamp(Duration::from_millis(10), Duration::from_secs(1))
}

/// Watches whether bytes leave, while the link is blocked or closing.
struct Watch {
    last_bytes: Instant,
    /// The same, or the last sign of life that is taken on trust.
    last_progress: Instant,
    /// The same, or the last bytes of any kind from the peer.
    last_sign: Instant,
    last_check: Instant,
    unacknowledged: usize,
}

pub(super) struct Link {
    pub(super) stream: Stream,
    pub(super) source: Source,
    pub(super) connection: Connection,
    pub(super) peer: Arc<Peer>,
    pub(super) origin: Origin,
    pub(super) status: Status,

    pub(super) intake: Intake,
    pub(super) reading: Reading,
    /// The end of the stream has been signalled, so reading must go on until it is reached.
    pub(super) is_ending: bool,
    pub(super) reads_past_limit: usize,
    /// It is closing, and has brought messages for the application since the last check.
    pub(super) is_still_delivering: bool,
    pub(super) read_since_check: bool,

    /// While reading is paused: when to look whether the application is still taking messages, and
    /// how many it had taken at the last look.
    pub(super) next_report: Option<(Instant, usize)>,

    pub(super) outbox: Outbox,
    /// Whether it is in the backlog's list of links to write to.
    pub(super) is_unwritten: bool,
    pub(super) passed_over: bool,
    /// The messages dropped that no event has counted yet.
    pub(super) dropped: u64,
    pub(super) reported_full: Option<Instant>,
    writing: Writing,
    write_size: WriteSize,
    /// Write readiness is asked for only when needed: a Unix socket reports it after every read.
    interest: Interest,
    watch: Option<Watch>,
    wrote_since_check: bool,
    /// The protocol's own bytes since the last message; `None` before the first message.
    bytes_after_messages: Option<usize>,
}

impl Link {
    pub(super) fn new(
        stream: Stream,
        source: Source,
        connection: Connection,
        peer: Peer,
        origin: Origin,
    ) -> Self {
        Self {
            write_size: stream.best_write_size(),
            stream,
            source,
            connection,
            peer: Arc::new(peer),
            origin,
            status: Status::Handshake,
            intake: Intake::default(),
            reading: Reading::Drained,
            is_ending: false,
            reads_past_limit: 0,
            is_still_delivering: false,
            read_since_check: false,
            next_report: None,
            outbox: Outbox::default(),
            is_unwritten: false,
            passed_over: false,
            dropped: 0,
            reported_full: None,
            writing: Writing::Ready,
            interest: Interest::READABLE,
            watch: None,
            wrote_since_check: false,
            bytes_after_messages: None,
        }
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    #[inline]
    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.writing, Writing::Blocked)
    }

    pub(super) fn is_broken(&self) -> bool {
        matches!(self.writing, Writing::Broken(_))
    }

    pub(super) fn has_sent_messages(&self) -> bool {
        self.bytes_after_messages.is_some() || self.outbox.has_messages()
    }

    pub(super) fn take_write_error(&mut self) -> Option<io::Error> {
        match mem::replace(&mut self.writing, Writing::ShutDown) {
            Writing::Broken(error) => Some(error),
            _ => None,
        }
    }

    /// Has the reactor go on reading in its next turn.
    pub(super) fn resume_reading(&mut self) {
        match mem::replace(&mut self.reading, Reading::Resuming) {
            Reading::Resuming => return,
            Reading::Paused => self.connection.set_reading_paused(false),
            Reading::Drained => {}
        }
        self.source.notifier().post(Signal::Resume);
    }

    pub(super) fn on_writable(&mut self, registry: &Registry) {
        match self.writing {
            Writing::Blocked => self.writing = Writing::Ready,
            _ => self.set_interest(Interest::READABLE, registry),
        }
    }

    /// Writes until the outbox is empty or the stream would block.
    pub(super) fn write(&mut self, registry: &Registry) {
        while let Writing::Ready = self.writing {
            let Some(bytes) = self.outbox.next_bytes(&mut self.connection) else {
                break;
            };
            match self.stream.write(&[IoSlice::new(bytes)], self.write_size) {
                Ok(len) if self.outbox.advance(len) => self.wrote_messages(),
                Ok(len) => {
                    self.bytes_after_messages = self.bytes_after_messages.map(|bytes| bytes + len)
                }
                Err(error) => self.on_write_error(error, registry),
            }
        }
        if self.status == Status::Closing
            && self.outbox.is_empty()
            && matches!(self.writing, Writing::Ready)
        {
            self.writing = Writing::ShutDown;
            if let Err(error) = self.stream.shut_down_writing() {
                self.on_write_error(error, registry);
            }
        }
    }

    /// Writes one message from `slices`, if nothing is ahead of it. If only a part is written, the
    /// outbox is lent until the rest follows.
    pub(super) fn write_through(&mut self, slices: &mut &mut [IoSlice<'_>], registry: &Registry) {
        if self.connection.is_encrypted() || !(self.outbox.is_empty() || self.outbox.is_lent()) {
            return;
        }
        while let Writing::Ready = self.writing {
            match self.stream.write(slices, self.write_size) {
                Ok(len) => {
                    IoSlice::advance_slices(slices, len);
                    self.wrote_messages();
                    if slices.is_empty() {
                        return self.outbox.finish_lent(Default::default());
                    }
                    self.outbox.lend();
                }
                Err(error) => self.on_write_error(error, registry),
            }
        }
    }

    /// Starts, or restarts, the clock on making progress.
    pub(super) fn start_watch(&mut self, now: Instant) {
        let unacknowledged = self.stream.unacknowledged();
        self.watch = Some(Watch {
            last_bytes: now,
            last_progress: now,
            last_sign: now,
            last_check: now,
            unacknowledged,
        });
        self.wrote_since_check = false;
    }

    pub(super) fn last_check(&self) -> Option<Instant> {
        self.watch.as_ref().map(|watch| watch.last_check)
    }

    /// Returns whether bytes have left since the last check. Incoming bytes do not count, but
    /// for the peer's word that its application is reading, and a closing link's last messages.
    pub(super) fn check_progress(&mut self, now: Instant) -> bool {
        let Some(watch) = &mut self.watch else {
            return false;
        };
        let unacknowledged = self.stream.unacknowledged();
        let bytes_left =
            mem::take(&mut self.wrote_since_check) || unacknowledged < watch.unacknowledged;
        let progressed = self.connection.take_reading_report()
            | mem::take(&mut self.is_still_delivering)
            | bytes_left;
        (watch.last_check, watch.unacknowledged) = (now, unacknowledged);
        if bytes_left {
            watch.last_bytes = now;
        }
        if progressed {
            watch.last_progress = now;
        }
        if mem::take(&mut self.read_since_check) || progressed || self.reading == Reading::Paused {
            watch.last_sign = now;
        }
        if !self.is_blocked() && self.status != Status::Closing {
            self.watch = None;
        }
        progressed
    }

    /// Whether the checks so far have seen no progress for `limit`.
    pub(super) fn has_stalled(&self, limit: Duration) -> bool {
        !self.wrote_since_check
            && self.watch.as_ref().is_some_and(|watch| {
                watch.last_check - watch.last_progress >= limit
                    || (watch.last_check - watch.last_bytes) / TIMEOUTS_ON_TRUST >= limit
            })
    }

    /// Whether the checks so far have seen no sign of the peer for longer than heartbeats allow.
    pub(super) fn has_fallen_silent(&self) -> bool {
        let silence = self.watch.as_ref().map(|watch| watch.last_check - watch.last_sign);
        silence
            .zip(self.connection.longest_silence())
            .is_some_and(|(so_far, limit)| so_far >= limit)
    }

    /// The bytes of messages that were written and that the peer has not taken.
    pub(super) fn unconfirmed_bytes(&self, reason: &Reason) -> usize {
        let Some(control) = self.bytes_after_messages else {
            return 0;
        };
        // TCP counts our FIN as a byte.
        let known = self.stream.unacknowledged().saturating_sub(control + 1);
        // A reset means that the peer left with input unread, but no longer how much. A peer that
        // has not closed may have some too, and loses it if it sends anything after we have.
        let is_in_doubt = matches!(
            reason,
            Reason::Io(_)
                | Reason::LingerExpired
                | Reason::Protocol(ProtocolError::HeartbeatTimeout)
        );
        known.max(is_in_doubt.into())
    }

    fn wrote_messages(&mut self) {
        self.wrote_since_check = true;
        self.bytes_after_messages = Some(0);
    }

    fn on_write_error(&mut self, error: io::Error, registry: &Registry) {
        if error.kind() != io::ErrorKind::WouldBlock {
            (self.writing, self.is_ending) = (Writing::Broken(error), true);
            return self.resume_reading();
        }
        self.writing = Writing::Blocked;
        if self.watch.is_none() {
            self.start_watch(Instant::now());
            // The handler works out when to check.
            self.source.notifier().post(Signal::Timer);
        }
        self.set_interest(Interest::READABLE | Interest::WRITABLE, registry);
    }

    fn set_interest(&mut self, interest: Interest, registry: &Registry) {
        if mem::replace(&mut self.interest, interest) != interest
            && let Err(error) = self.stream.reregister(registry, &self.source, interest)
        {
            self.on_write_error(error, registry);
        }
    }
}

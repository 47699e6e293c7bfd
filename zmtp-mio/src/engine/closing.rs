//! Closing a socket: get the messages out, close each link in good order, and say what was lost.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Engine, LinkId, State, services::Job};
use crate::{Error, Reason, Result};

pub(super) enum Phase {
    Open,
    /// Messages are still looking for a peer, so the socket still accepts and reconnects.
    Flushing {
        closing: Closing,
        deadline: Option<Instant>,
    },
    /// Only links are left, each with a linger of its own.
    Draining(Closing),
    Closed(Loss),
}

pub(super) struct Closing {
    dropped_before: u64,
    unconfirmed_before: usize,
    /// Closing goes on after the last handle is gone, and the context waits for it.
    _engine: Option<Arc<Engine>>,
    _job: Job,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Loss {
    messages: u64,
    unconfirmed_bytes: usize,
}

impl Loss {
    pub(super) fn log(&self) {
        let Self { messages, unconfirmed_bytes } = *self;
        tracing::warn!(messages, unconfirmed_bytes, "closed without getting everything out");
    }
}

impl Phase {
    /// Whether a message without a peer can still get one.
    pub(super) fn is_routing(&self) -> bool {
        matches!(self, Self::Open | Self::Flushing { .. })
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Flushing { deadline, .. } => *deadline,
            _ => None,
        }
    }

    pub(super) fn note_progress(&mut self, now: Instant, linger: Duration) {
        if let Self::Flushing { deadline, .. } = self {
            *deadline = now.checked_add(linger);
        }
    }
}

impl State {
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.is_open() { Ok(()) } else { Err(Error::Closed) }
    }

    pub(crate) fn start_closing(&mut self) {
        if !self.is_open() {
            return;
        }
        let dropped_before = self.stats.dropped - u64::from(self.asking.was_withdrawn());
        self.backlog.ignores_limits = true;
        self.shut_lane();
        let (_engine, _job) = (self.engine.upgrade(), self.services.closing.start());
        let unconfirmed_before = self.stats.unconfirmed_bytes;
        let closing = Closing { dropped_before, unconfirmed_before, _engine, _job };
        self.phase =
            Phase::Flushing { closing, deadline: Instant::now().checked_add(self.options.linger) };
        self.discard_inbox();
        // Progress now has to be noticed within the linger time.
        for id in self.peers.clone() {
            self.set_link_timer(id);
        }
        if self.options.linger.is_zero() {
            self.abort_closing();
        }
    }

    /// Finishes closing now, whatever is lost by it.
    pub(crate) fn abort_closing(&mut self) {
        self.start_draining();
        if !self.options.linger.is_zero() {
            self.end_links(Reason::LingerExpired, super::Link::has_sent_messages);
        }
        self.end_links(Reason::ClosedByUs, |_| true);
        self.advance_close();
    }

    pub(crate) fn close_outcome(&mut self) -> Result<crate::Stats> {
        let stats = self.stats();
        match self.phase {
            Phase::Closed(Loss { messages: 0, unconfirmed_bytes: 0 }) => Ok(stats),
            Phase::Closed(Loss { messages, unconfirmed_bytes }) => {
                Err(Error::Unsent { messages, unconfirmed_bytes, stats })
            }
            _ => Err(Error::WouldBlock),
        }
    }

    #[inline]
    pub(super) fn advance_close(&mut self) {
        if !self.is_open() {
            self.take_closing_steps();
        }
    }

    pub(super) fn give_up_if_lingered(&mut self, now: Instant) {
        if self.phase.deadline().is_none_or(|at| at > now) {
            return;
        }
        let peers_before = self.peers.len();
        self.end_links(Reason::LingerExpired, |link| link.outbox.has_messages());
        if (1..peers_before).contains(&self.peers.len()) {
            // The peers that are left can take what the frozen ones were not sent.
            self.phase.note_progress(now, self.options.linger);
        } else {
            self.start_draining();
        }
    }

    fn take_closing_steps(&mut self) {
        let has_nowhere_to_go =
            self.links.is_empty() && self.listeners.is_empty() && self.dialers.is_empty();
        let is_routed =
            if self.is_round_robin() { self.is_flushed() } else { self.backlog.is_empty() };
        if is_routed || has_nowhere_to_go {
            self.start_draining();
        }
        if let (Phase::Draining(closing), true) = (&self.phase, self.links.is_empty()) {
            let messages = self.stats.dropped - closing.dropped_before;
            let unconfirmed_bytes = self.stats.unconfirmed_bytes - closing.unconfirmed_before;
            let loss = Loss { messages, unconfirmed_bytes };
            self.unlogged_loss = (loss != Loss::default()).then_some(loss);
            self.reporter.close();
            self.phase = Phase::Closed(loss);
        }
    }

    fn start_draining(&mut self) {
        match mem::replace(&mut self.phase, Phase::Open) {
            Phase::Flushing { closing, .. } => self.phase = Phase::Draining(closing),
            other => return self.phase = other,
        }
        self.listeners.clear();
        self.dialers.clear();
        self.close_links(|_| true);
        self.stats.dropped += self.backlog.clear();
    }

    fn end_links(&mut self, reason: Reason, is_meant: impl Fn(&super::Link) -> bool) {
        let meant: Vec<LinkId> =
            self.links.iter().filter(|(_, link)| is_meant(link)).map(|(id, _)| id).collect();
        meant.into_iter().for_each(|id| self.read_dry_and_end(id, reason.clone()));
    }
}

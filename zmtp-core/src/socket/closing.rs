//! How far a socket has come with closing, and what it has lost by it.

use std::time::Duration;

use super::Stats;
use crate::{Time, Timestamp};

/// What a socket did not get out while it closed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Loss {
    /// The messages that were never written, counted once for each peer that was to get them.
    pub messages: u64,
    /// At least this many bytes were written that a peer was not seen to take.
    pub unconfirmed_bytes: usize,
}

impl Loss {
    pub(super) fn so_far(stats: Stats) -> Self {
        Self { messages: stats.dropped, unconfirmed_bytes: stats.unconfirmed_bytes }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Open,
    /// Messages are still looking for a peer, so the socket still accepts and reconnects.
    Flushing,
    /// Only connections are left, each with a linger of its own.
    Draining,
    Closed,
}

#[derive(Default)]
pub(super) struct Closing {
    phase: Phase,
    /// What had been lost when closing began, and in the end what was lost since.
    loss: Loss,
    /// When to stop flushing, unless there is progress first.
    deadline: Option<Time>,
    is_cut_short: bool,
}

impl Closing {
    #[inline]
    pub(super) fn phase(&self) -> Phase {
        self.phase
    }

    pub(super) fn start(&mut self, lost_before: Loss, linger: Duration, now: Time) {
        (self.phase, self.loss, self.is_cut_short) =
            (Phase::Flushing, lost_before, linger.is_zero());
        self.note_progress(linger, now);
    }

    pub(super) fn note_progress(&mut self, linger: Duration, now: Time) {
        if self.phase == Phase::Flushing {
            self.deadline = now.after(linger);
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    /// Leaves out of the outcome some bytes that closing is not to blame for.
    pub(super) fn excuse(&mut self, unconfirmed_bytes: usize) {
        self.loss.unconfirmed_bytes += unconfirmed_bytes;
    }

    pub(super) fn cut_short(&mut self) {
        self.is_cut_short = true;
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    pub(super) fn start_draining(&mut self) {
        (self.phase, self.deadline) = (Phase::Draining, None);
    }

    pub(super) fn finish(&mut self, lost: Loss) {
        self.phase = Phase::Closed;
        self.loss = Loss {
            messages: lost.messages - self.loss.messages,
            unconfirmed_bytes: lost.unconfirmed_bytes - self.loss.unconfirmed_bytes,
        };
    }

    #[inline]
    pub(super) fn outcome(&self) -> Option<Loss> {
        (self.phase == Phase::Closed).then_some(self.loss)
    }
}

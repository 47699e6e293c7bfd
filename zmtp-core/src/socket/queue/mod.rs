//! The queues of outgoing messages. They hold encoded bytes, so a limit in bytes costs nothing.

mod outbox;
mod reserve;
mod run;

use std::{
    collections::VecDeque,
    mem,
    ops::{AddAssign, SubAssign},
};

pub use self::run::Encoded;
pub(super) use self::{
    outbox::{Outbox, Written},
    reserve::Reserve,
    run::{Run, Segment},
};
use super::ledger::Copies;

/// Copied runs are gathered into segments of about this size.
const GATHER_TO: usize = 48 * 1024;

/// What some queues hold, found by looking.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Contents {
    pub(super) copies: usize,
    pub(super) bytes: usize,
}

impl AddAssign for Contents {
    fn add_assign(&mut self, other: Self) {
        self.copies += other.copies;
        self.bytes += other.bytes;
    }
}

impl SubAssign for Contents {
    fn sub_assign(&mut self, other: Self) {
        self.copies -= other.copies;
        self.bytes -= other.bytes;
    }
}

/// Messages in order. An empty one holds no buffer.
#[derive(Default)]
#[must_use]
pub(super) struct Queue {
    segments: VecDeque<Segment>,
    /// Short runs that come after the segments, copied side by side.
    gathered: Vec<u8>,
    gathered_copies: Copies,
    bytes: usize,
}

impl Queue {
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub(super) fn contents(&self) -> Contents {
        let in_segments: usize = self.segments.iter().map(Segment::count).sum();
        Contents { copies: in_segments + self.gathered_copies.count(), bytes: self.bytes }
    }

    #[inline]
    pub(super) fn push(&mut self, run: Run<'_>) {
        self.bytes += run.bytes().len();
        if let Some(bytes) = run.shared() {
            self.end_gathering();
            return self.segments.push_back(Segment::new(bytes, run.into_copies()));
        }
        self.gathered.extend_from_slice(run.bytes());
        self.gathered_copies.absorb(run.into_copies());
        if self.gathered.len() >= GATHER_TO {
            self.end_gathering();
        }
    }

    pub(super) fn push_front(&mut self, segment: Segment) {
        self.bytes += segment.bytes().len();
        self.segments.push_front(segment);
    }

    /// Puts the messages of `earlier` ahead of its own.
    pub(super) fn prepend(&mut self, mut earlier: Self) {
        earlier.end_gathering();
        earlier.segments.into_iter().rev().for_each(|segment| self.push_front(segment));
    }

    pub(super) fn pop(&mut self) -> Option<Segment> {
        let segment = self.segments.pop_front().or_else(|| self.take_gathered())?;
        self.bytes -= segment.bytes().len();
        if self.segments.is_empty() {
            self.segments.shrink_to(4);
        }
        Some(segment)
    }

    /// Empties it.
    pub(super) fn take_copies(&mut self) -> Copies {
        let Self { segments, gathered_copies: mut copies, .. } = mem::take(self);
        segments.into_iter().for_each(|segment| copies.absorb(segment.into_copies()));
        copies
    }

    fn end_gathering(&mut self) {
        let gathered = self.take_gathered();
        self.segments.extend(gathered);
    }

    fn take_gathered(&mut self) -> Option<Segment> {
        (!self.gathered.is_empty()).then(|| {
            Segment::new(mem::take(&mut self.gathered).into(), self.gathered_copies.take())
        })
    }
}

use std::collections::VecDeque;

use bytes::Bytes;

use super::LinkId;

/// Roughly what a segment takes besides its bytes, which matters in a queue of tiny messages.
const SEGMENT_OVERHEAD: usize = 96;

/// Whole encoded messages.
#[derive(Clone)]
pub(crate) struct Segment {
    pub(crate) bytes: Bytes,
    pub(crate) messages: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Target {
    /// The peers that the socket type's distribution picks.
    #[default]
    ByPattern,
    Link(LinkId),
}

/// The messages that were accepted and have no peer yet, with what routing remembers between them.
#[derive(Default)]
pub(super) struct Backlog {
    segments: VecDeque<(Target, Segment)>,
    bytes: usize,
    /// The index in `peers` of the next one in a round robin.
    pub(super) turn: usize,
    /// The links that were given messages since they were last written to.
    pub(super) unwritten: Vec<LinkId>,
    /// The recipients of the messages that were fanned out last.
    pub(super) recipients: Vec<LinkId>,
    /// How many peers are being passed over.
    pub(super) passed_over: usize,
    /// Set when messages must be queued now or never, because their peers are being closed.
    pub(super) ignores_limits: bool,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_under(&self, limit: usize) -> bool {
        self.bytes + self.segments.len() * SEGMENT_OVERHEAD < limit
    }

    pub(super) fn push_back(&mut self, target: Target, segment: Segment) {
        self.bytes += segment.bytes.len();
        self.segments.push_back((target, segment));
    }

    pub(super) fn push_front(&mut self, target: Target, segment: Segment) {
        self.bytes += segment.bytes.len();
        self.segments.push_front((target, segment));
    }

    pub(super) fn pop(&mut self) -> Option<(Target, Segment)> {
        self.segments.pop_front().inspect(|(_, segment)| self.bytes -= segment.bytes.len())
    }

    /// Empties it, and returns the number of messages.
    pub(super) fn clear(&mut self) -> u64 {
        self.bytes = 0;
        self.segments.drain(..).map(|(_, segment)| segment.messages as u64).sum()
    }
}

//! What one connection has yet to write.

use std::{collections::VecDeque, mem};

use bytes::Bytes;
use zmtp_core::{Connection, MessageRef, wire::frame};

use super::backlog::Segment;

/// A shorter run, or the lesser part of a segment, is copied rather than keep a whole stage alive.
const SHARE_FROM: usize = 32 * 1024;

/// Copied runs are gathered into writes of about this size.
const GATHER_TO: usize = 48 * 1024;

/// About what sealing adds to a message of one frame.
const SEAL_OVERHEAD: usize = 40;

/// Neighbouring whole messages in a segment.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    segment: &'a Bytes,
    pub(super) bytes: &'a [u8],
    pub(super) messages: usize,
}

impl<'a> Run<'a> {
    pub(super) fn whole(segment: &'a Segment) -> Self {
        Self { segment: &segment.bytes, bytes: &segment.bytes, messages: segment.messages }
    }

    /// Splits off the first `messages`, which have `len` bytes.
    #[inline]
    pub(super) fn take(&mut self, len: usize, messages: usize) -> Self {
        let (bytes, rest) = self.bytes.split_at(len);
        (self.bytes, self.messages) = (rest, self.messages - messages);
        Self { segment: self.segment, bytes, messages }
    }

    #[inline]
    pub(super) fn take_first(&mut self) -> Self {
        let (first, _) = MessageRef::split(self.bytes).expect("a run holds whole messages");
        self.take(first.encoded().len(), 1)
    }

    pub(super) fn take_all(&mut self) -> Self {
        self.take(self.bytes.len(), self.messages)
    }

    fn share(self) -> Segment {
        Segment { bytes: self.segment.slice_ref(self.bytes), messages: self.messages }
    }
}

/// In order: the head, the queue, and the tail. An empty one holds no buffer.
#[derive(Default)]
pub(super) struct Outbox {
    head: Option<Head>,
    queue: VecDeque<Segment>,
    tail: Vec<u8>,
    tail_messages: usize,
    /// In the queue and the tail.
    queued_bytes: usize,
}

/// The bytes being written, as they go on the wire. Nothing else may come between them.
struct Head {
    wire: Bytes,
    written: usize,
    contents: Contents,
}

enum Contents {
    /// The protocol's own output.
    Control,
    /// These messages, sealed if the connection is encrypted.
    Messages(Segment),
    /// A message that a caller is writing from its own slices.
    Lent,
    /// The rest of such a message.
    Rest,
}

impl Outbox {
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.queued_bytes + self.head.as_ref().map_or(0, |head| head.wire.len() - head.written)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.head.is_none() && self.queued_bytes == 0
    }

    pub(super) fn has_messages(&self) -> bool {
        self.queued_bytes > 0
            || self.head.as_ref().is_some_and(|head| !matches!(head.contents, Contents::Control))
    }

    #[inline]
    pub(super) fn push(&mut self, run: Run<'_>) {
        self.queued_bytes += run.bytes.len();
        if run.bytes.len() >= SHARE_FROM.max(run.segment.len() / 2) {
            self.end_tail();
            return self.queue.push_back(run.share());
        }
        self.tail.extend_from_slice(run.bytes);
        self.tail_messages += run.messages;
        if self.tail.len() >= GATHER_TO {
            self.end_tail();
        }
    }

    /// The next bytes to write. The connection's own output goes ahead of queued messages.
    pub(super) fn next_bytes(&mut self, connection: &mut Connection) -> Option<&[u8]> {
        if self.head.is_none() {
            let mut wire = Vec::new();
            let (wire, contents) = if connection.has_transmit() {
                connection.poll_transmit(&mut wire);
                (wire.into(), Contents::Control)
            } else {
                let segment = self.pop()?;
                if connection.is_encrypted() {
                    wire.reserve(segment.bytes.len() + segment.messages * SEAL_OVERHEAD);
                    connection.seal(&segment.bytes, &mut wire);
                    (wire.into(), Contents::Messages(segment))
                } else {
                    (segment.bytes.clone(), Contents::Messages(segment))
                }
            };
            self.head = Some(Head { wire, written: 0, contents });
        }
        self.head.as_ref().map(|head| &head.wire[head.written..]).filter(|bytes| !bytes.is_empty())
    }

    /// Notes that `len` of the next bytes were written, and returns whether they were of messages.
    pub(super) fn advance(&mut self, len: usize) -> bool {
        let head = self.head.as_mut().expect("bytes were written from the head");
        head.written += len;
        let of_messages = !matches!(head.contents, Contents::Control);
        if head.written == head.wire.len() {
            self.head = None;
        }
        of_messages
    }

    pub(super) fn is_lent(&self) -> bool {
        matches!(self.head, Some(Head { contents: Contents::Lent, .. }))
    }

    /// Holds everything back while a caller is in the middle of a message.
    pub(super) fn lend(&mut self) {
        self.head = Some(Head { wire: Bytes::new(), written: 0, contents: Contents::Lent });
    }

    pub(super) fn finish_lent(&mut self, rest: Bytes) {
        self.head =
            (!rest.is_empty()).then(|| Head { wire: rest, written: 0, contents: Contents::Rest });
    }

    /// Removes the messages behind the head, and returns their number.
    pub(super) fn clear_unstarted(&mut self) -> u64 {
        std::iter::from_fn(|| self.pop()).map(|segment| segment.messages as u64).sum()
    }

    /// The messages of which no byte was written, and whether one before them was cut short.
    pub(super) fn into_unwritten(mut self) -> (VecDeque<Segment>, bool) {
        self.end_tail();
        let Some(head) = self.head else {
            return (self.queue, false);
        };
        let segment = match head.contents {
            Contents::Control => return (self.queue, false),
            Contents::Lent | Contents::Rest => return (self.queue, true),
            Contents::Messages(segment) => segment,
        };
        // Sealing changes the size of each frame but not their number, so the two are walked together.
        let (mut rest, mut wire) = (Run::whole(&segment), &head.wire[..]);
        while head.wire.len() - wire.len() < head.written {
            for _ in zmtp_core::Messages::new(rest.take_first().bytes).flatten() {
                wire = frame::split(wire).map_or(&[], |(_, _, after)| after);
            }
        }
        if rest.messages > 0 {
            self.queue.push_front(rest.share());
        }
        (self.queue, head.wire.len() - wire.len() > head.written)
    }

    fn pop(&mut self) -> Option<Segment> {
        if self.queue.is_empty() {
            self.queue.shrink_to(4);
            self.end_tail();
        }
        self.queue.pop_front().inspect(|segment| self.queued_bytes -= segment.bytes.len())
    }

    fn end_tail(&mut self) {
        if !self.tail.is_empty() {
            let bytes = mem::take(&mut self.tail).into();
            self.queue.push_back(Segment { bytes, messages: mem::take(&mut self.tail_messages) });
        }
    }
}

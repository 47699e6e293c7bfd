//! What one connection has yet to write.

use std::mem;

use bytes::Bytes;

use super::{Contents, Queue, Run, Segment};
use crate::{
    Connection, Time,
    socket::ledger::{Copies, Fate, Ledger},
    wire::frame,
};

/// About what sealing adds to a message of one frame.
const SEAL_OVERHEAD: usize = 40;

#[derive(Default)]
pub(in crate::socket) struct Outbox {
    head: Option<Head>,
    queue: Queue,
}

/// The bytes being written, as they go on the wire. Nothing else may come between them.
struct Head {
    wire: Bytes,
    written: usize,
    payload: Payload,
}

enum Payload {
    /// The protocol's own output.
    Control,
    /// These messages, sealed if the connection is encrypted.
    Messages(Segment),
    /// A message that a caller is writing from its own memory.
    Direct(Copies),
    /// The rest of a message that has been started.
    Rest(Copies),
}

/// What some written bytes were.
#[derive(Clone, Copy)]
pub(in crate::socket) enum Written {
    Control,
    Messages,
}

impl Outbox {
    #[inline]
    pub(in crate::socket) fn bytes(&self) -> usize {
        self.queue.bytes() + self.head.as_ref().map_or(0, |head| head.wire.len() - head.written)
    }

    #[inline]
    pub(in crate::socket) fn is_empty(&self) -> bool {
        self.head.is_none() && self.queue.is_empty()
    }

    pub(in crate::socket) fn has_messages(&self) -> bool {
        !self.queue.is_empty()
            || self.head.as_ref().is_some_and(|head| !matches!(head.payload, Payload::Control))
    }

    pub(in crate::socket) fn contents(&self) -> Contents {
        let in_head = self.head.as_ref().map_or(0, |head| match &head.payload {
            Payload::Control => 0,
            Payload::Messages(segment) => segment.count(),
            Payload::Direct(copies) | Payload::Rest(copies) => copies.count(),
        });
        Contents { copies: self.queue.contents().copies + in_head, bytes: self.bytes() }
    }

    #[inline]
    pub(in crate::socket) fn push(&mut self, run: Run<'_>) {
        self.queue.push(run);
    }

    /// Removes the messages that are not being written yet.
    pub(in crate::socket) fn take_queued(&mut self) -> Copies {
        self.queue.take_copies()
    }

    /// The next bytes to write. The output of `connection`, if it is given, goes ahead of messages.
    pub(in crate::socket) fn next_bytes(
        &mut self,
        connection: Option<&mut Connection<Time>>,
    ) -> Option<&[u8]> {
        if self.head.is_none() {
            self.head = self.next_head(connection?);
        }
        self.head.as_ref().map(|head| &head.wire[head.written..]).filter(|bytes| !bytes.is_empty())
    }

    fn next_head(&mut self, connection: &mut Connection<Time>) -> Option<Head> {
        let mut wire = Vec::new();
        if connection.has_transmit() {
            connection.poll_transmit(&mut wire);
            return Some(Head { wire: wire.into(), written: 0, payload: Payload::Control });
        }
        let segment = self.queue.pop()?;
        let wire = if connection.is_encrypted() {
            wire.reserve(segment.bytes().len() + segment.count() * SEAL_OVERHEAD);
            connection.seal(segment.bytes(), &mut wire);
            wire.into()
        } else {
            segment.bytes().clone()
        };
        Some(Head { wire, written: 0, payload: Payload::Messages(segment) })
    }

    /// Notes that `len` of the next bytes were written.
    pub(in crate::socket) fn advance(&mut self, len: usize, ledger: &mut Ledger) -> Written {
        let head = self.head.as_mut().expect("bytes were written from the head");
        head.written += len;
        let written = match head.payload {
            Payload::Control => Written::Control,
            _ => Written::Messages,
        };
        if head.written == head.wire.len() {
            ledger.settle(self.take_head(), Fate::Written);
        }
        written
    }

    pub(in crate::socket) fn is_direct(&self) -> bool {
        matches!(self.head, Some(Head { payload: Payload::Direct(_), .. }))
    }

    /// Holds everything back while a caller is in the middle of a message.
    pub(in crate::socket) fn start_direct(&mut self, copy: Copies) {
        self.head = Some(Head { wire: Bytes::new(), written: 0, payload: Payload::Direct(copy) });
    }

    pub(in crate::socket) fn finish_direct(&mut self, rest: Bytes, ledger: &mut Ledger) {
        let copy = self.take_head();
        match rest.is_empty() {
            true => _ = ledger.settle(copy, Fate::Written),
            false => {
                self.head = Some(Head { wire: rest, written: 0, payload: Payload::Rest(copy) })
            }
        }
    }

    /// Removes the messages of which no byte was written, and keeps the rest of one that was
    /// started. Nothing may be sealed afterwards, since nonces would be missing.
    pub(in crate::socket) fn take_unstarted(&mut self, ledger: &mut Ledger) -> Queue {
        let mut unstarted = mem::take(&mut self.queue);
        let Some(Head { wire, written, payload: Payload::Messages(segment) }) =
            self.head.take_if(|head| matches!(head.payload, Payload::Messages(_)))
        else {
            return unstarted;
        };
        let rest = segment.deal(|run| {
            // Sealing changes the size of each frame but not their number.
            let mut after = &wire[..];
            while wire.len() - after.len() < written {
                for _ in run.first() {
                    after = frame::split(after).map_or(&[], |(_, _, after)| after);
                }
                let (copy, end) = (run.take_first().into_copies(), wire.len() - after.len());
                if end <= written {
                    ledger.settle(copy, Fate::Written);
                } else {
                    let (wire, payload) = (wire.slice(..end), Payload::Rest(copy));
                    self.head = Some(Head { wire, written, payload });
                }
            }
        });
        rest.into_iter().for_each(|rest| unstarted.push_front(rest));
        unstarted
    }

    /// Removes what is being written.
    pub(in crate::socket) fn take_head(&mut self) -> Copies {
        match self.head.take().map(|head| head.payload) {
            None | Some(Payload::Control) => Copies::default(),
            Some(Payload::Messages(segment)) => segment.into_copies(),
            Some(Payload::Direct(copies) | Payload::Rest(copies)) => copies,
        }
    }
}
